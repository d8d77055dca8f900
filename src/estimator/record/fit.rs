//! Fits a record's baseline and stack for each side, by hiding readings and predicting them from the others.

use std::sync::OnceLock;

use rayon::prelude::*;

use super::super::check::{self, HeldOut};
use super::super::evidence::{Evidence, Example, Examples, Hidden};
use super::super::once;
use super::super::series::Readings;
use super::super::splits::{self, Split};
use super::super::stack::{Gathered, Stack, Trial};
use super::super::views::{General, Viewer};
use super::ahead::Smoothers;
use super::baseline::BaselineFit;
use super::structure::LEAST_POINTS_BETWEEN;
use super::{Context, Side, Structure, between};
use crate::data::thinned;
use crate::{Device, Random, Result};

/// The fewest readings from which forecasts are learned.
const LEAST_POINTS_AHEAD: usize = 6;
/// The approximate number of hidden values that the network predicts when the stack is fitted.
const VIEWED: usize = 1200;
/// The number of readings that the network sees before the origin of a hidden forecast.
const HISTORY: usize = 512;
/// The most values that are hidden between readings, at full effort.
const MOST_HIDDEN: f64 = 32_000.0;
/// The most splits that those values come from, at full effort.
const MOST_SPLITS: f64 = 32.0;
/// The most steps of training for the small networks, at full effort.
const MOST_STEPS: f64 = 800.0;
/// The fewest readings for which the small networks are trained to fill gaps.
const NETWORK_POINTS_BETWEEN: usize = 1000;
/// The fewest readings for which the small networks are trained to forecast.
const NETWORK_POINTS_AHEAD: usize = 4000;
/// The most origins of hidden forecasts.
const MOST_ORIGINS: usize = 6000;
/// The longest lead of a hidden forecast, in readings.
const MOST_LEAD: usize = 300;

/// Everything that is learned from a record.
pub struct RecordFit {
    pub general: General,
    pub structure: Structure,
    /// The periods that were given or that the spectrum shows, without those that only the calendar suggests.
    pub found_periods: Vec<f64>,
    /// The day and the week, each with the phases at which the record has readings, in order. A period is listed only
    /// if those phases recur.
    pub observed_phases: Vec<(f64, Vec<f64>)>,
    /// The least sd at a phase that the record never has.
    pub unseen_sd: f64,
    /// The share of the full amount of fitting, from 0 to 1. Each output of a wide table gets less.
    pub effort: f64,
    pub readings: Readings,
    /// The fit for each [`Side`].
    pub sides: [OnceLock<SideFit>; 3],
}

/// What is learned for the targets on one side. By default it is empty, and the network predicts alone.
#[derive(Default)]
pub struct SideFit {
    pub baseline: Option<BaselineFit>,
    pub stack: Option<Stack>,
    pub held_out: Vec<HeldOut>,
    /// The share of the way that predictions move towards straight lines.
    pub fallback: f64,
}

impl RecordFit {
    /// Returns the fit for one side, and makes it on first use.
    pub fn learned(&self, side: Side) -> Result<&SideFit> {
        let least_points = if side == Side::Between { LEAST_POINTS_BETWEEN } else { LEAST_POINTS_AHEAD };
        once(&self.sides[side as usize], || match side {
            _ if self.readings.len() < least_points => Ok(SideFit::default()),
            Side::Between if self.structure.is_left_to_network(|_| true) => Ok(SideFit::default()),
            Side::Between => self.learn_between(),
            Side::After | Side::Before => self.learn_ahead(side),
        })
    }

    /// Returns a lower limit on the sd at `x`. At a time of the day or week that the record never has, the output may
    /// be anything, as when a shop is closed.
    pub fn least_sd(&self, x: f64) -> f64 {
        let is_unseen = |(period, phases): &(f64, Vec<f64>)| {
            let next = phases.partition_point(|&phase| phase < x.rem_euclid(*period));
            let [before, after] = [next + phases.len() - 1, next].map(|index| phases[index % phases.len()]);
            let gap = (after - before).rem_euclid(*period);
            gap > 1.5 * self.structure.spacing.step
                && (x - before).rem_euclid(*period).min((after - x).rem_euclid(*period))
                    > 0.75 * self.structure.spacing.step
        };
        if self.observed_phases.iter().any(is_unseen) { self.unseen_sd } else { 0.0 }
    }

    /// Returns the number of training steps for the small networks, given `count` readings. It is 0 with fewer than
    /// `least`.
    fn steps(&self, count: usize, least: usize) -> usize {
        if count < least { 0 } else { (count / 10).min((self.effort * MOST_STEPS) as usize).max(150) }
    }

    /// Hides runs of readings, and fits the baseline and the stack that fill gaps.
    fn learn_between(&self) -> Result<SideFit> {
        let (structure, count) = (&self.structure, self.structure.stretch().min(self.readings.len()));
        let readings =
            &self.readings.select(&Vec::from_iter(self.readings.len() - count..self.readings.len()));
        let (series, x) = (&readings.series, &readings.known.x);
        let wanted = (4 * count).clamp(300, (self.effort * MOST_HIDDEN) as usize);
        let folds = (8 * wanted).div_ceil(count).clamp(4, (self.effort * MOST_SPLITS).max(8.0) as usize);
        let splits = splits::runs(
            readings,
            structure.spacing.step,
            structure.longest_period().clamp(8, 100),
            folds,
            wanted / folds,
        );
        let helper_patterns = between::helpers_cycles(structure, readings);
        let gather = |Split { shown, hidden, shifts }: &Split| {
            // The helpers' gaps are shifted with the output's, so that columns which go missing together still do.
            let mut sources = vec![usize::MAX; series.len()];
            for pair in shown.windows(2).filter(|pair| pair[1] > pair[0] + 1) {
                let rows = readings.rows[pair[0]] + 1..readings.rows[pair[1]];
                for (row, source) in rows.clone().zip(&mut sources[rows]) {
                    let from = |shift: &f64| {
                        let place = x[0] + (series.x[row] - shift - x[0]).rem_euclid(x[count - 1] - x[0]);
                        series
                            .row_at(place, structure.spacing.step)
                            .filter(|row| readings.rows.binary_search(row).is_err())
                    };
                    *source = shifts
                        .iter()
                        .filter(|_| !helper_patterns.is_empty())
                        .find_map(from)
                        .unwrap_or(usize::MAX);
                }
            }
            let has = |helper: usize, row: usize| {
                series.helpers[helper].values.get(sources[row]).is_none_or(|value| !value.is_nan())
            };
            let (context, targets) = (
                Context::new(structure, readings.select(shown)),
                hidden.iter().map(|reading| readings.target(reading.point)),
            );
            (between::gather(structure, &context, &helper_patterns, &Vec::from_iter(targets), has), context)
        };
        let (evidence, contexts): (Vec<_>, Vec<_>) = splits.par_iter().map(gather).unzip();
        let hidden = splits.iter().flat_map(|split| &split.hidden);
        let examples = examples(evidence.into_iter().flatten().zip(hidden.copied()), readings);
        let (baseline, means) =
            BaselineFit::new(&examples, &between::PRIORS, self.steps(count, NETWORK_POINTS_BETWEEN));

        // The network needs a search tree for each split, so it predicts only a few of them.
        let viewed = splits.len().min(if count > 2000 { 4 } else { 6 });
        let (mut trials, mut first, mut naive_pairs) = (Vec::new(), 0, Vec::new());
        for (split, context) in splits.iter().zip(contexts).take(viewed) {
            let some = Vec::from_iter(
                thinned(split.hidden.len(), VIEWED / viewed, &mut Random::new(0, 0))
                    .into_iter()
                    .map(|index| first + index),
            );
            let hidden = Vec::from_iter(some.iter().map(|&index| examples.all[index].hidden));
            let question = |view: usize| {
                let index = context.index(&self.general, view, 0..context.adjusted.len());
                context.question(view, &index, hidden.iter().map(|reading| x[reading.point]).collect())
            };
            let inputs = some.iter().map(|&index| {
                baseline.stack_input(&examples.all[index].evidence, means[index], Side::Between)
            });
            let gathered = Gathered {
                questions: (0..structure.views(Side::Between, true)).map(question).collect(),
                inputs: inputs.collect(),
            };
            let is_checked = !split.shifts.is_empty() || splits[0].shifts.is_empty();
            naive_pairs.extend(gathered.inputs.iter().zip(&hidden).map(|(input, hidden)| {
                is_checked.then_some([readings.known.y[hidden.point], input.evidence.candidates[0]])
            }));
            trials.push(Trial { gathered, hidden });
            first += split.hidden.len();
        }
        let (stack, predicted) =
            Stack::fit(&mut Viewer::new(&Device::cpu(), &self.general), trials, &readings.known.y, 0)?
                .unzip();
        let held_out = naive_pairs
            .into_iter()
            .zip(predicted.unwrap_or_default())
            .filter_map(|(pair, predicted)| Some((pair?, predicted)));
        let mut held_out = Vec::from_iter(held_out.map(HeldOut::new));
        Ok(SideFit { baseline: Some(baseline), stack, fallback: check::fall_back(&mut held_out), held_out })
    }

    /// Hides the readings after many origins, and fits the baseline and the stack that forecast towards one side.
    fn learn_ahead(&self, side: Side) -> Result<SideFit> {
        let (structure, context) = &self.structure.oriented(side, &self.readings);
        let (readings, smoothers, mut random) =
            (&context.readings, Smoothers::new(structure, context), Random::new(0, 0));
        let (count, x) = (readings.len(), &readings.known.x);
        let furthest = (2 * structure.longest_period()).clamp(60, MOST_LEAD).min(count / 3).max(1);
        let origins = (2 * count).min(MOST_ORIGINS).min(count / 2 + 200);
        let mut futures = splits::futures(count, (count / 60).min(40), 6, furthest, &mut random);
        let viewed = futures.len();
        futures.extend(splits::futures(count, origins, 4, furthest, &mut random));
        futures
            .iter_mut()
            .for_each(|(origin, hidden)| hidden.retain(|reading| x[reading.point] > x[*origin]));
        let pairs =
            futures.iter().flat_map(|(origin, hidden)| hidden.iter().map(move |&reading| (*origin, reading)));
        let examples = examples(
            pairs.map(|(origin, reading)| {
                (smoothers.evidence(origin, readings.target(reading.point)), reading)
            }),
            readings,
        );
        let (baseline, means) =
            BaselineFit::new(&examples, &smoothers.priors(), self.steps(count, NETWORK_POINTS_AHEAD));

        let held_out = examples.all.iter().zip(&means).step_by(means.len().div_ceil(VIEWED).max(1)).map(
            |(example, &mean)| HeldOut {
                truth: example.truth,
                naive: example.evidence.candidates[0],
                mean,
                sd: baseline.sd(&example.evidence),
            },
        );
        let (held_out, mut rows) = (held_out.collect(), examples.all.iter().zip(means));
        let trial = |(origin, hidden): (usize, Vec<Hidden>)| {
            let index = context.index(&self.general, 0, (origin + 1).saturating_sub(HISTORY)..origin + 1);
            let question =
                context.question(0, &index, hidden.iter().map(|reading| x[reading.point]).collect());
            let inputs = rows
                .by_ref()
                .take(hidden.len())
                .map(|(example, mean)| baseline.stack_input(&example.evidence, mean, side))
                .collect();
            Trial { gathered: Gathered { questions: vec![question], inputs }, hidden }
        };
        let trials =
            futures.into_iter().take(viewed).filter(|(_, hidden)| !hidden.is_empty()).map(trial).collect();
        let stack =
            Stack::fit(&mut Viewer::new(&Device::cpu(), &self.general), trials, &readings.known.y, 0)?;
        Ok(SideFit {
            baseline: Some(baseline),
            stack: stack.map(|(stack, _)| stack),
            held_out,
            fallback: 0.0,
        })
    }
}

/// Joins each hidden reading and its evidence with its true value.
fn examples(all: impl Iterator<Item = (Evidence, Hidden)>, readings: &Readings) -> Examples {
    Examples::new(
        all.map(|(evidence, hidden)| Example { evidence, truth: readings.known.y[hidden.point], hidden })
            .collect(),
    )
}
