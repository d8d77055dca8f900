//! A prediction from evidence, in three steps: an average of the guesses, ridge regression on what that leaves, and small
//! networks on what is left then. The last two are kept only if they clearly help where they were not fitted.

use rayon::prelude::*;

use super::band::Band;
use super::evidence::{Evidence, Examples, GROUPS, Knots};
use super::networks::{Networks, Sample};
use super::ridge::Ridge;
use crate::statistics::dot;

/// An error of more sizes than this counts for less in the regression.
const WILD: f64 = 3.0;
/// The networks see an error of one size as this.
const NETWORK_UNITS: f64 = 2.0;
/// In the shares of the guesses: the cases that a knot is worth at most, what each counts for, and what is left of that at the next knot.
const MOST_CASES: f64 = 80.0;
const TEMPERING: f64 = 0.5;
const NEXT_KNOT: f64 = 0.15;

pub struct Correction {
    knots: Knots,
    /// For each knot, each guess's share.
    shares: Vec<Vec<f64>>,
    /// Of the average's errors.
    band: Band,
    ridge: Option<Ridge>,
    networks: Option<Networks>,
}

impl Correction {
    /// `priors` are the guesses' shares before anything is seen, and the networks train for so many `steps`. It also gives
    /// each example's prediction by fits that did not see it.
    pub fn fit(examples: &Examples, priors: &[f64], steps: usize) -> (Self, Vec<f64>) {
        let all = || examples.all.iter().map(|example| &example.evidence);
        let errors = |means: &[f64]| {
            Vec::from_iter(examples.all.iter().zip(means).map(|(example, mean)| example.truth - mean))
        };
        let (knots, shares) = (examples.knots, shares(examples, priors));
        let mut means = Vec::from_iter(all().map(|evidence| average(knots, &shares, evidence)));
        let needs = Vec::from_iter(
            errors(&means).into_iter().zip(all()).map(|(error, evidence)| error.abs() / evidence.width),
        );
        let mut fitted =
            Self { knots, shares, band: Band::fit(examples, &needs, 0.0), ridge: None, networks: None };
        let sizes = Vec::from_iter(all().map(|evidence| fitted.size(evidence)));
        let weights = weights(examples, &sizes);

        let take = |means: &mut Vec<f64>, changes: Vec<f64>| {
            let parts = errors(means).into_iter().zip(&changes).zip(&weights);
            let helps = examples
                .is_clear(parts.map(|((error, change), weight)| weight * change * (2.0 * error - change)));
            means.iter_mut().zip(changes).filter(|_| helps).for_each(|(mean, change)| *mean += change);
            helps
        };
        // A few wild errors must not set the weights.
        let huber =
            |((error, size), weight): ((f64, &f64), &f64)| weight * (WILD * size / error.abs()).min(1.0);
        let robust = Vec::from_iter(errors(&means).into_iter().zip(&sizes).zip(&weights).map(huber));
        if let Some((ridge, changes)) = Ridge::fit(examples, &errors(&means), &robust) {
            fitted.ridge = take(&mut means, changes).then_some(ridge);
        }
        if steps > 0 && !means.is_empty() {
            let usual = sizes.iter().zip(&weights).map(|(size, weight)| weight * size * size).sum::<f64>()
                / sizes.len() as f64;
            let sample = |(index, example): (usize, &super::evidence::Example)| Sample {
                inputs: inputs(&example.evidence, means[index], sizes[index]),
                truths: [(example.truth - means[index]) / sizes[index] * NETWORK_UNITS; GROUPS],
                weight: (weights[index] * sizes[index].powi(2) / usual).min(10.0),
                group: example.group(),
            };
            let (networks, changes) =
                Networks::fit(&Vec::from_iter(examples.all.iter().enumerate().map(sample)), steps);
            let changes =
                changes.into_iter().zip(&sizes).map(|(change, size)| change * size / NETWORK_UNITS).collect();
            fitted.networks = take(&mut means, changes).then_some(networks);
        }
        (fitted, means)
    }

    /// What nine in ten of the average's errors are within.
    fn size(&self, evidence: &Evidence) -> f64 {
        (evidence.width * self.band.factor(evidence)).max(1e-12)
    }

    pub fn at(&self, all: &[Evidence]) -> Vec<f64> {
        let some = |all: &[Evidence]| {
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
                    // They have seen nothing much further out than the last knot.
                    *mean += change * self.size(evidence) / NETWORK_UNITS
                        * (1.0 - self.knots.beyond(evidence.distance));
                }
            }
            means
        };
        all.par_chunks(512).flat_map_iter(some).collect()
    }
}

fn average(knots: Knots, shares: &[Vec<f64>], evidence: &Evidence) -> f64 {
    knots.blend(evidence.distance, |knot| dot(&shares[knot], &evidence.guesses))
}

fn inputs(evidence: &Evidence, mean: f64, size: f64) -> Vec<f64> {
    let Evidence { distance, guesses, terms, features, doubts, .. } = evidence;
    // A curve like asinh, at a fraction of its cost.
    let squeezed = |value: f64| value / (1.0 + value.abs()).sqrt();
    let differences = terms.iter().copied().chain([mean - guesses[0]]).map(|term| squeezed(term / size));
    let others = features.iter().chain(doubts).copied().chain([*distance, size.ln(), mean]);
    differences.chain(others.map(squeezed)).collect()
}

/// At each knot, the posterior of the guesses if their errors were Laplace's. It is tempered, since an average of good
/// guesses beats the best alone, and the other knots have a say.
fn shares(examples: &Examples, priors: &[f64]) -> Vec<Vec<f64>> {
    let knots = examples.knots;
    let (mut losses, mut cases) = (vec![vec![1e-12; priors.len()]; knots.count], vec![0.0; knots.count]);
    for (example, share) in examples.all.iter().zip(&examples.shares) {
        let Evidence { distance, width, guesses, .. } = &example.evidence;
        for (knot, weight) in knots.around(*distance) {
            cases[knot] += weight * share;
            for (loss, guess) in losses[knot].iter_mut().zip(guesses) {
                *loss += weight * (example.truth - guess).abs() / width.sqrt();
            }
        }
    }
    let of = |knot: usize| {
        let say = |other: usize| {
            let cases = cases[other] / (1.0 + cases[other] / MOST_CASES);
            TEMPERING * cases * NEXT_KNOT.powi(knot.abs_diff(other) as i32)
        };
        let log = |guess: usize| {
            priors[guess].ln()
                - (0..knots.count).map(|other| say(other) * losses[other][guess].ln()).sum::<f64>()
        };
        let logs = Vec::from_iter((0..priors.len()).map(log));
        let most = logs.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = logs.iter().map(|log| (log - most).exp()).sum();
        logs.iter().map(|log| (log - most).exp() / total).collect()
    };
    (0..knots.count).map(of).collect()
}

/// Each distance counts by its errors' own size. Within one, the larger errors count for more than their precision, since
/// they make most of the squared error. That does not hold for errors that are large for lack of helpers, whose noise would
/// spoil the fit where the helpers are known.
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
        (usual * (size + 0.2 * usual) * (2.0 * evidence.handicap).exp()).recip()
    };
    pairs().map(weight).collect()
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    fn evidence(guesses: [f64; 2], term: f64) -> Evidence {
        Evidence { guesses: guesses.into(), terms: vec![term], width: 1.0, ..Evidence::default() }
    }

    #[test]
    fn with_nothing_seen_the_favours_hold() {
        let (correction, _) = Correction::fit(&Examples::new(Vec::new()), &[0.75, 0.25], 100);
        assert_abs_diff_eq!(correction.at(&[evidence([0.0, 8.0], 5.0)])[0], 2.0, epsilon = 1e-9);
    }

    #[test]
    fn the_better_guess_wins_and_a_term_is_used_only_if_it_helps() {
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
