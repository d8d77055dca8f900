// What a target makes of the sums that it read: local means, spreads and slopes. `docs/model.md` has the equations.
// One thread for each target and group.
//
//   features        a: targets; b: what was read           [GROUPS, width], then the target's own inputs
//   features_back   the same; c: the features' gradient    the gradient for b, then for log s: [x, GROUPS]

@compute @workgroup_size(THREADS)
fn features(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(workgroup, local) / GROUPS;
    let group = local % GROUPS;
    if row >= row_count(stage.output) {
        return;
    }
    for (var column = group; column < stage.a.columns; column += GROUPS) {
        store4(stage.output, row, stage.b.columns + column, load4(stage.a, row, column));
    }
    let first = group * stage.width;
    let scale = 1.0 / (load4(stage.b, row, first + stage.channels).w + MASS_FLOOR);
    for (var cell = first; cell < first + stage.channels; cell++) {
        store4(stage.output, row, cell, load4(stage.b, row, cell) * scale);
    }
    for (var block = first + stage.channels; block < first + stage.width; block += 1u + stage.x_columns) {
        let near = neighbourhood(load4(stage.b, row, block));
        store4(stage.output, row, block, number_features(near));
        for (var column = 0u; column < stage.x_columns; column++) {
            let cell = block + 1u + column;
            let fit = fit_line(near, load4(stage.b, row, cell), sharpness(column, group), arena[float_at(stage.a, row, column)]);
            store4(stage.output, row, cell, near.trust * line_features(fit));
        }
    }
}

// One number's block. `d_live` is the gradient for its last sum, the mass of all points.
fn block_back(row: u32, group: u32, block: u32, d_live: f32) {
    let near = neighbourhood(load4(stage.b, row, block));
    let g = load4(stage.c, row, block);
    let q = near.trust;
    var d_trust = g.x * near.mean + g.z * near.spread + g.w;
    let d_square = g.z * q / (2.0 * near.spread);
    var d_mean = g.x * q - 2.0 * near.mean * d_square;
    // Every mean is a sum over the mass, so each one's gradient times itself goes against the mass.
    var against_mass = d_square * near.mean_square;
    for (var column = 0u; column < stage.x_columns; column++) {
        let cell = block + 1u + column;
        let s = sharpness(column, group);
        let fit = fit_line(near, load4(stage.b, row, cell), s, arena[float_at(stage.a, row, column)]);
        let h = load4(stage.c, row, cell);
        d_trust += dot(h, line_features(fit));
        let d_offset = q * (h.x - h.w * fit.slope);
        let d_slope = q * (h.z - h.w * fit.offset);
        let d_variance = q * h.y / (2.0 * sqrt(fit.variance)) - d_slope * fit.slope / fit.variance;
        let d_xx = d_variance * s * s;
        let d_xy = d_slope * s / fit.variance;
        let d_means = vec3(d_offset * s - 2.0 * fit.means.x * d_xx - near.mean * d_xy, d_xx, d_xy);
        d_mean -= fit.means.x * d_xy;
        against_mass += dot(d_means, fit.means);
        store4(stage.output, row, cell, vec4(d_means * near.per_mass, 0.0));
        let d_log_s = d_offset * fit.offset + d_slope * fit.slope + 2.0 * d_variance * (fit.variance - RIDGE);
        arena[sharpness_gradient_at(row, column, group)] += d_log_s;
    }
    let through_floor = (d_trust * MASS_FLOOR / near.floored_mass + g.y / 3.0) / near.floored_mass;
    let d_mass = through_floor - (against_mass + d_mean * near.mean) * near.per_mass;
    store4(stage.output, row, block, vec4(d_mass, d_mean * near.per_mass, d_square * near.per_mass, d_live));
}

fn sharpness_gradient_at(row: u32, column: u32, group: u32) -> u32 {
    return float_at(stage.output, row, 4u * stage.b.columns + column * GROUPS + group);
}

@compute @workgroup_size(THREADS)
fn features_back(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(workgroup, local) / GROUPS;
    let group = local % GROUPS;
    if row >= row_count(stage.output) {
        return;
    }
    for (var column = 0u; column < stage.x_columns; column++) {
        arena[sharpness_gradient_at(row, column, group)] = 0.0;
    }
    let first = group * stage.width;
    let scale = 1.0 / (load4(stage.b, row, first + stage.channels).w + MASS_FLOOR);
    var d_live = 0.0;
    for (var cell = first; cell < first + stage.channels; cell++) {
        let gradient = load4(stage.c, row, cell) * scale;
        store4(stage.output, row, cell, gradient);
        d_live -= dot(gradient, load4(stage.b, row, cell)) * scale;
    }
    for (var block = first + stage.channels; block < first + stage.width; block += 1u + stage.x_columns) {
        block_back(row, group, block, d_live);
        d_live = 0.0;
    }
}
