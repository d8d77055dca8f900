// Writes the x of one tile of a texture's cells, where the targets' rows are staged. One thread for each cell.

struct Cells {
    // The outer corner of the first cell, and the step from one cell to the next.
    origin: vec2f,
    step: vec2f,
    // The texture's width and height, and a tile's.
    size: vec2u,
    tile: vec2u,
    // The float of `staged` at which the rows start.
    first: u32,
}

@group(0) @binding(1) var<uniform> cells: Cells;
@group(0) @binding(2) var<storage, read_write> staged: array<f32>;
// The number of the tile, row by row.
@group(0) @binding(5) var<storage, read_write> counter: array<u32>;

@compute @workgroup_size(THREADS)
fn place_cells(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = whole_thread_index(group, local);
    if row < cells.tile.x * cells.tile.y {
        let across = div_ceil(cells.size.x, cells.tile.x);
        let corner = vec2(counter[0] % across, counter[0] / across) * cells.tile;
        // A cell beyond the edge repeats the last one, and so shares its anchors.
        let cell = min(corner + vec2(row % cells.tile.x, row / cells.tile.x), cells.size - 1u);
        let x = cells.origin + (vec2f(cell) + 0.5) * cells.step;
        staged[cells.first + 2u * row] = x.x;
        staged[cells.first + 2u * row + 1u] = x.y;
    }
}
