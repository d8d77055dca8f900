// The bindings that the embedding API's kernels have besides the arena.

struct Places {
    context: Matrix,
    targets: Matrix,
    // In prediction this matrix is absent.
    truth: Matrix,
    outputs: Matrix,
    sums: Matrix,
    // Where the encoder's inputs have their flags (0 if they have none), one-hot classes and levels.
    flags: u32,
    one_hot: u32,
    levels: u32,
    // The floats in one of the caller's target rows, and in a row of results.
    target_floats: u32,
    result_floats: u32,
    // Where the staged targets and results start. Context rows start at 0.
    staged_targets: u32,
    staged_results: u32,
    // This is 0, which no compiler can know. An XOR with it keeps fast math from rearranging a sum.
    zero: u32,
}

struct Context {
    count: atomic<u32>,
    // The sums' high parts, their low parts, then [series, columns, 4]: each column's moments.
    values: array<f32>,
}

@group(0) @binding(1) var<uniform> places: Places;
@group(0) @binding(6) var<storage, read> table: Table;
// The caller's floats, as bits: fast math may not see a NaN, but it cannot hide an integer.
@group(0) @binding(7) var<storage, read_write> staged: array<u32>;
@group(0) @binding(8) var<storage, read_write> context: Context;

fn sum_count() -> u32 {
    return 4u * places.sums.columns;
}

fn moments_at(series: u32, column: u32) -> u32 {
    return 2u * sum_count() + 4u * (series * table.units.columns + column);
}

// Returns the count, mean and standard deviation of one column in a series' context.
fn moments_of(series: u32, column: u32) -> vec3f {
    let first = moments_at(series, column);
    return vec3(context.values[first], context.values[first + 1u], context.values[first + 2u]);
}

fn decoded(row: u32, index: u32) -> f32 {
    return arena[float_at(places.outputs, row, index)];
}

fn set_result(row: u32, index: u32, value: f32) {
    staged[places.staged_results + row * places.result_floats + index] = bitcast<u32>(value);
}
