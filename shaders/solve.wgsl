// Gaussian process regression on one neighbourhood with one covariance kernel, by Cholesky factorisation. A workgroup
// solves one such system, with a thread for each of its rows.
//
//   probe        a: probes. The output has each kernel's fit and log amplitude.
//   solve        a: targets, b: anchors. A workgroup factorises one anchor, and then each thread takes one link to it.
//                A link's output has each kernel's fit, log amplitude, mean, log sd, and the closest neighbours'
//                relative amplitude.
//   probe_back   a: probes, b: each series' gradient. The output is the gradient for the settings.
//   solve_back   a: targets, b: the gradient for their first links, c: anchors. The output is the same.
//
//   k(r) = constant + share (1 + round a) e^-a + (1 + r^2 / (8 smooth^2))^-4,  a = r / rough
//   K = L L^T,  e = L^-1 y,  w = L^-1 k,  mean = e.w,  variance = (k(0) - w.w) amplitude^2
//   amplitude^2 = (e.e + prior + S / nugget) / (n + m + 1),  fit = -(n + m) ln amplitude - ln det L - m ln(nugget) / 2
//
// S is the sum of squares of the readings that are repeated at one place, m is its degrees of freedom, and the
// nugget is the noise plus jitter k(0). A neighbour is the mean of 1 / weight readings, whose mean squared distance
// from their centre is its spread s:
//
//   K_ij = k(sqrt(r_ij^2 + s_i + s_j)),  K_ii = weight (k(0) + noise) + (1 - weight) k(sqrt(2 s_i)) + jitter k(0)
//
// This is a covariance, since k is a mixture of Gaussians in r.

struct Kernel {
    per_rough: f32,
    per_smooth: f32,
    share: f32,
    noise: f32,
    level: f32,
    roundness: f32,
    // The variance of one reading, and the part of it that is jitter.
    variance: f32,
    jitter: f32,
}

// This holds the rows of L, with its diagonal inverted, and then the rows e and w. They lie in tiles of 4 by 4, so that
// a driver can load four cells at once.
const TILES = (MOST_NEIGHBOURS + 5u) / 4u;
var<workgroup> triangle: array<f32, 16u * TILES * (TILES + 1u) / 2u>;
// Each point's entries of K^-1 y, of K^-1 k, and of K^-1 y for the closest points alone.
var<workgroup> weights: array<vec3f, MOST_NEIGHBOURS>;
var<workgroup> shared_count: u32;
// The offset from the anchor to the target, in the neighbourhood's unit.
var<private> to_target: vec3f;

fn tile_at(row: u32, column: u32) -> u32 {
    // The bound never applies. It shows the driver that no address wraps around, so offsets from here are free.
    return 16u * min(row * (row + 1u) / 2u + column, 255u);
}

fn cell(row: u32, column: u32) -> u32 {
    return tile_at(row / 4u, column / 4u) + 4u * (row % 4u) + column % 4u;
}

fn kernel_of(index: u32) -> Kernel {
    let length = setting(1u, index);
    let share = setting(2u, index);
    let noise = setting(3u, index);
    let level = setting(4u, index);
    let odds = setting(5u, index);
    let variance = (level + share + 1.0) * (1.0 + least_noise()) + noise;
    let jitter = (level + share + 1.0) * least_noise();
    return Kernel(1.0 / setting(0u, index), 0.125 / (length * length), share, noise, level, odds / (odds + 1.0),
        variance, jitter);
}

// Returns the floor for a pivot, which only rounding could take it below.
fn least_pivot(kernel: Kernel, weight: f32) -> f32 {
    return 0.5 * (kernel.noise * weight + kernel.variance * least_noise());
}

// Returns k from the parts that `parts_at` gives.
fn covariance_of(kernel: Kernel, part: vec3f) -> f32 {
    let squared = part.z * part.z;
    return kernel.level + part.y * (kernel.roundness * part.x + 1.0) + squared * squared;
}

// Returns the parts of k at a squared distance: a, share e^-a, and the smooth term's fourth root.
fn parts_at(kernel: Kernel, squared: f32) -> vec3f {
    let a = kernel.per_rough * sqrt(squared);
    return vec3(a, kernel.share * exp(-min(a, 80.0)), 1.0 / (kernel.per_smooth * min(squared, 1e6) + 1.0));
}

// Returns the parts of k between points i and j. An i from `count` on stands for the target.
fn parts(kernel: Kernel, first: u32, count: u32, i: u32, j: u32) -> vec3f {
    let row = min(i, count - 1u);
    var squared = select(0.0, arena[first + neighbour_at(row, SPREAD)], i < count)
        + arena[first + neighbour_at(j, SPREAD)];
    var ahead = to_target;
    for (var part = OFFSETS; part < OFFSETS + dimensions(); part++) {
        let offset = select(ahead.x, arena[first + neighbour_at(row, part)], i < count)
            - arena[first + neighbour_at(j, part)];
        squared += offset * offset;
        ahead = vec3(ahead.yz, 0.0);
    }
    return parts_at(kernel, squared);
}

// Subtracts one Cholesky term from a cell and from its pivot. `places` are where their two rows have that term.
fn less_product(left: vec2f, places: vec2u) -> vec2f {
    let above = triangle[places.y];
    return left - vec2(triangle[places.x], above) * above;
}

// Fills the triangle a column at a time, and returns the number of neighbours. Every thread finds the pivot itself,
// which saves a barrier. A workgroup that is not wanted finds no neighbours.
fn factorise(kernel: Kernel, first: u32, local: u32, is_wanted: bool) -> u32 {
    if local == 0u {
        shared_count = select(0u, min(u32(arena[first + COUNT]), MOST_NEIGHBOURS), is_wanted);
    }
    let count = workgroupUniformLoad(&shared_count);
    for (var column = 0u; column < count; column++) {
        let row = column + local;
        if row < count + 2u {
            let covariance = covariance_of(kernel, parts(kernel, first, count, row, column));
            let weight = arena[first + neighbour_at(column, WEIGHT)];
            var left = vec2(select(covariance, arena[first + neighbour_at(column, VALUE)], row == count),
                kernel.variance);
            if weight < 1.0 {
                let within = covariance_of(kernel, parts_at(kernel, 2.0 * arena[first + neighbour_at(column, SPREAD)]));
                left.y = weight * kernel.variance + (1.0 - weight) * (within + kernel.jitter);
            }
            var places = vec2(cell(row, 0u), cell(column, 0u));
            for (var fours = 0u; fours < column / 4u; fours++) {
                left = less_product(less_product(less_product(less_product(left, places), places + 1u), places + 2u),
                    places + 3u);
                places += 16u;
            }
            for (var rest = 0u; rest < column % 4u; rest++) {
                left = less_product(left, places + rest);
            }
            triangle[cell(row, column)] =
                select(left.x, 1.0, row == column) / sqrt(max(left.y, least_pivot(kernel, weight)));
        }
        workgroupBarrier();
    }
    return count;
}

// Returns e.e with the prior and the repeats; the closest neighbours' part of e.e with the prior; and the variance that
// is left at the target.
fn squares_of(kernel: Kernel, first: u32, count: u32) -> vec3f {
    var sums = vec3(0.0);
    for (var point = 0u; point < count; point++) {
        let e = triangle[cell(count, point)];
        let w = triangle[cell(count + 1u, point)];
        sums += vec3(e * e, select(0.0, e * e, point < CLOSEST), w * w);
    }
    sums.x += arena[first + REPEATS + 1u] / (kernel.noise + kernel.jitter);
    return vec3(sums.xy + arena[first + PRIOR], max(kernel.variance - sums.z, least_pivot(kernel, 1.0)));
}

// Returns the fit, the log amplitude, and the closest neighbours' log amplitude relative to that.
fn fit_of(kernel: Kernel, first: u32, count: u32) -> vec3f {
    let freedom = arena[first + REPEATS];
    let readings = f32(count) + freedom;
    var fit = -0.5 * freedom * log(kernel.noise + kernel.jitter);
    for (var point = 0u; point < count; point++) {
        fit += log(triangle[cell(point, point)]);
    }
    let amplitudes = 0.5 * log(squares_of(kernel, first, count).xy / (vec2(readings, f32(min(count, CLOSEST))) + 1.0));
    return vec3(fit - amplitudes.x * readings, amplitudes.x, amplitudes.y - amplitudes.x);
}

@compute @workgroup_size(SOLVE_THREADS)
fn probe(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = group_index(group) / KERNELS;
    let index = group_index(group) % KERNELS;
    if row >= row_count(stage.output) {
        return;
    }
    let kernel = kernel_of(index);
    let first = float_at(stage.a, row, 0u);
    let count = factorise(kernel, first, local, true);
    if local == 0u {
        let fit = fit_of(kernel, first, count);
        arena[float_at(stage.output, row, index)] = fit.x;
        arena[float_at(stage.output, row, index + KERNELS)] = fit.y;
    }
}

// Returns where a link starts in the arena, by its number.
fn link_at(link: u32) -> u32 {
    return float_at(stage.a, link / links(), LINKS + link % links() * LINK_LEN);
}

// Returns the number of the link at a position in the list, which orders the links by anchor.
fn listed(position: u32) -> u32 {
    let last = links() * row_count(stage.a) - 1u;
    return min(u32(arena[link_at(min(position, last)) + LINK_LISTED]), last);
}

// Sets `to_target` from a link whose anchor starts at `first`.
fn set_to_target(link: u32, first: u32) {
    let offset = vec3(arena[link + LINK_OFFSET], arena[link + LINK_OFFSET + 1u], arena[link + LINK_OFFSET + 2u]);
    to_target = clamp(offset / arena[first + UNIT], vec3(-1e4), vec3(1e4));
}

fn four_at(first: u32) -> vec4f {
    return vec4(arena[first], arena[first + 1u], arena[first + 2u], arena[first + 3u]);
}

// Returns k between the target and the four points of a tile.
fn covariances(kernel: Kernel, first: u32, tile: u32) -> vec4f {
    var squared = four_at(first + neighbour_at(4u * tile, SPREAD));
    var ahead = to_target;
    for (var part = OFFSETS; part < OFFSETS + dimensions(); part++) {
        let offsets = ahead.x - four_at(first + neighbour_at(4u * tile, part));
        squared += offsets * offsets;
        ahead = vec3(ahead.yz, 0.0);
    }
    return vec4(
        covariance_of(kernel, parts_at(kernel, squared.x)), covariance_of(kernel, parts_at(kernel, squared.y)),
        covariance_of(kernel, parts_at(kernel, squared.z)), covariance_of(kernel, parts_at(kernel, squared.w)),
    );
}

fn tile_column(first: u32) -> vec4f {
    return vec4(triangle[first], triangle[first + 4u], triangle[first + 8u], triangle[first + 12u]);
}

// Returns `left` minus the product of a tile and four values.
fn less_tile(left: vec4f, tile: u32, values: vec4f) -> vec4f {
    return left - tile_column(tile) * values.x - tile_column(tile + 1u) * values.y - tile_column(tile + 2u) * values.z
        - tile_column(tile + 3u) * values.w;
}

// Solves a tile on the diagonal for its four values of w. Past the last point they are 0, whatever the triangle holds
// there.
fn substituted(left: vec4f, tile: u32, count: u32) -> vec4f {
    let at = tile_at(tile, tile);
    let a = left.x * triangle[at];
    let b = (left.y - triangle[at + 4u] * a) * triangle[at + 5u];
    let c = (left.z - triangle[at + 8u] * a - triangle[at + 9u] * b) * triangle[at + 10u];
    let d = (left.w - triangle[at + 12u] * a - triangle[at + 13u] * b - triangle[at + 14u] * c) * triangle[at + 15u];
    return select(vec4(0.0), vec4(a, b, c, d), 4u * tile + vec4(0u, 1u, 2u, 3u) < vec4(count));
}

// Returns the terms of e.w and w.w for the four points of a tile.
fn terms(w: vec4f, tile: u32, count: u32) -> vec2f {
    let at = cell(count, 4u * tile);
    let e = vec4(triangle[at], triangle[at + 1u], triangle[at + 2u], triangle[at + 3u]);
    return vec2(dot(select(vec4(0.0), e, 4u * tile + vec4(0u, 1u, 2u, 3u) < vec4(count)), w), dot(w, w));
}

// Returns e.w and w.w for the target, by forward substitution. It takes eight points at a time, so that each load of w
// serves 32 multiply-adds.
fn sums_at_target(kernel: Kernel, first: u32, count: u32) -> vec2f {
    var w: array<vec4f, MOST_NEIGHBOURS / 4u>;
    var sums = vec2(0.0);
    for (var tile = 0u; 4u * tile < count; tile += 2u) {
        var upper = covariances(kernel, first, tile);
        var lower = covariances(kernel, first, min(tile + 1u, (count - 1u) / 4u));
        let rows = vec2(tile_at(tile, 0u), tile_at(tile + 1u, 0u));
        for (var column = 0u; column < tile; column += 2u) {
            // As in `tile_at`, the bound never applies.
            let bounded = min(column, MOST_NEIGHBOURS / 4u - 2u);
            let at = rows + 16u * bounded;
            let known = mat2x4(w[bounded], w[bounded + 1u]);
            upper = less_tile(less_tile(upper, at.x, known[0]), at.x + 16u, known[1]);
            lower = less_tile(less_tile(lower, at.y, known[0]), at.y + 16u, known[1]);
        }
        upper = substituted(upper, tile, count);
        lower = substituted(less_tile(lower, tile_at(tile + 1u, tile), upper), tile + 1u, count);
        w[tile] = upper;
        w[tile + 1u] = lower;
        sums += terms(upper, tile, count) + terms(lower, tile + 1u, count);
    }
    return sums;
}

@compute @workgroup_size(SOLVE_THREADS)
fn solve(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let position = group_index(group) / KERNELS;
    let index = group_index(group) % KERNELS;
    if position >= links() * row_count(stage.output) {
        return;
    }
    let run = u32(arena[link_at(position) + LINK_RUN]);
    let kernel = kernel_of(index);
    let first = anchor_at(stage.b, link_at(listed(position)));
    let count = factorise(kernel, first, local, run > 0u);
    if local >= run {
        return;
    }
    let link = listed(position + local);
    set_to_target(link_at(link), first);
    let sums = sums_at_target(kernel, first, count);
    let fit = fit_of(kernel, first, count);
    let result_at = float_at(stage.output, link / links(), link % links() * SOLVED + index);
    arena[result_at] = fit.x;
    arena[result_at + KERNELS] = fit.y;
    arena[result_at + 2u * KERNELS] = sums.x;
    arena[result_at + 3u * KERNELS] = 0.5 * log(max(kernel.variance - sums.y, least_pivot(kernel, 1.0))) + fit.y;
    arena[result_at + 4u * KERNELS] = fit.z;
}

// Replaces L by its inverse, a row at a time. Each thread keeps to its own column.
fn invert(count: u32, column: u32) {
    for (var row = 1u; row < count; row++) {
        var sum = 0.0;
        for (var between = column; between < row; between++) {
            sum -= triangle[cell(row, between)] * triangle[cell(between, column)];
        }
        workgroupBarrier();
        if column < row {
            triangle[cell(row, column)] = sum * triangle[cell(row, row)];
        }
    }
    workgroupBarrier();
}

// Returns the derivatives of k by the logarithms of the rough length, the smooth length and the share, and by the
// roundness.
fn slopes(kernel: Kernel, part: vec3f) -> vec4f {
    let rough = kernel.roundness * part.x + 1.0;
    let squared = part.z * part.z;
    return vec4(part.y * part.x * (rough - kernel.roundness), 8.0 * squared * squared * (1.0 - part.z), part.y * rough,
        part.y * part.x);
}

// Returns one float of the gradient for a row's solves, or 0 past its end. Probes take that of their series.
fn upstream(row: u32, index: u32) -> f32 {
    if index >= 4u * stage.b.columns {
        return 0.0;
    }
    return arena[float_at(stage.b, select(row, series_of(stage.a, row), 4u * stage.b.columns < SOLVED), index)];
}

// Writes one row's gradient for the settings of one kernel, on the neighbourhood that starts at `first`. All threads
// call it, and thread j takes the pairs of points (i, j) with i >= j.
fn settings_gradient(row: u32, index: u32, first: u32, j: u32) {
    let kernel = kernel_of(index);
    let count = factorise(kernel, first, j, true);
    invert(count, j);
    if j < count {
        var solutions = vec3(0.0);
        for (var k = j; k < count; k++) {
            let e = triangle[cell(count, k)];
            solutions += triangle[cell(k, j)] * vec3(e, triangle[cell(count + 1u, k)], select(0.0, e, k < CLOSEST));
        }
        weights[j] = solutions;
    }
    workgroupBarrier();

    let d_fit = upstream(row, index);
    let d_mean = upstream(row, index + 2u * KERNELS);
    let d_sd = upstream(row, index + 3u * KERNELS);
    let d_near = upstream(row, index + 4u * KERNELS);
    let freedom = arena[first + REPEATS];
    // d is twice the gradient for each result of `squares_of`, since each pair stands twice in K.
    let d = vec3(upstream(row, index + KERNELS) + d_sd - d_near - d_fit * (f32(count) + freedom), d_near, d_sd)
        / squares_of(kernel, first, count);
    // `sums` adds up the weighted slopes over this thread's pairs. `plain` has the gradients for the kernel's values
    // between readings, for a reading's own variance, and for the jitter.
    var sums = vec4(0.0);
    var plain = vec3(0.0);
    if j < count {
        let solutions = weights[j];
        let by = vec3(-(d.x * solutions.x + d_mean * solutions.y), d.z * solutions.y - d_mean * solutions.x,
            -d.y * solutions.z);
        for (var i = j; i <= count; i++) {
            var inverse = 0.0;
            for (var k = i; k < count; k++) {
                inverse += triangle[cell(k, i)] * triangle[cell(k, j)];
            }
            let between = dot(by, weights[min(i, count - 1u)]) - d_fit * inverse;
            var gradient = select(d_mean * solutions.x - d.z * solutions.y, between, i < count);
            if i == j {
                let weight = arena[first + neighbour_at(j, WEIGHT)];
                plain = vec3(0.0, 0.5 * gradient * weight, 0.5 * gradient);
                gradient *= 0.5 * (1.0 - weight);
            }
            sums += gradient * slopes(kernel, parts(kernel, first, count, i, j));
            plain.x += gradient;
        }
    }
    // The triangle has done its work, and now carries each thread's sums.
    workgroupBarrier();
    for (var part = 0u; part < 4u; part++) {
        triangle[7u * j + part] = sums[part];
    }
    triangle[7u * j + 4u] = plain.x;
    triangle[7u * j + 5u] = plain.y;
    triangle[7u * j + 6u] = plain.z;
    workgroupBarrier();
    if j == 0u {
        for (var other = 7u; other < 7u * count; other += 7u) {
            sums += vec4(triangle[other], triangle[other + 1u], triangle[other + 2u], triangle[other + 3u]);
            plain += vec3(triangle[other + 4u], triangle[other + 5u], triangle[other + 6u]);
        }
        let d_variance = plain.y + 0.5 * d.z;
        let nugget = kernel.noise + kernel.jitter;
        let d_nugget = -0.5 * (d.x * arena[first + REPEATS + 1u] / nugget + d_fit * freedom) / nugget;
        let d_k0 = d_variance + (plain.z + 0.5 * d.z + d_nugget) * least_noise();
        let result_at = float_at(stage.output, row, index);
        arena[result_at] = SETTING_SCALE * sums.x;
        arena[result_at + KERNELS] = SETTING_SCALE * sums.y;
        arena[result_at + 2u * KERNELS] = SETTING_SCALE * (sums.z + d_k0 * kernel.share);
        arena[result_at + 3u * KERNELS] = SETTING_SCALE * (d_variance + d_nugget) * kernel.noise;
        arena[result_at + 4u * KERNELS] = SETTING_SCALE * (plain.x + d_k0) * kernel.level;
        arena[result_at + 5u * KERNELS] = SETTING_SCALE * sums.w * kernel.roundness * (1.0 - kernel.roundness);
    }
}

@compute @workgroup_size(SOLVE_THREADS)
fn probe_back(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = group_index(group) / KERNELS;
    if row < row_count(stage.output) {
        settings_gradient(row, group_index(group) % KERNELS, float_at(stage.a, row, 0u), local);
    }
}

@compute @workgroup_size(SOLVE_THREADS)
fn solve_back(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = group_index(group) / KERNELS;
    if row < row_count(stage.output) {
        let link = link_at(row * links());
        let first = anchor_at(stage.c, link);
        set_to_target(link, first);
        settings_gradient(row, group_index(group) % KERNELS, first, local);
    }
}
