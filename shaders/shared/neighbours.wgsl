// What the neighbour aggregate keeps in a stage's sizes, and where a neighbourhood's row has its parts.

fn dimensions() -> u32 {
    return stage.x_columns;
}

fn components() -> u32 {
    return stage.labels;
}

// What is added to a kernel's noise, as a share of its variance.
fn least_noise() -> f32 {
    return bitcast<f32>(stage.sharpness);
}

// 0, which no compiler can know.
fn opaque_zero() -> u32 {
    return stage.slots;
}

// One kernel's setting, as the positive number that it stands for.
fn setting(index: u32, kernel: u32) -> f32 {
    return exp(SETTING_SCALE * parameters[stage.centres + index * KERNELS + kernel]);
}

// Where a neighbour has its VALUE, WEIGHT or SPREAD, or from OFFSETS on its offset along each dimension.
fn neighbour_at(point: u32, part: u32) -> u32 {
    return NEIGHBOURS + part * stage.width + point;
}

// The most links of a target.
fn links() -> u32 {
    return min(dimensions() + 1u, MOST_LINKS);
}

// Where the row of a link's anchor starts. The link starts at `link` in the arena.
fn anchor_at(anchors: Matrix, link: u32) -> u32 {
    let anchor = min(u32(arena[link + LINK_ANCHOR]), links() * row_count(anchors) - 1u);
    return 4u * (anchors.offset + anchor * (anchors.stride / links()));
}
