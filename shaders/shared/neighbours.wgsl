// What the neighbour aggregate keeps in a stage's sizes, and where a neighbourhood's row has its parts.

fn dimensions() -> u32 {
    return stage.x_columns;
}

fn components() -> u32 {
    return stage.labels;
}

// One kernel's setting, as the positive number that it stands for.
fn setting(index: u32, kernel: u32) -> f32 {
    return exp(SETTING_SCALE * parameters[stage.centres + index * KERNELS + kernel]);
}

// Where a neighbour has its value, and then its offset along each dimension.
fn neighbour_at(point: u32, part: u32) -> u32 {
    return HEADER + part * stage.width + point;
}
