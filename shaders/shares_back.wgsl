// The gradient for the slots' centres and log sharpness. A workgroup adds one split's rows for one group to `partials`.
//
//   a: points; b: values; c: slots     g = b c^T,  e = w (g - w . g):  e u s for c, and -sum of e u^2 for log s

// g for a thread's rows and slots.
fn shares_gradient(seat: Seat, tile: vec2u) -> mat4x4f {
    let own = rows_of_lane(tile, seat.lane);
    var g = mat4x4f();
    for (var rows = vec2(own.x, own.w + 1u); rows.x < rows.y;) {
        let run = run_from(rows);
        var sum = mat4x4f();
        for (var column = 0u; column < stage.width; column++) {
            let slots = load_patch(patch_at(stage.c, run.x, seat.group, seat.four, column));
            sum = add_product(sum, transpose(slots), values_of(own, seat.group * stage.width + column));
        }
        // Later series overwrite later rows.
        let is_own = own >= vec4(rows.x);
        g = mat4x4(select(g[0], sum[0], is_own.x), select(g[1], sum[1], is_own.y), select(g[2], sum[2], is_own.z), select(g[3], sum[3], is_own.w));
        rows.x = run.y;
    }
    return g;
}

fn column_sum(values: mat4x4f) -> vec4f {
    return values[0] + values[1] + values[2] + values[3];
}

// Adds up all threads' gradients for one x column.
fn add_column(seat: Seat, split: u32, column: u32, for_centres: vec4f, for_sharpness: vec4f) {
    let first = 4u * split * stage.gradient_len;
    shares[seat.local] = for_centres;
    shares[SHARERS + seat.local] = for_sharpness;
    workgroupBarrier();
    if seat.lane == 0u {
        var centres = for_centres;
        var squares = for_sharpness;
        for (var lane = 1u; lane < lane_count(); lane++) {
            centres += shares[lane * stage.slots + seat.four];
            squares += shares[SHARERS + lane * stage.slots + seat.four];
        }
        let own = first + centres_at(seat, column);
        partials[own] += centres.x;
        partials[own + 1u] += centres.y;
        partials[own + 2u] += centres.z;
        partials[own + 3u] += centres.w;
        shares[2u * SHARERS + seat.four] = squares;
    }
    workgroupBarrier();
    if seat.local == 0u {
        var squares = vec4(0.0);
        for (var four = 0u; four < stage.slots; four++) {
            squares += shares[2u * SHARERS + four];
        }
        partials[first + stage.sharpness + column * GROUPS + seat.group] -= dot(squares, vec4(1.0));
    }
}

@compute @workgroup_size(SHARERS)
fn shares_back(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) local: u32) {
    let seat = seat_of(workgroup, local);
    let split = group_index(workgroup) / GROUPS;
    let rows = rows_of_split(stage.a, split);
    for (var tile = tile_of(rows); tile.x < rows.y; tile = tile_of(vec2(tile.y, rows.y))) {
        let w = shares_of(seat, tile);
        let g = shares_gradient(seat, tile);
        let mean = across_lane(seat, column_sum(transpose(times(w, g))), 0u, false);
        let e = times(w, mat4x4(g[0] - mean.x, g[1] - mean.y, g[2] - mean.z, g[3] - mean.w));
        for (var column = 0u; column < stage.x_columns; column++) {
            let u = distances(seat, rows_of_lane(tile, seat.lane), column);
            let pull = times(e, u);
            add_column(seat, split, column, column_sum(pull) * sharpness(column, seat.group), column_sum(times(pull, u)));
        }
    }
}
