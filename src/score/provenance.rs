//! Where in a table the targets of a case are from, for scores by distance, lead or series, and for residuals.

use crate::table::{DAY, significant};

#[derive(Clone, Default)]
pub struct Provenance {
    /// Its number among the schema's names.
    pub series: usize,
    /// Which split of the series it is, from 0.
    pub draw: usize,
    /// What the first x is measured from: the start of a window, or else 0.
    pub start: f64,
    /// Each target's number among the keys of `--groups`; empty without those.
    pub groups: Vec<usize>,
    /// For each output, each target's distance to the nearest value in the context; empty in a forecast.
    pub distances: Vec<Vec<f64>>,
    pub forecast: Option<Forecast>,
}

#[derive(Clone)]
pub struct Forecast {
    /// The last time that it may see.
    pub origin: f64,
    /// Each target's number of steps after the origin.
    pub leads: Vec<usize>,
    /// For each output, what MASE divides by: the mean absolute error of a naive forecast before the origin.
    pub naive_errors: Vec<f64>,
}

impl Provenance {
    /// Returns `None` in a forecast, or where the context has no value of the output.
    pub fn distance(&self, target: usize, output: usize) -> Option<f64> {
        self.distances.get(output).map(|distances| distances[target]).filter(|distance| !distance.is_nan())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DistanceUnit {
    Coordinates,
    #[serde(rename = "km")]
    Kilometres,
    Seconds,
    /// Each column is measured in its standard deviation.
    StandardDeviations,
}

impl DistanceUnit {
    /// Returns a distance to three digits, with its unit.
    pub fn show(self, distance: f64) -> String {
        let (size, unit) = match self {
            Self::Coordinates => (1.0, ""),
            Self::Kilometres => (1.0, " km"),
            Self::StandardDeviations => (1.0, " sd"),
            Self::Seconds => [(DAY, "d"), (3600.0, "h"), (60.0, "min")]
                .into_iter()
                .find(|(size, _)| distance >= *size)
                .unwrap_or((1.0, "s")),
        };
        crate::Axis::Number.text(significant(distance / size, 3)) + unit
    }
}
