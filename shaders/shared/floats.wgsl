// Loads and stores of whole vec4s, for kernels that see the arena as floats.

fn load4(matrix: Matrix, row: u32, column: u32) -> vec4f {
    let first = 4u * at(matrix, row, column);
    return vec4(arena[first], arena[first + 1u], arena[first + 2u], arena[first + 3u]);
}

fn store4(matrix: Matrix, row: u32, column: u32, value: vec4f) {
    let first = 4u * at(matrix, row, column);
    arena[first] = value.x;
    arena[first + 1u] = value.y;
    arena[first + 2u] = value.z;
    arena[first + 3u] = value.w;
}
