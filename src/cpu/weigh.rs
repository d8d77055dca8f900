//! The stages on either side of the neighbour aggregate's decoder, with their backward passes. `weigh` turns the
//! kernels' solves into the decoder's inputs, and `blend` turns its outputs into the head's.

use std::array::from_fn;

use super::call::Call;
use super::simd::{exp_of_negative, ln, vectorised};
use super::system::Lanes;
use crate::model::neighbours::{BOUNDS, FEATURES, KERNELS, MOST_LOG_SD, MOST_WIDENING, SOLVED, header};

/// One target's solves, together with its series' summary.
struct Solved<'a> {
    fit: Lanes,
    series_fit: Lanes,
    /// The log amplitude, relative to that of the whole series.
    amplitude: Lanes,
    mean: Lanes,
    log_sd: Lanes,
    /// The log amplitude of the closest neighbours, relative to that of all the neighbours.
    near: Lanes,
    header: &'a [f32],
    /// The least and greatest log sd, and whether the context's values vary. See [`BOUNDS`].
    bounds: [f32; 3],
}

/// Loads `N` consecutive vectors, each with a value for every kernel.
#[inline(always)]
fn lanes<const N: usize>(row: &[f32]) -> [Lanes; N] {
    from_fn(|part| Lanes::load(&row[part * KERNELS..]))
}

#[inline(always)]
fn store<const N: usize>(parts: [Lanes; N], row: &mut [f32]) {
    row[..N * KERNELS].copy_from_slice(parts.map(|lanes| lanes.0).as_flattened());
}

/// Subtracts the greatest logit from all, so that their exponentials cannot overflow.
#[inline(always)]
fn minus_greatest(logits: Lanes) -> Lanes {
    let mut top = logits.0[0];
    for logit in logits.0 {
        top = if logit > top { logit } else { top };
    }
    logits - top
}

#[inline(always)]
fn softmax(logits: Lanes) -> Lanes {
    let powers = minus_greatest(logits).map(exp_of_negative);
    powers / powers.sum()
}

/// Returns `softmax(logits)` raised to `power`.
#[inline(always)]
fn softmax_power(logits: Lanes, power: f32) -> Lanes {
    let logits = minus_greatest(logits);
    ((logits - ln(logits.map(exp_of_negative).sum())) * power).map(exp_of_negative)
}

#[inline(always)]
fn asinh(values: Lanes) -> Lanes {
    values.map(
        #[inline(always)]
        |value| ln(value.abs() + (value * value + 1.0).sqrt()).copysign(value),
    )
}

#[inline(always)]
fn asinh_slope(values: Lanes) -> Lanes {
    (values * values + 1.0).sqrt().recip()
}

impl<'a> Solved<'a> {
    #[inline(always)]
    fn new(row: &'a [f32], summary: &[f32]) -> Self {
        let ([fit, amplitude, mean, log_sd, near], [series_fit, series_amplitude], header) =
            (lanes(row), lanes(summary), &row[SOLVED..BOUNDS]);
        Self {
            fit,
            series_fit,
            amplitude: amplitude - series_amplitude + header[header::LOG_RELATIVE_SCALE],
            mean,
            log_sd,
            near,
            header,
            bounds: from_fn(|part| row[BOUNDS + part]),
        }
    }

    /// Returns the logits of the kernels' weights, before the decoder adds to them.
    #[inline(always)]
    fn logits(&self) -> Lanes {
        (self.fit + self.series_fit) * self.header[header::TRUST]
    }

    /// Weighs the kernels by their fits alone. Returns those weights, the weighted log sd, and the distances of each
    /// kernel's mean and of each landmark from the weighted mean, in that sd.
    #[inline(always)]
    fn first_guess(&self) -> (Lanes, f32, [Lanes; 2]) {
        let weights = softmax(self.logits());
        let (mean, log_sd) = ((weights * self.mean).sum(), (weights * self.log_sd).sum());
        (
            weights,
            log_sd,
            [self.mean, Lanes::load(&self.header[header::LANDMARKS..])]
                .map(|values| (values - mean) * (-log_sd).exp()),
        )
    }

    /// Returns a component's log sd, held within its bounds, and its slopes for the kernels' log sd and for the
    /// decoder's widening.
    #[inline(always)]
    fn widened(&self, log_sd: f32, widening: f32) -> [f32; 3] {
        let [least, most, varies] = self.bounds;
        let wanted = log_sd + widening;
        let limited = wanted.min(most.max(log_sd + MOST_WIDENING));
        if varies == 0.0 || limited < least || limited > MOST_LOG_SD {
            return [if varies == 0.0 { least } else { limited.max(least) }.min(MOST_LOG_SD), 0.0, 0.0];
        }
        [limited, f32::from(limited == wanted || limited > most), f32::from(limited == wanted)]
    }

    /// Returns the kernels' weights for the means and for the log sds, after the decoder has added its `choices` to
    /// their logits. Also returns the weighted mean and the weighted log sd.
    #[inline(always)]
    fn blended(&self, choices: &[f32]) -> ([Lanes; 2], [f32; 2]) {
        let weights = lanes(choices).map(|choice| softmax(self.logits() + choice));
        (weights, [(weights[0] * self.mean).sum(), (weights[1] * self.log_sd).sum()])
    }
}

/// Calls `each` with every target's solves, its number, and its row of the output.
#[inline(always)]
fn for_targets(call: Call, mut each: impl FnMut(Solved, usize, &mut [f32])) {
    let [solved, summary] = call.inputs();
    vectorised!(for (series, rows) in call.series(0) {
        for row in rows {
            each(
                Solved::new(solved.row(row), summary.row(series)),
                row,
                &mut call.output[row * call.columns..][..call.columns],
            );
        }
    });
}

/// Writes the decoder's inputs for each target: the [`FEATURES`], and then the inputs from the target's row.
pub fn weigh(call: Call) {
    let [_, _, target_inputs] = call.inputs();
    for_targets(
        call,
        #[inline(always)]
        |solved, row, output| {
            let (_, log_sd, [means, landmarks]) = solved.first_guess();
            let fits = [softmax_power(solved.fit, 1.0 / 3.0), softmax_power(solved.series_fit, 0.5)];
            store(
                [
                    asinh(means),
                    solved.log_sd - log_sd,
                    fits[0],
                    fits[1],
                    solved.near,
                    asinh(solved.amplitude),
                    asinh(landmarks),
                ],
                output,
            );
            output[7 * KERNELS..FEATURES].copy_from_slice(&solved.header[header::FACTS..]);
            output[7 * KERNELS] = log_sd / 3.0;
            output[FEATURES..].copy_from_slice(&target_inputs.from(row, 0)[..target_inputs.columns]);
        },
    );
}

/// Writes each target's gradient for its solves, and then for its series' summary.
pub fn weigh_back(call: Call) {
    let [_, _, gradient, from_blend] = call.inputs();
    for_targets(
        call,
        #[inline(always)]
        |solved, row, output| {
            let (weights, log_sd, [means, landmarks]) = solved.first_guess();
            let [d_means, d_sds, d_fit, d_series_fit, d_near, d_amplitude, d_landmarks] =
                lanes(gradient.row(row));
            let [d_mean, d_log_sd, d_for_means, d_for_sds] = lanes(from_blend.row(row));
            let (d_means, d_landmarks, per_sd) =
                (d_means * asinh_slope(means), d_landmarks * asinh_slope(landmarks), (-log_sd).exp());
            let d_guess = -(d_means + d_landmarks).sum();
            let d_guess_sd = gradient.row(row)[7 * KERNELS] / 3.0
                - (d_means * means + d_landmarks * landmarks + d_sds).sum();
            let d_logits =
                d_for_means + d_for_sds + weights * (means * d_guess + (solved.log_sd - log_sd) * d_guess_sd);
            let through = |logits: Lanes, power: f32, gradient: Lanes| {
                let d_log_softmax = gradient * softmax_power(logits, power) * power;
                d_logits * solved.header[header::TRUST] + d_log_softmax
                    - softmax(logits) * d_log_softmax.sum()
            };
            let d_amplitude = d_amplitude * asinh_slope(solved.amplitude);
            let d_mean = d_mean + (d_means + weights * d_guess) * per_sd;
            let d_fits =
                [through(solved.fit, 1.0 / 3.0, d_fit), through(solved.series_fit, 0.5, d_series_fit)];
            store(
                [
                    d_fits[0],
                    d_amplitude,
                    d_mean,
                    d_log_sd + d_sds + weights * d_guess_sd,
                    d_near,
                    d_fits[1],
                    -d_amplitude,
                ],
                output,
            );
        },
    );
}

/// Writes the head's columns for each target, and then its frame. The decoder reweighs the kernels, and shifts and
/// widens each component from their weighted mean and sd.
pub fn blend(call: Call) {
    let ([_, _, choices], components, head) =
        (call.inputs(), call.plan.neighbours().components, call.plan.shape.decoder_outputs());
    for_targets(
        call,
        #[inline(always)]
        |solved, row, output| {
            let (_, [mean, log_sd]) = solved.blended(choices.row(row));
            let (head_columns, frame) = output.split_at_mut(output.len() - 4);
            head_columns.fill(0.0);
            head_columns[..head].copy_from_slice(&choices.row(row)[2 * KERNELS..][..head]);
            let shift = solved.bounds[2] * log_sd.exp();
            for component in 0..components {
                head_columns[component] = mean + head_columns[component] * shift;
                let [widened, ..] = solved.widened(log_sd, head_columns[components + component]);
                // The head takes the softplus of this, which is roughly `e^widened`.
                head_columns[components + component] = widened + widened.exp();
            }
            frame.copy_from_slice(&solved.header[header::FRAME..][..4]);
        },
    );
}

/// Writes each target's gradient for the kernels' means and log sds, and then for the decoder's outputs.
pub fn blend_back(call: Call) {
    let ([_, _, choices, gradient], components) = (call.inputs(), call.plan.neighbours().components);
    for_targets(
        call,
        #[inline(always)]
        |solved, row, output| {
            let ([for_means, for_sds], [mean, log_sd]) = solved.blended(choices.row(row));
            let (adjustments, d_adjustments) = (&choices.row(row)[2 * KERNELS..], &mut output[4 * KERNELS..]);
            d_adjustments.copy_from_slice(gradient.row(row));
            let (mut d_mean, mut d_log_sd) = (0.0, 0.0);
            for (shift, widen) in (0..components).zip(components..) {
                let [widened, by_kernels, by_decoder] = solved.widened(log_sd, adjustments[widen]);
                let d_widened = d_adjustments[widen] * (1.0 + widened.exp());
                d_mean += d_adjustments[shift];
                d_adjustments[shift] *= solved.bounds[2] * log_sd.exp();
                d_adjustments[widen] = d_widened * by_decoder;
                d_log_sd += d_adjustments[shift] * adjustments[shift] + d_widened * by_kernels;
            }
            let (d_means, d_sds) = (for_means * d_mean, for_sds * d_log_sd);
            store([d_means, d_sds, d_means * (solved.mean - mean), d_sds * (solved.log_sd - log_sd)], output);
        },
    );
}
