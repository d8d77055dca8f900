// The conversions around a model of neighbours: from the caller's x to places for the search, and from one output of
// the decoder to the caller's units. One thread for each target.
//
// After all that `search.wgsl` reads, the tree's buffer has the caller's origin in each x column, the centre of each
// dimension measured from that, and the metric's linear map.

// Returns the sine of an angle in degrees, to f32's last digit. A driver's own sine may be wrong by kilometres on the
// globe.
fn sine(degrees: f32) -> f32 {
    let turned = degrees - 360.0 * round(degrees / 360.0);
    let angle = radians(select(turned, sign(turned) * 180.0 - turned, abs(turned) > 90.0));
    var series = 1.0;
    for (var term = 12.0; term > 0.0; term -= 2.0) {
        series = 1.0 - series * angle * angle / (term * (term + 1.0));
    }
    return angle * series;
}

@compute @workgroup_size(SEARCH_THREADS)
fn import_places(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = group_index(group) * SEARCH_THREADS + local;
    if row >= row_count(search.targets) {
        return;
    }
    var x: array<f32, MOST_DIMENSIONS>;
    for (var column = 0u; column < search.x_columns; column++) {
        let value = staged[search.staged_x + row * search.x_columns + column];
        x[column] = select(0.0, value, (bitcast<u32>(value) & 0x7fffffffu) < bitcast<u32>(MISSING));
    }
    let origin = search.survey + 3u * search.dimensions;
    if search.longitude < search.x_columns {
        let longitude = x[search.longitude] + tree[origin + search.longitude].x;
        let latitude = x[search.latitude] + tree[origin + search.latitude].x;
        let across = sine(90.0 - latitude);
        x[search.longitude] = across * sine(90.0 - longitude);
        x[search.latitude] = across * sine(longitude);
        x[search.x_columns] = sine(latitude);
    }
    let centres = origin + search.x_columns;
    for (var dimension = 0u; dimension < search.dimensions; dimension++) {
        var sum = 0.0;
        for (var other = 0u; other < search.dimensions; other++) {
            let weight = tree[centres + (1u + dimension) * search.dimensions + other].x;
            sum += weight * clamp(minus(vec2(x[other], 0.0), tree[centres + other]), -1e30, 1e30);
        }
        let first = 2u * (row * search.dimensions + dimension);
        staged[first] = clamp(sum, -1e15, 1e15);
        staged[first + 1u] = 0.0;
    }
}

fn decoded(row: u32, index: u32) -> f32 {
    return arena[float_at(search.outputs, row, index)];
}

@compute @workgroup_size(SEARCH_THREADS)
fn export_number(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = group_index(group) * SEARCH_THREADS + local;
    if row >= row_count(search.outputs) {
        return;
    }
    let frame = 4u * (search.outputs.columns - 1u);
    let level = decoded(row, frame) + (decoded(row, frame + 1u) + decoded(row, frame + 2u));
    let axis = vec2(search.centre + search.spread * level, search.spread * decoded(row, frame + 3u));
    var moments = number_moments(Number(row, 0u, 1u, search.components, search.floor, axis, search.is_log));
    // A negative unit marks a search that the driver cut short, and with no point a model that adapts has no scale.
    moments = select(moments, vec2(MISSING),
        decoded(row, frame + 3u) < 0.0 || (search.adapts != 0u && search.points == 0u));
    let first = search.staged_results + row * search.result_floats + 2u * search.output;
    staged[first] = moments.x;
    staged[first + 1u] = moments.y;
}
