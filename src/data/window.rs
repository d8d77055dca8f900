//! Cuts a long record into series along its first x column.
//!
//! A window comes with half a window of the record on each side, so that a gap at its edge still has readings at both
//! ends. x is measured from the window's start, and runs from -1/2 to 3/2 of its length.

use std::ops::Range;

use crate::data::Dataset;
use crate::{Config, Points, Random};

/// A length in the units of x.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window(pub f64);

/// Where a window was cut from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    pub record: usize,
    pub start: f64,
}

impl Window {
    pub fn of(config: &Config) -> Option<Self> {
        config.window.map(Self)
    }

    /// Where the window that holds `x` starts. Windows are counted from 0: midnight, for times.
    pub fn start(self, x: f64) -> f64 {
        (x / self.0).floor() * self.0
    }

    /// Whether an x measured from the window's start lies in the window itself, not in a margin.
    pub fn holds(self, x: f64) -> bool {
        (0.0..self.0).contains(&x)
    }

    /// The rows of a record, in order of x, that the window at `start` sees: a fixed sample if there are over `most`.
    pub fn rows(self, record: Points, x_dim: usize, start: f64, most: usize) -> Vec<usize> {
        let Range { start: first, end } = self.reach(record, x_dim, start);
        thinned(end - first, most, &mut Random::new(0, 0)).into_iter().map(|row| first + row).collect()
    }

    fn reach(self, record: Points, x_dim: usize, start: f64) -> Range<usize> {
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

    /// The window at `start` with its margins.
    pub fn span(self, start: f64) -> Range<f64> {
        start - 0.5 * self.0..start + 1.5 * self.0
    }

    /// Every window that holds a reading as a series of its own, and where each is from.
    pub fn cut(self, records: &Dataset) -> (Dataset, Vec<Cut>) {
        let (x_dim, y_dim) = (records.x_columns, records.outputs);
        let (mut windows, mut places) = (Dataset::new(x_dim, y_dim), Vec::new());
        for index in 0..records.len() {
            let record = records.series(index);
            for start in record.x.iter().step_by(x_dim).map(|&x| self.start(x)) {
                if places.last() == Some(&Cut { record: index, start }) {
                    continue;
                }
                let rows = self.reach(record, x_dim, start);
                let mut x = record.x[rows.start * x_dim..rows.end * x_dim].to_vec();
                x.iter_mut().step_by(x_dim).for_each(|x| *x -= start);
                windows.push(Points { x: &x, y: &record.y[rows.start * y_dim..rows.end * y_dim] });
                places.push(Cut { record: index, start });
            }
        }
        (windows, places)
    }
}

/// At most `most` of `0..rows`, in order.
pub fn thinned(rows: usize, most: usize, random: &mut Random) -> Vec<usize> {
    if rows <= most {
        return (0..rows).collect();
    }
    let mut chosen = random.choose(most, rows);
    chosen.sort_unstable();
    chosen
}
