//! One series as the estimator holds it: rows in order of x, standardised helpers, and the readings of one output.

use std::sync::Arc;

use rayon::prelude::*;

use super::outliers;
use crate::baselines::Known;
use crate::model::{Moments, extent};
use crate::neighbours::tamed;

/// Rows of `[rows, width]` whose first columns are x and whose others are helpers, NaN where one is unknown.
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

/// Where a target's helpers are.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Given(&'a [f64]),
    /// In this row of the series, whose reading is hidden.
    Hidden(usize),
}

/// What all outputs of a series share. It has the rows with no reading too, for their helpers.
pub struct Series {
    pub columns: usize,
    /// `[rows, columns]`
    pub x: Vec<f64>,
    /// Each row's number among the inputs.
    pub order: Vec<usize>,
    pub helpers: Vec<Helper>,
    /// Along one x column: the rows in which several columns have a spike.
    pub shared_spikes: Vec<usize>,
}

pub struct Helper {
    scale: Scale,
    /// Standardised. NaN where it is missing or not believed.
    pub values: Vec<f32>,
    /// The places of its wild and frozen values along one x column, in order.
    wild: Vec<f64>,
}

/// Not even a flood is so many standard deviations out.
const MOST_SDS: f64 = 1000.0;

#[derive(Clone, Copy)]
struct Scale {
    moments: Moments,
    /// Beyond this, nothing shows a helper's effect and it may be wild, so it counts as unknown.
    believed: [f64; 2],
}

impl Scale {
    fn of(values: &[f64]) -> Self {
        let known = values.iter().copied().filter(|value| !value.is_nan());
        let moments = tamed(known.clone()).filter(|moments| moments.sd.is_normal());
        let (Some(moments), Some([low, high])) = (moments, extent(known)) else {
            return Self { moments: Moments { mean: 0.0, sd: 1.0 }, believed: [f64::NAN; 2] };
        };
        let [low, high] = [low, high].map(|end| ((end - moments.mean) / moments.sd).clamp(-12.0, 12.0));
        Self { moments, believed: [low - (high - low), high + (high - low)] }
    }

    /// Also believes far `values` of a record that rise and fall. A run of one far value is a marker.
    fn with_floods(mut self, values: &[f64]) -> Self {
        for three in values.windows(3).filter(|three| three[0] != three[1] && three[1] != three[2]) {
            let value = (three[1] - self.moments.mean) / self.moments.sd;
            if value.abs() < MOST_SDS {
                self.believed = [self.believed[0].min(value), self.believed[1].max(value)];
            }
        }
        self
    }

    fn standardise(self, value: f64) -> f32 {
        let value = (value - self.moments.mean) / self.moments.sd;
        if (self.believed[0]..=self.believed[1]).contains(&value) { value as f32 } else { f32::NAN }
    }
}

impl Series {
    /// The helpers keep the units that they have in a series that this one is `like`.
    /// `outputs` is `[rows, outputs]`, or empty.
    pub fn new(inputs: Inputs, outputs: &[f64], like: Option<&Self>) -> Self {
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
            shared_spikes = outliers::shared(
                &x,
                (1..inputs.width)
                    .map(|helper| column(inputs.values, helper))
                    .chain(all_outputs.iter().cloned()),
            );
        }
        let helper = |helper: usize| {
            let (mut values, mut wild) = (column(inputs.values, columns + helper), Vec::new());
            let mut scale = Scale::of(&values);
            if columns == 1 {
                wild.extend(outliers::wild(&x, &values, &[], &shared_spikes).into_iter().map(|(row, _)| row));
                wild.extend(outliers::frozen(&values, &all_outputs));
                wild.sort_unstable();
                wild.iter().for_each(|&row| values[row] = f64::NAN);
                scale = Scale::of(&values).with_floods(&values);
            }
            let scale = like.map_or(scale, |like| like.helpers[helper].scale);
            Helper {
                scale,
                values: values.into_iter().map(|value| scale.standardise(value)).collect(),
                wild: wild.into_iter().map(|row| x[row]).collect(),
            }
        };
        Self { columns, helpers: (0..inputs.width - columns).map(helper).collect(), x, order, shared_spikes }
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }

    /// Standardised, or NaN.
    pub fn helper(&self, helper: usize, target: Target) -> f32 {
        let Helper { scale, values, wild } = &self.helpers[helper];
        match target.source {
            Source::Hidden(row) => values[row],
            Source::Given(_) if wild.binary_search_by(|x| x.total_cmp(&target.x[0])).is_ok() => f32::NAN,
            Source::Given(helpers) => scale.standardise(helpers[helper]),
        }
    }

    /// Along one x column: the row that is within half a `step` of `x`.
    pub fn row_at(&self, x: f64, step: f64) -> Option<usize> {
        let row = self.x.partition_point(|&place| place < x - step / 2.0);
        self.x.get(row).is_some_and(|&place| place < x + step / 2.0).then_some(row)
    }
}

/// The rows of a series that have a value of one output.
#[derive(Clone)]
pub struct Readings {
    pub series: Arc<Series>,
    pub rows: Vec<usize>,
    pub known: Known,
}

impl Readings {
    /// `values` has one for each row, or NaN.
    pub fn new(series: &Arc<Series>, values: &[f64]) -> Self {
        let (columns, rows) = (series.columns, (0..series.len()).filter(|&row| !values[row].is_nan()));
        let x = rows.clone().flat_map(|row| &series.x[row * columns..][..columns]).copied().collect();
        let known = Known { columns, x, y: rows.clone().map(|row| values[row]).collect() };
        Self { series: Arc::clone(series), rows: rows.collect(), known }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn select(&self, points: &[usize]) -> Self {
        let rows = points.iter().map(|&point| self.rows[point]).collect();
        Self { series: Arc::clone(&self.series), rows, known: self.known.select(points) }
    }

    /// One of them, as if it were not known.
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
