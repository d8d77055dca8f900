// The local mean's matrix products, each within one series and group. Slots are [series, GROUPS, slots, width].
//
//   slot_blocks, slot_write   a: shares; b: values    a^T b, in two levels as in `sum.wgsl`; a thread for each 4 x 4
//   slot_read                 a: shares; b: slots     a b; a thread for each output vec4
//   slot_match                a: values; b: slots     a b^T; likewise

// Four slots by four values, in one row of slots.
struct Patch {
    row: u32,
    group: u32,
    four: u32,
    column: u32,
}

fn patch_of(index: u32) -> Patch {
    let fours = index / stage.width;
    return Patch(fours / stage.slots / GROUPS, fours / stage.slots % GROUPS, fours % stage.slots, index % stage.width);
}

fn patch_at(slots: Matrix, part: Patch) -> u32 {
    return at(slots, part.row, 4u * (part.group * stage.slots + part.four) * stage.width + part.column);
}

// Column i is slot i.
fn load_patch(slots: Matrix, part: Patch) -> mat4x4f {
    let first = patch_at(slots, part);
    return mat4x4(arena[first], arena[first + stage.width], arena[first + 2u * stage.width], arena[first + 3u * stage.width]);
}

fn store_patch(slots: Matrix, part: Patch, values: mat4x4f) {
    let first = patch_at(slots, part);
    arena[first] = values[0];
    arena[first + stage.width] = values[1];
    arena[first + 2u * stage.width] = values[2];
    arena[first + 3u * stage.width] = values[3];
}

fn write_rows(part: Patch, rows: vec2u) -> mat4x4f {
    var sum = mat4x4f();
    for (var row = rows.x; row < rows.y; row++) {
        let shares = arena[at(stage.a, row, part.group * stage.slots + part.four)];
        let values = arena[at(stage.b, row, part.group * stage.width + part.column)];
        sum += mat4x4(shares.x * values, shares.y * values, shares.z * values, shares.w * values);
    }
    return sum;
}

@compute @workgroup_size(THREADS)
fn slot_blocks(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let part = patch_of(thread_index(group, local));
    if part.row < row_count(stage.a) / BLOCK_ROWS {
        store_patch(stage.blocks, part, write_rows(part, vec2(part.row, part.row + 1u) * BLOCK_ROWS));
    }
}

@compute @workgroup_size(THREADS)
fn slot_write(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let part = patch_of(thread_index(group, local));
    if part.row >= row_count(stage.output) {
        return;
    }
    let pieces = pieces_of(rows_of(stage.a, part.row));
    var sum = write_rows(part, pieces.head) + write_rows(part, pieces.tail);
    for (var block = pieces.blocks.x; block < pieces.blocks.y; block++) {
        sum += load_patch(stage.blocks, Patch(block, part.group, part.four, part.column));
    }
    if adding() {
        sum += load_patch(stage.output, part);
    }
    store_patch(stage.output, part, sum);
}

@compute @workgroup_size(THREADS)
fn slot_read(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(workgroup, local) / stage.output.columns;
    let cell = thread_index(workgroup, local) % stage.output.columns;
    if row >= row_count(stage.output) {
        return;
    }
    var part = Patch(series_of(stage.a, row), cell / stage.width, 0u, cell % stage.width);
    var sum = vec4(0.0);
    for (; part.four < stage.slots; part.four++) {
        sum += load_patch(stage.b, part) * arena[at(stage.a, row, part.group * stage.slots + part.four)];
    }
    arena[at(stage.output, row, cell)] = sum;
}

@compute @workgroup_size(THREADS)
fn slot_match(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(workgroup, local) / stage.output.columns;
    let cell = thread_index(workgroup, local) % stage.output.columns;
    if row >= row_count(stage.output) {
        return;
    }
    var part = Patch(series_of(stage.a, row), cell / stage.slots, cell % stage.slots, 0u);
    var sum = vec4(0.0);
    for (; part.column < stage.width; part.column++) {
        sum += arena[at(stage.a, row, part.group * stage.width + part.column)] * load_patch(stage.b, part);
    }
    arena[at(stage.output, row, cell)] = sum;
}
