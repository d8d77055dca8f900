// From a series' sums to its mean, and the mean's gradient back to the rows. One thread for each output vec4.
//
//   average        a: sums, with the count in the last column     output = a / count
//   average_back   a: the same; b: the mean's gradient            output = b / count
//   spread         a: the sums' gradient; b: live; c: activation  output[row] = a[its series], where live and c > 0

// Returns a series' number of points, but at least 1. An empty context's sums are zero, and so its mean is too.
fn count_of(series: u32) -> f32 {
    return max(arena[at(stage.a, series, stage.a.columns - 1u)].x, 1.0);
}

// Returns a thread's row and column of the output.
fn cell_of(group: vec3u, local: u32) -> vec2u {
    let index = thread_index(group, local);
    return vec2(index / stage.output.columns, index % stage.output.columns);
}

@compute @workgroup_size(THREADS)
fn average(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let cell = cell_of(group, local);
    if cell.x < row_count(stage.output) {
        arena[at(stage.output, cell.x, cell.y)] = arena[at(stage.a, cell.x, cell.y)] / count_of(cell.x);
    }
}

@compute @workgroup_size(THREADS)
fn average_back(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let cell = cell_of(group, local);
    if cell.x < row_count(stage.output) {
        let gradient = arena[at(stage.b, cell.x, cell.y)] / count_of(cell.x);
        let place = at(stage.output, cell.x, cell.y);
        arena[place] = select(gradient, arena[place] + gradient, adding());
    }
}

@compute @workgroup_size(THREADS)
fn spread(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let cell = cell_of(group, local);
    if cell.x < row_count(stage.output) {
        let live = arena[at(stage.b, cell.x, 0u)].x > 0.0;
        let passes = vec4(live) & (arena[at(stage.c, cell.x, cell.y)] > vec4(0.0));
        let gradient = arena[at(stage.a, series_of(stage.output, cell.x), cell.y)];
        arena[at(stage.output, cell.x, cell.y)] = select(vec4(0.0), gradient, passes);
    }
}
