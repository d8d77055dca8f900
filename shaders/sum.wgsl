// Column sums over ranges of rows, in a fixed order.
//
//   sum_blocks   blocks[block] = the sum of each whole block of rows, whatever series they belong to
//   sum_series   output[series] = its whole blocks, and the single rows at either end
//   sum_total    partials[split, total] += that split's rows
//
// a: the values. b, if there is one: `[live, 0, 0, 0]`, which drops dead rows and is itself summed into a last column.
// LANES threads share each output vec4, so one series of a million rows and thousands of three both fill the chip.

const ITEMS = THREADS / LANES;

var<workgroup> lane_sums: array<vec4f, THREADS>;

// Which range of rows and which column a thread works on, and its lane.
struct Item {
    range: u32,
    column: u32,
    lane: u32,
}

fn item_of(group: vec3u, local: u32) -> Item {
    let index = group_index(group) * ITEMS + local % ITEMS;
    let columns = stage.a.columns + stage.b.columns;
    return Item(index / columns, index % columns, local / ITEMS);
}

// Returns the sum of one lane's share of a range of rows, in the item's column.
fn sum_rows(item: Item, rows: vec2u) -> vec4f {
    var sum = vec4(0.0);
    for (var row = rows.x + item.lane; row < rows.y; row += LANES) {
        if item.column == stage.a.columns {
            sum += arena[at(stage.b, row, 0u)];
        } else if stage.b.columns == 0u || arena[at(stage.b, row, 0u)].x > 0.0 {
            sum += arena[at(stage.a, row, item.column)];
        }
    }
    return sum;
}

// Returns the sum over an item's lanes. Only lane 0 gets the whole sum.
fn join_lanes(local: u32, lane_sum: vec4f) -> vec4f {
    lane_sums[local] = lane_sum;
    workgroupBarrier();
    var sum = lane_sum;
    if local < ITEMS {
        for (var lane = 1u; lane < LANES; lane++) {
            sum += lane_sums[lane * ITEMS + local];
        }
    }
    return sum;
}

@compute @workgroup_size(THREADS)
fn sum_blocks(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let item = item_of(group, local);
    let inside = item.range < row_count(stage.a) / BLOCK_ROWS;
    let rows = select(vec2(0u), vec2(item.range, item.range + 1u) * BLOCK_ROWS, inside);
    let sum = join_lanes(local, sum_rows(item, rows));
    if inside && item.lane == 0u {
        arena[at(stage.blocks, item.range, item.column)] = sum;
    }
}

@compute @workgroup_size(THREADS)
fn sum_series(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let item = item_of(group, local);
    let inside = item.range < row_count(stage.output);
    var lane_sum = vec4(0.0);
    if inside {
        let pieces = pieces_of(rows_of(stage.a, item.range));
        lane_sum = sum_rows(item, pieces.head) + sum_rows(item, pieces.tail);
        for (var block = pieces.blocks.x + item.lane; block < pieces.blocks.y; block += LANES) {
            lane_sum += arena[at(stage.blocks, block, item.column)];
        }
    }
    let sum = join_lanes(local, lane_sum);
    if inside && item.lane == 0u {
        let cell = at(stage.output, item.range, item.column);
        arena[cell] = select(sum, arena[cell] + sum, adding());
    }
}

@compute @workgroup_size(THREADS)
fn sum_total(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let item = item_of(group, local);
    let sum = join_lanes(local, sum_rows(item, rows_of_split(stage.a, item.range)));
    if item.range < visit.splits && item.lane == 0u {
        partials[item.range * stage.gradient_len + stage.total + item.column] += sum;
    }
}
