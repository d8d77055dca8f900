// Every matrix lives in one arena. A kernel sees it as vec4s or as single floats: `Cell` is one or the other.

// Where a matrix lies in the arena. `offset`, `stride` and `columns` count vec4s, and `rows` is an index into
// `visit.counts`. An absent matrix has no columns.
struct Matrix {
    offset: u32,
    stride: u32,
    columns: u32,
    rows: u32,
}

@group(0) @binding(2) var<storage, read_write> arena: array<Cell>;
@group(0) @binding(3) var<storage, read> parameters: array<Cell>;
// [series + 1]: each series' first context row and first target row.
@group(0) @binding(4) var<storage, read> starts: array<vec2u>;
// [splits, gradient]: each split's running share of the gradient.
@group(0) @binding(5) var<storage, read_write> partials: array<vec4f>;

fn row_count(matrix: Matrix) -> u32 {
    return visit.counts[matrix.rows];
}

// Returns the index of one of a matrix's vec4s, counted in vec4s.
fn at(matrix: Matrix, row: u32, column: u32) -> u32 {
    return matrix.offset + row * matrix.stride + column;
}

// Returns the index of one of a matrix's floats. Both `column` and the index count floats.
fn float_at(matrix: Matrix, row: u32, column: u32) -> u32 {
    return 4u * at(matrix, row, 0u) + column;
}

// Returns a series' first row in a matrix, and the row after its last.
fn rows_of(matrix: Matrix, series: u32) -> vec2u {
    return vec2(starts[series][matrix.rows], starts[series + 1u][matrix.rows]);
}

// Returns the series that a row belongs to, which is the last that starts at or before it. The binary search saves
// uploading an index with every row.
fn series_of(matrix: Matrix, row: u32) -> u32 {
    var low = 0u;
    var high = visit.counts.z;
    while high - low > 1u {
        let middle = (low + high) / 2u;
        let before = starts[middle][matrix.rows] <= row;
        low = select(low, middle, before);
        high = select(middle, high, before);
    }
    return low;
}

// Returns one split's first row in a matrix, and the row after its last.
fn rows_of_split(matrix: Matrix, split: u32) -> vec2u {
    return min(vec2(split, split + 1u) * div_ceil(row_count(matrix), visit.splits), vec2(row_count(matrix)));
}
