// The shares of a few points in one group's slots, which never leave the chip:
//
//   w = softmax over the slots of -|u|^2 / 2,  u = s (x - c)
//
// Each thread of a workgroup has four rows by four slots. Those with the same rows are a lane, and exchange what the
// softmax needs. Where the slots do not divide the threads, the last few have no rows.

var<workgroup> exchanged: array<vec4f, 2u * SLOT_THREADS>;

// A thread's index in its workgroup, its lane, its vec4 of slots, and the group of slots that the workgroup takes.
struct ThreadId {
    local: u32,
    lane: u32,
    slot_vec: u32,
    group: u32,
}

fn thread_id_of(workgroup: vec3u, local: u32) -> ThreadId {
    return ThreadId(local, local / stage.slots, local % stage.slots, group_index(workgroup) % GROUPS);
}

fn lane_count() -> u32 {
    return SLOT_THREADS / stage.slots;
}

// Returns the first of these rows, as many as a workgroup takes at a time.
fn tile_of(rows: vec2u) -> vec2u {
    return vec2(rows.x, min(rows.y, rows.x + 4u * lane_count()));
}

// Returns a lane's four rows of a tile, which must not be empty. Rows past the tile's end repeat its last.
fn rows_of_lane(tile: vec2u, lane: u32) -> vec4u {
    return min(tile.x + 4u * lane + vec4(0u, 1u, 2u, 3u), vec4(tile.y - 1u));
}

// Returns where the centres of a thread's four slots are in the parameters, in floats.
fn centres_at(id: ThreadId, column: u32) -> u32 {
    return stage.centres + 4u * ((column * GROUPS + id.group) * stage.slots + id.slot_vec);
}

// Returns u along one x column. Here and below, a matrix's column i belongs to the lane's row i.
fn distances(id: ThreadId, rows: vec4u, column: u32) -> mat4x4f {
    let centres = parameters[centres_at(id, column) / 4u];
    return sharpness(column, id.group) * mat4x4(
        float_of(stage.a, rows.x, column) - centres, float_of(stage.a, rows.y, column) - centres,
        float_of(stage.a, rows.z, column) - centres, float_of(stage.a, rows.w, column) - centres,
    );
}

// Returns the elementwise product.
fn times(a: mat4x4f, b: mat4x4f) -> mat4x4f {
    return mat4x4(a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]);
}

// Returns the greatest or the sum of `value` over a lane's threads. Calls must take the two halves of `exchanged` in
// turn, or have a barrier between them.
fn across_lane(id: ThreadId, value: vec4f, half: u32, greatest: bool) -> vec4f {
    exchanged[half * SLOT_THREADS + id.local] = value;
    workgroupBarrier();
    let first = half * SLOT_THREADS + min(id.lane, lane_count() - 1u) * stage.slots;
    var all = exchanged[first];
    for (var slot_vec = 1u; slot_vec < stage.slots; slot_vec++) {
        all = select(all + exchanged[first + slot_vec], max(all, exchanged[first + slot_vec]), greatest);
    }
    return all;
}

// Returns w for a thread's rows and slots, with zeros for rows past the tile's end. It uses half 0 of `exchanged`, and
// then half 1.
fn shares_of(id: ThreadId, tile: vec2u) -> mat4x4f {
    let rows = rows_of_lane(tile, id.lane);
    var squares = mat4x4f();
    for (var column = 0u; column < stage.x_columns; column++) {
        let u = distances(id, rows, column);
        squares += times(u, u);
    }
    let logits = transpose(squares) * -0.5;
    let top = across_lane(id, max(max(logits[0], logits[1]), max(logits[2], logits[3])), 0u, true);
    let powers = mat4x4(exp(logits[0] - top), exp(logits[1] - top), exp(logits[2] - top), exp(logits[3] - top));
    let scale = 1.0 / across_lane(id, powers[0] + powers[1] + powers[2] + powers[3], 1u, false);
    let inside = tile.x + 4u * id.lane + vec4(0u, 1u, 2u, 3u) < vec4(tile.y);
    let none = vec4(0.0);
    return transpose(mat4x4(
        select(none, powers[0] * scale, inside), select(none, powers[1] * scale, inside),
        select(none, powers[2] * scale, inside), select(none, powers[3] * scale, inside),
    ));
}

// Returns where a patch starts, which is one vec4 of each of four slots. The slots are [series, GROUPS, slots, width].
fn patch_at(slots: Matrix, row: u32, group: u32, slot_vec: u32, column: u32) -> u32 {
    return at(slots, row, 4u * (group * stage.slots + slot_vec) * stage.width + column);
}

// Returns a patch as a matrix whose column i belongs to slot i.
fn load_patch(first: u32) -> mat4x4f {
    return mat4x4(arena[first], arena[first + stage.width], arena[first + 2u * stage.width],
        arena[first + 3u * stage.width]);
}

// Returns the series of a range's first row, and the row at which that series or the range ends.
fn run_from(rows: vec2u) -> vec2u {
    let series = series_of(stage.a, rows.x);
    return vec2(series, clamp(rows_of(stage.a, series).y, rows.x + 1u, rows.y));
}
