//! One x or y column, and the figures that standardise it.

use serde::{Deserialize, Serialize};

use super::moments::Moments;
use super::range::extent;

/// A named input or output. The network sees `(value - centre) / spread`, worked out in f64.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Column {
    /// The column's header.
    pub name: String,
    /// The amount that is subtracted from each value, or from its logarithm with [`log`](Self::log).
    #[serde(default)]
    pub centre: f64,
    /// The positive number that each centred value is divided by.
    #[serde(default = "one")]
    pub spread: f64,
    /// The least and greatest value in the training data, where known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<[f64; 2]>,
    /// Whether the model works on the natural logarithm of this output, whose values must then be positive.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub log: bool,
    /// The classes of an output. The list is empty for a number.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// Whether the table had numbers or times in this input.
    #[serde(default, skip_serializing_if = "Axis::is_number")]
    pub axis: Axis,
    /// The label that this input stands for, if the table has text in the column. The input is 1 where the text is this
    /// label, and 0 elsewhere. The inputs of one such category follow each other, under one name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub level: Option<String>,
    /// The table's columns that this time is split over, if it is split. Only the first input can have any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<String>,
}

/// What an x column holds. Times reach the model as seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Axis {
    /// Plain numbers.
    #[default]
    Number,
    /// Seconds from midnight.
    TimeOfDay,
    /// Seconds from 1970 in UTC.
    Date {
        /// Seconds east of UTC that times are written in, if they have an offset.
        offset: Option<i32>,
    },
}

impl Axis {
    pub(crate) fn is_number(&self) -> bool {
        *self == Self::Number
    }
}

fn one() -> f64 {
    1.0
}

impl Column {
    /// Creates a column of numbers that reach the network as they are.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            centre: 0.0,
            spread: 1.0,
            range: None,
            log: false,
            labels: Vec::new(),
            axis: Axis::Number,
            level: None,
            parts: Vec::new(),
        }
    }

    /// Creates an output whose value is one of `labels`.
    pub fn classes(name: impl Into<String>, labels: Vec<String>) -> Self {
        Self { labels, ..Self::new(name) }
    }

    /// Takes centre, spread and range from `values`, skipping NaN. Set [`log`](Self::log) first.
    #[must_use]
    pub fn fitted(mut self, values: impl Iterator<Item = f64> + Clone) -> Self {
        let present = values.filter(|value| !value.is_nan());
        self.range = extent(present.clone());
        if !self.is_class()
            && let Some(moments) = Moments::of(present.map(|value| self.warp(value)))
        {
            (self.centre, self.spread) = (moments.mean, moments.spread_or(1.0));
        }
        self
    }

    /// Returns whether the column holds classes rather than numbers.
    pub fn is_class(&self) -> bool {
        !self.labels.is_empty()
    }

    /// Returns whether both columns are inputs for labels of the same text column.
    pub(crate) fn same_category(&self, other: &Self) -> bool {
        self.level.is_some() && other.level.is_some() && self.name == other.name
    }

    /// Returns the value on the scale that `centre` and `spread` refer to, which is its logarithm in a `log` column.
    pub(crate) fn warp(&self, value: f64) -> f64 {
        if self.log { value.ln() } else { value }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(values: &[f64]) -> (f64, f64) {
        let column = Column::new("y").fitted(values.iter().copied());
        (column.centre, column.spread)
    }

    #[test]
    fn awkward_columns_keep_their_digits() {
        assert_eq!(fit(&[1e9 - 0.25, f64::NAN, 1e9 + 0.25]), (1e9, 0.25));
        assert_eq!(fit(&[-1e-200, 1e-200]), (0.0, 1e-200));
        assert_eq!(fit(&[50.0; 7]), (50.0, 5.0));
        assert_eq!(fit(&[0.0; 3]), (0.0, 1.0));
        assert_eq!(fit(&[f64::NAN]), (0.0, 1.0));
    }
}
