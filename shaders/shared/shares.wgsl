// The shares of a few points in one group's slots, which never leave the chip:
//
//   w = softmax over the slots of -|u|^2 / 2,  u = s (x - c)
//
// Each thread of a workgroup has four rows by four slots. Those with the same rows are a lane, and exchange what the
// softmax needs. Where the slots do not divide the threads, the last few have no rows.

var<workgroup> exchanged: array<vec4f, 2u * SHARERS>;

struct Seat {
    local: u32,
    lane: u32,
    four: u32,
    group: u32,
}

fn seat_of(workgroup: vec3u, local: u32) -> Seat {
    return Seat(local, local / stage.slots, local % stage.slots, group_index(workgroup) % GROUPS);
}

fn lane_count() -> u32 {
    return SHARERS / stage.slots;
}

// As many of these rows as a workgroup takes at a time.
fn tile_of(rows: vec2u) -> vec2u {
    return vec2(rows.x, min(rows.y, rows.x + 4u * lane_count()));
}

// A lane's rows of a tile that is not empty. Those past its end repeat the last.
fn rows_of_lane(tile: vec2u, lane: u32) -> vec4u {
    return min(tile.x + 4u * lane + vec4(0u, 1u, 2u, 3u), vec4(tile.y - 1u));
}

// Where a thread's four slots are among the centres, in floats.
fn centres_at(seat: Seat, column: u32) -> u32 {
    return stage.centres + 4u * ((column * GROUPS + seat.group) * stage.slots + seat.four);
}

// u along one x column. Here and below, a matrix's column i belongs to row i.
fn distances(seat: Seat, rows: vec4u, column: u32) -> mat4x4f {
    let centres = parameters[centres_at(seat, column) / 4u];
    return sharpness(column, seat.group) * mat4x4(
        float_of(stage.a, rows.x, column) - centres, float_of(stage.a, rows.y, column) - centres,
        float_of(stage.a, rows.z, column) - centres, float_of(stage.a, rows.w, column) - centres,
    );
}

fn times(a: mat4x4f, b: mat4x4f) -> mat4x4f {
    return mat4x4(a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]);
}

// The greatest or the sum over a lane's threads. Calls must take the two halves of `exchanged` in turn, or have a barrier
// between them.
fn across_lane(seat: Seat, own: vec4f, half: u32, greatest: bool) -> vec4f {
    exchanged[half * SHARERS + seat.local] = own;
    workgroupBarrier();
    let first = half * SHARERS + min(seat.lane, lane_count() - 1u) * stage.slots;
    var all = exchanged[first];
    for (var four = 1u; four < stage.slots; four++) {
        all = select(all + exchanged[first + four], max(all, exchanged[first + four]), greatest);
    }
    return all;
}

// Zeros for rows past the tile's end. It takes half 0 of `exchanged`, then half 1.
fn shares_of(seat: Seat, tile: vec2u) -> mat4x4f {
    let rows = rows_of_lane(tile, seat.lane);
    var squares = mat4x4f();
    for (var column = 0u; column < stage.x_columns; column++) {
        let u = distances(seat, rows, column);
        squares += times(u, u);
    }
    let logits = transpose(squares) * -0.5;
    let top = across_lane(seat, max(max(logits[0], logits[1]), max(logits[2], logits[3])), 0u, true);
    let powers = mat4x4(exp(logits[0] - top), exp(logits[1] - top), exp(logits[2] - top), exp(logits[3] - top));
    let scale = 1.0 / across_lane(seat, powers[0] + powers[1] + powers[2] + powers[3], 1u, false);
    let inside = tile.x + 4u * seat.lane + vec4(0u, 1u, 2u, 3u) < vec4(tile.y);
    let none = vec4(0.0);
    return transpose(mat4x4(
        select(none, powers[0] * scale, inside), select(none, powers[1] * scale, inside),
        select(none, powers[2] * scale, inside), select(none, powers[3] * scale, inside),
    ));
}

// Slots are [series, GROUPS, slots, width]. A patch is one vec4 of each of four slots.
fn patch_at(slots: Matrix, row: u32, group: u32, four: u32, column: u32) -> u32 {
    return at(slots, row, 4u * (group * stage.slots + four) * stage.width + column);
}

// Column i is slot i.
fn load_patch(first: u32) -> mat4x4f {
    return mat4x4(arena[first], arena[first + stage.width], arena[first + 2u * stage.width], arena[first + 3u * stage.width]);
}

// The series of a row, and the row at which it or the range ends.
fn run_from(rows: vec2u) -> vec2u {
    let series = series_of(stage.a, rows.x);
    return vec2(series, clamp(rows_of(stage.a, series).y, rows.x + 1u, rows.y));
}
