// One kernel's system on one neighbourhood, in one workgroup, with a thread for each of its rows.
//
//   solve        a: neighbourhoods. The output has, for each kernel, its fit, log amplitude, mean, log sd and the
//                closest neighbours' relative amplitude; then the row's header.
//   solve_back   a: neighbourhoods, b: the gradient for those five, or each series' for the first two. The output is
//                the gradient for the settings.
//
//   k(r) = constant + share (1 + round a) e^-a + (1 + r^2 / (8 smooth^2))^-4,  a = r / rough
//   K = L L^T,  e = L^-1 y,  w = L^-1 k,  mean = e.w,  variance = (k(0) - w.w) e.e / (n + 1)

struct Kernel {
    per_rough: f32,
    per_smooth: f32,
    share: f32,
    noise: f32,
    level: f32,
    roundness: f32,
    // A point's with itself, and the least that a pivot can be but for rounding.
    variance: f32,
    least: f32,
}

// L row by row with its diagonal inverted, then the rows e and w.
var<workgroup> triangle: array<f32, (MOST_NEIGHBOURS + 2u) * (MOST_NEIGHBOURS + 3u) / 2u>;
// For each point: K^-1 y, K^-1 k, and the first for the closest points alone.
var<workgroup> weights: array<vec3f, MOST_NEIGHBOURS>;
var<workgroup> shared_count: u32;

fn cell(row: u32, column: u32) -> u32 {
    return row * (row + 1u) / 2u + column;
}

fn kernel_of(index: u32) -> Kernel {
    let length = setting(1u, index);
    let share = setting(2u, index);
    let noise = setting(3u, index);
    let level = setting(4u, index);
    let odds = setting(5u, index);
    let variance = (level + share + 1.0) * (1.0 + JITTER) + noise;
    let least = 0.5 * (noise + variance * JITTER);
    return Kernel(1.0 / setting(0u, index), 0.125 / (length * length), share, noise, level, odds / (odds + 1.0), variance, least);
}

// a, share e^-a, and the smooth part's fourth root, between two points. The target is any point from `count` on.
fn parts(kernel: Kernel, first: u32, count: u32, i: u32, j: u32) -> vec3f {
    var squared = 0.0;
    for (var part = 1u; part <= dimensions(); part++) {
        let own = select(0.0, arena[first + neighbour_at(min(i, count - 1u), part)], i < count);
        let offset = own - arena[first + neighbour_at(j, part)];
        squared += offset * offset;
    }
    let a = kernel.per_rough * sqrt(squared);
    return vec3(a, kernel.share * exp(-min(a, 80.0)), 1.0 / (kernel.per_smooth * min(squared, 1e6) + 1.0));
}

// One term of a cell and of the pivot, whose rows have it at these places.
fn less_product(left: vec2f, places: vec2u) -> vec2f {
    let above = triangle[places.y];
    return left - vec2(triangle[places.x], above) * above;
}

// Fills the triangle a column at a time, and returns the number of neighbours. Every thread finds the pivot itself,
// which saves a barrier.
fn factorise(kernel: Kernel, first: u32, local: u32) -> u32 {
    if local == 0u {
        shared_count = min(u32(arena[first + COUNT]), MOST_NEIGHBOURS);
    }
    let count = workgroupUniformLoad(&shared_count);
    for (var column = 0u; column < count; column++) {
        let row = column + local;
        if row < count + 2u {
            let part = parts(kernel, first, count, row, column);
            let squared = part.z * part.z;
            let covariance = kernel.level + part.y * (kernel.roundness * part.x + 1.0) + squared * squared;
            var left = vec2(select(covariance, arena[first + neighbour_at(column, 0u)], row == count), kernel.variance);
            var places = vec2(cell(row, 0u), cell(column, 0u));
            for (var fours = 0u; fours < column / 4u; fours++) {
                left = less_product(less_product(less_product(less_product(left, places), places + 1u), places + 2u), places + 3u);
                places += 4u;
            }
            for (var rest = 0u; rest < column % 4u; rest++) {
                left = less_product(left, places + rest);
            }
            triangle[cell(row, column)] = select(left.x, 1.0, row == column) / sqrt(max(left.y, kernel.least));
        }
        workgroupBarrier();
    }
    return count;
}

// e.e and its closest part, each with the prior; the variance left at the target; and e.w.
fn squares_of(kernel: Kernel, first: u32, count: u32) -> vec4f {
    var sums = vec4(0.0);
    for (var point = 0u; point < count; point++) {
        let e = triangle[cell(count, point)];
        let w = triangle[cell(count + 1u, point)];
        sums += vec4(e * e, select(0.0, e * e, point < CLOSEST), w * w, e * w);
    }
    return vec4(sums.xy + arena[first + PRIOR], max(kernel.variance - sums.z, kernel.least), sums.w);
}

@compute @workgroup_size(SOLVERS)
fn solve(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = group_index(group) / KERNELS;
    let index = group_index(group) % KERNELS;
    if row >= row_count(stage.output) {
        return;
    }
    let kernel = kernel_of(index);
    let first = float_at(stage.a, row, 0u);
    let count = factorise(kernel, first, local);
    if index == 0u && local < HEADER {
        arena[float_at(stage.output, row, SOLVED + local)] = arena[first + local];
    }
    if local == 0u {
        var fit = 0.0;
        for (var point = 0u; point < count; point++) {
            fit += log(triangle[cell(point, point)]);
        }
        let squares = squares_of(kernel, first, count);
        let amplitudes = 0.5 * log(squares.xy / vec2f(vec2(count, min(count, CLOSEST)) + 1u));
        let own = float_at(stage.output, row, index);
        arena[own] = fit - amplitudes.x * f32(count);
        arena[own + KERNELS] = amplitudes.x;
        arena[own + 2u * KERNELS] = squares.w;
        arena[own + 3u * KERNELS] = 0.5 * log(squares.z) + amplitudes.x;
        arena[own + 4u * KERNELS] = amplitudes.y - amplitudes.x;
    }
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

// The kernel's slopes for the rough length, the smooth length, the share and, but for a factor, the roundness.
fn slopes(kernel: Kernel, part: vec3f) -> vec4f {
    let rough = kernel.roundness * part.x + 1.0;
    let squared = part.z * part.z;
    return vec4(part.y * part.x * (rough - kernel.roundness), 8.0 * squared * squared * (1.0 - part.z), part.y * rough, part.y * part.x);
}

fn given(row: u32, index: u32) -> f32 {
    if index >= 4u * stage.b.columns {
        return 0.0;
    }
    return arena[float_at(stage.b, select(row, series_of(stage.a, row), 4u * stage.b.columns < SOLVED), index)];
}

@compute @workgroup_size(SOLVERS)
fn solve_back(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) j: u32) {
    let row = group_index(group) / KERNELS;
    let index = group_index(group) % KERNELS;
    if row >= row_count(stage.output) {
        return;
    }
    let kernel = kernel_of(index);
    let first = float_at(stage.a, row, 0u);
    let count = factorise(kernel, first, j);
    invert(count, j);
    if j < count {
        var own = vec3(0.0);
        for (var k = j; k < count; k++) {
            let e = triangle[cell(count, k)];
            own += triangle[cell(k, j)] * vec3(e, triangle[cell(count + 1u, k)], select(0.0, e, k < CLOSEST));
        }
        weights[j] = own;
    }
    workgroupBarrier();

    let d_fit = given(row, index);
    let d_mean = given(row, index + 2u * KERNELS);
    let d_sd = given(row, index + 3u * KERNELS);
    let d_near = given(row, index + 4u * KERNELS);
    // Twice the gradients for the sums of squares and the variance left, since each pair stands twice in K.
    let d = vec3(given(row, index + KERNELS) + d_sd - d_near - d_fit * f32(count), d_near, d_sd) / squares_of(kernel, first, count).xyz;
    // Over this thread's pairs: the slopes, then the gradients off the diagonal and on it.
    var sums = vec4(0.0);
    var plain = vec2(0.0);
    if j < count {
        let own = weights[j];
        let by = vec3(-(d.x * own.x + d_mean * own.y), d.z * own.y - d_mean * own.x, -d.y * own.z);
        for (var i = j; i <= count; i++) {
            var inverse = 0.0;
            for (var k = i; k < count; k++) {
                inverse += triangle[cell(k, i)] * triangle[cell(k, j)];
            }
            let between = dot(by, weights[min(i, count - 1u)]) - d_fit * inverse;
            let gradient = select(d_mean * own.x - d.z * own.y, between, i < count);
            if i == j {
                plain.y = 0.5 * gradient;
            } else {
                sums += gradient * slopes(kernel, parts(kernel, first, count, i, j));
                plain.x += gradient;
            }
        }
    }
    // The triangle has done its work, and now carries each thread's sums.
    workgroupBarrier();
    for (var part = 0u; part < 4u; part++) {
        triangle[6u * j + part] = sums[part];
    }
    triangle[6u * j + 4u] = plain.x;
    triangle[6u * j + 5u] = plain.y;
    workgroupBarrier();
    if j == 0u {
        for (var other = 6u; other < 6u * count; other += 6u) {
            sums += vec4(triangle[other], triangle[other + 1u], triangle[other + 2u], triangle[other + 3u]);
            plain += vec2(triangle[other + 4u], triangle[other + 5u]);
        }
        let d_variance = plain.y + 0.5 * d.z;
        let d_own = d_variance * (1.0 + JITTER);
        let own = float_at(stage.output, row, index);
        arena[own] = SETTING_SCALE * sums.x;
        arena[own + KERNELS] = SETTING_SCALE * sums.y;
        arena[own + 2u * KERNELS] = SETTING_SCALE * (sums.z + d_own * kernel.share);
        arena[own + 3u * KERNELS] = SETTING_SCALE * d_variance * kernel.noise;
        arena[own + 4u * KERNELS] = SETTING_SCALE * (plain.x + d_own) * kernel.level;
        arena[own + 5u * KERNELS] = SETTING_SCALE * sums.w * kernel.roundness * (1.0 - kernel.roundness);
    }
}
