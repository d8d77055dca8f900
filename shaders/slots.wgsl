// The local mean's matrix products, each within one series and group. a: the points, whose shares are w.
//
//   slot_write     b: values   w^T b. A workgroup for each group of each series' first rows, and of each further block
//                              of a long series; a thread for each patch, and more patches along z
//   slot_join                  adds a long series' blocks to its first rows' sums, in a fixed order
//   slot_read      b: slots    w b. A workgroup for each group of each tile of rows
//   channel_read               the same for the representation's channels alone

var<workgroup> shares: array<vec4f, 4u * SLOT_THREADS>;
var<workgroup> lane_sums: array<vec4f, THREADS>;

// Puts a tile's shares in workgroup memory. The barriers of `shares_of` keep it from overwriting what is still being
// read.
fn stage_shares(id: ThreadId, tile: vec2u) {
    let w = shares_of(id, tile);
    shares[id.local] = w[0];
    shares[SLOT_THREADS + id.local] = w[1];
    shares[2u * SLOT_THREADS + id.local] = w[2];
    shares[3u * SLOT_THREADS + id.local] = w[3];
    workgroupBarrier();
}

fn staged_shares(lane: u32, slot_vec: u32) -> mat4x4f {
    let first = lane * stage.slots + slot_vec;
    return mat4x4(shares[first], shares[SLOT_THREADS + first], shares[2u * SLOT_THREADS + first],
        shares[3u * SLOT_THREADS + first]);
}

// Returns sum + a b, written out so that it compiles to multiply-adds alone.
fn add_product(sum: mat4x4f, a: mat4x4f, b: mat4x4f) -> mat4x4f {
    return mat4x4(
        sum[0] + a[0] * b[0].x + a[1] * b[0].y + a[2] * b[0].z + a[3] * b[0].w,
        sum[1] + a[0] * b[1].x + a[1] * b[1].y + a[2] * b[1].z + a[3] * b[1].w,
        sum[2] + a[0] * b[2].x + a[1] * b[2].y + a[2] * b[2].z + a[3] * b[2].w,
        sum[3] + a[0] * b[3].x + a[1] * b[3].y + a[2] * b[3].z + a[3] * b[3].w,
    );
}

fn values_of(rows: vec4u, column: u32) -> mat4x4f {
    return mat4x4(
        arena[at(stage.b, rows.x, column)], arena[at(stage.b, rows.y, column)],
        arena[at(stage.b, rows.z, column)], arena[at(stage.b, rows.w, column)],
    );
}

// Returns the range of the blocks that start within a series, without the first. A series of up to BLOCK_ROWS has none.
fn further_blocks(series: u32) -> vec2u {
    let rows = rows_of(stage.a, series);
    return vec2(div_ceil(rows.x, BLOCK_ROWS) + 1u, div_ceil(rows.y, BLOCK_ROWS));
}

@compute @workgroup_size(SLOT_THREADS)
fn slot_write(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) local: u32) {
    let id = thread_id_of(workgroup, local);
    let piece = group_index(workgroup) / GROUPS;
    let is_first = piece < row_count(stage.output);
    let block = piece - row_count(stage.output);
    var series = piece;
    if !is_first {
        series = series_of(stage.a, block * BLOCK_ROWS);
    }
    let blocks = further_blocks(series);
    if !is_first && (block < blocks.x || block >= blocks.y) {
        return;
    }
    let series_rows = rows_of(stage.a, series);
    let rows = min(select(vec2(block, block + 1u) * BLOCK_ROWS, vec2(series_rows.x, blocks.x * BLOCK_ROWS), is_first),
        series_rows.yy);
    let index = workgroup.z * SLOT_THREADS + local;
    let slot_vec = min(index / stage.width, stage.slots - 1u);
    let column = index % stage.width;
    var sum = mat4x4f();
    for (var tile = tile_of(rows); tile.x < rows.y; tile = tile_of(vec2(tile.y, rows.y))) {
        stage_shares(id, tile);
        for (var lane = 0u; lane < div_ceil(tile.y - tile.x, 4u); lane++) {
            let values = values_of(rows_of_lane(tile, lane), id.group * stage.width + column);
            sum = add_product(sum, values, transpose(staged_shares(lane, slot_vec)));
        }
    }
    if index < stage.slots * stage.width {
        let first = select(patch_at(stage.blocks, block, id.group, slot_vec, column),
            patch_at(stage.output, series, id.group, slot_vec, column), is_first);
        if is_first && adding() {
            sum += load_patch(first);
        }
        arena[first] = sum[0];
        arena[first + stage.width] = sum[1];
        arena[first + 2u * stage.width] = sum[2];
        arena[first + 3u * stage.width] = sum[3];
    }
}

// LANES threads share each vec4.
@compute @workgroup_size(THREADS)
fn slot_join(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) local: u32) {
    const CELLS = THREADS / LANES;
    let across = div_ceil(stage.output.columns, CELLS);
    let series = group_index(workgroup) / across;
    let blocks = further_blocks(min(series, row_count(stage.output) - 1u));
    if series >= row_count(stage.output) || blocks.x >= blocks.y {
        return;
    }
    let cell = group_index(workgroup) % across * CELLS + local % CELLS;
    var sum = vec4(0.0);
    for (var block = blocks.x + local / CELLS; block < blocks.y; block += LANES) {
        sum += arena[at(stage.blocks, block, min(cell, stage.output.columns - 1u))];
    }
    lane_sums[local] = sum;
    workgroupBarrier();
    if local < CELLS && cell < stage.output.columns {
        for (var lane = 1u; lane < LANES; lane++) {
            sum += lane_sums[lane * CELLS + local];
        }
        arena[at(stage.output, series, cell)] += sum;
    }
}

// Stores one vec4 of the output, if its row is within `run`.
fn store_in_run(row: u32, run: vec2u, cell: u32, value: vec4f, is_gradient: bool) {
    if row >= run.x && row < run.y && cell < stage.output.columns {
        var kept = vec4(true);
        if is_gradient {
            // The decoder has weights for r's padding, but padding must not learn.
            kept = vec4(is_live(row)) & (4u * cell + vec4(0u, 1u, 2u, 3u) < vec4(stage.representation));
        }
        arena[at(stage.output, row, cell)] = select(vec4(0.0), value, kept);
    }
}

// Reads the first `columns` vec4s of each slot. A thread takes one of them for four rows, once for each series among
// those rows.
fn read_first(workgroup: vec3u, local: u32, columns: u32, is_gradient: bool) {
    let id = thread_id_of(workgroup, local);
    let tile = tile_of(vec2(group_index(workgroup) / GROUPS * 4u * lane_count(), row_count(stage.a)));
    if tile.x >= tile.y {
        return;
    }
    stage_shares(id, tile);
    for (var index = local; index < lane_count() * columns; index += SLOT_THREADS) {
        let lane = index / columns;
        let column = index % columns;
        let first = tile.x + 4u * lane;
        for (var rows = vec2(first, min(first + 4u, tile.y)); rows.x < rows.y;) {
            let run = run_from(rows);
            var sum = mat4x4f();
            for (var slot_vec = 0u; slot_vec < stage.slots; slot_vec++) {
                sum = add_product(sum, load_patch(patch_at(stage.b, run.x, id.group, slot_vec, column)),
                    staged_shares(lane, slot_vec));
            }
            let run_rows = vec2(rows.x, run.y);
            let cell = id.group * columns + column;
            store_in_run(first, run_rows, cell, sum[0], is_gradient);
            store_in_run(first + 1u, run_rows, cell, sum[1], is_gradient);
            store_in_run(first + 2u, run_rows, cell, sum[2], is_gradient);
            store_in_run(first + 3u, run_rows, cell, sum[3], is_gradient);
            rows.x = run.y;
        }
    }
}

@compute @workgroup_size(SLOT_THREADS)
fn slot_read(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) local: u32) {
    read_first(workgroup, local, stage.width, false);
}

@compute @workgroup_size(SLOT_THREADS)
fn channel_read(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) local: u32) {
    read_first(workgroup, local, stage.channels, true);
}
