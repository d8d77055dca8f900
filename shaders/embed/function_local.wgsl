// The local mean's features at one point, as `slot_read` and `features` compute them for many. Sizes are in vec4s.

fn sharpness(column: u32, group: u32) -> f32 {
    let index = column * GROUPS + group;
    return exp(weights[CENTRES + X_COLUMNS * GROUPS * SLOTS + index / 4u][index % 4u]);
}

// Returns the logits of the point's shares in four slots of a group.
fn slot_logits(group: u32, slot_vec: u32) -> vec4f {
    var logits = vec4(0.0);
    for (var column = 0u; column < X_COLUMNS; column++) {
        let u = sharpness(column, group)
            * (target_inputs[column] - weights[CENTRES + (column * GROUPS + group) * SLOTS + slot_vec]);
        logits -= 0.5 * u * u;
    }
    return logits;
}

// Writes the sum of a group's slots, weighted by the point's shares, to `activations`.
fn read_slots(group: u32) {
    var tops = vec4(-GREATEST);
    for (var slot_vec = 0u; slot_vec < SLOTS; slot_vec++) {
        tops = max(tops, slot_logits(group, slot_vec));
    }
    let top = max(max(tops.x, tops.y), max(tops.z, tops.w));
    var total = 0.0;
    for (var slot_vec = 0u; slot_vec < SLOTS; slot_vec++) {
        total += dot(exp(slot_logits(group, slot_vec) - top), vec4(1.0));
    }
    for (var slot_vec = 0u; slot_vec < SLOTS; slot_vec++) {
        let shares = exp(slot_logits(group, slot_vec) - top) / total;
        for (var cell = 0u; cell < WIDTH; cell++) {
            let at = table.units.columns + 4u * (group * SLOTS + slot_vec) * WIDTH + cell;
            let slots = mat4x4(summary[at], summary[at + WIDTH], summary[at + 2u * WIDTH], summary[at + 3u * WIDTH]);
            let before = select(activations[group * WIDTH + cell], vec4(0.0), slot_vec == 0u);
            activations[group * WIDTH + cell] = before + slots * shares;
        }
    }
}

// Writes the point's features to the start of `activations`.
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
                activations[cell] = near.trust
                    * line_features(fit_line(near, activations[cell], sharpness(column, group), target_inputs[column]));
            }
        }
    }
}
