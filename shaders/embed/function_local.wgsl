// The local mean's features at one point: what `shares`, `slot_read` and `features` do for many. Sizes are in vec4s.

fn sharpness(column: u32, group: u32) -> f32 {
    let index = column * GROUPS + group;
    return exp(weights[CENTRES + X_COLUMNS * GROUPS * SLOTS + index / 4u][index % 4u]);
}

fn slot_logits(group: u32, four: u32) -> vec4f {
    var logits = vec4(0.0);
    for (var column = 0u; column < X_COLUMNS; column++) {
        let u = sharpness(column, group) * (own_inputs[column] - weights[CENTRES + (column * GROUPS + group) * SLOTS + four]);
        logits -= 0.5 * u * u;
    }
    return logits;
}

fn read_slots(group: u32) {
    var tops = vec4(-GREATEST);
    for (var four = 0u; four < SLOTS; four++) {
        tops = max(tops, slot_logits(group, four));
    }
    let top = max(max(tops.x, tops.y), max(tops.z, tops.w));
    var total = 0.0;
    for (var four = 0u; four < SLOTS; four++) {
        total += dot(exp(slot_logits(group, four) - top), vec4(1.0));
    }
    for (var four = 0u; four < SLOTS; four++) {
        let shares = exp(slot_logits(group, four) - top) / total;
        for (var cell = 0u; cell < WIDTH; cell++) {
            let at = table.units.columns + 4u * (group * SLOTS + four) * WIDTH + cell;
            let slots = mat4x4(summary[at], summary[at + WIDTH], summary[at + 2u * WIDTH], summary[at + 3u * WIDTH]);
            let before = select(activations[group * WIDTH + cell], vec4(0.0), four == 0u);
            activations[group * WIDTH + cell] = before + slots * shares;
        }
    }
}

fn summarise() {
    for (var group = 0u; group < GROUPS; group++) {
        read_slots(group);
        let first = group * WIDTH;
        let mass = activations[first + CHANNELS].w + MASS_FLOOR;
        for (var cell = first; cell < first + CHANNELS; cell++) {
            activations[cell] /= mass;
        }
        for (var block = first + CHANNELS; block < first + WIDTH; block += 1u + X_COLUMNS) {
            let near = neighbourhood(activations[block]);
            activations[block] = number_features(near);
            for (var column = 0u; column < X_COLUMNS; column++) {
                let cell = block + 1u + column;
                activations[cell] = near.trust * line_features(fit_line(near, activations[cell], sharpness(column, group), own_inputs[column]));
            }
        }
    }
}
