//! Which helper columns tell of an output, and how.

use rayon::prelude::*;

use super::cycles::Cycles;
use super::hidden::{Fold, Lead, Lessons};
use super::record::{Record, quantile};
use crate::model::Moments;

/// A helper itself, and the parts of it above each of two knots.
const TERMS: usize = 3;
/// Of more helpers than this, the likeliest are tried.
const MOST_TRIED: usize = 6;
const MOST_TOGETHER: usize = 4;
/// Those that stand in where another is missing.
const MOST_ALONE: usize = 3;
const LEAST_SAVING: f64 = 0.01;

/// What a helper adds to an output: straight lines that may bend at the helper's terciles.
#[derive(Debug, Clone)]
pub struct Effect {
    pub helper: usize,
    unit: Moments,
    knots: [f64; 2],
    /// Beyond this, the helper counts as unknown: nothing shows its effect there, and it may be wild.
    trusted: [f64; 2],
    weights: [f64; TERMS],
}

impl Effect {
    fn new(record: &Record, helper: usize) -> Option<Self> {
        let values = (0..record.len()).map(|point| record.helpers(point)[helper]);
        let values: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
        let unit = crate::neighbours::tamed(values.iter().copied()).filter(|unit| unit.sd.is_normal())?;
        let edge = (1.5 / values.len() as f64).max(0.002);
        let [low, first, second, high] =
            [edge, 1.0 / 3.0, 2.0 / 3.0, 1.0 - edge].map(|share| quantile(values.clone(), share));
        let trusted = [low - 0.5 * (high - low), high + 0.5 * (high - low)];
        Some(Self { helper, unit, knots: [first, second], trusted, weights: [0.0; TERMS] })
    }

    fn term(&self, helpers: &[f64], term: usize) -> f64 {
        let value = helpers[self.helper];
        match term {
            _ if !(self.trusted[0]..=self.trusted[1]).contains(&value) => f64::NAN,
            0 => (value - self.unit.mean) / self.unit.sd,
            _ => (value - self.knots[term - 1]).max(0.0) / self.unit.sd,
        }
    }

    /// NaN where the helper is unknown.
    pub fn at(&self, helpers: &[f64]) -> f64 {
        (0..TERMS).map(|term| self.weights[term] * self.term(helpers, term)).sum()
    }
}

/// A helper that is being tried.
#[derive(Clone)]
struct Candidate {
    effect: Effect,
    /// Each term in use at every point, less its own cycles.
    terms: Vec<Vec<f64>>,
}

/// The search for the helpers of one output.
pub struct Search<'a> {
    pub record: &'a Record<'a>,
    pub folds: &'a [Fold],
    pub cycles: Option<&'a Cycles>,
    /// The standard errors by which a helper must lead.
    pub certainty: f64,
}

impl Search<'_> {
    /// Sets of effects: the best together first, and then single ones for where that lacks a helper.
    pub fn run(&self, helpers: impl Iterator<Item = usize>) -> Vec<Vec<Effect>> {
        let mut effects: Vec<Effect> =
            helpers.filter_map(|helper| Effect::new(self.record, helper)).collect();
        if effects.len() > MOST_TRIED {
            let rough = Search { cycles: None, ..*self };
            let alone = |effect: Effect| {
                let lead = rough.lead(&self.record.known.y, &[&rough.candidate(effect.clone(), 1)], 1);
                (lead.saving, effect)
            };
            effects = best_first(effects.into_par_iter().map(alone).collect()).take(MOST_TRIED).collect();
        }
        if effects.is_empty() {
            return Vec::new();
        }
        let output = self.less_cycles(self.record.known.y.clone());
        let helps = |lead: Lead| {
            (lead.certainty > self.certainty && lead.saving > LEAST_SAVING).then_some(lead.saving)
        };
        let alone = |effect: Effect| {
            let mut own = self.candidate(effect, TERMS);
            let bends = self.lead(&output, &[&own], TERMS - 1);
            if helps(bends).is_none() {
                own.terms.truncate(1);
            }
            Some((helps(self.lead(&output, &[&own], own.terms.len()))?, own))
        };
        let useful: Vec<Candidate> =
            best_first(effects.into_par_iter().filter_map(alone).collect()).collect();

        let mut together: Vec<&Candidate> = useful.iter().take(1).collect();
        for next in useful.iter().skip(1) {
            let more = [&together[..], &[next]].concat();
            if more.len() <= MOST_TOGETHER && helps(self.lead(&output, &more, next.terms.len())).is_some() {
                together = more;
            }
        }
        let singles = useful.iter().take(MOST_ALONE).map(|own| vec![own]);
        Some(together)
            .filter(|all| all.len() > 1)
            .into_iter()
            .chain(singles)
            .map(|set| self.fitted(&output, &set))
            .collect()
    }

    fn candidate(&self, effect: Effect, terms: usize) -> Candidate {
        let points = || (0..self.record.len()).map(|point| self.record.helpers(point));
        let term =
            |term: usize| self.less_cycles(points().map(|helpers| effect.term(helpers, term)).collect());
        Candidate { terms: (0..terms).map(term).collect(), effect }
    }

    /// The cycles' guide will be made of what the helpers leave, so a helper counts only for what it adds to that.
    fn less_cycles(&self, mut values: Vec<f64>) -> Vec<f64> {
        let points: Vec<usize> = (0..values.len()).filter(|&point| !values[point].is_nan()).collect();
        if let Some(cycles) = self.cycles.filter(|_| !points.is_empty()) {
            let mut known = self.record.known.select(&points);
            known.y = points.iter().map(|&point| values[point]).collect();
            let guide = cycles.guide(&known);
            values.iter_mut().zip(&self.record.known.x).for_each(|(value, &x)| *value -= guide(x));
        }
        values
    }

    /// On the points that have every helper of the set.
    fn lessons(&self, output: &[f64], set: &[&Candidate]) -> (Lessons, Vec<usize>) {
        let terms = || set.iter().flat_map(|own| &own.terms).map(Vec::as_slice);
        let is_whole = |point: usize| set.iter().all(|own| !own.terms[0][point].is_nan());
        let of_fold = |fold: &Fold| {
            let of = |values: &[f64]| {
                fold.surprises(
                    &self.record.known,
                    |point| if is_whole(point) { values[point] } else { f64::NAN },
                )
            };
            [output].into_iter().chain(terms()).map(of).collect()
        };
        let (surprises, count): (Vec<_>, _) = (self.folds.iter().map(of_fold).collect(), terms().count());
        (Lessons::new(self.folds, &surprises, vec![0.0; count]), (0..count).collect())
    }

    /// What the `last` few terms add.
    fn lead(&self, output: &[f64], set: &[&Candidate], last: usize) -> Lead {
        let (lessons, all) = self.lessons(output, set);
        lessons.lead(&all, &all[..all.len() - last])
    }

    fn fitted(&self, output: &[f64], set: &[&Candidate]) -> Vec<Effect> {
        let (lessons, all) = self.lessons(output, set);
        let mut weights = lessons.fit(&all).into_iter();
        let effect = |own: &&Candidate| {
            let mut effect = own.effect.clone();
            effect.weights[..own.terms.len()].fill_with(|| weights.next().unwrap_or(0.0));
            effect
        };
        set.iter().map(effect).collect()
    }
}

fn best_first<T>(mut scored: Vec<(f64, T)>) -> impl Iterator<Item = T> {
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().map(|(_, own)| own)
}
