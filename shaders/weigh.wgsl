// The stages on either side of the decoder: from the kernels' solves to its inputs, from its outputs to the head's, and
// their gradients. One thread for each target. a is what `interpolate` gave, and b is the series' summary.
//
//   weigh        c: the target's own inputs
//   weigh_back   c: the gradient for the decoder's inputs; `blocks`: what `blend_back` gave
//   blend        c: the decoder's output
//   blend_back   c: the same; `blocks`: the head's gradient

// A value for each kernel.
alias Lanes = mat2x4f;

fn lanes(matrix: Matrix, row: u32, part: u32) -> Lanes {
    return Lanes(load4(matrix, row, 2u * part), load4(matrix, row, 2u * part + 1u));
}

fn store(row: u32, part: u32, values: Lanes) {
    store4(stage.output, row, 2u * part, values[0]);
    store4(stage.output, row, 2u * part + 1u, values[1]);
}

fn plus(values: Lanes, term: f32) -> Lanes {
    return Lanes(values[0] + term, values[1] + term);
}

fn times(a: Lanes, b: Lanes) -> Lanes {
    return Lanes(a[0] * b[0], a[1] * b[1]);
}

fn total(values: Lanes) -> f32 {
    return dot(values[0] + values[1], vec4(1.0));
}

// Returns softmax(logits) to the power of `power`.
fn softened(logits: Lanes, power: f32) -> Lanes {
    let tops = max(logits[0], logits[1]);
    let below = plus(logits, -max(max(tops.x, tops.y), max(tops.z, tops.w)));
    let logs = plus(below, -log(total(Lanes(exp(below[0]), exp(below[1]))))) * power;
    return Lanes(exp(logs[0]), exp(logs[1]));
}

fn asinh_vec4(values: vec4f) -> vec4f {
    return vec4(odd_asinh(values.x), odd_asinh(values.y), odd_asinh(values.z), odd_asinh(values.w));
}

fn asinh_lanes(values: Lanes) -> Lanes {
    return Lanes(asinh_vec4(values[0]), asinh_vec4(values[1]));
}

// Returns the gradient for `values`, given that for their asinh.
fn asinh_back(gradient: Lanes, values: Lanes) -> Lanes {
    let squares = plus(times(values, values), 1.0);
    return Lanes(gradient[0] / sqrt(squares[0]), gradient[1] / sqrt(squares[1]));
}

// What each kernel's solve gave for one target. `logits` weigh the kernels by their fits.
struct Solved {
    fit: Lanes,
    series_fit: Lanes,
    logits: Lanes,
    // The log amplitude, relative to the series'.
    amplitude: Lanes,
    mean: Lanes,
    log_sd: Lanes,
}

fn trust(row: u32) -> f32 {
    return arena[float_at(stage.a, row, SOLVED + TRUST)];
}

fn solved_of(row: u32) -> Solved {
    let series = series_of(stage.a, row);
    let fit = lanes(stage.a, row, 0u);
    let series_fit = lanes(stage.b, series, 0u);
    let amplitude = plus(lanes(stage.a, row, 1u) - lanes(stage.b, series, 1u),
        arena[float_at(stage.a, row, SOLVED + LOG_RELATIVE_SCALE)]);
    return Solved(fit, series_fit, (fit + series_fit) * trust(row), amplitude, lanes(stage.a, row, 2u),
        lanes(stage.a, row, 3u));
}

// The prediction before the decoder's correction. `weights` come from the kernels' fits alone, and `log_sd` is the
// weighted log sd. `means` and `landmarks` are measured from the weighted mean, in that sd.
struct Guess {
    weights: Lanes,
    log_sd: f32,
    means: Lanes,
    landmarks: Lanes,
}

fn first_guess(solved: Solved, row: u32) -> Guess {
    let weights = softened(solved.logits, 1.0);
    let mean = total(times(weights, solved.mean));
    let log_sd = total(times(weights, solved.log_sd));
    let landmarks = lanes(stage.a, row, (SOLVED + LANDMARKS) / KERNELS);
    return Guess(weights, log_sd, plus(solved.mean, -mean) * exp(-log_sd), plus(landmarks, -mean) * exp(-log_sd));
}

@compute @workgroup_size(THREADS)
fn weigh(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(group, local);
    if row >= row_count(stage.output) {
        return;
    }
    let solved = solved_of(row);
    let guess = first_guess(solved, row);
    store(row, 0u, asinh_lanes(guess.means));
    store(row, 1u, plus(solved.log_sd, -guess.log_sd));
    store(row, 2u, softened(solved.fit, 1.0 / 3.0));
    store(row, 3u, softened(solved.series_fit, 0.5));
    store(row, 4u, lanes(stage.a, row, 4u));
    store(row, 5u, asinh_lanes(solved.amplitude));
    store(row, 6u, asinh_lanes(guess.landmarks));
    let facts = float_at(stage.output, row, 7u * KERNELS);
    arena[facts] = guess.log_sd / 3.0;
    for (var fact = 1u; fact < HEADER - FACTS; fact++) {
        arena[facts + fact] = arena[float_at(stage.a, row, SOLVED + FACTS + fact)];
    }
    for (var column = 0u; column < stage.c.columns; column++) {
        store4(stage.output, row, FEATURES / 4u + column, load4(stage.c, row, column));
    }
}

// Returns the gradient for the logits, given that for `softened(logits, power)`.
fn softened_back(gradient: Lanes, logits: Lanes, power: f32) -> Lanes {
    let scaled = times(gradient, softened(logits, power)) * power;
    return scaled - softened(logits, 1.0) * total(scaled);
}

@compute @workgroup_size(THREADS)
fn weigh_back(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(group, local);
    if row >= row_count(stage.output) {
        return;
    }
    let solved = solved_of(row);
    let guess = first_guess(solved, row);
    let d_means = asinh_back(lanes(stage.c, row, 0u), guess.means);
    let d_sds = lanes(stage.c, row, 1u);
    let d_amplitude = asinh_back(lanes(stage.c, row, 5u), solved.amplitude);
    let d_landmarks = asinh_back(lanes(stage.c, row, 6u), guess.landmarks);
    let d_guess = -total(d_means + d_landmarks);
    let d_guess_sd = arena[float_at(stage.c, row, 7u * KERNELS)] / 3.0
        - total(times(d_means, guess.means) + times(d_landmarks, guess.landmarks) + d_sds);
    let by_weight = guess.means * d_guess + plus(solved.log_sd, -guess.log_sd) * d_guess_sd;
    let d_fits = (lanes(stage.blocks, row, 2u) + lanes(stage.blocks, row, 3u) + times(guess.weights, by_weight))
        * trust(row);
    store(row, 0u, d_fits + softened_back(lanes(stage.c, row, 2u), solved.fit, 1.0 / 3.0));
    store(row, 1u, d_amplitude);
    store(row, 2u, lanes(stage.blocks, row, 0u) + (d_means + guess.weights * d_guess) * exp(-guess.log_sd));
    store(row, 3u, lanes(stage.blocks, row, 1u) + d_sds + guess.weights * d_guess_sd);
    store(row, 4u, lanes(stage.c, row, 4u));
    store(row, 5u, d_fits + softened_back(lanes(stage.c, row, 3u), solved.series_fit, 0.5));
    store(row, 6u, d_amplitude * -1.0);
}

// The decoder's weights for the means and for the log sds, and the mean and log sd under them.
struct Blend {
    for_means: Lanes,
    for_sds: Lanes,
    mean: f32,
    log_sd: f32,
}

fn blend_of(solved: Solved, row: u32) -> Blend {
    let for_means = softened(solved.logits + lanes(stage.c, row, 0u), 1.0);
    let for_sds = softened(solved.logits + lanes(stage.c, row, 1u), 1.0);
    return Blend(for_means, for_sds, total(times(for_means, solved.mean)), total(times(for_sds, solved.log_sd)));
}

// Returns a component's log sd within its bounds, and its derivatives by the kernels' log sd and by the decoder's
// widening.
fn widened_of(bounds: vec4f, log_sd: f32, widening: f32) -> vec3f {
    let wanted = log_sd + widening;
    let ceiling = max(bounds.y, log_sd + MOST_WIDENING);
    let limited = min(wanted, ceiling);
    if bounds.z == 0.0 || limited < bounds.x || limited > MOST_LOG_SD {
        return vec3(min(select(max(limited, bounds.x), bounds.x, bounds.z == 0.0), MOST_LOG_SD), 0.0, 0.0);
    }
    return vec3(limited, f32(wanted <= ceiling || ceiling > bounds.y), f32(wanted <= ceiling));
}

@compute @workgroup_size(THREADS)
fn blend(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(group, local);
    if row >= row_count(stage.output) {
        return;
    }
    let blended = blend_of(solved_of(row), row);
    let frame = stage.output.columns - 1u;
    for (var column = 0u; column < frame; column++) {
        store4(stage.output, row, column, load4(stage.c, row, KERNELS / 2u + column));
    }
    store4(stage.output, row, frame, load4(stage.a, row, (SOLVED + FRAME) / 4u));
    let bounds = load4(stage.a, row, BOUNDS / 4u);
    for (var component = 0u; component < components(); component++) {
        let mean = float_at(stage.output, row, component);
        let widened = widened_of(bounds, blended.log_sd, arena[mean + components()]).x;
        arena[mean] = blended.mean + arena[mean] * bounds.z * exp(blended.log_sd);
        // Its softplus is close to e^widened, however large or small.
        arena[mean + components()] = widened + exp(widened);
    }
}

@compute @workgroup_size(THREADS)
fn blend_back(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(group, local);
    if row >= row_count(stage.output) {
        return;
    }
    let solved = solved_of(row);
    let blended = blend_of(solved, row);
    for (var column = 0u; column < stage.blocks.columns; column++) {
        store4(stage.output, row, KERNELS + column, load4(stage.blocks, row, column));
    }
    let bounds = load4(stage.a, row, BOUNDS / 4u);
    var d_mean = 0.0;
    var d_log_sd = 0.0;
    for (var component = 0u; component < components(); component++) {
        let raw_at = float_at(stage.c, row, 2u * KERNELS + component);
        let gradient_at = float_at(stage.output, row, 4u * KERNELS + component);
        let widened = widened_of(bounds, blended.log_sd, arena[raw_at + components()]);
        let d_widened = arena[gradient_at + components()] * (1.0 + exp(widened.x));
        d_mean += arena[gradient_at];
        arena[gradient_at] *= bounds.z * exp(blended.log_sd);
        arena[gradient_at + components()] = d_widened * widened.z;
        d_log_sd += arena[gradient_at] * arena[raw_at] + d_widened * widened.y;
    }
    let d_means = blended.for_means * d_mean;
    let d_sds = blended.for_sds * d_log_sd;
    store(row, 0u, d_means);
    store(row, 1u, d_sds);
    store(row, 2u, times(d_means, plus(solved.mean, -blended.mean)));
    store(row, 3u, times(d_sds, plus(solved.log_sd, -blended.log_sd)));
}
