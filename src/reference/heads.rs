//! Negative log-likelihoods and their gradients.

use crate::model::{Head, Shape};

/// Returns the standard deviation for a raw output: floor + (1 - floor) softplus(raw).
pub fn sigma(raw: f64, floor: f64) -> f64 {
    floor + (1.0 - floor) * (raw.max(0.0) + (-raw.abs()).exp().ln_1p())
}

/// Returns the negative log-likelihood of `value`, and its gradient for the mean and the raw sigma.
pub fn gaussian(mean: f64, raw: f64, floor: f64, value: f64) -> (f64, [f64; 2]) {
    let (sigma, error) = (sigma(raw, floor), mean - value);
    let loss = 0.5 * (std::f64::consts::TAU * sigma * sigma).ln() + error * error / (2.0 * sigma * sigma);
    let d_sigma = 1.0 / sigma - error * error / sigma.powi(3);
    (loss, [error / (sigma * sigma), d_sigma * (1.0 - floor) / (1.0 + (-raw).exp())])
}

/// Returns the cross-entropy of `label`, and its gradient for the logits.
pub fn categorical(logits: &[f64], label: usize) -> (f64, Vec<f64>) {
    let log_sum = log_sum(logits);
    let mut gradient: Vec<f64> = logits.iter().map(|logit| (logit - log_sum).exp()).collect();
    gradient[label] -= 1.0;
    (log_sum - logits[label], gradient)
}

/// Returns the loss of a mixture, and sets its gradient. `places` has the columns of each component's mean, raw sigma
/// and logit.
fn mixture(places: &[[usize; 3]], output: &[f64], floor: f64, value: f64, gradient: &mut [f64]) -> f64 {
    let logits: Vec<f64> = places.iter().map(|&[.., logit]| output[logit]).collect();
    let parts: Vec<_> =
        places.iter().map(|&[mean, raw, _]| gaussian(output[mean], output[raw], floor, value)).collect();
    let joint: Vec<f64> = logits.iter().zip(&parts).map(|(logit, (loss, _))| logit - loss).collect();
    for (index, (&[mean, raw, logit], (_, [d_mean, d_raw]))) in places.iter().zip(parts).enumerate() {
        let (prior, posterior) =
            ((logits[index] - log_sum(&logits)).exp(), (joint[index] - log_sum(&joint)).exp());
        (gradient[mean], gradient[raw], gradient[logit]) =
            (posterior * d_mean, posterior * d_raw, prior - posterior);
    }
    log_sum(&logits) - log_sum(&joint)
}

/// Returns ln Σ exp(logit), without overflow.
fn log_sum(logits: &[f64]) -> f64 {
    let top = logits.iter().copied().fold(f64::MIN, f64::max);
    top + logits.iter().map(|logit| (logit - top).exp()).sum::<f64>().ln()
}

/// Returns one target's loss, summed over the values that it has, and the gradient for the decoder's output.
pub fn all(shape: &Shape, floor: f64, output: &[f64], truth: &[f64]) -> (f64, Vec<f64>) {
    let (mut total, mut gradient) = (0.0, vec![0.0; output.len()]);
    let present = |pair: usize| (truth[2 * pair + 1] > 0.0).then_some(truth[2 * pair]);
    for &head in &shape.heads {
        let (output, gradient) = (&output[head.columns()], &mut gradient[head.columns()]);
        match head {
            Head::Gaussian(head) => {
                for (mean, raw) in (0..head.numbers).zip(head.numbers..) {
                    let Some(value) = present(mean) else { continue };
                    let loss;
                    (loss, [gradient[mean], gradient[raw]]) =
                        gaussian(output[mean], output[raw], floor, value);
                    total += loss;
                }
            }
            Head::Mixture(head) => {
                for (number, value) in (0..head.numbers).filter_map(|number| Some((number, present(number)?)))
                {
                    total +=
                        mixture(&head.places(number).collect::<Vec<_>>(), output, floor, value, gradient);
                }
            }
            Head::Categorical(head) => {
                let Some(label) = present(head.truth_pair) else { continue };
                let (loss, d_logits) = categorical(output, label as usize);
                gradient.copy_from_slice(&d_logits);
                total += loss;
            }
        }
    }
    (total, gradient)
}
