// Reads of single floats, for the local mean's kernels, which see the arena as vec4s. Their matrix a holds the points.

fn float_of(matrix: Matrix, row: u32, column: u32) -> f32 {
    return arena[at(matrix, row, column / 4u)][column % 4u];
}

// Returns a group's inverse length scale s along one x column.
fn sharpness(column: u32, group: u32) -> f32 {
    let index = stage.sharpness + column * GROUPS + group;
    return exp(parameters[index / 4u][index % 4u]);
}

// Returns whether a context row counts. Target rows have no such flag.
fn is_live(row: u32) -> bool {
    return arena[at(stage.a, row, stage.a.columns - 1u)].x > 0.0;
}
