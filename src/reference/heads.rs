//! Negative log-likelihoods and their gradients.

use crate::model::Shape;

pub fn sigma(raw: f64, floor: f64) -> f64 {
    floor + (1.0 - floor) * (raw.max(0.0) + (-raw.abs()).exp().ln_1p())
}

/// The loss, and its gradient for the mean and the raw sigma.
pub fn gaussian(mean: f64, raw: f64, floor: f64, value: f64) -> (f64, [f64; 2]) {
    let (sigma, error) = (sigma(raw, floor), mean - value);
    let loss = 0.5 * (std::f64::consts::TAU * sigma * sigma).ln() + error * error / (2.0 * sigma * sigma);
    let d_sigma = 1.0 / sigma - error * error / sigma.powi(3);
    (loss, [error / (sigma * sigma), d_sigma * (1.0 - floor) / (1.0 + (-raw).exp())])
}

/// The loss, and its gradient for the logits.
pub fn categorical(logits: &[f64], label: usize) -> (f64, Vec<f64>) {
    let top = logits.iter().copied().fold(f64::MIN, f64::max);
    let log_sum = top + logits.iter().map(|logit| (logit - top).exp()).sum::<f64>().ln();
    let mut gradient: Vec<f64> = logits.iter().map(|logit| (logit - log_sum).exp()).collect();
    gradient[label] -= 1.0;
    (log_sum - logits[label], gradient)
}

/// One target's summed loss over the values that it has, and the gradient for the decoder's output.
pub fn all(shape: &Shape, floor: f64, output: &[f64], truth: &[f64]) -> (f64, Vec<f64>) {
    let numbers = shape.numbers.len();
    let (mut total, mut gradient) = (0.0, vec![0.0; output.len()]);
    for (index, pair) in truth.chunks(2).enumerate().filter(|(_, pair)| pair[1] > 0.0) {
        if index < numbers {
            let loss;
            (loss, [gradient[index], gradient[numbers + index]]) =
                gaussian(output[index], output[numbers + index], floor, pair[0]);
            total += loss;
        } else {
            let class = shape.classes[index - numbers];
            let logits = 2 * numbers + class.first..2 * numbers + class.first + class.labels;
            let (loss, d_logits) = categorical(&output[logits.clone()], pair[0] as usize);
            gradient[logits].copy_from_slice(&d_logits);
            total += loss;
        }
    }
    (total, gradient)
}
