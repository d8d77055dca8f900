//! The size of errors: a regression of the 90% quantile of their logarithm on the distance and the doubts.

use super::evidence::{Evidence, Examples, Knots};
use crate::statistics::{dot, quantile, solve};

const ROUNDS: usize = 6;
/// The pinball loss is smoothed by a logistic curve of this width, so that it has a curvature.
const SMOOTH: f64 = 0.15;
/// What one case tells of the quantile, for Gaussian errors.
const CURVATURE: f64 = 0.34;
/// The cases that it takes to move a weight half of the way. With no prior, a tenth of them do.
const FIRMNESS: f64 = 20.0;
/// More examples than this tell little more.
const MOST_EXAMPLES: usize = 3000;

pub struct Band {
    knots: Knots,
    /// For each knot, and then for each doubt less its mean.
    weights: Vec<f64>,
    /// Of each doubt: its least, mean and greatest value.
    doubts: Vec<[f64; 3]>,
}

impl Band {
    /// Each of `needs` is the factor that an example's band would just have held it with. A factor of 1 counts for as
    /// much as `prior` independent cases.
    pub fn fit(examples: &Examples, needs: &[f64], prior: f64) -> Self {
        let (knots, count) = (examples.knots, examples.all.len());
        let summary = |doubt: usize| {
            let values = Vec::from_iter(examples.all.iter().map(|example| example.evidence.doubts[doubt]));
            let mean = values.iter().sum::<f64>() / count as f64;
            [quantile(values.clone(), 0.005), mean, quantile(values, 0.995)]
        };
        let doubts = Vec::from_iter(
            (0..examples.all.first().map_or(0, |example| example.evidence.doubts.len())).map(summary),
        );
        let mut band = Self { knots, weights: vec![0.0; knots.count + doubts.len()], doubts };
        if count == 0 {
            return band;
        }
        let (size, stride) = (band.weights.len(), count.div_ceil(MOST_EXAMPLES));
        let row = |index: usize| {
            let share = examples.shares[index] * stride as f64;
            // The values of one case are not all alike, so they count for more than one.
            (band.features(&examples.all[index].evidence), needs[index].max(1e-4).ln(), share.min(1.0).sqrt())
        };
        let rows = Vec::from_iter((0..count).step_by(stride).map(row));
        let total: f64 = rows.iter().map(|row| row.2).sum();
        let start = quantile(rows.iter().map(|row| row.1).collect(), 0.9) * total / (total + prior);
        band.weights[..knots.count].fill(start);
        // The knots' weights keep to their mean as the doubts' keep to 0, and that mean keeps to 0 by the prior.
        let (firmness, knots) = (FIRMNESS * if prior > 0.0 { 1.0 } else { 0.1 }, knots.count as f64);
        let penalty = |a: usize, b: usize| {
            let shared =
                if a.max(b) < examples.knots.count { (prior / knots - firmness) / knots + 1e-3 } else { 0.0 };
            CURVATURE * (firmness * f64::from(a == b) + shared)
        };
        // Newton's steps on the pinball loss.
        for _ in 0..ROUNDS {
            let (mut curvature, mut slope) = (vec![0.0; size * size], vec![0.0; size]);
            for (features, need, weight) in &rows {
                let beyond = 1.0 / (1.0 + ((dot(features, &band.weights) - need) / SMOOTH).exp());
                let bend = weight * (beyond * (1.0 - beyond) / SMOOTH + 0.1 * CURVATURE);
                for (a, &feature) in features.iter().enumerate().filter(|(_, feature)| **feature != 0.0) {
                    // The smoothing lets a little more than a tenth seem to lie beyond.
                    slope[a] += weight * (beyond - 0.118) * feature;
                    curvature[a * size..]
                        .iter_mut()
                        .zip(features)
                        .for_each(|(sum, b)| *sum += bend * feature * b);
                }
            }
            for (a, slope) in slope.iter_mut().enumerate() {
                *slope -= (0..size).map(|b| penalty(a, b) * band.weights[b]).sum::<f64>();
            }
            let steps = solve(|a, b| curvature[a * size + b] + penalty(a, b), slope);
            let longest = steps.iter().fold(1.0, |longest, step| step.abs().max(longest));
            band.weights.iter_mut().zip(steps).for_each(|(weight, step)| *weight += step / longest);
        }
        band
    }

    fn features(&self, evidence: &Evidence) -> Vec<f64> {
        let mut features = vec![0.0; self.knots.count];
        self.knots.around(evidence.distance).into_iter().for_each(|(knot, weight)| features[knot] += weight);
        let doubts = evidence.doubts.iter().zip(&self.doubts);
        features.extend(doubts.map(|(doubt, &[least, mean, most])| doubt.clamp(least, most) - mean));
        features
    }

    /// The factor that makes a target's band hold 90%.
    pub fn factor(&self, evidence: &Evidence) -> f64 {
        dot(&self.features(evidence), &self.weights).exp()
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::statistics::Z_90;

    fn evidence(distance: f64, doubt: f64) -> Evidence {
        Evidence { distance, doubts: vec![doubt], ..Evidence::default() }
    }

    fn band(count: usize, prior: f64) -> Band {
        let examples = Examples::drawn(count, |random| {
            let (distance, doubt) = (random.uniform(0.0, 3.0), random.uniform(-1.0, 1.0));
            (evidence(distance, doubt), 3.0 * (0.5 * distance + doubt).exp() * random.normal())
        });
        Band::fit(
            &examples,
            &Vec::from_iter(examples.all.iter().map(|example| example.truth.abs() / Z_90)),
            prior,
        )
    }

    #[test]
    fn it_finds_how_errors_grow() {
        for (distance, doubt) in [(0.3, 0.0), (2.5, -0.8), (1.5, 0.8)] {
            let found = band(3000, 0.0).factor(&evidence(distance, doubt));
            assert_relative_eq!(found, 3.0 * (0.5 * distance + doubt).exp(), max_relative = 0.12);
        }
    }

    #[test]
    fn few_cases_leave_it_near_the_prior() {
        assert_eq!(band(0, 30.0).factor(&evidence(1.0, 0.0)), 1.0);
        assert!(band(2, 30.0).factor(&evidence(1.0, 0.0)) < 1.3);
    }
}
