// The gradient for the slots' centres and log sharpness. A workgroup adds one split's rows for one group to `partials`.
//
//   a: points; b: values; c: slots     g = b c^T,  e = w (g - w . g):  e u s for c, and -sum of e u^2 for log s

// Returns g for a thread's rows and slots.
fn shares_gradient(id: ThreadId, tile: vec2u) -> mat4x4f {
    let lane_rows = rows_of_lane(tile, id.lane);
    var g = mat4x4f();
    for (var rows = vec2(lane_rows.x, lane_rows.w + 1u); rows.x < rows.y;) {
        let run = run_from(rows);
        var sum = mat4x4f();
        for (var column = 0u; column < stage.width; column++) {
            let slots = load_patch(patch_at(stage.c, run.x, id.group, id.slot_vec, column));
            sum = add_product(sum, transpose(slots), values_of(lane_rows, id.group * stage.width + column));
        }
        // Later series overwrite later rows.
        let in_run = lane_rows >= vec4(rows.x);
        g = mat4x4(select(g[0], sum[0], in_run.x), select(g[1], sum[1], in_run.y), select(g[2], sum[2], in_run.z),
            select(g[3], sum[3], in_run.w));
        rows.x = run.y;
    }
    return g;
}

fn column_sum(values: mat4x4f) -> vec4f {
    return values[0] + values[1] + values[2] + values[3];
}

// Adds up all threads' gradients for one x column.
fn add_column(id: ThreadId, split: u32, column: u32, for_centres: vec4f, for_sharpness: vec4f) {
    let first = 4u * split * stage.gradient_len;
    shares[id.local] = for_centres;
    shares[SLOT_THREADS + id.local] = for_sharpness;
    workgroupBarrier();
    if id.lane == 0u {
        var centres = for_centres;
        var squares = for_sharpness;
        for (var lane = 1u; lane < lane_count(); lane++) {
            centres += shares[lane * stage.slots + id.slot_vec];
            squares += shares[SLOT_THREADS + lane * stage.slots + id.slot_vec];
        }
        let centres_start = first + centres_at(id, column);
        partials[centres_start] += centres.x;
        partials[centres_start + 1u] += centres.y;
        partials[centres_start + 2u] += centres.z;
        partials[centres_start + 3u] += centres.w;
        shares[2u * SLOT_THREADS + id.slot_vec] = squares;
    }
    workgroupBarrier();
    if id.local == 0u {
        var squares = vec4(0.0);
        for (var slot_vec = 0u; slot_vec < stage.slots; slot_vec++) {
            squares += shares[2u * SLOT_THREADS + slot_vec];
        }
        partials[first + stage.sharpness + column * GROUPS + id.group] -= dot(squares, vec4(1.0));
    }
}

@compute @workgroup_size(SLOT_THREADS)
fn shares_back(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) local: u32) {
    let id = thread_id_of(workgroup, local);
    let split = group_index(workgroup) / GROUPS;
    let rows = rows_of_split(stage.a, split);
    for (var tile = tile_of(rows); tile.x < rows.y; tile = tile_of(vec2(tile.y, rows.y))) {
        let w = shares_of(id, tile);
        let g = shares_gradient(id, tile);
        let mean = across_lane(id, column_sum(transpose(times(w, g))), 0u, false);
        let e = times(w, mat4x4(g[0] - mean.x, g[1] - mean.y, g[2] - mean.z, g[3] - mean.w));
        for (var column = 0u; column < stage.x_columns; column++) {
            let u = distances(id, rows_of_lane(tile, id.lane), column);
            let e_u = times(e, u);
            add_column(id, split, column, column_sum(e_u) * sharpness(column, id.group), column_sum(times(e_u, u)));
        }
    }
}
