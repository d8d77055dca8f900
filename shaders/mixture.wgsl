// A mixture of Gaussians and its negative log-likelihood, with the gradient. One thread for each target.
//
//   loss = -ln(sum over k of softmax(logit)_k N(y; mean_k, sigma_k)),  with sigma as in `gaussian.wgsl`
//
// a: the decoder's output [means, raw sigmas, logits, ...], each [components, numbers]. b and the output are those of
// `gaussian.wgsl`. `stage.labels` is the number of components. If `stage.truth_pair` is not 0, as with neighbours, the
// loss also has the pseudo-Huber loss of the mixture's mean, whose error the truth's third float scales.

const HALF_LN_TAU = 0.9189385;

struct Component {
    logit: f32,
    raw: f32,
    sigma: f32,
    z: f32,
    // This is ln(e^logit N), up to a constant.
    term: f32,
}

// Returns the Gaussian whose mean is at the float `mean` of a row, evaluated at `value`.
fn component(row: u32, mean: u32, value: f32) -> Component {
    let first = float_at(stage.a, row, mean);
    let part = stage.labels * stage.numbers;
    let raw = arena[first + part];
    let logit = arena[first + 2u * part];
    let sigma = sigma_of(raw, stage.floor);
    let z = (value - arena[first]) / sigma;
    return Component(logit, raw, sigma, z, logit - 0.5 * z * z - log(sigma));
}

@compute @workgroup_size(THREADS)
fn mixture(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(group, local);
    if row >= row_count(stage.output) {
        return;
    }
    for (var column = 0u; column < stage.a.columns; column++) {
        store4(stage.output, row, column, vec4(0.0));
    }
    let part = stage.labels * stage.numbers;
    var tally = vec2(0.0);
    for (var number = 0u; number < stage.numbers; number++) {
        let truth = float_at(stage.b, row, 2u * number);
        if arena[truth + 1u] <= 0.0 {
            continue;
        }
        // These are the greatest logit and the greatest term, which keep the exponentials from overflowing.
        var tops = vec2(-3e38);
        for (var mean = number; mean < part; mean += stage.numbers) {
            let gaussian = component(row, mean, arena[truth]);
            tops = max(tops, vec2(gaussian.logit, gaussian.term));
        }
        var sums = vec2(0.0);
        var mixture_mean = 0.0;
        for (var mean = number; mean < part; mean += stage.numbers) {
            let gaussian = component(row, mean, arena[truth]);
            sums += exp(min(vec2(gaussian.logit, gaussian.term) - tops, vec2(0.0)));
            mixture_mean += exp(min(gaussian.logit - tops.x, 0.0)) * arena[float_at(stage.a, row, mean)];
        }
        mixture_mean /= sums.x;
        let scale = select(0.0, arena[float_at(stage.b, row, 2u)], stage.truth_pair != 0u);
        let error = scale * (mixture_mean - arena[truth]);
        let root = sqrt(1.0 + error * error / (SQUARED_UP_TO * SQUARED_UP_TO));
        tally.x += 2.0 * error * error / (root + 1.0);
        for (var mean = number; mean < part; mean += stage.numbers) {
            let gaussian = component(row, mean, arena[truth]);
            let shares = exp(min(vec2(gaussian.logit, gaussian.term) - tops, vec2(0.0))) / sums;
            let small = exp(-abs(gaussian.raw));
            let sigmoid = select(small, 1.0, gaussian.raw >= 0.0) / (1.0 + small);
            let first = float_at(stage.output, row, mean);
            let d_huber = 2.0 * error / root * scale * shares.x;
            arena[first] = d_huber - shares.y * gaussian.z / gaussian.sigma;
            arena[first + part] =
                shares.y * (1.0 - gaussian.z * gaussian.z) / gaussian.sigma * (1.0 - stage.floor) * sigmoid;
            arena[first + 2u * part] =
                shares.x - shares.y + d_huber * (arena[float_at(stage.a, row, mean)] - mixture_mean);
        }
        tally += vec2((tops.x - tops.y) + log(sums.x / sums.y) + HALF_LN_TAU, 1.0);
    }
    store4(stage.output, row, stage.a.columns, vec4(tally, 0.0, 0.0));
}
