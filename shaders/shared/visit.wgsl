// What changes from one visit to the next, and how workgroups are numbered.

struct Visit {
    // Context rows, target rows, series, and series again where they add to the gradient (else 0).
    counts: vec4u,
    // One bit a phase: its last stage adds to its output instead of replacing it.
    adding: u32,
    // Parts that the rows are split into for the gradient's sums.
    splits: u32,
    rate: f32,
    // The greatest gradient norm, or 0 for no clipping.
    clip: f32,
    // Where in `losses` the step's loss goes.
    loss_slot: u32,
    // 1 for a step of Adam, 0 where only the gradient is wanted.
    updates: u32,
    // The most context rows and target rows of a series. The host leaves out dispatches that only long ones need.
    longest: vec2u,
}

@group(0) @binding(0) var<uniform> visit: Visit;

// One dimension holds too few workgroups, so they are laid out in lines of GRID_WIDTH.
fn group_index(group: vec3u) -> u32 {
    return group.y * GRID_WIDTH + group.x;
}

fn thread_index(group: vec3u, local: u32) -> u32 {
    return group_index(group) * THREADS + local;
}

fn div_ceil(count: u32, size: u32) -> u32 {
    return (count + size - 1u) / size;
}
