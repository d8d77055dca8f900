// Writes the neighbours that `search.wgsl` has found as a row for the solves, in local units of length and of y.
// `src/neighbours/row.rs` does the same on the host, and `src/model/aggregate/neighbours.rs` describes the row.

var<private> distances: array<f32, MOST_NEIGHBOURS>;
var<private> values: array<f32, MOST_NEIGHBOURS>;

// Returns the offset from the anchor to one of its neighbours, along one dimension.
fn offset_of(slot: u32, dimension: u32) -> f32 {
    return minus(part_of(found[slot].y, dimension), place[dimension]);
}

// Subtracts the least-squares line from values that lie very nearly on it, since f32 would otherwise lose their
// curvature. Returns the share of the line that was subtracted, the change in level, and that share's slope.
fn straighten(offsets: u32, nearest: f32) -> vec3f {
    var middle = 0.0;
    for (var slot = 0u; slot < count; slot++) {
        middle += arena[offsets + slot];
    }
    middle /= f32(count);
    // These are the centred sums of x^2, x y and y^2.
    var sums = vec3(1e-30, 0.0, 1e-30);
    for (var slot = 0u; slot < count; slot++) {
        let centred = vec2(arena[offsets + slot] - middle, values[slot]);
        sums += centred.xxy * centred.xyy;
    }
    let unexplained = 1.0 - sums.y / sums.x * (sums.y / sums.z);
    let share = saturate((0.01 - unexplained) / 0.007) * saturate(2.0 - nearest);
    let slope = share * sums.y / sums.x;
    for (var slot = 0u; slot < count; slot++) {
        values[slot] -= slope * (arena[offsets + slot] - middle);
    }
    return vec3(share, -slope * middle, slope);
}

fn log_length(length: f32) -> f32 {
    return 0.5 * log(min(length, 1e3) + 0.02);
}

// Writes the row, which starts at `first` in the arena.
fn describe(first: u32) {
    for (var index = 0u; index < 4u * search.anchors.columns / search.links; index++) {
        arena[first + index] = 0.0;
    }
    let n = f32(max(count, 1u));
    let base = select(vec2(0.0), part_of(found[0].y, search.dimensions), count > 0u);
    var level = 0.0;
    var total = 0.0;
    var farthest = 0.0;
    // The degrees of freedom and the sum of squares of the readings that are repeated at one place.
    var repeats = vec2(0.0);
    for (var slot = 0u; slot < count; slot++) {
        var squared = 0.0;
        for (var dimension = 0u; dimension < search.dimensions; dimension++) {
            let offset = offset_of(slot, dimension);
            squared += offset * offset;
        }
        distances[slot] = sqrt(squared);
        values[slot] = minus(part_of(found[slot].y, search.dimensions), base);
        level += values[slot];
        total += distances[slot];
        farthest = max(farthest, distances[slot]);
    }
    level /= n;

    let local_distance = distances[clamp(count, 1u, 12u) - 1u];
    // The unit of length is the series' spacing, unless the points here are far sparser or denser than that.
    let unit = select(search.spacing, clamp(search.spacing, local_distance / 24.0, local_distance * 8.0),
        search.adapts != 0u && local_distance > 0.0);
    let parts = first + NEIGHBOURS;
    for (var slot = 0u; slot < count; slot++) {
        let readings = part_of(found[slot].y, search.dimensions + 1u);
        arena[parts + WEIGHT * search.width + slot] = 1.0 / readings.x;
        if found[slot].y < search.points {
            repeats += readings - vec2(1.0, 0.0);
        } else {
            arena[parts + SPREAD * search.width + slot] = min(readings.y / unit / unit, 1e8);
        }
    }
    let offsets = parts + OFFSETS * search.width;
    var lean = 0.0;
    for (var dimension = 0u; dimension < search.dimensions; dimension++) {
        var sum = 0.0;
        for (var slot = 0u; slot < count; slot++) {
            let offset = offset_of(slot, dimension);
            sum += offset;
            arena[offsets + dimension * search.width + slot] = clamp(offset / unit, -1e4, 1e4);
        }
        lean += sum * sum;
    }

    for (var slot = 0u; slot < count; slot++) {
        values[slot] -= level;
    }
    var straight = vec3(0.0);
    if count >= 6u {
        straight = straighten(offsets, distances[0] / unit);
    }
    level += straight.y;
    var squares = 0.0;
    for (var slot = 0u; slot < count; slot++) {
        squares += values[slot] * values[slot];
    }
    let pooled = repeats.y / max(repeats.x, 1.0);
    let freedom = min(repeats.x, MOST_FREEDOM);
    let readings = f32(count) + freedom;
    let least = search.variation * max(1.0 / max(readings * readings, 1.0), 0.03);
    let scale = sqrt(squares / n + pooled * freedom / (n + freedom) + least * least);
    // These are the least value, the greatest, and the sum of cubes.
    var shape = vec3(0.0);
    for (var slot = 0u; slot < count; slot++) {
        let value = values[slot] / scale;
        arena[parts + VALUE * search.width + slot] = value;
        if slot < 5u {
            arena[first + LANDMARKS + slot] = value;
        }
        shape = vec3(min(shape.x, value), max(shape.y, value), shape.z + value * value * value);
    }

    let height = base.x + level;
    arena[first + FRAME] = base.x;
    arena[first + FRAME + 1u] = base.y;
    arena[first + FRAME + 2u] = level;
    arena[first + FRAME + 3u] = scale;
    arena[first + COUNT] = f32(count);
    arena[first + PRIOR] = max((least / scale) * (least / scale), 1e-12) * select(0.1, 1.0, readings < 6.0);
    arena[first + REPEATS] = freedom;
    arena[first + REPEATS + 1u] = freedom * (pooled / scale / scale);
    arena[first + UNIT] = unit;
    arena[first + SLOPE] = straight.z / unit;
    arena[first + LOG_RELATIVE_SCALE] = min(log(scale / search.variation), 6.0);
    let nearest = min(distances[0] / unit, 1e3);
    arena[first + TRUST] = 0.5 / (1.0 + nearest * nearest);
    arena[first + LANDMARKS + 5u] = shape.x;
    arena[first + LANDMARKS + 6u] = shape.y;
    arena[first + LANDMARKS + 7u] = clamp(-height / scale, -100.0, 100.0);
    let facts = first + FACTS;
    arena[facts + 1u] = log(min(readings, f32(search.near + search.outer * (1u + search.levels))) + 1.0) / 2.0 - 1.5;
    arena[facts + 2u] = log_length(distances[0] / unit);
    arena[facts + 3u] = log_length(distances[clamp(count, 1u, 4u) - 1u] / unit);
    arena[facts + 4u] = log_length(farthest / unit);
    arena[facts + 5u] = clamp(log(scale), -7.0, 4.0) / 3.0;
    arena[facts + 6u] = odd_asinh(clamp(height, -30.0, 30.0));
    arena[facts + 7u] = odd_asinh(shape.z / n);
    arena[facts + 8u] = clamp(log(unit / search.spacing), -4.0, 4.0) / 2.0;
    arena[facts + 9u] = sqrt(lean) / max(total, 1e-30);
    arena[facts + 10u] = straight.x;
    arena[facts + 11u] = min(log(f32(search.points) + freedom + 1.0), 9.0) / 4.0 - 1.0;
}
