//! A record's spacing, cycles and helpers, and the seasonal adjustment of its readings.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::super::series::Readings;
use super::super::views::{General, Metric, Question};
use super::super::{Task, outliers};
use super::Side;
use super::helpers::{self, HelperSet};
use super::periods::{self, DAY, WEEK, YEAR};
use super::seasons::{Cycle, Pattern, Seasons};
use crate::Points;
use crate::baselines::Known;
use crate::neighbours::Index;
use crate::spacing::Spacing;

/// The fewest readings from which the filling of gaps is learned, and in which cycles are used.
pub const LEAST_POINTS_BETWEEN: usize = 12;
/// The most readings that are learned from, unless four of the longest cycles take more.
pub const STRETCH: usize = 40_000;
/// A record is intermittent if more than this share of its readings have the least value. Hidden readings then teach
/// little, since the usual error is zero and the best prediction is that value. Unless a helper tells when it rains,
/// its gaps are left to the network, which was trained on such records.
pub const INTERMITTENT: f64 = 0.7;
/// The fewest cycles that a period must complete within the record, unless it is a day, a week or a year.
const LEAST_CYCLES: f64 = 2.7;

/// The properties of a record that stay the same when readings are hidden: its spacing, cycles and helpers.
pub struct Structure {
    pub spacing: Spacing,
    pub seasons: Seasons,
    pub helper_set: HelperSet,
    /// Whether forecasts may follow a trend.
    pub finds_trend: bool,
    /// The least reading.
    pub least: f64,
    /// Whether most readings have the least value and no cycle tells which, as with rain.
    pub is_intermittent: bool,
}

/// Some readings, decomposed into their cycles and the seasonally adjusted values.
pub struct Context {
    pub readings: Readings,
    pub pattern: Pattern,
    /// Each reading with the cycles removed.
    pub adjusted: Vec<f64>,
}

/// Returns the spacing of the readings and the periods that they may have, or `None` if they are all at one place.
pub fn spacing_and_periods(known: &Known, task: &Task) -> Option<(Spacing, Vec<f64>)> {
    let (mut spacing, span) = (Spacing::of(&known.x)?, known.x[known.len() - 1] - known.x[0]);
    let least = span / (periods::STEPS_A_POINT * known.len() as f64);
    if spacing.step < least {
        spacing = Spacing { step: least, even: false };
    }
    let found = || {
        let mut cleaned = known.clone();
        outliers::suspects(&known.y).into_iter().for_each(|(point, usual)| cleaned.y[point] = usual);
        let mut found = periods::find(&cleaned, spacing, task.settings.in_seconds);
        // Any bend in a trend looks like two turns of a cycle.
        found.retain(|period| [DAY, WEEK, YEAR].contains(period) || LEAST_CYCLES * period < span);
        found
    };
    let mut periods = task.settings.periods.clone().unwrap_or_else(found);
    periods.retain(|&period| {
        (1.5 * spacing.step..span).contains(&period) && known.len() >= LEAST_POINTS_BETWEEN
    });
    Some((spacing, periods))
}

/// Returns those of the day, the week and the year that a record of times is long and dense enough to show.
pub fn calendar(x: &[f64], spacing: Spacing, task: &Task) -> Vec<f64> {
    let fits = |&period: &f64| (3.5 * spacing.step..(x[x.len() - 1] - x[0]) / 2.5).contains(&period);
    [DAY, WEEK, YEAR].into_iter().filter(fits).filter(|_| task.settings.in_seconds).collect()
}

/// Returns the sine and cosine of each cycle's phase at `x`.
pub fn phase_features(cycles: &[Cycle], x: f64) -> impl Iterator<Item = f64> {
    cycles.iter().flat_map(move |cycle| <[f64; 2]>::from((TAU * cycle.turns(x).fract()).sin_cos()))
}

impl Structure {
    /// Returns whether the record is [intermittent](INTERMITTENT), and no helper with a clear effect `is_known`.
    pub fn is_left_to_network(&self, is_known: impl Fn(&helpers::Member) -> bool) -> bool {
        self.is_intermittent
            && !self.helper_set.members.iter().any(|member| member.is_clear && is_known(member))
    }

    /// Returns the number of views. A gap in a record with cycles gets a second one, because between close readings the
    /// network may do better by itself than with a cycle's rough shape.
    pub fn views(&self, side: Side, has_baseline: bool) -> usize {
        1 + usize::from(
            has_baseline && side == Side::Between && self.seasons.cycles.iter().any(Cycle::is_used),
        )
    }

    /// Returns the structure and the stretch of readings that a forecast towards one side starts from. Before the
    /// record, time runs backwards and delayed helpers are dropped.
    pub fn oriented(&self, side: Side, readings: &Readings) -> (Self, Context) {
        let (count, mut structure) = (
            self.stretch().min(readings.len()),
            Self { helper_set: self.helper_set.clone(), seasons: self.seasons.clone(), ..*self },
        );
        let mut stretch = readings.select(&match side {
            Side::Before => Vec::from_iter((0..count).rev()),
            _ => Vec::from_iter(readings.len() - count..readings.len()),
        });
        if side == Side::Before {
            stretch.known.x.iter_mut().for_each(|x| *x = -*x);
            structure.seasons.cycles.iter_mut().for_each(|cycle| cycle.is_mirrored = true);
            structure.helper_set.is_mirrored = true;
            structure.helper_set.members.retain(|member| member.delay == 0.0);
        }
        let context = Context::new(&structure, stretch);
        (structure, context)
    }

    /// Returns the longest period in use, in steps, or 0 if there is none.
    pub fn longest_period(&self) -> usize {
        let cycles = self.seasons.cycles.iter().filter(|cycle| cycle.is_used());
        cycles.map(|cycle| (cycle.period / self.spacing.step) as usize).max().unwrap_or(0)
    }

    /// Returns the most readings that are learned from.
    pub fn stretch(&self) -> usize {
        STRETCH.max(4 * self.longest_period())
    }
}

impl Context {
    /// Estimates the structure's cycles from these readings, and removes them.
    pub fn new(structure: &Structure, readings: Readings) -> Self {
        let pattern = structure.seasons.pattern(&readings.known);
        Self { adjusted: pattern.adjusted(&readings.known), pattern, readings }
    }

    /// Returns the question for a `view` at some places. View 0 sees the seasonally adjusted values, and view 1 sees
    /// the readings.
    pub fn question(&self, view: usize, index: &Arc<Index>, at: Vec<f64>) -> Question {
        let maps = at.iter().map(|&x| if view == 0 { self.pattern.map(x) } else { [0.0, 1.0] });
        Question { view, index: Arc::clone(index), targets: maps.enumerate().collect(), at }
    }

    /// Builds the network's index of a `view`, over a range of the readings.
    pub fn index(&self, general: &General, view: usize, points: std::ops::Range<usize>) -> Arc<Index> {
        let y = if view == 0 { &self.adjusted } else { &self.readings.known.y };
        general.index(1, Points { x: &self.readings.known.x[points.clone()], y: &y[points] }, Metric::AsGiven)
    }
}
