//! One x or y column, and the figures that standardise it.

use serde::{Deserialize, Serialize};

/// A named input or output. The network sees `(value - centre) / spread`, worked out in f64.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Column {
    /// The column's header.
    pub name: String,
    /// Subtracted from each value (from its logarithm, with [`log`](Self::log)).
    #[serde(default)]
    pub centre: f64,
    /// Divides each centred value. Positive.
    #[serde(default = "one")]
    pub spread: f64,
    /// The least and greatest value in the training data, where known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<[f64; 2]>,
    /// Outputs only: the model works on the natural logarithm, so values must be positive.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub log: bool,
    /// Outputs only: the classes. Empty for a number.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// Inputs only: whether the table had numbers or times here.
    #[serde(default, skip_serializing_if = "Axis::is_number")]
    pub axis: Axis,
    /// Inputs only: the table has text here, and this input is 1 where that is this label, else 0. The inputs of one
    /// such category follow each other, under one name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub level: Option<String>,
    /// The first input only: the table's columns that this time is split over, if it is.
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
    /// A number that reaches the network as it is.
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

    /// An output that is one of `labels`.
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

    /// Whether the column holds classes rather than numbers.
    pub fn is_class(&self) -> bool {
        !self.labels.is_empty()
    }

    /// Whether both are inputs of one category.
    pub(crate) fn same_category(&self, other: &Self) -> bool {
        self.level.is_some() && other.level.is_some() && self.name == other.name
    }

    /// The value on the scale that `centre` and `spread` refer to.
    pub(crate) fn warp(&self, value: f64) -> f64 {
        if self.log { value.ln() } else { value }
    }
}

/// The least and greatest value.
pub fn extent(values: impl IntoIterator<Item = f64>) -> Option<[f64; 2]> {
    values.into_iter().map(|v| [v, v]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

/// The same for longitudes: the short way round, where that saves a twelfth of the globe. The end may then be past 180.
pub fn arc(longitudes: impl IntoIterator<Item = f64>) -> Option<[f64; 2]> {
    let mut sorted: Vec<f64> = longitudes.into_iter().collect();
    let [low, high] = extent(sorted.iter().copied())?;
    sorted.iter_mut().for_each(|longitude| *longitude = east_of(low, *longitude));
    sorted.sort_unstable_by(f64::total_cmp);
    sorted.push(low + 360.0);
    let gap = sorted.windows(2).max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])))?;
    let short = if gap[1] < low + 360.0 { [gap[1], gap[0] + 360.0] } else { [low, gap[0]] };
    Some(if short[1] - short[0] < high - low - 30.0 { short } else { [low, high] })
}

/// A longitude as it is written within one turn from `start`.
pub fn east_of(start: f64, longitude: f64) -> f64 {
    longitude - 360.0 * ((longitude - start) / 360.0).floor()
}

/// Mean and (population) standard deviation.
#[derive(Debug, Clone, Copy)]
pub struct Moments {
    pub mean: f64,
    pub sd: f64,
}

impl Moments {
    /// Works on differences from the first value, in units of the largest, so that neither 1e9 + 0.001 nor 1e-200
    /// loses its digits and a constant has exactly no spread.
    pub fn of(values: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        let first = values.clone().next()?;
        let reach = values.clone().fold(0.0, |reach: f64, value| reach.max((value - first).abs()));
        if reach == 0.0 {
            return Some(Self { mean: first, sd: 0.0 });
        }
        let scaled = values.map(|value| (value - first) / reach);
        let (count, sum) = scaled.clone().fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
        let mean = sum / count;
        let variance = scaled.map(|value| (value - mean).powi(2)).sum::<f64>() / count;
        Some(Self { mean: first + mean * reach, sd: variance.sqrt() * reach })
    }

    /// The standard deviation. A constant has none, and takes a tenth of its size so that units still cancel; a
    /// constant zero takes `fallback`.
    pub fn spread_or(self, fallback: f64) -> f64 {
        [self.sd, 0.1 * self.mean.abs()].into_iter().find(|spread| spread.is_normal()).unwrap_or(fallback)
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
