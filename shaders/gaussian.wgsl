// The Gaussian head and its negative log-likelihood, with the gradient. One thread for each target.
//
//   sigma = floor + (1 - floor) softplus(raw)      loss = z^2 / 2 + ln sigma + ln(2 pi) / 2,  z = (y - mean) / sigma
//
// a: the decoder's output [means, raw sigmas, ...]. b: the truth [y, present] for each number.
// output: the gradient, laid out like a and zero elsewhere, then [summed loss, values, 0, 0].

const HALF_LN_TAU = 0.9189385;

@compute @workgroup_size(THREADS)
fn gaussian(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(group, local);
    if row >= row_count(stage.output) {
        return;
    }
    for (var column = 0u; column < stage.a.columns; column++) {
        store4(stage.output, row, column, vec4(0.0));
    }
    var tally = vec2(0.0);
    for (var number = 0u; number < stage.numbers; number++) {
        let truth = float_at(stage.b, row, 2u * number);
        if arena[truth + 1u] > 0.0 {
            let raw = arena[float_at(stage.a, row, stage.numbers + number)];
            let small = exp(-abs(raw));
            let sigma = sigma_of(raw, stage.floor);
            let sigmoid = select(small, 1.0, raw >= 0.0) / (1.0 + small);
            let z = (arena[truth] - arena[float_at(stage.a, row, number)]) / sigma;
            arena[float_at(stage.output, row, number)] = -z / sigma;
            arena[float_at(stage.output, row, stage.numbers + number)] =
                (1.0 - z * z) / sigma * (1.0 - stage.floor) * sigmoid;
            tally += vec2(0.5 * z * z + log(sigma) + HALF_LN_TAU, 1.0);
        }
    }
    store4(stage.output, row, stage.a.columns, vec4(tally, 0.0, 0.0));
}
