// The conversions between the caller's units and the network's, as `Frame`, `Packer` and `Predictions` do them, but in
// f32.
//
// The file that includes this one declares `table`, and says where things are: `moments_of(series, column)`,
// `decoded(row, index)` and `set_result(row, index, value)`.

struct Units {
    x_columns: u32,
    // The number of x columns and outputs together.
    columns: u32,
    numbers: u32,
    // These say what is taken from the context: the mean of y as a level, or the centre and spread of every column.
    centred: u32,
    context_scaled: u32,
    floor: f32,
    // Where the classes' logits start in the decoder's output.
    first_logit: u32,
    components: u32,
}

// One column of the caller's rows.
struct Column {
    // The centre is measured from the origin.
    centre: f32,
    spread: f32,
    origin: f32,
    is_log: u32,
    // The number of a class's labels, or 0 for a number.
    labels: u32,
    // A number's place among the numbers, or a class's first label among the labels.
    place: u32,
    // Its pair in a row of the truth, and its first float in a row of results.
    pair: u32,
    result: u32,
}

struct Table {
    units: Units,
    columns: array<Column>,
}

const BOUND = 1e6;
const LEAST_NORMAL = 1.2e-38;

// Returns a value's z-score on an axis, which is [centre, spread].
fn standardise(value: f32, axis: vec2f) -> f32 {
    return clamp((value - axis.x) / axis.y, -BOUND, BOUND);
}

// Returns the centre and spread that a column is standardised by in one series. Its moments are [count, mean, standard
// deviation].
fn axis_of(series: u32, index: u32) -> vec2f {
    let column = table.columns[index];
    let moments = moments_of(series, index);
    if moments.x > 0.0 && table.units.context_scaled != 0u {
        let tenth = 0.1 * abs(moments.y + column.origin);
        let of_constant = select(column.spread, tenth, tenth >= LEAST_NORMAL);
        return vec2(moments.y, select(of_constant, moments.z, moments.z >= LEAST_NORMAL));
    }
    let centred = moments.x > 0.0 && index >= table.units.x_columns;
    return vec2(select(column.centre, moments.y, centred), column.spread);
}

// Returns a series' centre of one output, standardised by the model's centre and spread.
fn level_of(series: u32, index: u32) -> f32 {
    return standardise(axis_of(series, index).x, vec2(table.columns[index].centre, table.columns[index].spread));
}

// Writes a row of results from the decoder's output: each number's mean and standard deviation, and each class's
// probabilities.
fn write_results(series: u32, row: u32) {
    for (var index = table.units.x_columns; index < table.units.columns; index++) {
        let column = table.columns[index];
        if column.labels == 0u {
            write_number(row, column, axis_of(series, index));
        } else {
            write_probabilities(row, column);
        }
    }
}

fn write_number(row: u32, column: Column, axis: vec2f) {
    let units = table.units;
    let moments = number_moments(Number(row, column.place, units.numbers, units.components, units.floor, axis,
        column.is_log));
    set_result(row, column.result, moments.x);
    set_result(row, column.result + 1u, moments.y);
}

fn write_probabilities(row: u32, column: Column) {
    let first = table.units.first_logit + column.place;
    var top = decoded(row, first);
    for (var label = 1u; label < column.labels; label++) {
        top = max(top, decoded(row, first + label));
    }
    var sum = 0.0;
    for (var label = 0u; label < column.labels; label++) {
        sum += exp(decoded(row, first + label) - top);
    }
    for (var label = 0u; label < column.labels; label++) {
        set_result(row, column.result + label, exp(decoded(row, first + label) - top) / sum);
    }
}
