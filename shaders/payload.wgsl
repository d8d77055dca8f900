// What a context point adds to a slot of each group. One thread for each output vec4.
//
//   a: context rows; b: r     [the group's channels of r, then for each number [p, p y, p y^2, 1] and for each x column
//                             [p x, p x^2, p x y, 0]]; zeros for a dead row

// Returns one vec4 of a number's moments: those of y for part 0, and otherwise those of an x column. p is 1 if y is
// present.
fn moments(row: u32, number: u32, part: u32) -> vec4f {
    var y = 0.0;
    var p = 1.0;
    if stage.numbers > 0u {
        y = float_of(stage.a, row, stage.x_columns + number);
    }
    if stage.flags != 0u {
        p = float_of(stage.a, row, stage.x_columns + stage.numbers + number);
    }
    if part == 0u {
        return vec4(p, p * y, p * y * y, 1.0);
    }
    let x = float_of(stage.a, row, part - 1u);
    return vec4(p * x, p * x * x, p * x * y, 0.0);
}

@compute @workgroup_size(THREADS)
fn payload(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(group, local) / stage.output.columns;
    let cell = thread_index(group, local) % stage.output.columns;
    if row >= row_count(stage.output) {
        return;
    }
    let column = cell % stage.width;
    let channel = cell / stage.width * stage.channels + column;
    var value = vec4(0.0);
    if column >= stage.channels {
        value = moments(row, (column - stage.channels) / (1u + stage.x_columns),
            (column - stage.channels) % (1u + stage.x_columns));
    } else if channel < stage.b.columns {
        value = arena[at(stage.b, row, channel)];
    }
    arena[at(stage.output, row, cell)] = select(vec4(0.0), value, is_live(row));
}
