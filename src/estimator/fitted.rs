//! Fits one series, and reports what was found in it.

use std::f64::consts::TAU;
use std::sync::Arc;

use rayon::prelude::*;

use super::check::Check;
use super::counter::Counter;
use super::part::Part;
use super::record::Side;
use super::series::Series;
use super::variogram::Variogram;
use super::{Recipe, Task};
use crate::predict::Limits;
use crate::{Points, Result};

/// Up to this many parts are each fitted with full effort. With more, each gets less.
const FULL_PARTS: f64 = 4.0;

/// A series with all that was learned of it. It never changes, and threads can share it.
pub struct Fitted {
    series: Arc<Series>,
    /// The parts of each output: the output itself, an angle's cosine and sine, or a class's labels.
    pub(super) outputs: Vec<Vec<Part>>,
    /// The counter of each output that is one.
    counters: Vec<Option<Counter>>,
}

/// What was found in one output.
#[derive(Debug, Default, PartialEq)]
pub struct Findings {
    /// The periods of its cycles, in x's unit.
    pub periods: Vec<f64>,
    /// Whether it rises or falls steadily.
    pub trend: bool,
    /// The helpers that have a clear effect on it.
    pub helpers: Vec<usize>,
}

/// How one output varies with distance.
pub struct Continuity {
    pub variogram: Variogram,
    /// For each x column, the vector by which a step of one unit moves a point in the variogram's metric.
    pub axes: Vec<Vec<f64>>,
}

impl Recipe {
    /// Fits every output of a series to its context.
    pub fn fit(&self, context: Points) -> Result<Fitted> {
        self.fitted(context, None)
    }

    /// Applies an existing fit to a context that has gained or lost some readings, without fitting again.
    pub fn given(&self, fitted: &Fitted, context: Points) -> Result<Fitted> {
        self.fitted(context, Some(fitted))
    }

    /// Builds the parts of every output. They reuse the fit of the `original` if there is one.
    fn fitted(&self, context: Points, original: Option<&Fitted>) -> Result<Fitted> {
        let Self { settings, config, general } = self;
        config.check_points(Points { x: &self.places(context.x), y: context.y })?;
        let series = Arc::new(Series::new(
            self.inputs(context.x),
            context.y,
            original.map(|original| &*original.series),
        ));
        let parts = |output: usize| match (config.y[output].labels.len(), settings.limits(output)) {
            (0, Limits::Around { .. }) => 2,
            (0 | 2, _) => 1,
            (labels, _) => labels,
        };
        let effort = (FULL_PARTS / (0..config.y.len()).map(parts).sum::<usize>() as f64).powf(0.65).min(1.0);
        let column =
            |output: usize| series.order.iter().map(move |row| context.y[row * config.y.len() + output]);
        let part = |output: usize, part: usize| {
            let is_label = config.y[output].is_class();
            let values = Vec::from_iter(column(output).map(|value| match settings.limits(output) {
                _ if is_label && !value.is_nan() => f64::from(value == part as f64),
                Limits::Around { turn, .. } => (TAU * (value / turn - part as f64 / 4.0)).cos(),
                _ => config.y[output].warp(value),
            }));
            let helpers = (0..settings.helpers)
                .filter(|&helper| Some(helper) != settings.helper_of_output(output))
                .collect();
            let task = Task { settings, general, sphere: config.sphere, helpers, is_label, effort };
            match original {
                Some(original) => Ok(original.outputs[output][part].with_values(&series, values, &task)),
                None => Part::new(&series, values, &task),
            }
        };
        let output =
            |output: usize| (0..parts(output)).into_par_iter().map(|index| part(output, index)).collect();
        let outputs: Vec<Vec<Part>> =
            (0..config.y.len()).into_par_iter().map(output).collect::<Result<_>>()?;
        let counter = |(output, parts): (usize, &Vec<Part>)| {
            let may_count = series.columns == 1 && parts.len() == 1 && !config.y[output].is_class();
            let reading =
                |&row: &usize| [series.x[row], context.y[series.order[row] * config.y.len() + output]];
            may_count.then(|| Counter::of(parts[0].rows.iter().map(reading)))?
        };
        Ok(Fitted { counters: outputs.iter().enumerate().map(counter).collect(), outputs, series })
    }

    /// Returns a context's x and y as the network alone takes them. The helpers are dropped, the outliers are NaN, and
    /// the cycles are removed from each reading.
    pub fn network_context(&self, fitted: &Fitted, context: Points) -> [Vec<f64>; 2] {
        let (mut y, outputs) = (context.y.to_vec(), self.config.y.len());
        for (output, parts) in fitted.outputs.iter().enumerate() {
            let part = &parts[0];
            let cell = |row: usize| fitted.series.order[row] * outputs + output;
            part.outliers.iter().for_each(|&(row, _)| y[cell(row)] = f64::NAN);
            for (&row, adjusted) in part.rows.iter().zip(part.adjusted().into_iter().flatten()) {
                y[cell(row)] = if self.config.y[output].log { adjusted.exp() } else { adjusted };
            }
        }
        [self.places(context.x).into(), y]
    }
}

impl Fitted {
    /// Returns the periods, the trend and the helpers that were found in an output.
    pub fn findings(&self, output: usize) -> Findings {
        // An angle that stays near north has a cosine that swings twice in each cycle, so the part with the longest
        // period is reported.
        let longest = |found: &Findings| found.periods.last().map_or(0, |period| period.to_bits());
        self.outputs[output].iter().map(Part::findings).max_by_key(longest).unwrap_or_default()
    }

    /// Returns an output's errors on its held-out readings, on the model's scale. The check of an output with several
    /// parts, such as an angle, is empty.
    pub fn check(&self, output: usize) -> Result<Check> {
        if let [part] = &self.outputs[output][..] {
            Ok(Check::of(&part.held_out(Side::Between)?))
        } else {
            Ok(Check::default())
        }
    }

    /// Returns an output's variogram, on the model's scale. An angle and a table of many columns have none.
    pub fn continuity(&self, output: usize) -> Option<Continuity> {
        if let [part] = &self.outputs[output][..] { part.continuity() } else { None }
    }

    /// Returns an output's counter, or `None` if the output is not one.
    pub fn counter(&self, output: usize) -> Option<&Counter> {
        self.counters[output].as_ref()
    }

    /// Returns the outliers that were left out of an output. Each has its row of the context, and the median of the
    /// readings around it on the model's scale.
    pub fn wild(&self, output: usize) -> impl Iterator<Item = (usize, f64)> {
        let part = self.outputs[output].first().filter(|_| self.outputs[output].len() == 1);
        part.into_iter().flat_map(|part| &part.outliers).map(|&(row, usual)| (self.series.order[row], usual))
    }
}
