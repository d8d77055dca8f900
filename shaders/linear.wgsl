// A chain of linear layers over the same rows.
//
//   forward    output = relu?(input W + bias? + extra[series of the row]?)      W: [input, output], then the bias
//   BACKWARD   output = input W^T, zero where extra? is not positive            W: [output, input]
//
// A workgroup carries TILE_ROWS rows through every layer of the chain, so a narrow network takes one dispatch. With
// HELD, an output of up to TILE_COLUMNS waits for the next layer in workgroup memory, and is not stored at all if its
// stride is 0. Otherwise threads read what others wrote to the arena, which Vulkan and DX12 promise only if that is
// `@coherent`; on a device without that, set `last` in the first layer. A wide layer comes alone, with its column tiles
// spread over z.
//
// Each thread keeps ROWS x COLUMNS vec4 sums in registers, interleaved with its neighbours' so that loads and stores
// coalesce. With STAGED, operands pass through workgroup memory, which is fast on hardware and slow on a software
// adapter.
//
// The host repeats each line that has a `$r` for every r below ROWS, and likewise `$c` and COLUMNS.

struct Layer {
    input: Matrix,
    output: Matrix,
    extra: Matrix,
    // Where the weights start in the parameters, in vec4s.
    weights: u32,
    bias: u32,
    relu: u32,
    last: u32,
}

@group(0) @binding(1) var<uniform> layers: array<Layer, CHAIN>;

const TILE_ROWS = ROWS * THREAD_ROWS;
const TILE_COLUMNS = COLUMNS * THREAD_COLUMNS;
const TILE_THREADS = THREAD_ROWS * THREAD_COLUMNS;
// The number of input vec4s that are staged at a time.
const DEPTH = 4u;
// The stride from one staged row to the next.
const PITCH = select(DEPTH, TILE_COLUMNS, HELD);

var<workgroup> staged_input: array<vec4f, select(1u, TILE_ROWS * PITCH, STAGED)>;
var<workgroup> staged_weights: array<vec4f, select(1u, 4u * DEPTH * TILE_COLUMNS, STAGED)>;

// Returns the weights from one input vec4 to one output vec4. Column i belongs to the input's component i.
fn weight_block(layer: Layer, step: u32, column: u32) -> mat4x4f {
    let stride = select(layer.output.columns, layer.input.columns, BACKWARD);
    let first = layer.weights + select(4u * step * stride + column, 4u * column * stride + step, BACKWARD);
    let block = mat4x4(
        parameters[first], parameters[first + stride], parameters[first + 2u * stride], parameters[first + 3u * stride],
    );
    if BACKWARD {
        return transpose(block);
    }
    return block;
}

// Returns `sum + block * input`, written out so that it compiles to four fused multiply-adds for each component.
fn multiply_add(sum: vec4f, input: vec4f, block: mat4x4f) -> vec4f {
    return sum + input.x * block[0] + input.y * block[1] + input.z * block[2] + input.w * block[3];
}

fn bias_of(layer: Layer, column: u32) -> vec4f {
    if layer.bias == 0u {
        return vec4(0.0);
    }
    return parameters[layer.weights + 4u * layer.input.columns * layer.output.columns + column];
}

// Returns the row of `extra` that goes with a row of the output.
fn extra_row(layer: Layer, row: u32) -> u32 {
    if BACKWARD || layer.extra.columns == 0u {
        return row;
    }
    return series_of(layer.input, row);
}

// Returns whether a layer's output stays in workgroup memory for the next layer.
fn is_held(layer: Layer) -> bool {
    return HELD && layer.last == 0u && layer.output.columns <= TILE_COLUMNS;
}

// Applies `extra` and the ReLU to a sum, stores it unless it is only held, and returns it.
fn finish(layer: Layer, row: u32, extra_row: u32, column: u32, sum: vec4f) -> vec4f {
    var value = sum;
    if layer.extra.columns != 0u {
        let extra = arena[at(layer.extra, extra_row, column)];
        value = select(sum + extra, select(vec4(0.0), sum, extra > vec4(0.0)), BACKWARD);
    }
    if !BACKWARD {
        // This avoids `max`, which may swallow a NaN that training ought to notice.
        value = select(value, vec4(0.0), (value < vec4(0.0)) & vec4(layer.relu != 0u));
    }
    if !HELD || layer.output.stride != 0u {
        arena[at(layer.output, row, column)] = value;
    }
    return value;
}

// Copies DEPTH vec4s of input, and their weights, to workgroup memory. Past the last row or column it stages copies,
// whose sums are never stored, and past the last input it stages zeros.
fn stage_operands(layer: Layer, first_row: u32, first_column: u32, first_step: u32, local: u32, has_input: bool) {
    for (var cell = local; cell < TILE_ROWS * DEPTH && !has_input; cell += TILE_THREADS) {
        let row = min(first_row + cell / DEPTH, row_count(layer.input) - 1u);
        let step = first_step + cell % DEPTH;
        let value = arena[at(layer.input, row, min(step, layer.input.columns - 1u))];
        staged_input[cell / DEPTH * PITCH + step % PITCH] = select(vec4(0.0), value, step < layer.input.columns);
    }
    for (var cell = local; cell < DEPTH * TILE_COLUMNS; cell += TILE_THREADS) {
        // Neighbouring threads take neighbouring weights, whichever way W is read.
        let step = select(cell / TILE_COLUMNS, cell % DEPTH, BACKWARD);
        let column = select(cell % TILE_COLUMNS, cell / DEPTH, BACKWARD);
        var block = mat4x4f();
        if first_step + step < layer.input.columns {
            block = weight_block(layer, first_step + step, min(first_column + column, layer.output.columns - 1u));
        }
        let first = 4u * step * TILE_COLUMNS + column;
        staged_weights[first] = block[0];
        staged_weights[first + TILE_COLUMNS] = block[1];
        staged_weights[first + 2u * TILE_COLUMNS] = block[2];
        staged_weights[first + 3u * TILE_COLUMNS] = block[3];
    }
}

fn staged_block(step: u32, column: u32) -> mat4x4f {
    let first = 4u * step * TILE_COLUMNS + column;
    return mat4x4(
        staged_weights[first], staged_weights[first + TILE_COLUMNS],
        staged_weights[first + 2u * TILE_COLUMNS], staged_weights[first + 3u * TILE_COLUMNS],
    );
}

// Computes one tile of a layer's output. With `has_input`, the layer before has left the input in `staged_input`.
fn tile(layer: Layer, first_row: u32, first_column: u32, local: u32, has_input: bool) {
    let local_row = local / THREAD_COLUMNS;
    let local_column = local % THREAD_COLUMNS;
    let row$r = min(first_row + local_row + $ru * THREAD_ROWS, row_count(layer.input) - 1u);
    let column$c = min(first_column + local_column + $cu * THREAD_COLUMNS, layer.output.columns - 1u);
    let bias$c = bias_of(layer, column$c);
    var sum$r_$c = bias$c;

    if STAGED {
        for (var first_step = 0u; first_step < layer.input.columns; first_step += DEPTH) {
            stage_operands(layer, first_row, first_column, first_step, local, has_input);
            workgroupBarrier();
            for (var step = 0u; step < DEPTH; step++) {
                let input$r = staged_input[local_row * PITCH + first_step % PITCH + ($ru * THREAD_ROWS * PITCH + step)];
                let block$c = staged_block(step, local_column + $cu * THREAD_COLUMNS);
                sum$r_$c = multiply_add(sum$r_$c, input$r, block$c);
            }
            workgroupBarrier();
        }
    } else {
        for (var step = 0u; step < layer.input.columns; step++) {
            let input$r = arena[at(layer.input, row$r, step)];
            let block$c = weight_block(layer, step, column$c);
            sum$r_$c = multiply_add(sum$r_$c, input$r, block$c);
        }
    }

    let owns_row$r = row$r == first_row + local_row + $ru * THREAD_ROWS;
    let owns_column$c = column$c == first_column + local_column + $cu * THREAD_COLUMNS;
    let extra$r = extra_row(layer, row$r);
    var value$r_$c = vec4(0.0);
    if owns_row$r && owns_column$c { value$r_$c = finish(layer, row$r, extra$r, column$c, sum$r_$c); }
    if is_held(layer) {
        staged_input[(local_row + $ru * THREAD_ROWS) * PITCH + local_column + $cu * THREAD_COLUMNS] = value$r_$c;
    }
}

// Computes a layer of few outputs, such as a head's, with one thread for each output vec4. Such a layer would leave
// most of a staged tile idle.
fn thin(layer: Layer, first_row: u32, local: u32, has_input: bool) {
    let cells = min(TILE_ROWS, row_count(layer.input) - first_row) * layer.output.columns;
    for (var cell = local; cell < cells; cell += TILE_THREADS) {
        let row = first_row + cell / layer.output.columns;
        let column = cell % layer.output.columns;
        var sum = bias_of(layer, column);
        for (var step = 0u; step < layer.input.columns; step++) {
            var input: vec4f;
            if has_input {
                input = staged_input[(row - first_row) * PITCH + step];
            } else {
                input = arena[at(layer.input, row, step)];
            }
            sum = multiply_add(sum, input, weight_block(layer, step, column));
        }
        finish(layer, row, extra_row(layer, row), column, sum);
    }
}

@compute @workgroup_size(TILE_THREADS)
fn linear(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local: u32,
) {
    let first_row = group_index(group) * TILE_ROWS;
    if first_row >= row_count(layers[0].input) {
        return;
    }
    var has_input = false;
    for (var index = 0u; index < CHAIN; index++) {
        let layer = layers[index];
        if STAGED && layer.output.columns <= 2u && !is_held(layer) {
            thin(layer, first_row, local, has_input);
        } else {
            for (var column = group.z * TILE_COLUMNS; column < layer.output.columns;
                column += groups.z * TILE_COLUMNS) {
                tile(layer, first_row, column, local, has_input);
            }
        }
        if layer.last != 0u {
            break;
        }
        has_input = is_held(layer);
        workgroupBarrier();
        if !has_input {
            storageBarrier();
        }
    }
}
