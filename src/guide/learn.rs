//! Choosing the ways to predict a record, by how they do on its hidden parts.

use rayon::prelude::*;

use super::Guides;
use super::band::{Band, Trial};
use super::cycles::{Cycles, GUIDES};
use super::helpers::Search;
use super::hidden::{self, Fold, Lessons};
use super::record::{Record, Spacing};
use super::way::Way;
use crate::baselines::Known;
use crate::model::{Unit, extent};
use crate::{Predictor, Result};

/// Of a longer record, the last so many points are tried, or a few of its longest cycles.
const STRETCH: usize = 60_000;
/// The standard errors by which a helper must lead. Those that nobody named have many chances to do so by luck.
const CERTAINTY_IF_NAMED: f64 = 1.0;
const CERTAINTY: f64 = 2.8;
/// Ways whose squared errors are within this ratio do better together, which a large record has no time for.
const ABOUT_AS_GOOD: f64 = 1.25;
const LARGE: usize = 200_000;

pub struct Learner<'a> {
    network: &'a mut Predictor,
    guides: &'a Guides,
    /// Standardised.
    record: &'a Record<'a>,
    stretch: Record<'a>,
    folds: Vec<Fold>,
    /// `None`, and where logarithms may serve better, their zero.
    zeros: Vec<Option<f64>>,
}

impl<'a> Learner<'a> {
    /// `longest_period` is in steps.
    pub fn new(
        network: &'a mut Predictor,
        guides: &'a Guides,
        record: &'a Record<'a>,
        unit: Unit,
        step: Option<f64>,
        longest_period: f64,
    ) -> Self {
        let count = STRETCH.max((4.0 * longest_period) as usize).min(record.len());
        let stretch = record.select(&Vec::from_iter(record.len() - count..record.len())).tamed();
        let gaps = record.known.x.windows(2).filter_map(|pair| Some((pair[1] - pair[0]) / step?));
        let longest = gaps.fold(longest_period, f64::max).max(if step.is_some() { 8.0 } else { 1.0 });
        let zeros = [None].into_iter().chain(zero(record, unit).map(Some)).collect();
        Self { network, guides, record, stretch, folds: hidden::folds(count, longest), zeros }
    }

    /// The way with its band, and its trials.
    fn tried(&mut self, way: Way) -> Result<(Way, Vec<Trial>)> {
        let trials = way.trials(self.network, &self.stretch, &self.folds)?;
        Ok((Way { band: Band::new(&trials, self.guides.filling), ..way }, trials))
    }

    /// The stretch as a way's guides are fitted to it.
    fn seen_by(&self, way: &Way) -> Record<'a> {
        let mut own = self.stretch.clone();
        way.warp(&mut own.known);
        own
    }

    /// The ways that need no helper, the best last: the `bare` one, and those with cycles.
    pub fn own_ways(&mut self, bare: Way, periods: Vec<f64>, spacing: Option<Spacing>) -> Result<Vec<Way>> {
        let ((mut bare, plain), is_given) = (self.tried(bare)?, self.guides.periods.is_some());
        let weighed = |way: &Way, cycles: Cycles, is_given: bool| {
            weighed(cycles, &self.seen_by(way).known, &self.folds, is_given)
        };
        let Some(cycles) =
            spacing.and_then(|spacing| weighed(&bare, Cycles::new(periods, spacing), is_given))
        else {
            return Ok(vec![bare]);
        };
        let with_cycles = |&zero: &Option<f64>| {
            let way = Way { zero, ..bare.clone() };
            let anew = || weighed(&way, Cycles::new(cycles.periods.clone(), cycles.spacing), true);
            Way { cycles: if zero.is_some() { anew() } else { Some(cycles.clone()) }, ..way }
                .with_trend(self.record)
        };
        let mut tried = Vec::new();
        for way in self.zeros.iter().map(with_cycles).collect::<Vec<_>>() {
            let (way, trials) = self.tried(way)?;
            tried.push((
                Trial::lead(&trials, &plain),
                Way { useless_within: Trial::worse_within(&trials, &plain), ..way },
            ));
        }
        tried.sort_by(|(a, _), (b, _)| a.saving.total_cmp(&b.saving));
        let (best, is_large) = (tried[tried.len() - 1].0, self.record.len() > LARGE);
        if !is_given && !best.is_clear() {
            return Ok(vec![bare]);
        }
        bare.blind_to = Some(cycles.periods[0]);
        tried.retain(|(lead, _)| {
            1.0 - lead.saving <= (1.0 - best.saving) * if is_large { 1.0 } else { ABOUT_AS_GOOD }
        });
        let is_needed =
            !is_large || best.saving < 0.0 || tried.iter().any(|(_, way)| way.useless_within.is_some());
        Ok(Some(bare)
            .filter(|_| is_needed)
            .into_iter()
            .chain(tried.into_iter().map(|(_, way)| way))
            .collect())
    }

    /// The ways with some of these helpers, on the scale where they do best. They take their cycles from `own`.
    pub fn helped_ways(&mut self, own: &Way, helpers: &[usize]) -> Result<Vec<Way>> {
        let certainty = if self.guides.named_helpers { CERTAINTY_IF_NAMED } else { CERTAINTY };
        let mut best = (f64::INFINITY, Vec::new());
        for zero in self.zeros.clone().into_iter().filter(|_| !helpers.is_empty()) {
            // A helper may carry the trend, and rows that have helpers are seldom far beyond the data.
            let plain = Way { zero, trend: None, blind_to: None, useless_within: None, ..own.clone() };
            let search = Search {
                record: &self.seen_by(&plain),
                folds: &self.folds,
                cycles: own.cycles.as_ref(),
                certainty,
            };
            let mut ways = search
                .run(helpers.iter().copied())
                .into_iter()
                .map(|effects| Way { effects, ..plain.clone() });
            let Some((first, trials)) = ways.next().map(|way| self.tried(way)).transpose()? else { continue };
            let error = trials.iter().map(Trial::square).sum::<f64>() / trials.len() as f64;
            if error < best.0 {
                let others = ways.map(|way| Ok(self.tried(way)?.0));
                best = (error, [Ok(first)].into_iter().chain(others).collect::<Result<_>>()?);
            }
        }
        Ok(best.1)
    }
}

/// For a record that is never negative and whose level changes much: a little below its zero.
fn zero(record: &Record, unit: Unit) -> Option<f64> {
    let [least, most] = extent(record.known.y.iter().map(|y| unit.centre + unit.spread * y))?;
    (least >= -1e-9 * most && most > 1.5 * least)
        .then(|| -(unit.centre + (0.1 * unit.centre - least).max(0.0)) / unit.spread)
}

/// With its weights, and less any period that was not given and does not help straight lines across the hidden runs.
fn weighed(mut cycles: Cycles, known: &Known, folds: &[Fold], is_given: bool) -> Option<Cycles> {
    while !cycles.periods.is_empty() {
        let of_fold = |fold: &Fold| {
            let shapes = cycles.shapes(&known.select(&fold.shown));
            let guides = shapes.iter().map(|shape| fold.surprises(known, |point| shape.at(known.x[point])));
            [fold.surprises(known, |point| known.y[point])].into_iter().chain(guides).collect()
        };
        let lessons =
            Lessons::new(folds, &folds.par_iter().map(of_fold).collect::<Vec<_>>(), cycles.weights.clone());
        let guides = |periods: &[usize]| {
            Vec::from_iter(periods.iter().flat_map(|period| period * GUIDES..(period + 1) * GUIDES))
        };
        let mut kept = Vec::from_iter(0..cycles.periods.len());
        for period in (0..cycles.periods.len()).rev().filter(|_| !is_given) {
            let others: Vec<usize> = kept.iter().copied().filter(|&other| other != period).collect();
            if !lessons.lead(&guides(&kept), &guides(&others)).is_clear() {
                kept = others;
            }
        }
        if kept.len() == cycles.periods.len() {
            cycles.weights = lessons.fit(&guides(&kept));
            return Some(cycles);
        }
        cycles = Cycles::new(kept.iter().map(|&period| cycles.periods[period]).collect(), cycles.spacing);
    }
    None
}
