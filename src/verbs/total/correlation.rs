//! A model of the correlation between the errors of nearby predictions.
//!
//! Two errors are more alike the further both lie from the readings. So the distance between them is measured relative
//! to their reaches, which are their distances from the readings:
//!
//! E[z_i z_j] = Σ_k w_k exp(-r / SCALES[k]),    r = |x_i - x_j| / sqrt(reach_i reach_j),    z = error / sd
//!
//! The weights are fitted to hidden readings by least squares. Along one x column, pairs with a reading between them
//! have separate weights. Pairs within one gap also have terms in the plain distance, since what the helpers leave
//! unexplained may last as long in a short gap as in a long one.

use crate::Random;
use crate::data::thinned;
use crate::neighbours::Nearest;
use crate::statistics::dot;

/// The length scales of the exponential terms, in reaches.
const SCALES: [f64; 3] = [0.4, 1.6, 6.4];
/// The length scales of the terms in the plain distance, in steps of a record.
const STEP_SCALES: [f64; 3] = [2.0, 8.0, 32.0];
/// The number of terms. There is one for each scale within a gap, across gaps, and in the plain distance.
const TERMS: usize = 3 * SCALES.len();
/// The prior weights for targets between readings, and for targets beyond them. They are near those of a random walk
/// with noise.
const PRIORS: [[f64; TERMS]; 2] =
    [[0.1, 0.6, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], [0.0, 0.4, 0.4, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]];
/// The cap on a weight. A term that few pairs have could otherwise take any weight.
const MAX_WEIGHT: f64 = 3.0;
/// The number of hidden gaps that the priors count for.
const PRIOR_CASES: f64 = 5.0;
/// A sum over pairs takes at most this many points as the first of a pair.
const MAX_POINTS: usize = 4000;
/// Each first point is paired with at most this many others for each doubling of the distance.
const PAIRS_PER_OCTAVE: usize = 6;
/// An error of more standard deviations than this counts as this many.
const MAX_Z: f64 = 6.0;
/// The number of times that coordinate descent goes over all the weights.
const SWEEPS: usize = 200;

/// A prediction, and where it lies among the readings.
#[derive(Clone)]
pub struct Site {
    pub place: Vec<f64>,
    /// The approximate distance to the readings.
    pub reach: f64,
    /// The spacing of the readings along one x column. With several columns it is zero.
    pub step: f64,
    /// The number of the site's gap along one x column. With several columns it is zero.
    pub gap: usize,
    pub sd: f64,
    /// The error of a hidden reading, in standard deviations. It is zero for a target.
    pub z: f64,
}

/// The fitted covariance of the standardised errors.
pub struct Correlation {
    weights: [f64; TERMS],
    /// The mean of z².
    variance: f64,
    /// The square of the mean of z, less what chance adds to that square.
    bias: f64,
}

/// Returns the terms of a pair of sites, whose weighted sum is `E[z_a z_b]`.
fn terms(a: &Site, b: &Site) -> [f64; TERMS] {
    let squares: f64 = a.place.iter().zip(&b.place).map(|(a, b)| (a - b).powi(2)).sum();
    let (distance, mut terms) = ((squares / (a.reach * b.reach)).sqrt(), [0.0; TERMS]);
    let first = if a.gap == b.gap { 0 } else { SCALES.len() };
    terms[first..].iter_mut().zip(SCALES).for_each(|(term, scale)| *term = (-distance / scale).exp());
    if a.gap == b.gap && a.step > 0.0 {
        terms[2 * SCALES.len()..]
            .copy_from_slice(&STEP_SCALES.map(|steps| (-squares.sqrt() / (steps * a.step)).exp()));
    }
    terms
}

/// Visits a stratified sample of the pairs of different `sites`, each with the number of pairs that it stands for.
fn for_each_pair(sites: &[&Site], mut visit: impl FnMut(&Site, &Site, f64)) {
    let Some(columns) = sites.first().map(|site| site.place.len()) else { return };
    let places = Vec::from_iter(sites.iter().flat_map(|site| &site.place).copied());
    let (order, mut random) = (Nearest::spatial_order(&places, columns), Random::new(0, 0));
    let firsts = thinned(order.len(), MAX_POINTS, &mut random);
    for &first in &firsts {
        let mut offset = 1;
        while first + offset < order.len() {
            let size = offset.min(order.len() - first - offset);
            let (count, phase) = (size.min(PAIRS_PER_OCTAVE), random.uniform(0.0, 1.0));
            let weight = (size * order.len()) as f64 / (count * firsts.len()) as f64;
            for index in 0..count {
                let second = first + offset + ((index as f64 + phase) * size as f64 / count as f64) as usize;
                visit(sites[order[first]], sites[order[second.min(order.len() - 1)]], weight);
            }
            offset *= 2;
        }
    }
}

impl Correlation {
    /// Fits the weights to the errors of hidden readings. Each of the `trials` has the readings that were hidden
    /// together, and they hid `cases` gaps in all. `is_beyond` chooses the prior for forecasts.
    pub fn fit(trials: &[Vec<Site>], cases: usize, is_beyond: bool) -> Self {
        let z = |site: &Site| site.z.clamp(-MAX_Z, MAX_Z);
        let (mut products, mut right) = ([[0.0; TERMS]; TERMS], [0.0; TERMS]);
        for trial in trials {
            for_each_pair(&Vec::from_iter(trial), |a, b, pairs| {
                let (terms, weight) = (terms(a, b), pairs * a.sd * b.sd);
                for (row, term) in terms.iter().enumerate() {
                    right[row] += weight * term * z(a) * z(b);
                    products[row]
                        .iter_mut()
                        .zip(terms)
                        .for_each(|(sum, other)| *sum += weight * term * other);
                }
            });
        }
        // Coordinate descent keeps the weights from falling below zero.
        let (prior, prior_weight) = (PRIORS[usize::from(is_beyond)], PRIOR_CASES / (cases as f64 + 1e-9));
        let mut weights = prior;
        for term in (0..TERMS).cycle().take(SWEEPS * TERMS).filter(|&term| products[term][term] > 0.0) {
            let free = weights[term] + (right[term] - dot(&products[term], &weights)) / products[term][term];
            weights[term] =
                ((free + prior_weight * prior[term]) / (1.0 + prior_weight)).clamp(0.0, MAX_WEIGHT);
        }

        let moment = |sites: &[&Site], power: i32| {
            let sum = |of: &dyn Fn(&Site) -> f64| sites.iter().map(|site| of(site).powi(power)).sum::<f64>();
            sum(&|site| site.sd * z(site)) / sum(&|site| site.sd)
        };
        let squares =
            Some(moment(&Vec::from_iter(trials.iter().flatten()), 2)).filter(|mean| mean.is_finite());
        let means =
            trials.iter().map(|trial| moment(&Vec::from_iter(trial), 1)).filter(|mean| mean.is_finite());
        let bias =
            crate::model::Moments::of(means).map_or(0.0, |means| means.mean.powi(2) - means.sd.powi(2) / 2.0);
        Self {
            weights,
            variance: (squares.unwrap_or(1.0) + prior_weight) / (1.0 + prior_weight),
            bias: bias.max(0.0) / (1.0 + prior_weight),
        }
    }

    /// Returns the variance of the sum of some errors.
    pub fn of_sum(&self, sites: &[&Site]) -> f64 {
        let mut variance = self.variance * sites.iter().map(|site| site.sd.powi(2)).sum::<f64>();
        for_each_pair(sites, |a, b, pairs| {
            variance += 2.0 * pairs * a.sd * b.sd * dot(&terms(a, b), &self.weights)
        });
        variance + self.bias * sites.iter().map(|site| site.sd).sum::<f64>().powi(2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns 40 gaps of 30 errors, in which this `share` of the variance is common to a gap.
    fn trial(share: f64, random: &mut Random) -> Vec<Site> {
        let common = Vec::from_iter((0..40).map(|_| random.normal()));
        let site = |index: usize| Site {
            place: vec![(index + 100 * (index / 30)) as f64],
            reach: 15.0,
            step: 1.0,
            gap: index / 30,
            sd: 2.0,
            z: share.sqrt() * common[index / 30] + (1.0 - share).sqrt() * random.normal(),
        };
        (0..1200).map(site).collect()
    }

    #[test]
    fn the_variance_of_a_sum_follows_the_hidden_errors() {
        for share in [0.0, 0.5] {
            let mut random = Random::new(0, 0);
            let trials = Vec::from_iter((0..20).map(|_| trial(share, &mut random)));
            let found = Correlation::fit(&trials, 800, false).of_sum(&Vec::from_iter(&trials[0]));
            let exact = 4.0 * 1200.0 * (1.0 + 29.0 * share);
            assert!((0.8..1.4).contains(&(found / exact)), "{share}: {found} for {exact}");
        }
    }
}
