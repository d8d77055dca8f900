// Links each target to its anchors, and finds the links that share one. `src/neighbours/lattice.rs` describes the mesh,
// and `src/neighbours/extent.rs` the head of a target's row. The entry points run in this order:
//
//   link_targets     a thread for each target writes its row, and each link claims a bucket for its anchor's place
//   join_anchors     a link whose place is that of its bucket's winner takes the winner's anchor; others keep theirs
//   neighbourhoods   (`search.wgsl`) a link that kept its anchor fills that anchor's row
//   list_links       the links are listed by anchor, for the solves
//
// Every link has room for an anchor's row, which holds the anchor's place until the search. Which link wins a bucket
// varies from run to run, but no result depends on it.

// The first word is the number of links listed so far. Then come, for each link, the number that share its anchor, and
// then where their list starts. Last are the hash buckets, which hold one more than a link's number and are all 0
// between visits.
@group(0) @binding(8) var<storage, read_write> claims: array<atomic<u32>>;

fn most_links() -> u32 {
    return (arrayLength(&claims) - 1u) / CLAIMS_PER_LINK;
}

// Returns where a link starts in the arena, by its number.
fn link_start(link: u32) -> u32 {
    return float_at(search.targets, link / search.links, LINKS + link % search.links * LINK_LEN);
}

fn is_live(link: u32) -> bool {
    return link < search.links * row_count(search.targets) && arena[link_start(link) + LINK_WEIGHT] > 0.0;
}

// Returns where a link's room for an anchor's row starts in the arena.
fn anchor_start(link: u32) -> u32 {
    return 4u * (search.anchors.offset + link * (search.anchors.stride / search.links));
}

// Returns the index in `claims` of the bucket that the place of a link's anchor hashes to.
fn bucket_of(link: u32) -> u32 {
    var hash = 0u;
    for (var index = 0u; index < 2u * search.dimensions; index++) {
        hash = (hash ^ bitcast<u32>(arena[anchor_start(link) + index])) * 0x9e3779b1u;
        hash = (hash ^ (hash >> 15u)) * 0x85ebca6bu;
        hash ^= hash >> 13u;
    }
    return 1u + 2u * most_links() + hash % ((CLAIMS_PER_LINK - 2u) * most_links());
}

// Returns its argument, hidden from the compiler, so that fast math cannot rearrange the sums around it.
fn opaque(value: vec3f) -> vec3f {
    return bitcast<vec3f>(bitcast<vec3u>(value) ^ vec3(search.zero));
}

// A simplex of the mesh. Its points are measured from the even corner of its cube, in sides of that cube.
struct Simplex {
    side: f32,
    // That corner is `high + low` sides from the origin, and `inside` is the target.
    high: vec3f,
    low: vec3f,
    inside: vec3f,
    // Each corner is followed by the target's barycentric coordinate for it.
    corners: array<vec4f, MOST_LINKS>,
    // The middle of the edge that the next level bisects.
    middle: vec3f,
}

// Returns the simplex of one level that holds the place `high + low`. Levels count from the coarsest.
fn simplex_at(level: u32, high: vec3f, low: vec3f) -> Simplex {
    var simplex: Simplex;
    let halvings = level / search.axes;
    simplex.side = bitcast<f32>((127u + COARSEST - halvings) << 23u);
    let per_side = bitcast<f32>((127u + halvings - COARSEST) << 23u);
    simplex.high = 2.0 * round(0.5 * per_side * high);
    let rest = opaque(opaque(per_side * high) - simplex.high) + per_side * low;
    simplex.low = 2.0 * floor(0.5 * rest + 0.5);
    simplex.inside = opaque(rest) - simplex.low;

    // The corners step along the axes, from the one along which the target is furthest.
    let along = abs(simplex.inside);
    let ahead = vec3(along.y > along.x, along.z > along.y, along.z > along.x);
    let rank = vec3u(vec3(ahead.xy, !ahead.z)) + vec3u(vec3(ahead.z, !ahead.xy));
    let steps = select(vec3(1.0), vec3(-1.0), simplex.inside < vec3(0.0));
    var before = 1.0;
    for (var corner = 0u; corner <= search.axes; corner++) {
        let next = dot(along, vec3f(rank == vec3(corner)));
        simplex.corners[corner] = vec4(steps * vec3f(rank < vec3(corner)), before - next);
        before = next;
    }
    let next = search.axes - level % search.axes;
    for (var end = search.axes; end > next; end--) {
        let share = min(simplex.corners[0].w, simplex.corners[end].w);
        let middle = vec4(0.5 * (simplex.corners[0].xyz + simplex.corners[end].xyz), 2.0 * share);
        simplex.corners[0] -= vec4(vec3(0.0), share);
        simplex.corners[end] -= vec4(vec3(0.0), share);
        if simplex.corners[end].w > 0.0 {
            for (var corner = 0u; corner < end; corner++) {
                simplex.corners[corner] = simplex.corners[corner + 1u];
            }
        }
        simplex.corners[end] = middle;
    }
    simplex.middle = 0.5 * (simplex.corners[0].xyz + simplex.corners[next].xyz);
    return simplex;
}

// Sets `place` to a point of a simplex's cube. Every cube that has the point gives the same pair of floats for it.
fn move_to(simplex: Simplex, point: vec3f) {
    let low = opaque(simplex.low + point);
    let sum = opaque(simplex.high + low);
    let rest = low - opaque(sum - simplex.high);
    place[0] = simplex.side * vec2(sum.x, rest.x);
    place[1] = simplex.side * vec2(sum.y, rest.y);
    place[2] = simplex.side * vec2(sum.z, rest.z);
}

// Returns whether at least `wanted` points lie within a radius of `place`.
fn holds(radius: f32, wanted: u32) -> bool {
    var stack: array<vec2u, 34>;
    stack[0] = vec2(0u, search.points);
    var depth = 1u;
    var within = 0u;
    while depth > 0u && within < wanted {
        depth--;
        let range = stack[depth];
        if range.y - range.x <= LEAF {
            for (var point = range.x; point < range.y; point++) {
                var squared = 0.0;
                for (var axis = 0u; axis < search.axes; axis++) {
                    let offset = minus(part_of(point, axis), place[axis]);
                    squared += offset * offset;
                }
                within += u32(squared < radius * radius);
            }
            continue;
        }
        let split = range.x + (1u << firstLeadingBit(range.y - range.x - 1u));
        for (var side = 0u; side < 2u; side++) {
            let part = select(vec2(range.x, split), vec2(split, range.y), side == 1u);
            let first = search.boxes + (2u * split / LEAF + side) * 2u * search.dimensions;
            // These are the squared distances to the box's nearest point and to its farthest.
            var squares = vec2(0.0);
            for (var axis = 0u; axis < search.axes; axis++) {
                let below = minus(tree[first + 2u * axis], place[axis]);
                let above = minus(place[axis], tree[first + 2u * axis + 1u]);
                let gaps = vec2(max(max(below, above), 0.0), min(below, above));
                squares += gaps * gaps;
            }
            if squares.y < radius * radius {
                within += part.y - part.x;
            } else if squares.x < radius * radius {
                stack[depth] = part;
                depth++;
            }
        }
    }
    return within >= wanted;
}

// Returns whether enough points lie near the middle of the simplex's longest edge for it to be bisected.
fn is_bisected(level: u32, simplex: Simplex) -> bool {
    move_to(simplex, simplex.middle);
    return holds(search.radius * simplex.side * exp2(-f32(level % search.axes) / f32(search.axes)), search.crowd);
}

// Returns the coarsest simplex around the place `high + low` that is not bisected.
fn leaf_at(high: vec3f, low: vec3f) -> Simplex {
    var level = search.first_level;
    let descends = is_bisected(level, simplex_at(level, high, low));
    while level > 0u && level < (COARSEST + FINEST) * search.axes {
        level = select(level - 1u, level + 1u, descends);
        if is_bisected(level, simplex_at(level, high, low)) != descends {
            level += u32(!descends);
            break;
        }
    }
    return simplex_at(level, high, low);
}

// Gives a link an anchor of its own at `place`, and claims the bucket for that place.
fn set_link(link: u32, weight: f32, offset: vec3f) {
    let first = link_start(link);
    arena[first + LINK_WEIGHT] = weight;
    arena[first + LINK_OFFSET] = offset.x;
    arena[first + LINK_OFFSET + 1u] = offset.y;
    arena[first + LINK_OFFSET + 2u] = offset.z;
    for (var dimension = 0u; dimension < search.dimensions; dimension++) {
        arena[anchor_start(link) + 2u * dimension] = place[dimension].x;
        arena[anchor_start(link) + 2u * dimension + 1u] = place[dimension].y;
    }
    atomicStore(&claims[1u + link], 0u);
    atomicMax(&claims[bucket_of(link)], link + 1u);
}

// Writes all of a target's row but its links.
fn describe_target(row: u32) {
    let first = float_at(search.targets, row, 0u);
    for (var index = 0u; index < 4u * search.targets.columns; index++) {
        arena[first + index] = 0.0;
    }
    var spans = 0.0;
    var plane = 0.0;
    for (var dimension = 0u; dimension < search.dimensions; dimension++) {
        let survey_start = search.survey + 3u * dimension;
        let beyond = max(minus(tree[survey_start + 1u], place[dimension]),
            minus(place[dimension], tree[survey_start + 2u]));
        spans = min(max(spans, beyond * tree[survey_start].y), 1e6);
        plane += tree[survey_start].x * place[dimension].x;
    }
    plane = clamp(plane, -1e15, 1e15);
    let doubt = (plane - clamp(plane, search.lowest_plane, search.highest_plane)) * search.unexplained;
    let far = saturate((spans - FAR_FROM) / (FAR_TO - FAR_FROM));
    arena[first + PLANE] = plane - doubt * search.unexplained;
    arena[first + LEAST_SD] = max(max(search.least_sd, far * search.far_sd), abs(doubt));
    arena[first + MOST_SD] = search.most_sd * (1.0 + 6.0 * spans);
    arena[first + VARIES] = search.varies;

    let inputs_start = first + LINKS + search.links * LINK_LEN;
    for (var index = 0u; index < search.target_inputs; index++) {
        let coordinate = clamp(place[min(index, search.dimensions - 1u)].x, -MOST_COORDINATE, MOST_COORDINATE);
        arena[inputs_start + index] =
            select(f32(index == search.dimensions + search.output), coordinate, index < search.dimensions);
    }
}

@compute @workgroup_size(SEARCH_THREADS)
fn link_targets(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = group_index(group) * SEARCH_THREADS + local;
    if row >= row_count(search.targets) {
        return;
    }
    for (var dimension = 0u; dimension < search.dimensions; dimension++) {
        let first = 2u * (row * search.dimensions + dimension);
        place[dimension] = vec2(staged[first], staged[first + 1u]);
    }
    describe_target(row);
    var link = row * search.links;
    if search.axes == 0u || search.points == 0u {
        set_link(link, 1.0, vec3(0.0));
        return;
    }
    for (var dimension = search.axes; dimension < search.dimensions; dimension++) {
        place[dimension] = vec2(0.0);
    }
    var leaf = leaf_at(vec3(place[0].x, place[1].x, place[2].x), vec3(place[0].y, place[1].y, place[2].y));
    var cutoff = 0.0;
    for (var corner = 0u; corner <= search.axes; corner++) {
        move_to(leaf, leaf.corners[corner].xyz);
        cutoff += search.cutoff * leaf.corners[corner].w * f32(holds(search.spacing, 1u));
    }
    var total = 0.0;
    for (var corner = 0u; corner <= search.axes; corner++) {
        total += max(leaf.corners[corner].w - cutoff, 0.0);
    }
    for (var corner = 0u; corner <= search.axes; corner++) {
        let corner_point = leaf.corners[corner];
        if corner_point.w > cutoff {
            move_to(leaf, corner_point.xyz);
            set_link(link, (corner_point.w - cutoff) / total, leaf.side * (leaf.inside - corner_point.xyz));
            link++;
        }
    }
    if !loops_still_run() {
        arena[float_at(search.targets, row, VARIES)] = -1.0;
    }
}

@compute @workgroup_size(SEARCH_THREADS)
fn join_anchors(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let link = group_index(group) * SEARCH_THREADS + local;
    if link == 0u {
        atomicStore(&claims[0], 0u);
    }
    if !is_live(link) {
        return;
    }
    let winner = min(atomicLoad(&claims[bucket_of(link)]) - 1u, most_links() - 1u);
    var is_same = is_live(winner);
    for (var index = 0u; index < 2u * search.dimensions; index++) {
        is_same &= bitcast<u32>(arena[anchor_start(link) + index]) == bitcast<u32>(arena[anchor_start(winner) + index]);
    }
    let anchor = select(link, winner, is_same);
    arena[link_start(link) + LINK_ANCHOR] = f32(anchor);
    // The link's last float holds its rank among those of its anchor.
    arena[link_start(link) + LINK_LEN - 1u] = f32(atomicAdd(&claims[1u + anchor], 1u));
}

// Returns whether a link has kept its anchor. If so, it makes room in the list, and sets `place` to the anchor's.
fn take_anchor(link: u32) -> bool {
    if !is_live(link) || u32(arena[link_start(link) + LINK_ANCHOR]) != link {
        return false;
    }
    atomicStore(&claims[bucket_of(link)], 0u);
    atomicStore(&claims[1u + most_links() + link], atomicAdd(&claims[0], atomicLoad(&claims[1u + link])));
    for (var dimension = 0u; dimension < search.dimensions; dimension++) {
        let first = anchor_start(link) + 2u * dimension;
        place[dimension] = vec2(arena[first], arena[first + 1u]);
    }
    return true;
}

@compute @workgroup_size(SEARCH_THREADS)
fn list_links(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let link = group_index(group) * SEARCH_THREADS + local;
    if !is_live(link) {
        return;
    }
    let anchor = u32(arena[link_start(link) + LINK_ANCHOR]);
    let rank = u32(arena[link_start(link) + LINK_LEN - 1u]);
    let listed = link_start(atomicLoad(&claims[1u + most_links() + anchor]) + rank);
    arena[listed + LINK_LISTED] = f32(link);
    arena[listed + LINK_RUN] =
        f32(select(0u, min(atomicLoad(&claims[1u + anchor]) - rank, SOLVE_THREADS), rank % SOLVE_THREADS == 0u));
}
