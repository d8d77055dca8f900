// A target's features from the sums that it read: local means, spreads and slopes. `docs/model.md` has the equations.
// One thread for each output vec4, so that neighbouring threads read and write neighbouring memory.
//
//   features        a: targets; b: what was read           [GROUPS, width], then the target's own inputs
//   features_back   the same; c: the features' gradient    the gradient for b, then for log s: [x, GROUPS]

// Where a cell (a vec4) lies in a target's sums. Each group has its channels, and then a block of cells for each
// number.
struct Place {
    group: u32,
    // The group's first cell, and that of its first number's block.
    first: u32,
    blocks: u32,
    // The first cell of this cell's block. It means nothing for a cell of the channels.
    block: u32,
}

fn place_of(cell: u32) -> Place {
    let group = cell / stage.width;
    let blocks = group * stage.width + stage.channels;
    return Place(group, group * stage.width, blocks, cell - (cell - blocks) % (1u + stage.x_columns));
}

fn sums_of(row: u32, cell: u32) -> vec4f {
    return arena[at(stage.b, row, cell)];
}

// Returns one cell of the features' gradient.
fn upstream(row: u32, cell: u32) -> vec4f {
    return arena[at(stage.c, row, cell)];
}

// Returns one over the group's floored mass, which turns its channels' sums into means.
fn scale_of(row: u32, place: Place) -> f32 {
    return 1.0 / (sums_of(row, place.blocks).w + MASS_FLOOR);
}

fn fit_of(row: u32, group: u32, block: u32, near: Neighbourhood, column: u32) -> Fit {
    return fit_line(near, sums_of(row, block + 1u + column), sharpness(column, group), float_of(stage.a, row, column));
}

fn feature(row: u32, cell: u32) -> vec4f {
    if cell >= stage.b.columns {
        return arena[at(stage.a, row, cell - stage.b.columns)];
    }
    let place = place_of(cell);
    if cell < place.blocks {
        return sums_of(row, cell) * scale_of(row, place);
    }
    let near = neighbourhood(sums_of(row, place.block));
    if cell == place.block {
        return number_features(near);
    }
    return near.trust * line_features(fit_of(row, place.group, place.block, near, cell - place.block - 1u));
}

@compute @workgroup_size(THREADS)
fn features(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(workgroup, local) / stage.output.columns;
    let cell = thread_index(workgroup, local) % stage.output.columns;
    if row < row_count(stage.output) {
        arena[at(stage.output, row, cell)] = feature(row, cell);
    }
}

// The gradients that one x column's line gives.
struct LineBack {
    means: vec3f,
    trust: f32,
    mean: f32,
    // Every mean is a sum over the mass, so each one's gradient times itself goes against the mass.
    against_mass: f32,
    log_s: f32,
}

// Returns the gradients that flow back through the features of one line.
fn line_back(row: u32, group: u32, block: u32, column: u32) -> LineBack {
    let near = neighbourhood(sums_of(row, block));
    let fit = fit_of(row, group, block, near, column);
    let s = sharpness(column, group);
    let h = upstream(row, block + 1u + column);
    let d_offset = near.trust * (h.x - h.w * fit.slope);
    let d_slope = near.trust * (h.z - h.w * fit.offset);
    let d_variance = near.trust * h.y / (2.0 * sqrt(fit.variance)) - d_slope * fit.slope / fit.variance;
    let d_xx = d_variance * s * s;
    let d_xy = d_slope * s / fit.variance;
    let d_means = vec3(d_offset * s - 2.0 * fit.means.x * d_xx - near.mean * d_xy, d_xx, d_xy);
    let d_log_s = d_offset * fit.offset + d_slope * fit.slope + 2.0 * d_variance * (fit.variance - RIDGE);
    return LineBack(d_means, dot(h, line_features(fit)), -fit.means.x * d_xy, dot(d_means, fit.means), d_log_s);
}

// Returns the gradient for a block's first cell. The first block's last sum is the mass of all points, which scales the
// channels.
fn number_back(row: u32, place: Place) -> vec4f {
    let near = neighbourhood(sums_of(row, place.block));
    let g = upstream(row, place.block);
    var d_trust = g.x * near.mean + g.z * near.spread + g.w;
    let d_square = g.z * near.trust / (2.0 * near.spread);
    var d_mean = g.x * near.trust - 2.0 * near.mean * d_square;
    var against_mass = d_square * near.mean_square;
    for (var column = 0u; column < stage.x_columns; column++) {
        let d = line_back(row, place.group, place.block, column);
        d_trust += d.trust;
        d_mean += d.mean;
        against_mass += d.against_mass;
    }
    let scale = scale_of(row, place);
    var d_live = 0.0;
    for (var cell = place.first; cell < select(0u, place.blocks, place.block == place.blocks); cell++) {
        d_live -= dot(upstream(row, cell) * scale, sums_of(row, cell)) * scale;
    }
    let through_floor = (d_trust * MASS_FLOOR / near.floored_mass + g.y / 3.0) / near.floored_mass;
    let d_mass = through_floor - (against_mass + d_mean * near.mean) * near.per_mass;
    return vec4(d_mass, d_mean * near.per_mass, d_square * near.per_mass, d_live);
}

// Returns the gradient for log s of four groups along one x column.
fn sharpness_back(row: u32, first: u32) -> vec4f {
    var sums = vec4(0.0);
    for (var index = first; index < first + 4u; index++) {
        let group = index % GROUPS;
        var sum = 0.0;
        for (var block = stage.channels; block < stage.width; block += 1u + stage.x_columns) {
            sum += line_back(row, group, group * stage.width + block, index / GROUPS).log_s;
        }
        sums = vec4(sums.yzw, sum);
    }
    return sums;
}

fn feature_back(row: u32, cell: u32) -> vec4f {
    if cell >= stage.b.columns {
        return sharpness_back(row, 4u * (cell - stage.b.columns));
    }
    let place = place_of(cell);
    if cell < place.blocks {
        return upstream(row, cell) * scale_of(row, place);
    }
    if cell == place.block {
        return number_back(row, place);
    }
    let d = line_back(row, place.group, place.block, cell - place.block - 1u);
    return vec4(d.means * neighbourhood(sums_of(row, place.block)).per_mass, 0.0);
}

@compute @workgroup_size(THREADS)
fn features_back(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(workgroup, local) / stage.output.columns;
    let cell = thread_index(workgroup, local) % stage.output.columns;
    if row < row_count(stage.output) {
        arena[at(stage.output, row, cell)] = feature_back(row, cell);
    }
}
