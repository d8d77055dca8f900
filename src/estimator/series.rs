//! One series as the estimator holds it: rows in order of x, standardised helpers, and the readings of one output.

use std::sync::Arc;

use rayon::prelude::*;

use super::outliers;
use crate::baselines::Known;
use crate::model::{Moments, extent};
use crate::neighbours::winsorised_moments;

/// A matrix of `[rows, width]`. Its first `columns` columns are x. The others are helpers, which are NaN where they are
/// unknown.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub values: &'a [f64],
    pub width: usize,
    pub columns: usize,
}

impl<'a> Inputs<'a> {
    pub fn len(self) -> usize {
        self.values.len() / self.width
    }

    /// Returns a row as a target.
    pub fn target(self, row: usize) -> Target<'a> {
        let (x, helpers) = self.values[row * self.width..][..self.width].split_at(self.columns);
        Target { x, source: Source::Given(helpers) }
    }
}

/// A place to predict at.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub x: &'a [f64],
    pub source: Source<'a>,
}

/// Where the values of a target's helpers come from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// The caller gave them with the target, in their original units.
    Given(&'a [f64]),
    /// They are in this row of the series, whose reading is hidden.
    Hidden(usize),
}

/// The x columns and helpers that all outputs of a series share. Rows with no reading are kept too, for their helpers.
pub struct Series {
    pub columns: usize,
    /// The places in ascending order, as `[rows, columns]`.
    pub x: Vec<f64>,
    /// The index that each row had among the inputs.
    pub order: Vec<usize>,
    pub helpers: Vec<Helper>,
    /// The rows in which several columns have a spike. They are only sought along one x column.
    pub shared_spikes: Vec<usize>,
}

/// One helper's column of a series.
pub struct Helper {
    scale: Scale,
    /// The standardised value in each row. It is NaN where it is missing or implausible.
    pub values: Vec<f32>,
    /// The x of each outlier and frozen value, in order. They are only sought along one x column.
    faults: Vec<f64>,
}

/// Not even a flood lies this many standard deviations from the mean.
const MOST_SDS: f64 = 1000.0;

/// How a helper is standardised, and which of its values are plausible.
#[derive(Clone, Copy)]
struct Scale {
    moments: Moments,
    /// The range of plausible standardised values. No data shows the effect of a value outside it, and that value may
    /// be a fault, so it counts as missing.
    plausible: [f64; 2],
}

impl Scale {
    /// Fits a scale whose plausible range reaches one observed range beyond each end of the `values`.
    fn of(values: &[f64]) -> Self {
        let known = values.iter().copied().filter(|value| !value.is_nan());
        let moments = winsorised_moments(known.clone()).filter(|moments| moments.sd.is_normal());
        let (Some(moments), Some([low, high])) = (moments, extent(known)) else {
            return Self { moments: Moments { mean: 0.0, sd: 1.0 }, plausible: [f64::NAN; 2] };
        };
        let [low, high] = [low, high].map(|end| ((end - moments.mean) / moments.sd).clamp(-12.0, 12.0));
        Self { moments, plausible: [low - (high - low), high + (high - low)] }
    }

    /// Widens the plausible range to the extreme `values` of a record that rise and fall, as a flood does. A run of one
    /// extreme value stays outside, because it is a marker.
    fn with_floods(mut self, values: &[f64]) -> Self {
        for three in values.windows(3).filter(|three| three[0] != three[1] && three[1] != three[2]) {
            let value = (three[1] - self.moments.mean) / self.moments.sd;
            if value.abs() < MOST_SDS {
                self.plausible = [self.plausible[0].min(value), self.plausible[1].max(value)];
            }
        }
        self
    }

    /// Returns the standardised value, or NaN if it is implausible.
    fn standardise(self, value: f64) -> f32 {
        let value = (value - self.moments.mean) / self.moments.sd;
        if (self.plausible[0]..=self.plausible[1]).contains(&value) { value as f32 } else { f32::NAN }
    }
}

impl Series {
    /// Sorts the rows by x, and cleans and standardises the helpers. They keep the scales of the `original` series if
    /// there is one. `outputs` is `[rows, outputs]`, or empty.
    pub fn new(inputs: Inputs, outputs: &[f64], original: Option<&Self>) -> Self {
        let (columns, mut order) = (inputs.columns, Vec::from_iter(0..inputs.len()));
        let place = |row: &usize| inputs.target(*row).x;
        order.par_sort_by(|a, b| place(a).partial_cmp(place(b)).unwrap_or(std::cmp::Ordering::Equal));
        let x: Vec<f64> = order.iter().flat_map(place).copied().collect();
        let column = |all: &[f64], column: usize| {
            Vec::from_iter(order.iter().map(|row| all[row * (all.len() / order.len()) + column]))
        };
        let (mut shared_spikes, mut all_outputs) = (Vec::new(), Vec::new());
        if columns == 1 && inputs.width > 1 {
            all_outputs.extend((0..outputs.len() / order.len().max(1)).map(|output| column(outputs, output)));
            shared_spikes = outliers::shared_spikes(
                &x,
                (1..inputs.width)
                    .map(|helper| column(inputs.values, helper))
                    .chain(all_outputs.iter().cloned()),
            );
        }
        let helper = |helper: usize| {
            let (mut values, mut faults) = (column(inputs.values, columns + helper), Vec::new());
            let mut scale = Scale::of(&values);
            if columns == 1 {
                faults
                    .extend(outliers::find(&x, &values, &[], &shared_spikes).into_iter().map(|(row, _)| row));
                faults.extend(outliers::frozen(&values, &all_outputs));
                faults.sort_unstable();
                faults.iter().for_each(|&row| values[row] = f64::NAN);
                scale = Scale::of(&values).with_floods(&values);
            }
            let scale = original.map_or(scale, |original| original.helpers[helper].scale);
            Helper {
                scale,
                values: values.into_iter().map(|value| scale.standardise(value)).collect(),
                faults: faults.into_iter().map(|row| x[row]).collect(),
            }
        };
        Self { columns, helpers: (0..inputs.width - columns).map(helper).collect(), x, order, shared_spikes }
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }

    /// Returns a helper's standardised value at a target, or NaN if it is missing or implausible.
    pub fn helper(&self, helper: usize, target: Target) -> f32 {
        let Helper { scale, values, faults } = &self.helpers[helper];
        match target.source {
            Source::Hidden(row) => values[row],
            Source::Given(_) if faults.binary_search_by(|x| x.total_cmp(&target.x[0])).is_ok() => f32::NAN,
            Source::Given(helpers) => scale.standardise(helpers[helper]),
        }
    }

    /// Returns the row that is within half a `step` of `x`, in a series with one x column.
    pub fn row_at(&self, x: f64, step: f64) -> Option<usize> {
        let row = self.x.partition_point(|&place| place < x - step / 2.0);
        self.x.get(row).is_some_and(|&place| place < x + step / 2.0).then_some(row)
    }
}

/// The rows of a series that have a value of one output.
#[derive(Clone)]
pub struct Readings {
    pub series: Arc<Series>,
    /// The row of the series that each reading is in.
    pub rows: Vec<usize>,
    pub known: Known,
}

impl Readings {
    /// Collects the readings from `values`, which has a number or NaN for each row of the series.
    pub fn new(series: &Arc<Series>, values: &[f64]) -> Self {
        let (columns, rows) = (series.columns, (0..series.len()).filter(|&row| !values[row].is_nan()));
        let x = rows.clone().flat_map(|row| &series.x[row * columns..][..columns]).copied().collect();
        let known = Known { columns, x, y: rows.clone().map(|row| values[row]).collect() };
        Self { series: Arc::clone(series), rows: rows.collect(), known }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Returns the readings at these indices.
    pub fn select(&self, points: &[usize]) -> Self {
        let rows = points.iter().map(|&point| self.rows[point]).collect();
        Self { series: Arc::clone(&self.series), rows, known: self.known.select(points) }
    }

    /// Returns a reading as a target, as if its value were not known.
    pub fn target(&self, point: usize) -> Target<'_> {
        Target { x: self.known.place(point), source: Source::Hidden(self.rows[point]) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_ordered_and_a_helper_far_from_all_that_was_seen_is_unknown() {
        let values = [2.0, 30.0, 0.0, 10.0, 1.0, f64::NAN];
        let series = Arc::new(Series::new(Inputs { values: &values, width: 2, columns: 1 }, &[], None));
        assert_eq!((&series.x[..], &series.order[..]), (&[0.0, 1.0, 2.0][..], &[1, 2, 0][..]));
        let at = |value: f64| series.helper(0, Target { x: &[5.0], source: Source::Given(&[value]) });
        assert!(at(20.0) == 0.0 && at(45.0) > 1.0 && at(500.0).is_nan());
        assert_eq!([series.row_at(1.2, 1.0), series.row_at(3.0, 1.0)], [Some(1), None]);
        assert_eq!(Readings::new(&series, &[4.0, f64::NAN, 6.0]).rows, [0, 2]);
    }
}
