//! Predicts the size of errors, by regression of the 90% quantile of their logarithm on the distance and the variance
//! features.

use super::evidence::{Evidence, Examples, Knots};
use crate::statistics::{dot, quantile, solve};

/// The number of Newton steps.
const ROUNDS: usize = 6;
/// The pinball loss is smoothed by a logistic curve of this width, so that it has a curvature.
const SMOOTH: f64 = 0.15;
/// The expected curvature of one case's pinball loss, for Gaussian errors. It converts cases into a penalty.
const CURVATURE: f64 = 0.34;
/// The strength of the ridge penalty, as the number of cases that move a weight half of the way to its unpenalised
/// value. With no prior, the penalty is a tenth of this.
const PENALTY_CASES: f64 = 20.0;
/// The most examples that are fitted. More would add little.
const MOST_EXAMPLES: usize = 3000;

/// A fitted quantile regression for the factor that scales a target's band.
pub struct Band {
    knots: Knots,
    /// An intercept for each knot, and then a coefficient for each centred variance feature.
    weights: Vec<f64>,
    /// The low limit, the mean and the high limit of each variance feature. A feature is clamped to its limits.
    summaries: Vec<[f64; 3]>,
}

impl Band {
    /// Fits the regression. Each of the `ratios` is the factor by which an example's band must be scaled to just hold
    /// its error. The fit is shrunk towards a factor of 1, with the weight of `prior` independent cases.
    pub fn fit(examples: &Examples, ratios: &[f64], prior: f64) -> Self {
        let (knots, count) = (examples.knots, examples.all.len());
        let summary = |feature: usize| {
            let values = Vec::from_iter(
                examples.all.iter().map(|example| example.evidence.variance_features[feature]),
            );
            let mean = values.iter().sum::<f64>() / count as f64;
            [quantile(values.clone(), 0.005), mean, quantile(values, 0.995)]
        };
        let summaries = Vec::from_iter(
            (0..examples.all.first().map_or(0, |example| example.evidence.variance_features.len()))
                .map(summary),
        );
        let mut band = Self { knots, weights: vec![0.0; knots.count + summaries.len()], summaries };
        if count == 0 {
            return band;
        }
        let (size, stride) = (band.weights.len(), count.div_ceil(MOST_EXAMPLES));
        let row = |index: usize| {
            let share = examples.shares[index] * stride as f64;
            // The errors of one case are not perfectly correlated, so together they count for more than one.
            (
                band.features(&examples.all[index].evidence),
                ratios[index].max(1e-4).ln(),
                share.min(1.0).sqrt(),
            )
        };
        let rows = Vec::from_iter((0..count).step_by(stride).map(row));
        let total: f64 = rows.iter().map(|row| row.2).sum();
        let start = quantile(rows.iter().map(|row| row.1).collect(), 0.9) * total / (total + prior);
        band.weights[..knots.count].fill(start);
        // The penalty shrinks the intercepts towards their mean, and the coefficients towards 0. The prior shrinks that
        // mean towards 0.
        let (shrinkage, knots) = (PENALTY_CASES * if prior > 0.0 { 1.0 } else { 0.1 }, knots.count as f64);
        let penalty = |a: usize, b: usize| {
            let shared = if a.max(b) < examples.knots.count {
                (prior / knots - shrinkage) / knots + 1e-3
            } else {
                0.0
            };
            CURVATURE * (shrinkage * f64::from(a == b) + shared)
        };
        // Newton's method minimises the smoothed pinball loss.
        for _ in 0..ROUNDS {
            let (mut hessian, mut gradient) = (vec![0.0; size * size], vec![0.0; size]);
            for (features, log_ratio, weight) in &rows {
                let beyond = 1.0 / (1.0 + ((dot(features, &band.weights) - log_ratio) / SMOOTH).exp());
                let curvature = weight * (beyond * (1.0 - beyond) / SMOOTH + 0.1 * CURVATURE);
                for (a, &feature) in features.iter().enumerate().filter(|(_, feature)| **feature != 0.0) {
                    // The smoothing makes a little more than a tenth of the errors seem to lie beyond the quantile.
                    gradient[a] += weight * (beyond - 0.118) * feature;
                    hessian[a * size..]
                        .iter_mut()
                        .zip(features)
                        .for_each(|(sum, b)| *sum += curvature * feature * b);
                }
            }
            for (a, gradient) in gradient.iter_mut().enumerate() {
                *gradient -= (0..size).map(|b| penalty(a, b) * band.weights[b]).sum::<f64>();
            }
            let steps = solve(|a, b| hessian[a * size + b] + penalty(a, b), gradient);
            let longest = steps.iter().fold(1.0, |longest, step| step.abs().max(longest));
            band.weights.iter_mut().zip(steps).for_each(|(weight, step)| *weight += step / longest);
        }
        band
    }

    /// Returns a target's regressors: the weight of each knot, and then the clamped and centred variance features.
    fn features(&self, evidence: &Evidence) -> Vec<f64> {
        let mut features = vec![0.0; self.knots.count];
        self.knots.around(evidence.distance).into_iter().for_each(|(knot, weight)| features[knot] += weight);
        let pairs = evidence.variance_features.iter().zip(&self.summaries);
        features.extend(pairs.map(|(feature, &[least, mean, most])| feature.clamp(least, most) - mean));
        features
    }

    /// Returns the factor that makes a target's band hold 90% of the errors.
    pub fn factor(&self, evidence: &Evidence) -> f64 {
        dot(&self.features(evidence), &self.weights).exp()
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::statistics::Z_90;

    fn evidence(distance: f64, feature: f64) -> Evidence {
        Evidence { distance, variance_features: vec![feature], ..Evidence::default() }
    }

    fn band(count: usize, prior: f64) -> Band {
        let examples = Examples::drawn(count, |random| {
            let (distance, feature) = (random.uniform(0.0, 3.0), random.uniform(-1.0, 1.0));
            (evidence(distance, feature), 3.0 * (0.5 * distance + feature).exp() * random.normal())
        });
        Band::fit(
            &examples,
            &Vec::from_iter(examples.all.iter().map(|example| example.truth.abs() / Z_90)),
            prior,
        )
    }

    #[test]
    fn it_finds_how_errors_grow() {
        for (distance, feature) in [(0.3, 0.0), (2.5, -0.8), (1.5, 0.8)] {
            let found = band(3000, 0.0).factor(&evidence(distance, feature));
            assert_relative_eq!(found, 3.0 * (0.5 * distance + feature).exp(), max_relative = 0.12);
        }
    }

    #[test]
    fn few_cases_leave_it_near_the_prior() {
        assert_eq!(band(0, 30.0).factor(&evidence(1.0, 0.0)), 1.0);
        assert!(band(2, 30.0).factor(&evidence(1.0, 0.0)) < 1.3);
    }
}
