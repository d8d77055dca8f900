//! The heads' kernels. Each writes a target's gradient, followed by `[loss, values present, 0, 0]`.

use std::ops::Range;

use super::call::Call;
use crate::model::config::MAX_COMPONENTS;
use crate::model::neighbours::SQUARED_UP_TO;

/// The constant in a Gaussian's negative log-density, ln(2π) / 2.
const HALF_LN_TAU: f32 = 0.918_938_5;

/// Writes the negative log-likelihood of each target's numbers under one Gaussian each, and its gradient.
pub fn gaussian(call: Call) {
    let ([outputs, truth], numbers, floor) = (call.inputs(), call.plan.shape.numbers.len(), call.plan.floor);
    call.output.fill(0.0);
    for (row, output) in call.output.chunks_exact_mut(call.columns).enumerate() {
        let (outputs, (gradient, tally)) = (outputs.row(row), output.split_at_mut(outputs.columns));
        let pairs = truth.row(row).as_chunks().0[..numbers].iter().enumerate();
        for (number, &[value, _]) in pairs.filter(|(_, [_, present])| *present > 0.0) {
            let (mean, raw) = (outputs[number], outputs[numbers + number]);
            let (sigma, sigmoid) = sigma_and_sigmoid(raw, floor);
            let z = (value - mean) / sigma;
            gradient[number] = -z / sigma;
            gradient[numbers + number] = (1.0 - z * z) / sigma * (1.0 - floor) * sigmoid;
            tally[0] += 0.5 * z * z + sigma.ln() + HALF_LN_TAU;
            tally[1] += 1.0;
        }
    }
}

/// Returns `floor + (1 - floor) softplus(raw)`, and the sigmoid of `raw`, which is the slope of the softplus.
fn sigma_and_sigmoid(raw: f32, floor: f32) -> (f32, f32) {
    let small = (-raw.abs()).exp();
    (
        floor + (1.0 - floor) * (raw.max(0.0) + small.ln_1p()),
        if raw >= 0.0 { 1.0 } else { small } / (1.0 + small),
    )
}

/// Writes the negative log-likelihood of each target's numbers under a mixture of Gaussians, and its gradient. With
/// neighbours, the loss also has the pseudo-Huber error of the mixture's mean.
pub fn mixture(call: Call, components: usize) {
    let ([outputs, truth], numbers, floor) = (call.inputs(), call.plan.shape.numbers.len(), call.plan.floor);
    let part = components * numbers;
    call.output.fill(0.0);
    for (row, output) in call.output.chunks_exact_mut(call.columns).enumerate() {
        let (outputs, (gradient, tally)) = (outputs.row(row), output.split_at_mut(outputs.columns));
        let pairs = truth.row(row).as_chunks().0[..numbers].iter().enumerate();
        for (number, &[value, _]) in pairs.filter(|(_, [_, present])| *present > 0.0) {
            // These hold the components' logits, until `softmax` turns them into weights and responsibilities.
            let [mut prior, mut posterior] = [[0.0; MAX_COMPONENTS]; 2];
            let places = || (number..part).step_by(numbers).enumerate();
            for (component, mean) in places() {
                let (sigma, sigmoid) = sigma_and_sigmoid(outputs[part + mean], floor);
                let z = (value - outputs[mean]) / sigma;
                prior[component] = outputs[2 * part + mean];
                posterior[component] = prior[component] - 0.5 * z * z - sigma.ln();
                gradient[mean] = -z / sigma;
                gradient[part + mean] = (1.0 - z * z) / sigma * (1.0 - floor) * sigmoid;
            }
            tally[0] +=
                softmax(&mut prior[..components]) - softmax(&mut posterior[..components]) + HALF_LN_TAU;
            tally[1] += 1.0;
            let mixture_mean: f32 = places().map(|(component, mean)| prior[component] * outputs[mean]).sum();
            let scale = if call.plan.anchors.is_some() { truth.row(row)[2] } else { 0.0 };
            let (squared, d_error) = pseudo_huber(scale * (mixture_mean - value));
            tally[0] += squared;
            for (component, mean) in places() {
                let d_component_mean = d_error * scale * prior[component];
                gradient[mean] = gradient[mean] * posterior[component] + d_component_mean;
                gradient[part + mean] *= posterior[component];
                gradient[2 * part + mean] = prior[component] - posterior[component]
                    + d_component_mean * (outputs[mean] - mixture_mean);
            }
        }
    }
}

/// Returns the pseudo-Huber loss and its slope. The loss is the error's square up to about [`SQUARED_UP_TO`], and grows
/// linearly from there.
fn pseudo_huber(error: f32) -> (f32, f32) {
    let root = (1.0 + (error / SQUARED_UP_TO).powi(2)).sqrt();
    (2.0 * error * error / (root + 1.0), 2.0 * error / root)
}

/// Turns logits into probabilities in place, and returns the logarithm of the sum of their exponentials.
#[inline(always)]
pub fn softmax(logits: &mut [f32]) -> f32 {
    let top = logits.iter().copied().fold(f32::MIN, f32::max);
    logits.iter_mut().for_each(|logit| *logit = super::simd::exp_of_negative(*logit - top));
    let sum: f32 = logits.iter().sum();
    logits.iter_mut().for_each(|share| *share /= sum);
    top + sum.ln()
}

/// Adds the cross-entropy of one class output to each target's loss, and writes the gradient for its logits, which lie
/// in `columns`.
pub fn categorical(call: Call, columns: Range<usize>, truth_pair: usize) {
    let [outputs, truth] = call.inputs();
    for (row, output) in call.output.chunks_exact_mut(call.columns).enumerate() {
        let [label, present] = truth.row(row).as_chunks().0[truth_pair];
        if present == 0.0 {
            continue;
        }
        let (gradient, tally) = output.split_at_mut(outputs.columns);
        let (logits, gradient) = (&outputs.row(row)[columns.clone()], &mut gradient[columns.clone()]);
        let top = logits.iter().copied().fold(f32::MIN, f32::max);
        for (gradient, logit) in gradient.iter_mut().zip(logits) {
            *gradient = super::simd::exp_of_negative(logit - top);
        }
        let sum: f32 = gradient.iter().sum();
        gradient.iter_mut().for_each(|gradient| *gradient /= sum);
        gradient[label as usize] -= 1.0;
        tally[0] += sum.ln() + (top - logits[label as usize]);
        tally[1] += 1.0;
    }
}
