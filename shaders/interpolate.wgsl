// Writes the weighted mean of a target's solves and of its anchors' headers, and then the bounds on its sd. One thread
// for each target.
//
// a: the targets, b: the anchors, c: what `solve` gave for each link.

@compute @workgroup_size(THREADS)
fn interpolate(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(group, local);
    if row >= row_count(stage.output) {
        return;
    }
    let target_start = float_at(stage.a, row, 0u);
    let nearest = anchor_at(stage.b, target_start + LINKS);
    let base = vec2(arena[nearest + FRAME], arena[nearest + FRAME + 1u]);
    var level = 0.0;
    var scale = 0.0;
    var is_complete = arena[target_start + VARIES] >= 0.0;
    var live_links = 0u;
    for (; live_links < links() && arena[target_start + LINKS + live_links * LINK_LEN + LINK_WEIGHT] > 0.0;
        live_links++) {
        let link = target_start + LINKS + live_links * LINK_LEN;
        let anchor = anchor_at(stage.b, link);
        // Fast math would add each pair up first, and lose its low part.
        let above = bitcast<f32>(bitcast<u32>(arena[anchor + FRAME] - base.x) ^ opaque_zero())
            + (arena[anchor + FRAME + 1u] - base.y);
        level += arena[link + LINK_WEIGHT]
            * (above + arena[anchor + FRAME + 2u] + arena[anchor + SLOPE] * arena[link + LINK_OFFSET]);
        scale += arena[link + LINK_WEIGHT] * arena[anchor + FRAME + 3u];
        is_complete &= arena[anchor + FRAME + 3u] >= 0.0;
    }
    for (var column = 0u; column < BOUNDS; column++) {
        // Values of y are in the anchor's own unit, and become values in the target's.
        let is_value = column / KERNELS == 2u || column / KERNELS == (SOLVED + LANDMARKS) / KERNELS;
        var sum = 0.0;
        for (var index = 0u; index < live_links; index++) {
            let link = target_start + LINKS + index * LINK_LEN;
            let anchor = anchor_at(stage.b, link);
            let source = select(anchor + column - SOLVED, float_at(stage.c, row, index * SOLVED + column),
                column < SOLVED);
            sum += arena[link + LINK_WEIGHT] * select(1.0, arena[anchor + FRAME + 3u] / scale, is_value)
                * arena[source];
        }
        arena[float_at(stage.output, row, column)] = sum;
    }
    // No true unit is negative, so this marks a search that the driver cut short.
    store4(stage.output, row, (SOLVED + FRAME) / 4u,
        vec4(base, level + arena[target_start + PLANE], select(-1.0, scale, is_complete)));
    let bounds = log(max(vec2(arena[target_start + LEAST_SD], arena[target_start + MOST_SD]), vec2(1e-30)))
        - log(scale);
    store4(stage.output, row, BOUNDS / 4u, vec4(bounds, arena[target_start + VARIES], 0.0));
}
