//! Predicts a mean from evidence, in three steps: a weighted average of the candidates, ridge regression on its
//! residuals, and small networks on the residuals of that. The last two steps are kept only if they clearly help out of
//! fold.

use rayon::prelude::*;

use super::band::Band;
use super::evidence::{Evidence, Examples, FOLDS, Knots};
use super::networks::{Networks, Sample};
use super::ridge::Ridge;
use crate::statistics::dot;

/// An error of more than this many times its expected size gets less weight in the regression.
const HUBER_THRESHOLD: f64 = 3.0;
/// The value that an error of the expected size has among the networks' training targets.
const NETWORK_UNITS: f64 = 2.0;
/// The most independent cases that a knot counts for, when the candidates are weighted.
const MOST_CASES: f64 = 80.0;
/// The power to which the likelihood of the candidates is raised.
const TEMPERING: f64 = 0.5;
/// The factor by which a knot's influence on the weights falls with each knot of distance.
const NEXT_KNOT: f64 = 0.15;

/// The three fitted steps that turn evidence into a mean.
pub struct Correction {
    knots: Knots,
    /// The weight of each candidate in the average, as `[knots, candidates]`.
    shares: Vec<Vec<f64>>,
    /// The size of the average's errors.
    band: Band,
    ridge: Option<Ridge>,
    networks: Option<Networks>,
}

impl Correction {
    /// Fits the three steps, and also returns each example's out-of-fold prediction. `priors` are the candidates' prior
    /// weights, and `steps` is the length of the networks' training.
    pub fn fit(examples: &Examples, priors: &[f64], steps: usize) -> (Self, Vec<f64>) {
        let all = || examples.all.iter().map(|example| &example.evidence);
        assert!(
            all().all(|evidence| evidence.candidates.len() == priors.len()),
            "each candidate needs a prior"
        );
        let errors = |means: &[f64]| {
            Vec::from_iter(examples.all.iter().zip(means).map(|(example, mean)| example.truth - mean))
        };
        let (knots, shares) = (examples.knots, shares(examples, priors));
        let mut means = Vec::from_iter(all().map(|evidence| average(knots, &shares, evidence)));
        let ratios = Vec::from_iter(
            errors(&means).into_iter().zip(all()).map(|(error, evidence)| error.abs() / evidence.width),
        );
        let mut fitted =
            Self { knots, shares, band: Band::fit(examples, &ratios, 0.0), ridge: None, networks: None };
        let sizes = Vec::from_iter(all().map(|evidence| fitted.size(evidence)));
        let weights = weights(examples, &sizes);

        // This applies a step's changes to the means if they clearly lower the squared error, and returns whether they
        // do.
        let apply_if_clear = |means: &mut Vec<f64>, changes: Vec<f64>| {
            let parts = errors(means).into_iter().zip(&changes).zip(&weights);
            let helps = examples
                .is_clear(parts.map(|((error, change), weight)| weight * change * (2.0 * error - change)));
            means.iter_mut().zip(changes).filter(|_| helps).for_each(|(mean, change)| *mean += change);
            helps
        };
        // Huber's weights keep a few outlying errors from dominating the regression.
        let huber = |((error, size), weight): ((f64, &f64), &f64)| {
            weight * (HUBER_THRESHOLD * size / error.abs()).min(1.0)
        };
        let robust = Vec::from_iter(errors(&means).into_iter().zip(&sizes).zip(&weights).map(huber));
        if let Some((ridge, changes)) = Ridge::fit(examples, &errors(&means), &robust) {
            fitted.ridge = apply_if_clear(&mut means, changes).then_some(ridge);
        }
        if steps > 0 && !means.is_empty() {
            let usual = sizes.iter().zip(&weights).map(|(size, weight)| weight * size * size).sum::<f64>()
                / sizes.len() as f64;
            let sample = |(index, example): (usize, &super::evidence::Example)| Sample {
                inputs: inputs(&example.evidence, means[index], sizes[index]),
                truths: [(example.truth - means[index]) / sizes[index] * NETWORK_UNITS; FOLDS],
                weight: (weights[index] * sizes[index].powi(2) / usual).min(10.0),
                fold: example.fold(),
            };
            let (networks, changes) =
                Networks::fit(&Vec::from_iter(examples.all.iter().enumerate().map(sample)), steps);
            let changes =
                changes.into_iter().zip(&sizes).map(|(change, size)| change * size / NETWORK_UNITS).collect();
            fitted.networks = apply_if_clear(&mut means, changes).then_some(networks);
        }
        (fitted, means)
    }

    /// Returns the expected size of the average's error at a target, which nine errors in ten stay within.
    fn size(&self, evidence: &Evidence) -> f64 {
        (evidence.width * self.band.factor(evidence)).max(1e-12)
    }

    /// Returns the predicted mean for each target's evidence.
    pub fn at(&self, all: &[Evidence]) -> Vec<f64> {
        let predict_chunk = |all: &[Evidence]| {
            let linear = |evidence: &Evidence| {
                average(self.knots, &self.shares, evidence)
                    + self.ridge.as_ref().map_or(0.0, |ridge| ridge.at(evidence))
            };
            let mut means = Vec::from_iter(all.iter().map(linear));
            if let Some(networks) = &self.networks {
                let rows = Vec::from_iter(
                    all.iter()
                        .zip(&means)
                        .map(|(evidence, &mean)| inputs(evidence, mean, self.size(evidence))),
                );
                for ((mean, change), evidence) in means.iter_mut().zip(networks.at(&rows)).zip(all) {
                    // The networks fade out beyond the last knot, since they were trained on nothing much further out.
                    *mean += change * self.size(evidence) / NETWORK_UNITS
                        * (1.0 - self.knots.beyond(evidence.distance));
                }
            }
            means
        };
        all.par_chunks(512).flat_map_iter(predict_chunk).collect()
    }
}

/// Returns the weighted average of a target's candidates.
fn average(knots: Knots, shares: &[Vec<f64>], evidence: &Evidence) -> f64 {
    knots.blend(evidence.distance, |knot| dot(&shares[knot], &evidence.candidates))
}

/// Returns the networks' inputs for a target, given its `mean` so far and the expected `size` of its error.
fn inputs(evidence: &Evidence, mean: f64, size: f64) -> Vec<f64> {
    let Evidence { distance, candidates, terms, features, variance_features, .. } = evidence;
    // This compresses large values much as asinh does, at a fraction of its cost.
    let squeezed = |value: f64| value / (1.0 + value.abs()).sqrt();
    let differences = terms.iter().copied().chain([mean - candidates[0]]).map(|term| squeezed(term / size));
    let others = features.iter().chain(variance_features).copied().chain([*distance, size.ln(), mean]);
    differences.chain(others.map(squeezed)).collect()
}

/// Returns the candidates' weights at each knot, which are their posterior probabilities under Laplace errors. The
/// posterior is tempered, since an average of good candidates beats the best one alone. It also borrows from the other
/// knots.
fn shares(examples: &Examples, priors: &[f64]) -> Vec<Vec<f64>> {
    let knots = examples.knots;
    let (mut losses, mut cases) = (vec![vec![1e-12; priors.len()]; knots.count], vec![0.0; knots.count]);
    for (example, share) in examples.all.iter().zip(&examples.shares) {
        let Evidence { distance, width, candidates, .. } = &example.evidence;
        for (knot, weight) in knots.around(*distance) {
            cases[knot] += weight * share;
            for (loss, candidate) in losses[knot].iter_mut().zip(candidates) {
                *loss += weight * (example.truth - candidate).abs() / width.sqrt();
            }
        }
    }
    let of = |knot: usize| {
        let influence = |other: usize| {
            let cases = cases[other] / (1.0 + cases[other] / MOST_CASES);
            TEMPERING * cases * NEXT_KNOT.powi(knot.abs_diff(other) as i32)
        };
        let log = |candidate: usize| {
            priors[candidate].ln()
                - (0..knots.count).map(|other| influence(other) * losses[other][candidate].ln()).sum::<f64>()
        };
        let logs = Vec::from_iter((0..priors.len()).map(log));
        let most = logs.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = logs.iter().map(|log| (log - most).exp()).sum();
        logs.iter().map(|log| (log - most).exp() / total).collect()
    };
    (0..knots.count).map(of).collect()
}

/// Returns each example's weight in the regressions.
///
/// Errors are measured against the usual size at their distance. At one distance, large errors get more weight than
/// their precision would give them, since they make most of the squared error. Errors that are large because helpers
/// are missing do not, as their noise would spoil the fit where the helpers are known.
fn weights(examples: &Examples, sizes: &[f64]) -> Vec<f64> {
    let (knots, pairs) = (examples.knots, || examples.all.iter().map(|example| &example.evidence).zip(sizes));
    let mut sums = vec![[1e-30; 2]; knots.count];
    for (evidence, size) in pairs() {
        for (knot, weight) in knots.around(evidence.distance) {
            sums[knot] = [sums[knot][0] + weight * size, sums[knot][1] + weight];
        }
    }
    let weight = |(evidence, size): (&Evidence, &f64)| {
        let usual = knots.blend(evidence.distance, |knot| sums[knot][0] / sums[knot][1]);
        (usual * (size + 0.2 * usual) * (2.0 * evidence.log_inflation).exp()).recip()
    };
    pairs().map(weight).collect()
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    fn evidence(candidates: [f64; 2], term: f64) -> Evidence {
        Evidence { candidates: candidates.into(), terms: vec![term], width: 1.0, ..Evidence::default() }
    }

    #[test]
    fn with_no_examples_the_prior_weights_hold() {
        let (correction, _) = Correction::fit(&Examples::new(Vec::new()), &[0.75, 0.25], 100);
        assert_abs_diff_eq!(correction.at(&[evidence([0.0, 8.0], 5.0)])[0], 2.0, epsilon = 1e-9);
    }

    #[test]
    fn the_better_candidate_wins_and_a_term_is_used_only_if_it_helps() {
        for weight in [0.0, 0.5] {
            let examples = Examples::drawn(600, |random| {
                let [good, bad, term, noise] = [(); 4].map(|()| random.normal());
                (evidence([bad, good], term), good + weight * term + 0.1 * noise)
            });
            let (correction, _) = Correction::fit(&examples, &[0.9, 0.1], 0);
            assert!(weight == 0.0 || correction.ridge.is_some());
            assert_abs_diff_eq!(
                correction.at(&[evidence([0.0, 1.0], 2.0)])[0],
                1.0 + 2.0 * weight,
                epsilon = 0.03
            );
        }
    }
}
