//! A table's rows as numbers.

use std::ops::Range;

use rayon::prelude::*;

use crate::Points;
use crate::data::Dataset;

/// The series, inputs and outputs of each row of a table.
#[derive(Clone)]
pub struct Rows {
    pub x_dim: usize,
    pub y_dim: usize,
    /// The series of each row, as its number in the schema's names.
    pub series: Vec<u32>,
    /// The inputs and then the helpers, as `[rows, x_dim]`.
    pub x: Vec<f64>,
    /// The outputs, as `[rows, y_dim]`. A missing value is NaN.
    pub y: Vec<f64>,
    /// The rows whose x is far from the rest of their series, in order. They can be targets, but are in no context and
    /// count for no range or spacing.
    pub strays: Vec<u32>,
}

impl Rows {
    pub fn new(x_dim: usize, y_dim: usize) -> Self {
        Self { x_dim, y_dim, series: Vec::new(), x: Vec::new(), y: Vec::new(), strays: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.series.len()
    }

    /// Returns a row's inputs and helpers.
    pub fn x(&self, row: usize) -> &[f64] {
        &self.x[row * self.x_dim..][..self.x_dim]
    }

    /// Returns a row's outputs.
    pub fn y(&self, row: usize) -> &[f64] {
        &self.y[row * self.y_dim..][..self.y_dim]
    }

    /// Returns a copy of these rows, in the given order.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            series: rows.iter().map(|&row| self.series[row]).collect(),
            x: rows.iter().flat_map(|&row| self.x(row)).copied().collect(),
            y: rows.iter().flat_map(|&row| self.y(row)).copied().collect(),
            strays: (0..rows.len() as u32).filter(|&index| self.is_stray(rows[index as usize])).collect(),
            ..*self
        }
    }

    /// Returns whether a row is one of the [strays](Self::strays).
    pub fn is_stray(&self, row: usize) -> bool {
        self.strays.binary_search(&(row as u32)).is_ok()
    }

    /// Returns the rows of each series that has any, sorted by their first x column and without the strays.
    pub fn in_order(&self) -> Vec<Vec<usize>> {
        let sorted = |members: &[u32]| {
            let mut rows: Vec<usize> = members.iter().map(|&row| row as usize).collect();
            rows.par_sort_by(|&a, &b| self.x(a)[0].total_cmp(&self.x(b)[0]));
            rows
        };
        let mut order = self.by_series(0..self.len());
        order.retain(|&row| !self.is_stray(row as usize));
        order.chunk_by(|&a, &b| self.series[a as usize] == self.series[b as usize]).map(sorted).collect()
    }

    /// Returns whether a row can be in a context: it has some output, and is not a stray.
    pub fn is_observed(&self, row: usize) -> bool {
        self.y(row).iter().any(|y| !y.is_nan()) && !self.is_stray(row)
    }

    /// Returns the numbers of the series that have a row, in rising order.
    pub fn present_series(&self) -> Vec<usize> {
        let mut present = vec![false; self.series.iter().max().map_or(0, |&last| last as usize + 1)];
        self.series.iter().for_each(|&series| present[series as usize] = true);
        (0..present.len()).filter(|&series| present[series]).collect()
    }

    /// Returns the values of one x column, without the strays.
    pub fn x_values(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        (0..self.len()).filter(|&row| !self.is_stray(row)).map(move |row| self.x(row)[column])
    }

    /// Returns the indices in `rows`, grouped by series. Each series keeps the order of its rows.
    pub fn by_series(&self, rows: Range<usize>) -> Vec<u32> {
        let (order, _) = self.counting_sort(rows);
        order
    }

    /// Returns a dataset of these series in this order, without the strays and the rows that have no output.
    pub fn dataset(&self, series: impl IntoIterator<Item = usize>) -> Dataset {
        self.append_to(Dataset::new(self.x_dim, self.y_dim), series)
    }

    /// Appends these series to `dataset` as [`Self::dataset`] takes them, and returns it.
    pub fn append_to(&self, mut dataset: Dataset, series: impl IntoIterator<Item = usize>) -> Dataset {
        let (order, ends) = self.counting_sort(0..self.len());
        let end = |series: usize| ends.get(series).map_or(order.len(), |&end| end as usize);
        let (mut x, mut y) = (Vec::new(), Vec::new());
        for series in series {
            let rows = &order[series.checked_sub(1).map_or(0, end)..end(series)];
            // A series that has all the rows needs no gathering, which saves a copy of a long record.
            if rows.len() == self.len() && self.strays.is_empty() {
                dataset.push(Points { x: &self.x, y: &self.y });
                continue;
            }
            x.clear();
            y.clear();
            let kept = rows.iter().map(|&row| row as usize).filter(|&row| !self.is_stray(row));
            x.extend(kept.clone().flat_map(|row| self.x(row)));
            y.extend(kept.flat_map(|row| self.y(row)));
            dataset.push(Points { x: &x, y: &y });
        }
        dataset
    }

    /// Returns the row indices sorted by series, and the position among them at which each series ends.
    fn counting_sort(&self, rows: Range<usize>) -> (Vec<u32>, Vec<u32>) {
        let series = &self.series[rows.clone()];
        let mut next = vec![0u32; series.iter().max().map_or(0, |&last| last as usize + 1)];
        series.iter().for_each(|&series| next[series as usize] += 1);
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let mut order = vec![0; series.len()];
        for (row, &series) in rows.zip(series) {
            order[next[series as usize] as usize] = row as u32;
            next[series as usize] += 1;
        }
        (order, next)
    }
}
