//! The heads: each writes its loss and its gradient together.

use std::ops::Range;

use super::scratch::Call;
use crate::model::config::MAX_COMPONENTS;
use crate::model::neighbours::SQUARED_UP_TO;

const HALF_LN_TAU: f32 = 0.918_938_5;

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

fn sigma_and_sigmoid(raw: f32, floor: f32) -> (f32, f32) {
    let small = (-raw.abs()).exp();
    (
        floor + (1.0 - floor) * (raw.max(0.0) + small.ln_1p()),
        if raw >= 0.0 { 1.0 } else { small } / (1.0 + small),
    )
}

pub fn mixture(call: Call, components: usize) {
    let ([outputs, truth], numbers, floor) = (call.inputs(), call.plan.shape.numbers.len(), call.plan.floor);
    let part = components * numbers;
    call.output.fill(0.0);
    for (row, output) in call.output.chunks_exact_mut(call.columns).enumerate() {
        let (outputs, (gradient, tally)) = (outputs.row(row), output.split_at_mut(outputs.columns));
        let pairs = truth.row(row).as_chunks().0[..numbers].iter().enumerate();
        for (number, &[value, _]) in pairs.filter(|(_, [_, present])| *present > 0.0) {
            let [mut before, mut after] = [[0.0; MAX_COMPONENTS]; 2];
            let places = || (number..part).step_by(numbers).enumerate();
            for (component, mean) in places() {
                let (sigma, sigmoid) = sigma_and_sigmoid(outputs[part + mean], floor);
                let z = (value - outputs[mean]) / sigma;
                before[component] = outputs[2 * part + mean];
                after[component] = before[component] - 0.5 * z * z - sigma.ln();
                gradient[mean] = -z / sigma;
                gradient[part + mean] = (1.0 - z * z) / sigma * (1.0 - floor) * sigmoid;
            }
            tally[0] += softmax(&mut before[..components]) - softmax(&mut after[..components]) + HALF_LN_TAU;
            tally[1] += 1.0;
            let whole: f32 = places().map(|(component, mean)| before[component] * outputs[mean]).sum();
            let scale = if call.plan.anchors.is_some() { truth.row(row)[2] } else { 0.0 };
            let (squared, d_whole) = pseudo_huber(scale * (whole - value));
            tally[0] += squared;
            for (component, mean) in places() {
                let pull = d_whole * scale * before[component];
                gradient[mean] = gradient[mean] * after[component] + pull;
                gradient[part + mean] *= after[component];
                gradient[2 * part + mean] =
                    before[component] - after[component] + pull * (outputs[mean] - whole);
            }
        }
    }
}

/// The square of an error up to about [`SQUARED_UP_TO`] and a straight line from there, with its slope.
fn pseudo_huber(error: f32) -> (f32, f32) {
    let root = (1.0 + (error / SQUARED_UP_TO).powi(2)).sqrt();
    (2.0 * error * error / (root + 1.0), 2.0 * error / root)
}

/// Turns logits into shares, and returns the logarithm of their exponentials' sum.
#[inline(always)]
pub fn softmax(logits: &mut [f32]) -> f32 {
    let top = logits.iter().copied().fold(f32::MIN, f32::max);
    logits.iter_mut().for_each(|logit| *logit = super::simd::exp_of_negative(*logit - top));
    let sum: f32 = logits.iter().sum();
    logits.iter_mut().for_each(|share| *share /= sum);
    top + sum.ln()
}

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
