//! A record's baseline prediction, which is fitted to the evidence alone and does not use the network.

use super::super::band::Band;
use super::super::correction::Correction;
use super::super::evidence::{Evidence, Example, Examples, Knots};
use super::super::stack::{Baseline, StackInput};
use super::{Side, between};
use crate::statistics::{Z_90, quantile};

/// The number of independent cases at which the reliability of a baseline's sd reaches three quarters.
const SD_RELIABILITY_CASES: f64 = 15.0;
/// The number of independent cases at which the reliability of a baseline's weight reaches a half.
const WEIGHT_RELIABILITY_CASES: f64 = 150.0;
/// A target is unlike the examples if its novelty is this many times a high quantile of theirs.
const NOVELTY_MARGIN: f64 = 2.0;
/// The quantile of the examples' novelties that the margin multiplies.
const NOVELTY_QUANTILE: f64 = 0.98;

/// The fitted mean and band of the baseline prediction.
pub struct BaselineFit {
    pub correction: Correction,
    band: Band,
    knots: Knots,
    /// The number of independent cases at each knot.
    cases: Vec<f64>,
    /// The novelty above which a target's band is widened.
    usual_novelty: f64,
}

impl BaselineFit {
    /// Fits the baseline, and also returns each example's out-of-fold mean.
    pub fn new(examples: &Examples, priors: &[f64], steps: usize) -> (Self, Vec<f64>) {
        let ((correction, means), knots) = (Correction::fit(examples, priors, steps), examples.knots);
        let ratio = |(example, mean): (&Example, &f64)| {
            (example.truth - mean).abs() / (Z_90 * example.evidence.width)
        };
        let band = Band::fit(examples, &Vec::from_iter(examples.all.iter().zip(&means).map(ratio)), 0.0);
        let mut cases = vec![0.0; knots.count];
        for (example, share) in examples.all.iter().zip(&examples.shares) {
            knots
                .around(example.evidence.distance)
                .into_iter()
                .for_each(|(knot, weight)| cases[knot] += weight * share);
        }
        let novelties = examples.all.iter().map(|example| example.evidence.novelty);
        let usual_novelty = NOVELTY_MARGIN * quantile(novelties.collect(), NOVELTY_QUANTILE);
        (Self { correction, band, knots, cases, usual_novelty }, means)
    }

    /// Returns the baseline's sd at a target.
    pub fn sd(&self, evidence: &Evidence) -> f64 {
        (evidence.width * self.band.factor(evidence)).max(1e-12)
    }

    /// Returns the stack's input for a target whose baseline has this `mean`.
    pub fn stack_input(&self, evidence: &Evidence, mean: f64, side: Side) -> StackInput {
        let cases = self.knots.blend(evidence.distance, |knot| self.cases[knot]);
        let baseline = Baseline {
            mean,
            sd: self.sd(evidence),
            weight_reliability: cases / (cases + WEIGHT_RELIABILITY_CASES),
            sd_reliability: (1.0 - (SD_RELIABILITY_CASES / (cases + SD_RELIABILITY_CASES)).powi(2))
                * (1.0 - 0.5 * self.knots.beyond(evidence.distance)),
        };
        // The straight line is a separate candidate, so that the stack can fall back on it.
        let candidates = Vec::from_iter((side == Side::Between).then(|| between::straight_line(evidence)));
        StackInput {
            evidence: Evidence {
                distance: evidence.distance,
                missingness: evidence.missingness,
                log_inflation: evidence.log_inflation,
                candidates,
                ..Evidence::default()
            },
            baseline: Some(baseline),
            least_sd: ((evidence.novelty - self.usual_novelty) / Z_90).max(evidence.least_sd),
            ..StackInput::default()
        }
    }
}
