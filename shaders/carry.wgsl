// Copies between buffers within a compute pass, which a copy command would end. One thread for each word.

// All sizes and offsets count words.
struct Carry {
    words: u32,
    source: u32,
    destination: u32,
    // These say how far the source and the destination advance each time that `count` runs.
    source_step: u32,
    destination_step: u32,
}

@group(0) @binding(1) var<uniform> job: Carry;
@group(0) @binding(2) var<storage, read_write> destination: array<u32>;
@group(0) @binding(3) var<storage, read> source: array<u32>;
@group(0) @binding(5) var<storage, read_write> counter: array<u32>;

@compute @workgroup_size(THREADS)
fn carry(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let word = whole_thread_index(group, local);
    if word < job.words {
        destination[job.destination + counter[0] * job.destination_step + word] =
            source[job.source + counter[0] * job.source_step + word];
    }
}

@compute @workgroup_size(1)
fn count() {
    counter[0] += 1u;
}
