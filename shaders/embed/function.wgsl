// The decoder at one point, in one invocation, for an app's own shader. The host adds the model's sizes, `summarise`
// and `run_layers`, and gives every name the prefix `cnp_`.

@group(BIND_GROUP) @binding(0) var<storage, read> weights: array<vec4f>;
@group(BIND_GROUP) @binding(1) var<storage, read> table: Table;
// Each column's moments; then the local mean's slots, or the plain mean's share of the decoder's first layer.
@group(BIND_GROUP) @binding(2) var<storage, read> summary: array<vec4f>;

// This has two halves of WIDEST vec4s. Each layer reads one and writes the other.
var<private> activations: array<vec4f, 2u * WIDEST>;
var<private> target_inputs: array<f32, 4u * INPUT_CELLS>;
var<private> results: array<f32, RESULT_FLOATS>;

fn moments_of(series: u32, column: u32) -> vec3f {
    return summary[column].xyz;
}

fn decoded(row: u32, index: u32) -> f32 {
    return activations[LAYERS % 2u * WIDEST + index / 4u][index % 4u];
}

fn set_result(row: u32, index: u32, value: f32) {
    results[index] = value;
}

// Runs one layer, with a ReLU unless it is the last. Its weights start at `first`, which counts vec4s, as the sizes do.
fn run_layer(number: u32, first: u32, inputs: u32, outputs: u32) {
    for (var column = 0u; column < outputs; column++) {
        var sum = weights[first + 4u * inputs * outputs + column];
        if number == 0u && FEATURE_CELLS == 0u {
            sum += summary[table.units.columns + column];
        }
        for (var step = 0u; step < inputs; step++) {
            let at = first + 4u * step * outputs + column;
            let block = mat4x4(weights[at], weights[at + outputs], weights[at + 2u * outputs],
                weights[at + 3u * outputs]);
            sum += block * activations[number % 2u * WIDEST + step];
        }
        activations[(number + 1u) % 2u * WIDEST + column] = select(max(sum, vec4(0.0)), sum, number + 1u == LAYERS);
    }
}

fn predict(point: array<f32, X_COLUMNS>) -> array<f32, RESULT_FLOATS> {
    var x = point;
    for (var index = 0u; index < table.units.columns; index++) {
        if index < X_COLUMNS {
            target_inputs[index] = standardise(x[index], axis_of(0u, index));
        } else if table.columns[index].labels == 0u && table.units.centred != 0u {
            target_inputs[X_COLUMNS + table.columns[index].place] = level_of(0u, index);
        }
    }
    for (var cell = 0u; cell < INPUT_CELLS; cell++) {
        let at = 4u * cell;
        activations[FEATURE_CELLS + cell] =
            vec4(target_inputs[at], target_inputs[at + 1u], target_inputs[at + 2u], target_inputs[at + 3u]);
    }
    summarise();
    run_layers();
    write_results(0u, 0u);
    return results;
}
