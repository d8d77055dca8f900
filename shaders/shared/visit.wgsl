// What changes from one visit to the next, and how workgroups are numbered.

struct Visit {
    // The numbers of context rows, target rows and series. The fourth is the series again if they add to the gradient,
    // and otherwise 0.
    counts: vec4u,
    // Each phase has a bit, which makes its last stage add to its output instead of replacing it.
    adding: u32,
    // The number of parts that the rows are split into for the gradient's sums.
    splits: u32,
    rate: f32,
    // The greatest gradient norm, or 0 for no clipping.
    clip: f32,
    // Where the host cuts a long dispatch into slices, this many workgroups come before the slice. Otherwise it is 0.
    first_group: u32,
    // For a step of Adam, this is the place of its loss in `losses`, counted from 1. It is 0 if only the gradient is
    // wanted.
    step: u32,
    // The most context rows and target rows of a series. The host leaves out dispatches that only long ones need.
    longest: vec2u,
}

@group(0) @binding(0) var<uniform> visit: Visit;

// Returns a workgroup's number. One dimension holds too few workgroups, so they are laid out in lines of GRID_WIDTH.
fn group_index(group: vec3u) -> u32 {
    return visit.first_group + group.y * GRID_WIDTH + group.x;
}

fn thread_index(group: vec3u, local: u32) -> u32 {
    return group_index(group) * THREADS + local;
}

// Returns a thread's number in a kernel that has no visit, and so is never cut into slices.
fn whole_thread_index(group: vec3u, local: u32) -> u32 {
    return (group.y * GRID_WIDTH + group.x) * THREADS + local;
}

fn div_ceil(count: u32, size: u32) -> u32 {
    return (count + size - 1u) / size;
}
