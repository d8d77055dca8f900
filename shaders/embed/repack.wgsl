// Moves a matrix from `parameters` to `arena`, whichever buffers are bound as those: between a caller's dense rows
// and the kernels' padded ones. One thread for each value.

// All offsets and strides count floats.
struct Repack {
    rows: u32,
    columns: u32,
    source: u32,
    source_row: u32,
    source_column: u32,
    destination: u32,
    destination_row: u32,
    destination_column: u32,
    // If `masked` is set, `mask` is the start of a matrix laid out like the destination. Values become 0 where it is
    // not positive.
    masked: u32,
    mask: u32,
}

@group(0) @binding(1) var<uniform> job: Repack;

@compute @workgroup_size(THREADS)
fn repack(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(group, local) / job.columns;
    let column = thread_index(group, local) % job.columns;
    if row >= job.rows {
        return;
    }
    let place = row * job.destination_row + column * job.destination_column;
    var value = parameters[job.source + row * job.source_row + column * job.source_column];
    if job.masked != 0u && arena[job.mask + place] <= 0.0 {
        value = 0.0;
    }
    arena[job.destination + place] = value;
}
