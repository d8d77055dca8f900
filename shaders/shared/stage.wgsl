// One dispatch's matrices and sizes. Each kernel's comment says what its a, b and c are.
// Apps bind this struct to the public kernels, so its size and offsets are fixed.

struct Stage {
    a: Matrix,
    b: Matrix,
    c: Matrix,
    output: Matrix,
    // For a sum over series: the sums of each whole block of BLOCK_ROWS rows.
    blocks: Matrix,
    // The bit of `visit.adding` that this stage answers to, if any.
    adds: u32,
    x_columns: u32,
    numbers: u32,
    representation: u32,
    // Whether context rows have presence flags.
    flags: u32,
    floor: f32,
    // In vec4s: a slot's channels, a whole slot, a group's shares.
    channels: u32,
    width: u32,
    slots: u32,
    // In floats: where the centres and the log sharpness start in the parameters.
    centres: u32,
    sharpness: u32,
    first_logit: u32,
    labels: u32,
    truth_pair: u32,
    // In vec4s: where `sum_total` adds to the gradient, and the gradient's length.
    total: u32,
    gradient_len: u32,
}

@group(0) @binding(1) var<uniform> stage: Stage;

fn adding() -> bool {
    return (visit.adding & stage.adds) != 0u;
}

// A series as single rows before its whole blocks, those blocks, and single rows after them: each a range.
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
