// Every layer's weight and bias gradient, in one dispatch:
//
//   partials[split, W] += input^T gradient       partials[split, bias] += the gradient's column sums
//
// over that split's rows. A job with no inputs is a plain total. The outputs are small and the sums long, so the rows
// are split over z, and `adam.wgsl` adds the splits in order. That needs no atomics, and gives the same bits on every
// run. A workgroup takes one tile of one job; each thread keeps ROWS x COLUMNS blocks of 4 x 4 weights in registers.
// `$r`, `$c` and STAGED are as in `linear.wgsl`.

struct Job {
    input: Matrix,
    gradient: Matrix,
    // Where the weights start in the gradient. Like `gradient_len`, it counts vec4s.
    weights: u32,
    bias: u32,
    // The number of tiles in this job and all before it.
    end_tile: u32,
    gradient_len: u32,
}

@group(0) @binding(1) var<uniform> jobs: array<Job, JOBS>;

const TILE_INPUTS = ROWS * THREAD_ROWS;
const TILE_COLUMNS = COLUMNS * THREAD_COLUMNS;
const TILE_THREADS = THREAD_ROWS * THREAD_COLUMNS;
// The number of rows that are staged at a time.
const DEPTH = 16u;

var<workgroup> staged_input: array<vec4f, select(1u, DEPTH * TILE_INPUTS, STAGED)>;
var<workgroup> staged_gradient: array<vec4f, select(1u, DEPTH * TILE_COLUMNS, STAGED)>;

// Returns one vec4 of a matrix, or zeros outside its rows and columns.
fn load(matrix: Matrix, row: u32, end_row: u32, column: u32) -> vec4f {
    if row < end_row && column < matrix.columns {
        return arena[at(matrix, row, column)];
    }
    return vec4(0.0);
}

fn add_outer(sum: mat4x4f, input: vec4f, gradient: vec4f) -> mat4x4f {
    return mat4x4(
        sum[0] + input.x * gradient, sum[1] + input.y * gradient,
        sum[2] + input.z * gradient, sum[3] + input.w * gradient,
    );
}

fn add_block(job: Job, split: u32, input: u32, column: u32, sum: mat4x4f) {
    if input < job.input.columns && column < job.gradient.columns {
        let stride = job.gradient.columns;
        let first = split * job.gradient_len + job.weights + 4u * input * stride + column;
        partials[first] += sum[0];
        partials[first + stride] += sum[1];
        partials[first + 2u * stride] += sum[2];
        partials[first + 3u * stride] += sum[3];
    }
}

fn add_bias(job: Job, split: u32, column: u32, sum: vec4f) {
    if job.bias != 0u && column < job.gradient.columns {
        partials[split * job.gradient_len + job.weights + 4u * job.input.columns * job.gradient.columns
            + column] += sum;
    }
}

@compute @workgroup_size(TILE_THREADS)
fn weight_gradient(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    var index = 0u;
    var first_tile = 0u;
    while index < JOBS - 1u && jobs[index].end_tile <= group_index(group) {
        first_tile = jobs[index].end_tile;
        index++;
    }
    let job = jobs[index];
    let rows = rows_of_split(job.input, group.z);
    if group_index(group) >= job.end_tile || rows.x == rows.y {
        return;
    }
    let across = div_ceil(job.gradient.columns, TILE_COLUMNS);
    let first_input = (group_index(group) - first_tile) / across * TILE_INPUTS;
    let first_column = (group_index(group) - first_tile) % across * TILE_COLUMNS;
    let local_input = local / THREAD_COLUMNS;
    let local_column = local % THREAD_COLUMNS;
    let input$r = first_input + local_input + $ru * THREAD_ROWS;
    let column$c = first_column + local_column + $cu * THREAD_COLUMNS;
    let has_work = input0 < max(job.input.columns, 1u) && column0 < job.gradient.columns;
    var sum$r_$c = mat4x4f();
    var bias$c = vec4(0.0);

    if STAGED {
        for (var first_row = rows.x; first_row < rows.y; first_row += DEPTH) {
            for (var cell = local; cell < DEPTH * TILE_INPUTS; cell += TILE_THREADS) {
                staged_input[cell] =
                    load(job.input, first_row + cell / TILE_INPUTS, rows.y, first_input + cell % TILE_INPUTS);
            }
            for (var cell = local; cell < DEPTH * TILE_COLUMNS; cell += TILE_THREADS) {
                let row = first_row + cell / TILE_COLUMNS;
                staged_gradient[cell] = load(job.gradient, row, rows.y, first_column + cell % TILE_COLUMNS);
            }
            workgroupBarrier();
            if has_work {
                for (var step = 0u; step < DEPTH; step++) {
                    let x$r = staged_input[step * TILE_INPUTS + local_input + $ru * THREAD_ROWS];
                    let g$c = staged_gradient[step * TILE_COLUMNS + local_column + $cu * THREAD_COLUMNS];
                    sum$r_$c = add_outer(sum$r_$c, x$r, g$c);
                    bias$c += g$c;
                }
            }
            workgroupBarrier();
        }
    } else if has_work {
        for (var row = rows.x; row < rows.y; row++) {
            let x$r = arena[at(job.input, row, min(input$r, max(job.input.columns, 1u) - 1u))];
            let g$c = arena[at(job.gradient, row, min(column$c, job.gradient.columns - 1u))];
            sum$r_$c = add_outer(sum$r_$c, x$r, g$c);
            bias$c += g$c;
        }
    }

    add_block(job, group.z, input$r, column$c, sum$r_$c);
    if input0 == 0u { add_bias(job, group.z, column$c, bias$c); }
}
