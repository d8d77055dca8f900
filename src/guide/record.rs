//! One output of one series, with its helpers.

use crate::Points;
use crate::baselines::{Known, interpolate, nearest_mean};
use crate::model::Moments;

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

    pub fn x(self, row: usize) -> &'a [f64] {
        &self.values[row * self.width..][..self.columns]
    }

    pub fn helpers(self, row: usize) -> &'a [f64] {
        &self.values[row * self.width..][self.columns..self.width]
    }

    /// `[rows, columns]`
    pub fn places(self, rows: impl IntoIterator<Item = usize>) -> Vec<f64> {
        rows.into_iter().flat_map(|row| self.x(row)).copied().collect()
    }
}

/// The points that have a value, in order of x.
#[derive(Clone)]
pub struct Record<'a> {
    pub inputs: Inputs<'a>,
    /// Each point's row of the inputs.
    pub rows: Vec<usize>,
    pub known: Known,
}

/// The usual distance from one point to the next, and whether nearly all are multiples of it.
#[derive(Debug, Clone, Copy)]
pub struct Spacing {
    pub step: f64,
    pub even: bool,
}

impl<'a> Record<'a> {
    /// `value` gives a row's value, or NaN.
    pub fn new(inputs: Inputs<'a>, value: impl Fn(usize) -> f64) -> Self {
        let mut rows: Vec<usize> = (0..inputs.len()).filter(|&row| !value(row).is_nan()).collect();
        rows.sort_by(|&a, &b| {
            let by_x = inputs.x(a).partial_cmp(inputs.x(b)).unwrap_or(std::cmp::Ordering::Equal);
            by_x.then_with(|| value(a).total_cmp(&value(b)))
        });
        let (x, y) = (inputs.places(rows.iter().copied()), rows.iter().map(|&row| value(row)).collect());
        Self { inputs, rows, known: Known { columns: inputs.columns, x, y } }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn helpers(&self, point: usize) -> &'a [f64] {
        self.inputs.helpers(self.rows[point])
    }

    pub fn select(&self, points: &[usize]) -> Self {
        let rows = points.iter().map(|&point| self.rows[point]).collect();
        Self { inputs: self.inputs, rows, known: self.known.select(points) }
    }

    /// The same, with each spike cut down to a size that others have, so that it moves no guide.
    pub fn tamed(&self) -> Self {
        let mut tame = self.clone();
        if self.known.columns == 1 {
            let departures = departures(&self.known.y);
            let most = 4.0 * largest(&departures, 2 + self.len() / 400);
            let excess = departures.iter().map(|departure| departure - departure.clamp(-most, most));
            tame.known.y.iter_mut().zip(excess).for_each(|(y, excess)| *y -= excess);
        }
        tame
    }
}

impl Known {
    pub fn points(&self) -> Points<'_> {
        Points { x: &self.x, y: &self.y }
    }

    /// The simplest guess: straight lines along one x column, else the nearest values.
    pub fn plainly(&self, at: &[f64]) -> Vec<f64> {
        if self.columns == 1 {
            return interpolate(self, at);
        }
        let column = |index: usize| self.x.iter().copied().skip(index).step_by(self.columns);
        let unit = |index: usize| Moments::of(column(index)).map_or(1.0, |own| own.spread_or(1.0));
        nearest_mean(self, at, 4, &Vec::from_iter((0..self.columns).map(unit)))
    }
}

impl Spacing {
    /// `x` is in order. `None` if it has fewer than two values.
    pub fn of(x: &[f64]) -> Option<Self> {
        let steps: Vec<f64> = x.windows(2).map(|pair| pair[1] - pair[0]).filter(|&step| step > 0.0).collect();
        let mean_within = |low: f64, high: f64| {
            Moments::of(steps.iter().copied().filter(|step| (low..=high).contains(step))).map(|own| own.mean)
        };
        // Months differ by a tenth, and most of a record's steps may span a gap.
        let [short, median] = [0.2, 0.5].map(|share| quantile(steps.clone(), share));
        let step = mean_within(0.85 * short, 1.15 * short)?;
        let is_whole = |own: &&f64| (*own / step - (*own / step).round().max(1.0)).abs() < 0.12;
        let even = steps.iter().filter(is_whole).count() * 10 >= steps.len() * 8;
        Some(Self { step: if even { step } else { mean_within(0.0, 8.0 * median)? }, even })
    }
}

/// The value that `share` of them lie below; NaN of none.
pub fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    let rank = ((values.len() as f64 * share) as usize).min(last);
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// The size of the `rank`th largest, counted from 1.
fn largest(values: &[f64], rank: usize) -> f64 {
    let share = 1.0 - (rank as f64 - 0.5) / values.len() as f64;
    quantile(values.iter().map(|value| value.abs()).collect(), share)
}

/// How far each value is from the median of the five around it.
fn departures(y: &[f64]) -> Vec<f64> {
    let departure = |point: usize| {
        let Some(&(mut five)) =
            y[point.saturating_sub(2).min(y.len().saturating_sub(5))..].first_chunk::<5>()
        else {
            return 0.0;
        };
        five.sort_unstable_by(f64::total_cmp);
        y[point] - five[2]
    };
    (0..y.len()).map(departure).collect()
}

/// Of `rows` in order, those whose values stand out of their neighbours far more than is usual. If many do, that is the column's nature.
pub fn spikes(rows: &[usize], value: impl Fn(usize) -> f64) -> Vec<usize> {
    let rows: Vec<usize> = rows.iter().copied().filter(|&row| !value(row).is_nan()).collect();
    let values = &Vec::from_iter(rows.iter().map(|&row| value(row)));
    if values.len() < 12 {
        return Vec::new();
    }
    let (departures, count) = (departures(values), values.len());
    let mut bar =
        (5.0 * largest(&departures, count.div_ceil(5))).max(2.0 * largest(&departures, 3 + count / 100));
    // A shower in a dry record is no fault.
    if values.iter().filter(|&&value| value == 0.0).count() * 3 > count {
        bar = bar.max(10.0 * largest(values, 2 + count / 1000));
    }
    // The peak of a flood has flanks, and a fault has none.
    let is_lone = |&index: &usize| {
        let level = quantile(values[index.saturating_sub(5)..count.min(index + 6)].to_vec(), 0.5);
        let is_sound = |other: &usize| departures[*other].abs() <= bar;
        let mut flanks = (0..index).rev().find(is_sound).into_iter().chain((index..count).find(is_sound));
        flanks.all(|other| {
            (values[other] - level).abs() <= (0.05 * (values[index] - level).abs()).max(1.5 * bar)
        })
    };
    (0..count)
        .filter(|&index| departures[index].abs() > bar)
        .filter(is_lone)
        .map(|index| rows[index])
        .collect()
}
