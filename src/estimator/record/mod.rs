//! A record is a series of readings along one x column.
//!
//! It is fitted in two stages. A baseline prediction is fitted to cheap evidence from many hidden values. The stack
//! then weighs that against the network's views, which cost more and so are taken on fewer.

mod ahead;
mod baseline;
mod between;
mod fit;
mod helpers;
pub mod periods;
mod seasons;
mod structure;

use std::sync::{Arc, OnceLock};

use self::ahead::Smoothers;
use self::fit::RecordFit;
use self::helpers::HelperSet;
use self::periods::YEAR;
use self::seasons::{Cycle, Seasons};
use self::structure::{Context, INTERMITTENT, STRETCH, Structure, phase_features};
pub use self::structure::{calendar, spacing_and_periods};
use super::check::HeldOut;
use super::series::{Readings, Target};
use super::stack::{Gathered, Stack, StackInput};
use super::{Findings, Task};
use crate::Result;
use crate::baselines::Known;
use crate::neighbours::Index;
use crate::spacing::Spacing;

/// A period of the calendar is not added if one that was found is within this share of it.
const SAME_PERIOD: f64 = 0.05;
/// The least distance that counts as a whole step, in usual steps. A month may be a tenth shorter than the usual one.
const SHORTEST_STEP: f64 = 0.9;

/// Where a target lies relative to the readings. Each side is fitted when it is first needed.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Between,
    After,
    Before,
}

/// A fitted record, with the readings that it predicts from.
pub struct Record {
    fit: Arc<RecordFit>,
    context: Context,
    /// The network's index for each view: of the seasonally adjusted values, and of the readings themselves.
    indices: [OnceLock<Arc<Index>>; 2],
}

impl Record {
    /// Finds the cycles and the helpers of a record. `zero` is the standardised level that multiplicative cycles are
    /// measured from, or `None` if the output has negative values.
    pub fn new(
        readings: Readings,
        (spacing, found_periods): (Spacing, Vec<f64>),
        zero: Option<f64>,
        task: &Task,
    ) -> Self {
        let (known, is_given) = (&readings.known, task.settings.periods.is_some());
        let calendar = calendar(&known.x, spacing, task);
        let is_new = |period: &&f64| {
            !is_given && found_periods.iter().all(|found| (found / **period - 1.0).abs() > SAME_PERIOD)
        };
        let periods = found_periods.iter().chain(calendar.iter().filter(is_new));
        let cycles = periods.map(|&period| Cycle::new(period, spacing, known.len(), is_given)).collect();
        let (seasons, least) =
            (Seasons::fit(known, cycles, zero), known.y.iter().copied().fold(f64::MAX, f64::min));
        let lowest = known.y.iter().filter(|&&y| y == least).count();
        let structure = Structure {
            spacing,
            is_intermittent: lowest as f64 > INTERMITTENT * known.len() as f64
                && !seasons.cycles.iter().any(Cycle::is_used),
            seasons,
            helper_set: HelperSet::choose(
                &readings,
                &task.helpers,
                task.settings.named_helpers,
                spacing.step,
            ),
            finds_trend: task.settings.periods.as_ref().is_none_or(|periods| !periods.is_empty()),
            least,
        };
        let phases = |period: f64| {
            let mut phases = Vec::from_iter(known.x.iter().rev().take(STRETCH).map(|x| x.rem_euclid(period)));
            phases.sort_unstable_by(f64::total_cmp);
            phases.dedup();
            // A few readings leave most phases out by chance.
            (period < YEAR && known.len() >= 3 * phases.len()).then_some((period, phases))
        };
        let observed_phases = calendar.into_iter().filter_map(phases).collect();
        let (unseen_sd, sides) = (zero.map_or(2.0, |zero| (-zero).max(2.0)), Default::default());
        Self::of(
            &Arc::new(RecordFit {
                general: task.general.clone(),
                structure,
                found_periods,
                observed_phases,
                unseen_sd,
                effort: task.effort,
                readings: readings.clone(),
                sides,
            }),
            readings,
        )
    }

    /// Joins a fit with the readings to predict from.
    fn of(fit: &Arc<RecordFit>, readings: Readings) -> Self {
        Self {
            context: Context::new(&fit.structure, readings),
            fit: Arc::clone(fit),
            indices: Default::default(),
        }
    }

    /// Returns a record with the same fit and other readings, which must lie at two places or more.
    pub fn with_readings(&self, readings: Readings) -> Self {
        Self::of(&self.fit, readings)
    }

    /// Returns the seasonally adjusted readings.
    pub fn adjusted(&self) -> &[f64] {
        &self.context.adjusted
    }

    /// Returns the seasonally adjusted readings with their places.
    pub fn adjusted_points(&self) -> Known {
        Known { y: self.context.adjusted.clone(), ..self.context.readings.known.clone() }
    }

    /// Returns the periods, the trend and the helpers that were found in the record.
    pub fn findings(&self) -> Findings {
        let RecordFit { structure: Structure { seasons, helper_set, .. }, found_periods, .. } = &*self.fit;
        let periods =
            seasons.cycles.iter().filter(|cycle| cycle.is_used() && found_periods.contains(&cycle.period));
        let mut helpers = Vec::from_iter(
            helper_set.members.iter().filter(|member| member.is_clear).map(|member| member.helper),
        );
        helpers.sort_unstable();
        helpers.dedup();
        Findings {
            periods: periods.map(|cycle| cycle.period).collect(),
            trend: self.fit.structure.finds_trend
                && has_trend(&self.context.readings.known.x, self.adjusted()),
            helpers,
        }
    }

    /// Returns the out-of-fold predictions of the readings that were hidden for one side.
    pub fn held_out(&self, side: Side) -> Result<&[HeldOut]> {
        Ok(&self.fit.learned(side)?.held_out)
    }

    /// Returns the side of the readings that `x` lies on.
    pub fn side(&self, x: f64) -> Side {
        match &self.context.readings.known.x[..] {
            [first, ..] if x < *first => Side::Before,
            [.., last] if x > *last => Side::After,
            _ => Side::Between,
        }
    }

    /// Returns the share of a target's prediction that is left to the network alone.
    ///
    /// In a gap, that is all of it if the record is intermittent and no helper is known. Forecasts are learned from one
    /// step ahead onwards. Within that step they fade into the network's prediction, so as to join the last reading.
    fn network_share(&self, side: Side, target: Target) -> f64 {
        let (structure, Readings { series, known, .. }) = (&self.fit.structure, &self.context.readings);
        let is_known =
            |member: &helpers::Member| !structure.helper_set.at(member, series, target, |_| true).is_nan();
        let lead =
            (target.x[0] - known.x[known.len() - 1]).max(known.x[0] - target.x[0]) / structure.spacing.step;
        if side == Side::Between {
            structure.is_left_to_network(is_known).into()
        } else {
            (1.0 - lead / SHORTEST_STEP).max(0.0)
        }
    }

    /// Gathers the evidence for `targets` that all lie on one side, and returns it with the stack that combines it.
    pub fn gather(&self, side: Side, targets: &[Target]) -> Result<(Gathered, Option<&Stack>)> {
        let (Self { fit, context, indices }, structure) = (self, &self.fit.structure);
        let learned = fit.learned(side)?;
        let evidence = match side {
            _ if learned.baseline.is_none() => Vec::new(),
            Side::Between => {
                let cycles = between::helpers_cycles(structure, &context.readings);
                between::gather(structure, context, &cycles, targets, |_, _| true)
            }
            Side::After | Side::Before => {
                let (structure, context) = &structure.oriented(side, &context.readings);
                let (smoothers, sign) =
                    (Smoothers::new(structure, context), if side == Side::Before { -1.0 } else { 1.0 });
                let one = |target: &Target| {
                    smoothers
                        .evidence(context.adjusted.len() - 1, Target { x: &[sign * target.x[0]], ..*target })
                };
                targets.iter().map(one).collect()
            }
        };
        let means =
            learned.baseline.as_ref().map(|baseline| baseline.correction.at(&evidence)).unwrap_or_default();
        let inputs = learned.baseline.iter().flat_map(|baseline| {
            evidence.iter().zip(&means).map(|(evidence, &mean)| baseline.stack_input(evidence, mean, side))
        });
        let inputs = inputs.zip(targets).map(|(input, target)| StackInput {
            least_sd: fit.least_sd(target.x[0]).max(input.least_sd),
            fallback: [input.evidence.candidates.first().copied().unwrap_or(0.0), learned.fallback],
            network_share: self.network_share(side, *target),
            ..input
        });
        let question = |view: usize| {
            let index = super::once(&indices[view], || {
                Ok(context.index(&fit.general, view, 0..context.adjusted.len()))
            })?;
            Ok(context.question(view, index, targets.iter().map(|target| target.x[0]).collect()))
        };
        let questions =
            (0..structure.views(side, learned.baseline.is_some())).map(question).collect::<Result<_>>()?;
        Ok((Gathered { questions, inputs: inputs.collect() }, learned.stack.as_ref()))
    }
}

/// Returns whether the means of eight blocks rise or fall more steadily than one random walk in a hundred does.
fn has_trend(x: &[f64], y: &[f64]) -> bool {
    let blocks = |all: &[f64]| {
        let mean = |block: usize| {
            crate::model::Moments::of(all[block * all.len() / 8..(block + 1) * all.len() / 8].iter().copied())
        };
        Vec::from_iter((0..8).filter_map(mean).map(|moments| moments.mean))
    };
    let [x, y] = [x, y].map(blocks);
    let slopes = x.windows(2).zip(y.windows(2)).map(|(x, y)| (y[1] - y[0]) / (x[1] - x[0]));
    x.len() == 8
        && crate::model::Moments::of(slopes).is_some_and(|moments| moments.mean.abs() > 1.5 * moments.sd)
}
