//! Many series in memory.

use rayon::prelude::*;

use crate::Points;

/// Series packed end to end, each in order of its first x column, so that a run of rows is a stretch of time.
#[derive(Debug, Clone, PartialEq)]
pub struct Dataset {
    pub x_columns: usize,
    pub outputs: usize,
    x: Vec<f64>,
    y: Vec<f64>,
    starts: Vec<usize>,
    /// Whether rows with no output are kept, which they are when their helpers are of use.
    pub keeps_empty: bool,
}

impl Dataset {
    pub fn new(x_columns: usize, outputs: usize) -> Self {
        Self { x_columns, outputs, x: Vec::new(), y: Vec::new(), starts: vec![0], keeps_empty: false }
    }

    /// Appends one series, sorted so that the order of its rows makes no difference. Rows with no output at all are
    /// dropped unless `keeps_empty` is set.
    pub fn push(&mut self, points: Points) {
        let rows = points.x.chunks(self.x_columns).zip(points.y.chunks(self.outputs));
        let row = |index: usize| {
            let x = &points.x[index * self.x_columns..][..self.x_columns];
            (x, &points.y[index * self.outputs..][..self.outputs])
        };
        let filled =
            rows.enumerate().filter(|(_, (_, y))| self.keeps_empty || y.iter().any(|value| !value.is_nan()));
        let mut order: Vec<usize> = filled.map(|(index, _)| index).collect();
        order.par_sort_unstable_by(|&a, &b| {
            let ((ax, ay), (bx, by)) = (row(a), row(b));
            let mut orders = ax.iter().chain(ay).zip(bx.iter().chain(by)).map(|(a, b)| a.total_cmp(b));
            orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
        });
        for (x, y) in order.into_iter().map(row) {
            self.x.extend_from_slice(x);
            self.y.extend_from_slice(y);
        }
        self.starts.push(self.x.len() / self.x_columns);
    }

    /// Returns the number of series.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the points of one series.
    pub fn series(&self, index: usize) -> Points<'_> {
        let (start, end) = (self.starts[index], self.starts[index + 1]);
        Points {
            x: &self.x[start * self.x_columns..end * self.x_columns],
            y: &self.y[start * self.outputs..end * self.outputs],
        }
    }

    /// Returns the number of rows in one series.
    pub fn rows(&self, index: usize) -> usize {
        self.starts[index + 1] - self.starts[index]
    }

    /// Returns the values of one x column over all series.
    pub fn x_values(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        self.x.iter().copied().skip(column).step_by(self.x_columns)
    }

    /// Returns the values of one output over all series, with NaN where it is missing.
    pub fn y_values(&self, output: usize) -> impl Iterator<Item = f64> + Clone {
        self.y.iter().copied().skip(output).step_by(self.outputs)
    }
}
