// Finds each anchor's neighbours in a k-d tree that the host has built, and writes their row for the solves. One thread
// for each link. `src/neighbours/tree.rs` describes the tree and the rings, and searches in the same order.

struct Search {
    targets: Matrix,
    anchors: Matrix,
    outputs: Matrix,
    links: u32,
    dimensions: u32,
    // The floats that one part of all neighbours takes in a row, such as their values.
    width: u32,
    adapts: u32,
    // The number of inputs in which a target tells the decoder of itself, and the index of this output.
    target_inputs: u32,
    output: u32,
    points: u32,
    // Where the tree's boxes and the survey start in `tree`. The survey has three pairs for each dimension: the slope
    // of the plane that was taken from the values, with one over the data's span; the data's low end; and its high end.
    boxes: u32,
    survey: u32,
    near: u32,
    outer: u32,
    levels: u32,
    budget: u32,
    spacing: f32,
    variation: f32,
    // These are the fields of `Lattice`, and the level from which the search for a target's simplex starts.
    axes: u32,
    radius: f32,
    crowd: u32,
    cutoff: f32,
    first_level: u32,
    // These are the fields of `Extent`.
    lowest_plane: f32,
    highest_plane: f32,
    unexplained: f32,
    least_sd: f32,
    far_sd: f32,
    most_sd: f32,
    varies: f32,
    // The rest is for `embed/near.wgsl`. With no sphere, `longitude` and `latitude` are past the last column.
    x_columns: u32,
    longitude: u32,
    latitude: u32,
    components: u32,
    floor: f32,
    centre: f32,
    spread: f32,
    is_log: u32,
    // Where the staged x and results start, and the floats in a row of results.
    staged_x: u32,
    staged_results: u32,
    result_floats: u32,
    // This is 0, which no compiler can know. An XOR with it keeps fast math from rearranging a sum.
    zero: u32,
}

@group(0) @binding(1) var<uniform> search: Search;
// Most entries are pairs: an f32, and the rounding error that it leaves.
@group(0) @binding(6) var<storage, read> tree: array<vec2f>;
// This buffer starts with the targets' places, as pairs.
@group(0) @binding(7) var<storage, read_write> staged: array<f32>;

// This key comes after every other.
const NEVER = vec2(0xffffffffu);

// The place that is being searched around, as pairs.
var<private> place: array<vec2f, MOST_DIMENSIONS>;
// The offset from the anchor to its nearest point.
var<private> towards: array<f32, MOST_DIMENSIONS>;
// The keys of the `count` neighbours so far. A key is a squared distance's leading bits, and then a point's number.
var<private> found: array<vec2u, MOST_NEIGHBOURS>;
var<private> count: u32;

// Returns the difference of two pairs. Without the XOR, fast math would add each pair up first and lose its low part.
fn minus(a: vec2f, b: vec2f) -> f32 {
    return bitcast<f32>(bitcast<u32>(a.x - b.x) ^ search.zero) + (a.y - b.y);
}

// Returns one part of a point or a cell. The parts are its coordinates, its value, and then its readings.
fn part_of(point: u32, part: u32) -> vec2f {
    return tree[point * (search.dimensions + 2u) + part];
}

// Returns a point's key. The distance is rounded, so that near ties go to the earlier point on every device.
fn key_of(squared: f32, point: u32) -> vec2u {
    return vec2((bitcast<u32>(squared) + (1u << (TIE_BITS - 1u))) >> TIE_BITS, point);
}

fn is_before(a: vec2u, b: vec2u) -> bool {
    return a.x < b.x || (a.x == b.x && a.y < b.y);
}

// One search of the tree, for up to `wanted` points or cells of a level, which visits at most `budget` nodes.
struct Ring {
    level: u32,
    wanted: u32,
    budget: u32,
    // The ring takes keys from `least` up to, but not including, `within`.
    least: vec2u,
    within: vec2u,
    // It takes only points whose offset has a dot product with `towards` that is below this.
    bound: f32,
}

// Returns the least key that a point in a box can have, or NEVER if the whole box fails the ring's bound.
fn key_of_box(first: u32, start: u32, bound: f32) -> vec2u {
    var sums = vec2(0.0);
    for (var dimension = 0u; dimension < search.dimensions; dimension++) {
        let low = minus(tree[first + 2u * dimension], place[dimension]);
        let high = minus(tree[first + 2u * dimension + 1u], place[dimension]);
        let gap = max(low, min(high, 0.0));
        sums += vec2(gap * gap, min(low * towards[dimension], high * towards[dimension]));
    }
    return select(key_of(sums.x, start), NEVER, sums.y >= bound);
}

// Inserts a key in order among the ring's, which start at `first`. If the ring is full, its last key drops out.
fn insert_sorted(key: vec2u, first: u32, wanted: u32) {
    count = min(count + 1u, first + wanted);
    var slot = count - 1u;
    for (; slot > first && is_before(key, found[slot - 1u]); slot--) {
        found[slot] = found[slot - 1u];
    }
    found[slot] = key;
}

// Appends a ring's neighbours to `found`. It searches depth first, and takes the nearer half of each node first.
fn fill(ring: Ring) {
    let first = count;
    let stride = 1u << (3u * ring.level);
    // Each level's cells follow those of the level below.
    var first_entry = 0u;
    for (var below = 1u; below < stride; below *= LEAF) {
        first_entry += (search.points + below - 1u) / below;
    }
    var within = ring.within;
    // An entry has a range's least key, whose point is the range's start, and then the range's end.
    var stack: array<vec3u, 34>;
    stack[0] = vec3(0u, 0u, search.points);
    var depth = 1u;
    var budget = ring.budget;
    while depth > 0u && budget > 0u {
        depth--;
        let start = stack[depth].y;
        let end = stack[depth].z;
        if !is_before(stack[depth].xy, within) {
            continue;
        }
        budget--;
        if end - start > LEAF * stride {
            let split = start + (1u << firstLeadingBit(end - start - 1u));
            let boxes = search.boxes + split / LEAF * 4u * search.dimensions;
            let lower = vec3(key_of_box(boxes, start, ring.bound), split);
            let upper = vec3(key_of_box(boxes + 2u * search.dimensions, split, ring.bound), end);
            let lower_first = is_before(lower.xy, upper.xy);
            stack[depth] = select(lower, upper, lower_first);
            stack[depth + 1u] = select(upper, lower, lower_first);
            depth += 2u;
            continue;
        }
        for (var point = first_entry + start / stride; point < first_entry + (end + stride - 1u) / stride; point++) {
            var sums = vec2(0.0);
            for (var dimension = 0u; dimension < search.dimensions; dimension++) {
                let offset = minus(part_of(point, dimension), place[dimension]);
                sums += offset * vec2(offset, towards[dimension]);
            }
            let key = key_of(sums.x, point);
            if is_before(key, within) && !is_before(key, ring.least) && sums.y < ring.bound {
                insert_sorted(key, first, ring.wanted);
                if count == first + ring.wanted {
                    within = found[count - 1u];
                }
            }
        }
    }
}

// Finds the nearest points, then those on the side opposite the nearest one, and then each level of cells.
fn find_neighbours() {
    var ring = Ring(0u, search.near, 4u * search.budget, vec2(0u), NEVER, 3e38);
    var squared = 0.0;
    for (var turn = 0u; turn < select(1u, 2u + search.levels, search.outer > 0u); turn++) {
        let before = count;
        ring.level = max(turn, 1u) - 1u;
        ring.bound = select(3e38, -BEHIND * squared, turn == 1u);
        fill(ring);
        if turn != 1u && count > before {
            ring.least = found[count - 1u] + vec2(0u, 1u);
        }
        if turn == 0u && count > 0u {
            for (var dimension = 0u; dimension < search.dimensions; dimension++) {
                towards[dimension] = minus(part_of(found[0].y, dimension), place[dimension]);
                squared += towards[dimension] * towards[dimension];
            }
            ring = Ring(0u, search.outer, search.budget, ring.least, key_of(REACH * REACH * squared, 0u), 0.0);
        }
        if is_before(ring.within, ring.least) {
            break;
        }
    }
}

// Returns whether loops still run. Once a thread's loops have made 65,535 turns, lavapipe silently ends all further
// ones.
fn loops_still_run() -> bool {
    var turns = 0u;
    for (var left = 256u + search.zero; left > 1u; left /= 2u) {
        turns++;
    }
    return turns == 8u;
}

@compute @workgroup_size(SEARCH_THREADS)
fn neighbourhoods(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let link = group_index(group) * SEARCH_THREADS + local;
    if !take_anchor(link) {
        return;
    }
    find_neighbours();
    describe(anchor_start(link));
    if !loops_still_run() {
        // No true unit is negative, and this one is passed on to the outputs.
        arena[anchor_start(link) + FRAME + 3u] = -1.0;
    }
}
