//! Predicts classes. The indicator of each label is predicted as a number, and a logistic regression on hidden readings
//! turns that into a probability.

use super::check::HeldOut;
use crate::statistics::{dot, solve};

/// The precision of the prior on the weights. Under the prior's mean, the predicted number is itself the probability.
const PENALTY: f64 = 4.0;
/// A predicted number tells little more once it is this close to 0 or 1.
const EDGE: f64 = 0.02;
/// The number of Newton steps.
const ROUNDS: usize = 8;

/// A logistic regression that turns the prediction of a label's indicator into a probability.
pub struct LabelCalibration {
    weights: Vec<f64>,
    /// The least probability that the number of readings can show, by Laplace's rule of succession.
    least: f64,
}

impl LabelCalibration {
    /// Fits the regression to `held_out`, whose true values are 0 or 1. `readings` is the number of all readings.
    pub fn fit(held_out: &[HeldOut], readings: usize) -> Self {
        let prior = [0.0, 1.0, 0.0];
        let mut calibration = Self { weights: prior.into(), least: (readings as f64 + 2.0).recip() };
        let rows = Vec::from_iter(
            held_out.iter().map(|reading| (calibration.features(reading.mean, reading.sd), reading.truth)),
        );
        // Newton's method maximises the penalised likelihood.
        for _ in 0..ROUNDS {
            let mut hessian = [[0.0; 3]; 3];
            let mut gradient = Vec::from_iter(
                prior.iter().zip(&calibration.weights).map(|(prior, weight)| PENALTY * (prior - weight)),
            );
            for (features, truth) in &rows {
                let probability = logistic(dot(features, &calibration.weights));
                for (a, feature) in features.iter().enumerate() {
                    gradient[a] += (truth - probability) * feature;
                    hessian[a]
                        .iter_mut()
                        .zip(features)
                        .for_each(|(sum, b)| *sum += probability * (1.0 - probability) * feature * b);
                }
            }
            let steps = solve(|a, b| hessian[a][b] + PENALTY * f64::from(a == b), gradient);
            let longest = steps.iter().fold(1.0, |longest, step| (2.0 * step.abs()).max(longest));
            calibration.weights.iter_mut().zip(steps).for_each(|(weight, step)| *weight += step / longest);
        }
        calibration
    }

    /// Returns the regressors: a constant, the logit of the mean, and its compressed distance from a half in sds.
    fn features(&self, mean: f64, sd: f64) -> [f64; 3] {
        let edge = self.least.max(EDGE);
        let share = mean.clamp(edge, 1.0 - edge);
        [1.0, (share / (1.0 - share)).ln(), ((mean - 0.5) / sd.max(1e-9)).asinh().clamp(-3.0, 3.0)]
    }

    /// Returns the probability of a label whose indicator was predicted with this mean and sd.
    pub fn probability(&self, mean: f64, sd: f64) -> f64 {
        logistic(dot(&self.features(mean, sd), &self.weights)).clamp(self.least / 2.0, 1.0 - self.least / 2.0)
    }
}

fn logistic(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

/// Normalises the labels' `separate` probabilities so that they sum to 1. Of two labels, the first one's is enough.
/// With no reading, all labels are equally likely.
pub fn probabilities(mut separate: Vec<f64>) -> Vec<f64> {
    separate.iter_mut().filter(|probability| probability.is_nan()).for_each(|probability| *probability = 0.5);
    if let [first] = separate[..] {
        separate.push(1.0 - first);
    }
    let total: f64 = separate.iter().sum();
    separate.into_iter().map(|probability| probability / total).collect()
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::Random;

    #[test]
    fn a_prediction_that_is_too_sure_is_corrected() {
        let mut random = Random::new(0, 0);
        let one = |index: usize| {
            let is_first = index.is_multiple_of(2);
            let truth = f64::from(is_first == (random.uniform(0.0, 1.0) < 0.7));
            HeldOut { truth, naive: 0.0, mean: f64::from(is_first), sd: 0.1 }
        };
        let calibration = LabelCalibration::fit(&Vec::from_iter((0..3000).map(one)), 3000);
        assert_abs_diff_eq!(calibration.probability(1.0, 0.1), 0.7, epsilon = 0.04);
        assert_abs_diff_eq!(LabelCalibration::fit(&[], 3).probability(1.0, 0.0), 0.8, epsilon = 1e-9);
    }

    #[test]
    fn probabilities_add_up() {
        assert_eq!(probabilities(vec![0.25]), [0.25, 0.75]);
        assert_eq!(probabilities(vec![0.25, 0.125, 0.125]), [0.5, 0.25, 0.25]);
        assert_eq!(probabilities(vec![f64::NAN]), [0.5, 0.5]);
    }
}
