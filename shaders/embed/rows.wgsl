// Converts the caller's rows to the plan's, and the decoder's output to the caller's units. One thread for each row.
//
//   moments          joins the staged context to each series' moments; a workgroup for each series and column
//   import_context   staged [x, outputs] to the encoder's inputs and the live flag; counts the live rows
//   import_targets   staged [x] to the decoder's inputs; in training, [x, outputs] to those and the truth
//   export_results   the decoder's output to staged results
//   join_rate        the two 16-bit halves of a learning rate, staged where results would be, to its bits

// Returns whether a staged value is valid for its column. Here and below, `first` is where the row starts in `staged`.
fn is_present(first: u32, index: u32) -> bool {
    let bits = staged[first + index];
    if (bits & 0x7fffffffu) >= bitcast<u32>(MISSING) {
        return false;
    }
    let column = table.columns[index];
    let value = bitcast<f32>(bits);
    if column.labels != 0u {
        return value >= 0.0 && value < f32(column.labels) && value == trunc(value);
    }
    return column.is_log == 0u || value >= LEAST_NORMAL;
}

// Returns a value that is present, or its logarithm if its column is on a log scale.
fn value_of(first: u32, index: u32) -> f32 {
    let value = bitcast<f32>(staged[first + index]);
    if table.columns[index].is_log != 0u {
        return log(value);
    }
    return value;
}

fn has_x(first: u32) -> bool {
    var found = true;
    for (var index = 0u; index < table.units.x_columns; index++) {
        found = found && is_present(first, index);
    }
    return found;
}

// Returns whether a context row counts. The rule is that of `Shape::counts`, and the row must also have its x.
fn is_live(first: u32) -> bool {
    var has_any = false;
    var lacks_number = false;
    for (var index = table.units.x_columns; index < table.units.columns; index++) {
        let present = is_present(first, index);
        has_any = has_any || present;
        lacks_number = lacks_number || (!present && table.columns[index].labels == 0u);
    }
    return has_any && (places.flags != 0u || !lacks_number) && has_x(first);
}

// Returns the count, mean and standard deviation of two sets together. It works in units of the largest term, so that
// no square overflows and a constant has exactly no spread.
fn join(a: vec3f, b: vec3f) -> vec3f {
    if a.x == 0.0 || b.x == 0.0 {
        return select(a, b, a.x == 0.0);
    }
    let share = vec2(a.x, b.x) / (a.x + b.x);
    let terms = vec3(a.z, b.z, abs(b.y - a.y));
    let unit = max(max(terms.x, terms.y), max(terms.z, LEAST_NORMAL));
    let scaled = terms / unit;
    let sd = unit * sqrt(dot(scaled * scaled, vec3(share, share.x * share.y)));
    return vec3(a.x + b.x, a.y + share.y * (b.y - a.y), sd);
}

var<workgroup> thread_moments: array<vec3f, THREADS>;

@compute @workgroup_size(THREADS)
fn moments(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let series = group_index(group) / table.units.columns;
    let index = group_index(group) % table.units.columns;
    let inside = series < visit.counts.z;
    var running = vec3(0.0);
    if inside {
        let rows = rows_of(places.context, series);
        for (var row = rows.x + local; row < rows.y; row += THREADS) {
            let first = row * table.units.columns;
            if is_present(first, index) && is_live(first) {
                running = join(running, vec3(1.0, value_of(first, index), 0.0));
            }
        }
    }
    thread_moments[local] = running;
    for (var step = THREADS / 2u; step > 0u; step /= 2u) {
        workgroupBarrier();
        if local < step {
            thread_moments[local] = join(thread_moments[local], thread_moments[local + step]);
        }
    }
    if inside && local == 0u {
        let joined = join(moments_of(series, index), thread_moments[0]);
        let first = moments_at(series, index);
        context.values[first] = joined.x;
        context.values[first + 1u] = joined.y;
        context.values[first + 2u] = joined.z;
    }
}

fn clear_row(matrix: Matrix, row: u32) {
    for (var index = 0u; index < 4u * matrix.columns; index++) {
        arena[float_at(matrix, row, index)] = 0.0;
    }
}

// Writes the inputs that the encoder and the decoder share: x at the row's start, and the levels from `levels` on.
fn write_x_and_levels(matrix: Matrix, row: u32, first: u32, levels: u32) {
    let series = series_of(matrix, row);
    for (var index = 0u; index < table.units.columns; index++) {
        let column = table.columns[index];
        if index < table.units.x_columns {
            if is_present(first, index) {
                arena[float_at(matrix, row, index)] = standardise(value_of(first, index), axis_of(series, index));
            }
        } else if column.labels == 0u && table.units.centred != 0u {
            arena[float_at(matrix, row, levels + column.place)] = level_of(series, index);
        }
    }
}

@compute @workgroup_size(THREADS)
fn import_context(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(group, local);
    if row >= row_count(places.context) {
        return;
    }
    clear_row(places.context, row);
    let first = row * table.units.columns;
    if !is_live(first) {
        return;
    }
    write_x_and_levels(places.context, row, first, places.levels);
    let series = series_of(places.context, row);
    let cells = float_at(places.context, row, 0u);
    for (var index = table.units.x_columns; index < table.units.columns; index++) {
        let column = table.columns[index];
        if !is_present(first, index) {
            continue;
        }
        if column.labels != 0u {
            arena[cells + places.one_hot + column.place + u32(value_of(first, index))] = 1.0;
            continue;
        }
        arena[cells + table.units.x_columns + column.place] =
            standardise(value_of(first, index), axis_of(series, index));
        if places.flags != 0u {
            arena[cells + places.flags + column.place] = 1.0;
        }
    }
    arena[cells + 4u * (places.context.columns - 1u)] = 1.0;
    atomicAdd(&context.count, 1u);
}

@compute @workgroup_size(THREADS)
fn import_targets(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(group, local);
    if row >= row_count(places.targets) {
        return;
    }
    let first = places.staged_targets + row * places.target_floats;
    clear_row(places.targets, row);
    clear_row(places.truth, row);
    write_x_and_levels(places.targets, row, first, table.units.x_columns);
    if !has_x(first) {
        return;
    }
    let series = series_of(places.targets, row);
    for (var index = table.units.x_columns; index < places.target_floats; index++) {
        if is_present(first, index) {
            let column = table.columns[index];
            let value = value_of(first, index);
            let pair = float_at(places.truth, row, 2u * column.pair);
            arena[pair] = select(value, standardise(value, axis_of(series, index)), column.labels == 0u);
            arena[pair + 1u] = 1.0;
        }
    }
}

@compute @workgroup_size(THREADS)
fn export_results(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(group, local);
    if row < row_count(places.outputs) {
        write_results(0u, row);
    }
}

@compute @workgroup_size(1)
fn join_rate() {
    staged[places.staged_results] |= staged[places.staged_results + 1u] << 16u;
}
