// One dispatch's matrices and sizes. Each kernel's comment says what its a, b and c are.
// Apps bind this struct to the public kernels, so its size and offsets are fixed.

struct Stage {
    a: Matrix,
    b: Matrix,
    c: Matrix,
    output: Matrix,
    // A sum over series keeps the sum of each whole block of BLOCK_ROWS rows here. Other kernels may have a fourth
    // input here.
    blocks: Matrix,
    // The bit of `visit.adding` that makes this stage add to its output, or 0 if it never does.
    adds: u32,
    x_columns: u32,
    numbers: u32,
    representation: u32,
    // Whether context rows have presence flags.
    flags: u32,
    floor: f32,
    // The sizes of a slot's channels, of a whole slot and of a group's shares, in vec4s.
    channels: u32,
    width: u32,
    slots: u32,
    // Where the centres and the log sharpness start in the parameters, in floats.
    centres: u32,
    sharpness: u32,
    first_logit: u32,
    labels: u32,
    truth_pair: u32,
    // Where `sum_total` adds to the gradient, and the gradient's length, in vec4s.
    total: u32,
    gradient_len: u32,
}

@group(0) @binding(1) var<uniform> stage: Stage;

fn adding() -> bool {
    return (visit.adding & stage.adds) != 0u;
}

// A series as three ranges: the single rows before its whole blocks, those blocks, and the single rows after them.
struct Pieces {
    head: vec2u,
    blocks: vec2u,
    tail: vec2u,
}

fn pieces_of(rows: vec2u) -> Pieces {
    let blocks = vec2(div_ceil(rows.x, BLOCK_ROWS), rows.y / BLOCK_ROWS);
    if blocks.x >= blocks.y {
        return Pieces(rows, vec2(0u), vec2(0u));
    }
    return Pieces(vec2(rows.x, blocks.x * BLOCK_ROWS), blocks, vec2(blocks.y * BLOCK_ROWS, rows.y));
}
