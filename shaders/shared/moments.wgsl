// A number's mean and standard deviation in the caller's units. The file that includes this one declares `decoded(row,
// index)`, which reads the decoder's output.

const GREATEST = 3e38;
// A Gaussian whose weight is below RARE is rare, and its width adds at most RARE_SHARE of the others' sd, in
// quadrature. `Distribution::sd` has the same rule.
const RARE = 0.1;
const RARE_SHARE = 0.3;

// One numeric output of one target, with what is needed to read it from the decoder's output.
struct Number {
    row: u32,
    // It is at index `place` among `numbers` outputs, each of which is a mixture of `components` Gaussians.
    place: u32,
    numbers: u32,
    components: u32,
    least_sigma: f32,
    // The centre and the spread that it was standardised by.
    axis: vec2f,
    is_log: u32,
}

// Returns one Gaussian's mean, standard deviation and logit. Unless the number is on a log scale, the centre is still
// to be added to the mean.
fn component_of(number: Number, component: u32) -> vec3f {
    let first = number.place + component * number.numbers;
    let part = number.components * number.numbers;
    var mean = number.axis.y * decoded(number.row, first);
    var sd = number.axis.y * sigma_of(decoded(number.row, first + part), number.least_sigma);
    if number.is_log != 0u {
        // These are the log-normal's mean and sd. e^88 is the greatest whole power that f32 holds.
        let variance = min(sd * sd, 88.0);
        let series = variance * (1.0 + variance * (0.5 + variance / 6.0));
        mean = exp(min(number.axis.x + mean + 0.5 * variance, 88.0));
        sd = mean * sqrt(select(exp(variance) - 1.0, series, variance < 0.01));
    }
    var logit = 0.0;
    if number.components > 1u {
        logit = decoded(number.row, first + 2u * part);
    }
    return vec3(clamp(mean, -GREATEST, GREATEST), min(sd, GREATEST), logit);
}

// Returns a vector's length. It scales the vector first, so that no square overflows.
fn hypotenuse(sides: vec2f) -> f32 {
    let longer = max(max(abs(sides.x), abs(sides.y)), 1.2e-38);
    return min(longer * length(sides / longer), GREATEST);
}

// Returns how far a Gaussian of this weight counts as a usual one and not as a rare one, from 0 to 1.
fn trust_in(weight: f32) -> f32 {
    let share = min(weight / RARE, 1.0);
    return share * share * share * share;
}

// Returns the mixture's mean and standard deviation.
fn number_moments(number: Number) -> vec2f {
    var moments = component_of(number, 0u).xy;
    if number.components > 1u {
        var top = -GREATEST;
        for (var component = 0u; component < number.components; component++) {
            top = max(top, component_of(number, component).z);
        }
        // These are the sum of the weights and the sum of the weighted means.
        var sums = vec2(0.0);
        for (var component = 0u; component < number.components; component++) {
            let gaussian = component_of(number, component);
            sums += exp(gaussian.z - top) * vec2(1.0, gaussian.x / f32(number.components));
        }
        moments = vec2(sums.y / sums.x * f32(number.components), 0.0);
        var usual = 0.0;
        for (var component = 0u; component < number.components; component++) {
            let gaussian = component_of(number, component);
            let weight = exp(gaussian.z - top) / sums.x;
            usual = hypotenuse(vec2(usual,
                sqrt(weight * trust_in(weight)) * hypotenuse(vec2(gaussian.y, gaussian.x - moments.x))));
        }
        for (var component = 0u; component < number.components; component++) {
            let gaussian = component_of(number, component);
            let weight = exp(gaussian.z - top) / sums.x;
            var width = sqrt(weight) * gaussian.y;
            if width * (1.0 - trust_in(weight)) > RARE_SHARE * usual {
                width = RARE_SHARE * usual / (1.0 - trust_in(weight));
            }
            let spread = hypotenuse(vec2(width, sqrt(weight) * (gaussian.x - moments.x)));
            moments.y = hypotenuse(vec2(moments.y, spread));
        }
    }
    return vec2(clamp(moments.x + select(number.axis.x, 0.0, number.is_log != 0u), -GREATEST, GREATEST), moments.y);
}
