//! The last step of every prediction. The views and the other evidence give a mean and a width, and the network's
//! mixture is shifted and scaled to them.

use std::sync::Arc;

use rayon::prelude::*;

use super::band::Band;
use super::correction::Correction;
use super::evidence::{Evidence, Example, Examples, Hidden, Knots};
use super::series::Target;
use super::views::{self, Answer, Question, Viewer, Views};
use crate::model::neighbours::MOST_X_COLUMNS;
use crate::neighbours::Index;
use crate::statistics::{Z_90, quantile};
use crate::{Distribution, Result};

/// An estimate's weight in the blend falls with this power of its sd.
const POWER: f64 = 3.0;
/// The log odds in favour of a fully reliable baseline, against a view with the same sd.
const BASELINE_LOG_ODDS: f64 = 1.5;
/// The logarithm of the ratio of sds beyond which a baseline's lead over the views counts, even if its weight is
/// unreliable.
const SURE_LEAD: f64 = 1.0;
/// The prior odds of any single candidate against the blend.
const LONE_PRIOR: f64 = 0.03;
/// The number of independent cases that the blend's unscaled band is worth, as a prior.
const BAND_PRIOR: f64 = 40.0;

/// A baseline prediction, which is made without the network.
#[derive(Clone, Copy)]
pub struct Baseline {
    pub mean: f64,
    pub sd: f64,
    /// How well examples have confirmed its sd, from 0 to 1. At 0, a smaller sd than the views' earns it no weight.
    pub sd_reliability: f64,
    /// How far its weight in the blend may depart from a half, from 0 to 1.
    pub weight_reliability: f64,
}

/// What the stack needs for one target, apart from the views. The evidence has no width until those are known.
#[derive(Clone, Default)]
pub struct StackInput {
    pub evidence: Evidence,
    pub baseline: Option<Baseline>,
    /// Rough predictions, whose differences from the blend become terms of the regression.
    pub means: Vec<f64>,
    /// An indicator, 0 or 1, for two kinds of target that need different coefficients.
    pub kind: Option<f64>,
    /// A lower limit on the sd, for uncertainty that the network cannot see.
    pub least_sd: f64,
    /// A naive prediction, and the share of the way that the final mean moves towards it.
    pub fallback: [f64; 2],
    /// The share of the way that the result moves towards the network's first view, from 0 to 1. It is 1 for a target
    /// that is unlike every example.
    pub network_share: f64,
}

/// The questions for the network about some targets, and each target's other inputs to the stack.
#[derive(Default)]
pub struct Gathered {
    pub questions: Vec<Question>,
    /// The inputs of each target. There are none if the network predicts alone.
    pub inputs: Vec<StackInput>,
}

impl Gathered {
    /// Returns a single question and no other inputs, so that the network predicts alone.
    pub fn plain(index: &Arc<Index>, targets: &[Target]) -> Self {
        let mut at = Vec::with_capacity(targets.len() * index.shape.dimensions);
        targets.iter().for_each(|target| at.extend(target.x.iter().take(MOST_X_COLUMNS)));
        Self { questions: vec![Question::plain(0, index, at, targets.len())], inputs: Vec::new() }
    }
}

/// Some hidden readings, and what was gathered for them from the other readings.
pub struct Trial {
    pub gathered: Gathered,
    pub hidden: Vec<Hidden>,
}

/// The fitted models that turn a target's views and evidence into its mean and its band.
pub struct Stack {
    knots: Knots,
    correction: Correction,
    band: Band,
    /// The missingness of helpers that all but a few examples stay within.
    usual_missingness: f64,
}

impl Stack {
    /// Fits a stack to the hidden readings of the `trials`, and also returns their out-of-fold predictions. Returns
    /// `None` if there are no hidden readings.
    ///
    /// `truths` has the value of every reading, and `steps` is the length of the small networks' training.
    pub fn fit(
        viewer: &mut Viewer,
        trials: Vec<Trial>,
        truths: &[f64],
        steps: usize,
    ) -> Result<Option<(Self, Vec<Distribution>)>> {
        let questions = Vec::from_iter(trials.iter().map(|trial| &trial.gathered.questions[..]));
        let (views, mut all, mut blends) = (viewer.views(&questions)?, Vec::new(), Vec::new());
        for (Trial { gathered, hidden }, views) in trials.into_iter().zip(views) {
            for (target, (input, hidden)) in gathered.inputs.into_iter().zip(hidden).enumerate() {
                let (evidence, blend) = blend_estimates(input, &views, target);
                all.push(Example { evidence, truth: truths[hidden.point], hidden });
                blends.push(blend);
            }
        }
        let Some(first) = all.first() else { return Ok(None) };
        // The first candidate is the blend by precision, and the prior favours it.
        let priors = Vec::from_iter(
            (0..first.evidence.candidates.len()).map(|index| if index == 0 { 1.0 } else { LONE_PRIOR }),
        );
        let examples = Examples::new(all);
        let (correction, means) = Correction::fit(&examples, &priors, steps);
        let ratio = |((example, blend), mean): ((&Example, &Distribution), &f64)| {
            let (error, sd) = (example.truth - mean, blend.sd());
            let reach = (blend.at(Z_90.copysign(error)) - blend.mean()).abs();
            error.abs() / reach.max(0.4 * sd)
        };
        let ratios = Vec::from_iter(examples.all.iter().zip(&blends).zip(&means).map(ratio));
        let stack = Self {
            knots: examples.knots,
            correction,
            band: Band::fit(&examples, &ratios, BAND_PRIOR),
            usual_missingness: quantile(
                examples.all.iter().map(|example| example.evidence.missingness).collect(),
                0.97,
            ),
        };
        let predicted = examples.all.iter().zip(&blends).zip(means);
        let predicted = predicted
            .map(|((example, blend), mean)| moved(blend, mean, stack.band.factor(&example.evidence)))
            .collect();
        Ok(Some((stack, predicted)))
    }
}

/// The predictions of one part at some targets.
pub enum PartPredictions<'a> {
    /// The network's predictions, where it predicts alone. A map has millions, so they are not copied.
    Plain(Answer<'a>),
    /// The predictions that combine the views with other evidence.
    Stacked(Vec<Distribution>),
}

impl<'a> PartPredictions<'a> {
    /// Combines the network's `answers` with the targets' `inputs`. With no inputs, the answer is used as it is.
    pub fn new(stack: Option<&Stack>, inputs: Vec<StackInput>, mut answers: Vec<Answer<'a>>) -> Self {
        match answers.pop_if(|_| inputs.is_empty()) {
            Some(answer) => Self::Plain(answer),
            None => Self::Stacked(predict(stack, inputs, views::views(&answers))),
        }
    }

    /// Returns the prediction at a target.
    #[inline]
    pub fn at(&self, target: usize) -> Distribution {
        match self {
            Self::Plain(answer) => answer.at(target),
            Self::Stacked(all) => all[target].clone(),
        }
    }
}

/// Returns each target's distribution. With no stack, that is the blend by precision.
fn predict(stack: Option<&Stack>, inputs: Vec<StackInput>, views: Views) -> Vec<Distribution> {
    let guards =
        Vec::from_iter(inputs.iter().map(|input| (input.least_sd, input.fallback, input.network_share)));
    let all = inputs.into_par_iter().enumerate().with_min_len(512);
    let (evidence, blends): (Vec<_>, Vec<_>) =
        all.map(|(target, input)| blend_estimates(input, &views, target)).unzip();
    let means = stack.map(|stack| stack.correction.at(&evidence));
    let one = |(target, (evidence, blend)): (usize, (&Evidence, Distribution))| {
        let (least, [naive, share], network_share) = guards[target];
        if network_share >= 1.0 {
            return views[0][target].clone();
        }
        let factor = stack.map_or(1.0, |stack| stack.band.factor(evidence));
        // The network's band is not narrowed further out than the examples reach, or where more helpers are missing
        // than in the examples.
        let beyond = stack.map_or(0.0, |stack| stack.knots.beyond(evidence.distance));
        let excess_missingness =
            (evidence.missingness - stack.map_or(0.0, |stack| stack.usual_missingness)).min(1.0);
        let least = least.max(beyond.max(excess_missingness) * views[0][target].sd());
        let mean = means.as_ref().map_or(evidence.candidates[0], |means| means[target]);
        let predicted = moved(&blend, mean + share * (naive - mean), factor.max(least / evidence.width));
        if network_share > 0.0 { predicted.blend(&views[0][target], network_share) } else { predicted }
    };
    evidence.par_iter().zip(blends).enumerate().with_min_len(512).map(one).collect()
}

/// Shifts a distribution to `mean`, and scales its spread by `factor`.
fn moved(predicted: &Distribution, mean: f64, factor: f64) -> Distribution {
    predicted.mapped(mean - factor * predicted.mean(), factor)
}

/// Blends a target's views and its baseline by their precision. Returns the evidence, completed with what those add,
/// and the blend.
fn blend_estimates(input: StackInput, views: &Views, target: usize) -> (Evidence, Distribution) {
    let StackInput { mut evidence, baseline, means, kind, .. } = input;
    let mut estimates =
        Vec::from_iter(views.iter().map(|view| (view[target].mean(), view[target].sd().max(1e-12))));
    let (mut blend, mut total, first) = (views[0][target].clone(), 1.0, estimates[0].1);
    for (view, (_, sd)) in views.iter().zip(&estimates).skip(1) {
        let weight = (first / sd).powf(POWER);
        total += weight;
        blend = blend.blend(&view[target], weight / total);
    }
    let (mut mean, mut width) =
        if views.len() == 1 { estimates[0] } else { (blend.mean(), blend.sd().max(1e-12)) };
    if let Some(baseline) = baseline {
        // The network's lead in precision always counts in full. The baseline's counts as far as its sd is reliable.
        let lead = (width / baseline.sd).ln();
        let lead = if lead > 0.0 { lead * baseline.sd_reliability } else { lead };
        // With few cases the log odds shrink towards an even blend. Only a lead beyond `SURE_LEAD` is spared.
        let discount =
            (1.0 - baseline.weight_reliability) * (POWER * lead.min(SURE_LEAD) + BASELINE_LOG_ODDS);
        let share = 1.0 / (1.0 + (discount - POWER * lead - BASELINE_LOG_ODDS).exp());
        let factor = (-share * lead).exp();
        (mean, width) = (mean + share * (baseline.mean - mean), width * factor);
        blend = moved(&blend, mean, factor);
        estimates.push((baseline.mean, baseline.sd));
    }
    let gathered = std::mem::replace(&mut evidence.candidates, vec![mean]);
    let several = estimates.iter().filter(|_| estimates.len() > 1);
    evidence.candidates.extend(several.clone().map(|estimate| estimate.0).chain(gathered));
    let others = evidence.candidates[1..].iter().chain(&means).map(|other| other - mean);
    evidence.terms.extend(others.clone());
    evidence.terms.extend(kind.iter().flat_map(|kind| others.clone().map(move |term| kind * term)));
    evidence
        .variance_features
        .extend(several.clone().map(|(_, sd)| (sd / width).ln().clamp(-2.0, 2.0)).chain(kind));
    // Estimates that disagree are likelier to be wrong.
    let disagreement = several.map(|(other, _)| ((other - mean) / width).powi(2)).sum::<f64>();
    evidence.variance_features.extend([0.3 * width.ln(), disagreement.min(9.0).ln_1p()]);
    (Evidence { width, ..evidence }, blend)
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    /// Predicts a target that has one view, of mean 0 and sd 1.
    fn predicted(input: StackInput) -> Distribution {
        predict(None, vec![input], vec![vec![Distribution::mixture([[0.0, 1.0, 1.0]], false)]]).remove(0)
    }

    #[test]
    fn a_precise_baseline_leads_only_if_it_is_reliable() {
        let with = |reliability| {
            predicted(StackInput {
                baseline: Some(Baseline {
                    mean: 1.0,
                    sd: 0.1,
                    sd_reliability: reliability,
                    weight_reliability: reliability,
                }),
                ..StackInput::default()
            })
        };
        assert_abs_diff_eq!(with(1.0).mean(), 1.0, epsilon = 0.01);
        assert_abs_diff_eq!(with(0.0).mean(), 0.5, epsilon = 1e-9);
        assert!(with(1.0).sd() < 0.15 && with(0.0).sd() >= 1.0);
    }

    #[test]
    fn the_guards_move_the_mean_and_widen_the_band() {
        let predicted =
            predicted(StackInput { least_sd: 3.0, fallback: [8.0, 0.25], ..StackInput::default() });
        assert_abs_diff_eq!(predicted.mean(), 2.0, epsilon = 1e-9);
        assert_abs_diff_eq!(predicted.sd(), 3.0, epsilon = 1e-9);
    }
}
