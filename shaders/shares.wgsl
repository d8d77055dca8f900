// A point's share in each slot of a group. One thread for each row and group, four slots at a time.
//
//   shares        a: points                          w = softmax over the slots of -|u|^2 / 2,  u = s (x - c)
//   shares_back   a: points; b: w; c: its gradient   with e = w (g - w . g): e u s for c, and -sum of e u^2 for log s
//
// shares_back gives each row's own gradient, laid out like the parameters: [x, GROUPS, slots], then [x, GROUPS].

// Where four slots are among the centres, in vec4s.
fn slots_at(column: u32, group: u32, four: u32) -> u32 {
    return (column * GROUPS + group) * stage.slots + four;
}

fn distances(row: u32, column: u32, group: u32, four: u32) -> vec4f {
    let first = stage.centres + 4u * slots_at(column, group, four);
    let centres = vec4(parameters[first], parameters[first + 1u], parameters[first + 2u], parameters[first + 3u]);
    return sharpness(column, group) * (arena[float_at(stage.a, row, column)] - centres);
}

@compute @workgroup_size(THREADS)
fn shares(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(workgroup, local) / GROUPS;
    let group = local % GROUPS;
    if row >= row_count(stage.output) {
        return;
    }
    let first = group * stage.slots;
    var tops = vec4(-3e38);
    for (var four = 0u; four < stage.slots; four++) {
        var logits = vec4(0.0);
        for (var column = 0u; column < stage.x_columns; column++) {
            let u = distances(row, column, group, four);
            logits -= 0.5 * u * u;
        }
        store4(stage.output, row, first + four, logits);
        tops = max(tops, logits);
    }
    let top = max(max(tops.x, tops.y), max(tops.z, tops.w));
    var sums = vec4(0.0);
    for (var four = 0u; four < stage.slots; four++) {
        sums += exp(load4(stage.output, row, first + four) - top);
    }
    for (var four = 0u; four < stage.slots; four++) {
        store4(stage.output, row, first + four, exp(load4(stage.output, row, first + four) - top) / dot(sums, vec4(1.0)));
    }
}

@compute @workgroup_size(THREADS)
fn shares_back(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(workgroup, local) / GROUPS;
    let group = local % GROUPS;
    if row >= row_count(stage.output) {
        return;
    }
    let first = group * stage.slots;
    var expected = 0.0;
    for (var four = 0u; four < stage.slots; four++) {
        expected += dot(load4(stage.b, row, first + four), load4(stage.c, row, first + four));
    }
    for (var column = 0u; column < stage.x_columns; column++) {
        var squares = 0.0;
        for (var four = 0u; four < stage.slots; four++) {
            let u = distances(row, column, group, four);
            let pull = load4(stage.b, row, first + four) * (load4(stage.c, row, first + four) - expected) * u;
            store4(stage.output, row, slots_at(column, group, four), pull * sharpness(column, group));
            squares += dot(pull, u);
        }
        arena[float_at(stage.output, row, stage.sharpness - stage.centres + column * GROUPS + group)] = -squares;
    }
}
