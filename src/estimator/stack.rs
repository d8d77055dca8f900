//! The last step of every prediction: the views and the other evidence give a mean and a width, and the network's mixture
//! is shifted and scaled to them.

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

/// An opinion's weight in the blend falls with this power of its sd.
const POWER: f64 = 3.0;
/// The logarithm of the odds on a well-tried guide, against a view of the same sd.
const GUIDE_ODDS: f64 = 1.5;
/// As the logarithm of a ratio of sds.
const SURE_LEAD: f64 = 1.0;
/// The odds on one opinion alone against the blend, before anything is seen.
const LONE_PRIOR: f64 = 0.03;
/// The cases that the blend's own band is worth.
const BAND_PRIOR: f64 = 40.0;

/// A prediction that needs no network.
#[derive(Clone, Copy)]
pub struct Guide {
    pub mean: f64,
    pub sd: f64,
    /// From 0 to 1: how far its sd has been borne out.
    pub credit: f64,
    /// From 0 to 1: how far the blend may leave an even one.
    pub firmness: f64,
}

/// What was gathered for one target before the views are known. The evidence has no width yet.
#[derive(Clone, Default)]
pub struct Clues {
    pub evidence: Evidence,
    pub guide: Option<Guide>,
    /// Rough predictions, whose differences from the views become terms.
    pub means: Vec<f64>,
    /// 0 or 1, for two kinds of target that the views serve differently.
    pub kind: Option<f64>,
    /// For a target that the readings cannot tell of, in a way that the network does not see.
    pub least_sd: f64,
    /// A plain guess, and how far the mean moves towards it at the end.
    pub fallback: [f64; 2],
    /// From 0 to 1, where no example is of its kind and the network answers alone.
    pub unlikeness: f64,
}

#[derive(Default)]
pub struct Gathered {
    pub questions: Vec<Question>,
    pub clues: Vec<Clues>,
}

impl Gathered {
    /// For the network alone.
    pub fn plain(index: &Arc<Index>, targets: &[Target]) -> Self {
        let mut at = Vec::with_capacity(targets.len() * index.shape.dimensions);
        targets.iter().for_each(|target| at.extend(target.x.iter().take(MOST_X_COLUMNS)));
        Self { questions: vec![Question::plain(0, index, at, targets.len())], clues: Vec::new() }
    }
}

/// What was gathered for some hidden readings.
pub struct Trial {
    pub gathered: Gathered,
    pub hidden: Vec<Hidden>,
}

pub struct Stack {
    knots: Knots,
    correction: Correction,
    band: Band,
    /// The most that more than a few examples lacked of their helpers.
    usual_lack: f64,
}

impl Stack {
    /// `truths` has every reading's value. It also gives the prediction of each
    /// hidden reading by fits that did not see it.
    pub fn fit(
        viewer: &mut Viewer,
        trials: Vec<Trial>,
        truths: &[f64],
        steps: usize,
    ) -> Result<Option<(Self, Vec<Distribution>)>> {
        let questions = Vec::from_iter(trials.iter().map(|trial| &trial.gathered.questions[..]));
        let (views, mut all, mut blends) = (viewer.views(&questions)?, Vec::new(), Vec::new());
        for (Trial { gathered, hidden }, views) in trials.into_iter().zip(views) {
            for (target, (clues, hidden)) in gathered.clues.into_iter().zip(hidden).enumerate() {
                let (evidence, blend) = joined(clues, &views, target);
                all.push(Example { evidence, truth: truths[hidden.point], hidden });
                blends.push(blend);
            }
        }
        let Some(first) = all.first() else { return Ok(None) };
        // The blend by precision comes first, and is favoured.
        let priors = Vec::from_iter(
            (0..first.evidence.guesses.len()).map(|index| if index == 0 { 1.0 } else { LONE_PRIOR }),
        );
        let examples = Examples::new(all);
        let (correction, means) = Correction::fit(&examples, &priors, steps);
        let need = |((example, blend), mean): ((&Example, &Distribution), &f64)| {
            let (error, sd) = (example.truth - mean, blend.sd());
            let reach = (blend.at(Z_90.copysign(error)) - blend.mean()).abs();
            error.abs() / reach.max(0.4 * sd)
        };
        let needs = Vec::from_iter(examples.all.iter().zip(&blends).zip(&means).map(need));
        let stack = Self {
            knots: examples.knots,
            correction,
            band: Band::fit(&examples, &needs, BAND_PRIOR),
            usual_lack: quantile(examples.all.iter().map(|example| example.evidence.lack).collect(), 0.97),
        };
        let found = examples.all.iter().zip(&blends).zip(means);
        let found = found
            .map(|((example, blend), mean)| moved(blend, mean, stack.band.factor(&example.evidence)))
            .collect();
        Ok(Some((stack, found)))
    }
}

/// The predictions for some targets.
pub enum Found<'a> {
    /// With no clues, they are the network's own. A map has millions, so they are not copied.
    Plain(Answer<'a>),
    Stacked(Vec<Distribution>),
}

impl<'a> Found<'a> {
    pub fn new(stack: Option<&Stack>, clues: Vec<Clues>, mut answers: Vec<Answer<'a>>) -> Self {
        match answers.pop_if(|_| clues.is_empty()) {
            Some(answer) => Self::Plain(answer),
            None => Self::Stacked(predict(stack, clues, views::views(&answers))),
        }
    }

    #[inline]
    pub fn at(&self, target: usize) -> Distribution {
        match self {
            Self::Plain(answer) => answer.at(target),
            Self::Stacked(all) => all[target].clone(),
        }
    }
}

/// With no stack, the prediction is the blend by precision.
fn predict(stack: Option<&Stack>, clues: Vec<Clues>, views: Views) -> Vec<Distribution> {
    let guards = Vec::from_iter(clues.iter().map(|clues| (clues.least_sd, clues.fallback, clues.unlikeness)));
    let all = clues.into_par_iter().enumerate().with_min_len(512);
    let (evidence, blends): (Vec<_>, Vec<_>) =
        all.map(|(target, clues)| joined(clues, &views, target)).unzip();
    let means = stack.map(|stack| stack.correction.at(&evidence));
    let one = |(target, (evidence, blend)): (usize, (&Evidence, Distribution))| {
        let (least, [plain, share], unlikeness) = guards[target];
        if unlikeness >= 1.0 {
            return views[0][target].clone();
        }
        let factor = stack.map_or(1.0, |stack| stack.band.factor(evidence));
        // Further out than was tried, or with fewer helpers, the network's band is not narrowed.
        let beyond = stack.map_or(0.0, |stack| stack.knots.beyond(evidence.distance));
        let unaided = (evidence.lack - stack.map_or(0.0, |stack| stack.usual_lack)).min(1.0);
        let least = least.max(beyond.max(unaided) * views[0][target].sd());
        let mean = means.as_ref().map_or(evidence.guesses[0], |means| means[target]);
        let found = moved(&blend, mean + share * (plain - mean), factor.max(least / evidence.width));
        if unlikeness > 0.0 { found.towards(&views[0][target], unlikeness) } else { found }
    };
    evidence.par_iter().zip(blends).enumerate().with_min_len(512).map(one).collect()
}

fn moved(found: &Distribution, mean: f64, factor: f64) -> Distribution {
    found.mapped(mean - factor * found.mean(), factor)
}

/// A target's whole evidence, and the blend of its views and its guide by their precision.
fn joined(clues: Clues, views: &Views, target: usize) -> (Evidence, Distribution) {
    let Clues { mut evidence, guide, means, kind, .. } = clues;
    let mut opinions =
        Vec::from_iter(views.iter().map(|view| (view[target].mean(), view[target].sd().max(1e-12))));
    let (mut blend, mut total, first) = (views[0][target].clone(), 1.0, opinions[0].1);
    for (view, (_, sd)) in views.iter().zip(&opinions).skip(1) {
        let weight = (first / sd).powf(POWER);
        total += weight;
        blend = blend.towards(&view[target], weight / total);
    }
    let (mut mean, mut width) =
        if views.len() == 1 { opinions[0] } else { (blend.mean(), blend.sd().max(1e-12)) };
    if let Some(guide) = guide {
        // The network may always claim to know better. The guide may do so as far as it has credit.
        let lead = (width / guide.sd).ln();
        let lead = if lead > 0.0 { lead * guide.credit } else { lead };
        // A few cases cannot show a small lead, but they do show a large one.
        let doubted = (1.0 - guide.firmness) * (POWER * lead.min(SURE_LEAD) + GUIDE_ODDS);
        let share = 1.0 / (1.0 + (doubted - POWER * lead - GUIDE_ODDS).exp());
        let factor = (-share * lead).exp();
        (mean, width) = (mean + share * (guide.mean - mean), width * factor);
        blend = moved(&blend, mean, factor);
        opinions.push((guide.mean, guide.sd));
    }
    let gathered = std::mem::replace(&mut evidence.guesses, vec![mean]);
    let several = opinions.iter().filter(|_| opinions.len() > 1);
    evidence.guesses.extend(several.clone().map(|opinion| opinion.0).chain(gathered));
    let others = evidence.guesses[1..].iter().chain(&means).map(|other| other - mean);
    evidence.terms.extend(others.clone());
    evidence.terms.extend(kind.iter().flat_map(|kind| others.clone().map(move |term| kind * term)));
    evidence.doubts.extend(several.clone().map(|(_, sd)| (sd / width).ln().clamp(-2.0, 2.0)).chain(kind));
    // Opinions that differ are likelier to be wrong.
    let discord = several.map(|(other, _)| ((other - mean) / width).powi(2)).sum::<f64>();
    evidence.doubts.extend([0.3 * width.ln(), discord.min(9.0).ln_1p()]);
    (Evidence { width, ..evidence }, blend)
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    /// With one view, of mean 0 and sd 1.
    fn found(clues: Clues) -> Distribution {
        predict(None, vec![clues], vec![vec![Distribution::mixture([[0.0, 1.0, 1.0]], false)]]).remove(0)
    }

    #[test]
    fn a_sure_guide_leads_only_with_credit() {
        let with = |credit| {
            found(Clues {
                guide: Some(Guide { mean: 1.0, sd: 0.1, credit, firmness: credit }),
                ..Clues::default()
            })
        };
        assert_abs_diff_eq!(with(1.0).mean(), 1.0, epsilon = 0.01);
        assert_abs_diff_eq!(with(0.0).mean(), 0.5, epsilon = 1e-9);
        assert!(with(1.0).sd() < 0.15 && with(0.0).sd() >= 1.0);
    }

    #[test]
    fn the_guards_move_the_mean_and_widen_the_band() {
        let found = found(Clues { least_sd: 3.0, fallback: [8.0, 0.25], ..Clues::default() });
        assert_abs_diff_eq!(found.mean(), 2.0, epsilon = 1e-9);
        assert_abs_diff_eq!(found.sd(), 3.0, epsilon = 1e-9);
    }
}
