// Takes one visit's data out of the upload buffer: its uniform, its series' starts, then up to four matrices. One
// thread for each word.

// All offsets count words. The ends are measured from `source`, and the destinations are in the arena.
struct Load {
    ends: vec4u,
    destinations: vec4u,
    source: u32,
    visit_end: u32,
    starts_end: u32,
}

@group(0) @binding(0) var<uniform> job: Load;
@group(0) @binding(1) var<storage, read> upload: array<u32>;
@group(0) @binding(2) var<storage, read_write> visit: array<u32>;
@group(0) @binding(3) var<storage, read_write> starts: array<u32>;
@group(0) @binding(4) var<storage, read_write> arena: array<u32>;

@compute @workgroup_size(THREADS)
fn load(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let word = (group.y * GRID_WIDTH + group.x) * THREADS + local;
    if word >= job.ends.w {
        return;
    }
    let value = upload[job.source + word];
    if word < job.visit_end {
        visit[word] = value;
    } else if word < job.starts_end {
        starts[word - job.visit_end] = value;
    } else {
        let places = job.destinations + word - vec4(job.starts_end, job.ends.xyz);
        arena[places[dot(vec4u(vec4(word) >= job.ends), vec4(1u))]] = value;
    }
}
