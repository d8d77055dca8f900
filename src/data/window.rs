//! Cuts a long record into series along its first x column.
//!
//! A window comes with half a window of the record on each side, so that a gap at its edge still has readings at both
//! ends. x is measured from the window's start, and runs from -1/2 to 3/2 of its length.

use std::ops::Range;

use crate::data::Dataset;
use crate::{Config, Points, Random};

/// The length of a window, in the units of the first x column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window(pub f64);

/// Where a window was cut from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    pub record: usize,
    pub start: f64,
}

impl Window {
    /// Returns the model's window, if it has one.
    pub fn of(config: &Config) -> Option<Self> {
        config.window.map(Self)
    }

    /// Returns the start of the window that holds `x`. Windows are counted from 0, which for times is midnight.
    pub fn start(self, x: f64) -> f64 {
        (x / self.0).floor() * self.0
    }

    /// Returns whether an x measured from the window's start lies in the window itself, and not in a margin.
    pub fn holds(self, x: f64) -> bool {
        (0.0..self.0).contains(&x)
    }

    /// Returns the rows of a record that lie in the window at `start` or its margins, or a fixed sample of them if
    /// there are over `most`. The record must be in order of x.
    pub fn rows(self, record: Points, x_dim: usize, start: f64, most: usize) -> Vec<usize> {
        let Range { start: first, end } = self.rows_in_span(record, x_dim, start);
        thinned(end - first, most, &mut Random::new(0, 0)).into_iter().map(|row| first + row).collect()
    }

    fn rows_in_span(self, record: Points, x_dim: usize, start: f64) -> Range<usize> {
        let rows_before = |x: f64| {
            let (mut low, mut high) = (0, record.x.len() / x_dim);
            while low < high {
                let middle = low.midpoint(high);
                if record.x[middle * x_dim] < x { low = middle + 1 } else { high = middle }
            }
            low
        };
        let span = self.span(start);
        rows_before(span.start)..rows_before(span.end)
    }

    /// Returns the range of x that the window at `start` covers with its margins.
    pub fn span(self, start: f64) -> Range<f64> {
        start - 0.5 * self.0..start + 1.5 * self.0
    }

    /// Returns a dataset with one series for each window that holds a reading, and where each was cut from.
    pub fn cut(self, records: &Dataset) -> (Dataset, Vec<Cut>) {
        let (x_dim, y_dim) = (records.x_columns, records.outputs);
        let (mut windows, mut places) = (Dataset::new(x_dim, y_dim), Vec::new());
        for index in 0..records.len() {
            let record = records.series(index);
            for start in record.x.iter().step_by(x_dim).map(|&x| self.start(x)) {
                if places.last() == Some(&Cut { record: index, start }) {
                    continue;
                }
                let rows = self.rows_in_span(record, x_dim, start);
                let mut x = record.x[rows.start * x_dim..rows.end * x_dim].to_vec();
                x.iter_mut().step_by(x_dim).for_each(|x| *x -= start);
                windows.push(Points { x: &x, y: &record.y[rows.start * y_dim..rows.end * y_dim] });
                places.push(Cut { record: index, start });
            }
        }
        (windows, places)
    }
}

/// Returns a random sample of at most `most` of `0..rows`, in ascending order.
pub fn thinned(rows: usize, most: usize, random: &mut Random) -> Vec<usize> {
    if rows <= most {
        return (0..rows).collect();
    }
    let mut chosen = random.choose(most, rows);
    chosen.sort_unstable();
    chosen
}
