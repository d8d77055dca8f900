//! Classes. Whether a reading has a label is predicted as a number, and a logistic regression on hidden readings makes that a
//! probability.

use super::check::HeldOut;
use crate::statistics::{dot, solve};

/// How firmly the weights keep to taking the predicted number itself for the probability.
const PENALTY: f64 = 4.0;
/// A predicted number tells little more once it is this close to 0 or 1.
const EDGE: f64 = 0.02;
const ROUNDS: usize = 8;

pub struct Odds {
    weights: Vec<f64>,
    /// No probability is nearer to 0 or 1 than so few readings can show.
    least: f64,
}

impl Odds {
    /// `held_out` has truths of 0 and 1, out of so many `readings`.
    pub fn fit(held_out: &[HeldOut], readings: usize) -> Self {
        let prior = [0.0, 1.0, 0.0];
        let mut odds = Self { weights: prior.into(), least: (readings as f64 + 2.0).recip() };
        let rows = Vec::from_iter(
            held_out.iter().map(|reading| (odds.features(reading.mean, reading.sd), reading.truth)),
        );
        // Newton's steps.
        for _ in 0..ROUNDS {
            let mut curvature = [[0.0; 3]; 3];
            let mut slope = Vec::from_iter(
                prior.iter().zip(&odds.weights).map(|(prior, weight)| PENALTY * (prior - weight)),
            );
            for (features, truth) in &rows {
                let chance = logistic(dot(features, &odds.weights));
                for (a, feature) in features.iter().enumerate() {
                    slope[a] += (truth - chance) * feature;
                    curvature[a]
                        .iter_mut()
                        .zip(features)
                        .for_each(|(sum, b)| *sum += chance * (1.0 - chance) * feature * b);
                }
            }
            let steps = solve(|a, b| curvature[a][b] + PENALTY * f64::from(a == b), slope);
            let longest = steps.iter().fold(1.0, |longest, step| (2.0 * step.abs()).max(longest));
            odds.weights.iter_mut().zip(steps).for_each(|(weight, step)| *weight += step / longest);
        }
        odds
    }

    fn features(&self, mean: f64, sd: f64) -> [f64; 3] {
        let edge = self.least.max(EDGE);
        let share = mean.clamp(edge, 1.0 - edge);
        [1.0, (share / (1.0 - share)).ln(), ((mean - 0.5) / sd.max(1e-9)).asinh().clamp(-3.0, 3.0)]
    }

    /// Of a label whose number was predicted with this mean and sd.
    pub fn chance(&self, mean: f64, sd: f64) -> f64 {
        logistic(dot(&self.features(mean, sd), &self.weights)).clamp(self.least / 2.0, 1.0 - self.least / 2.0)
    }
}

fn logistic(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

/// From each label's own chance. Of two labels, the first one's is enough. With no reading, all are equally likely.
pub fn probabilities(mut chances: Vec<f64>) -> Vec<f64> {
    chances.iter_mut().filter(|chance| chance.is_nan()).for_each(|chance| *chance = 0.5);
    if let [first] = chances[..] {
        chances.push(1.0 - first);
    }
    let total: f64 = chances.iter().sum();
    chances.into_iter().map(|chance| chance / total).collect()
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
            HeldOut { truth, plain: 0.0, mean: f64::from(is_first), sd: 0.1 }
        };
        let odds = Odds::fit(&Vec::from_iter((0..3000).map(one)), 3000);
        assert_abs_diff_eq!(odds.chance(1.0, 0.1), 0.7, epsilon = 0.04);
        assert_abs_diff_eq!(Odds::fit(&[], 3).chance(1.0, 0.0), 0.8, epsilon = 1e-9);
    }

    #[test]
    fn probabilities_add_up() {
        assert_eq!(probabilities(vec![0.25]), [0.25, 0.75]);
        assert_eq!(probabilities(vec![0.25, 0.125, 0.125]), [0.5, 0.25, 0.25]);
        assert_eq!(probabilities(vec![f64::NAN]), [0.5, 0.5]);
    }
}
