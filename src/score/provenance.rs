//! Records where in a table a case's targets come from, for residuals and for scores by distance, lead or series.

use crate::table::{DAY, significant};

/// The origin of one case in a table.
#[derive(Clone, Default)]
pub struct Provenance {
    /// The series' number among the schema's names.
    pub series: usize,
    /// The number of this split of the series, from 0.
    pub draw: usize,
    /// The value that the first x is measured from: the start of a window, or else 0.
    pub start: f64,
    /// Each target's number among the keys of the option `groups`. The list is empty without that option.
    pub groups: Vec<usize>,
    /// The distance from each target to the nearest reading in the context, as `[outputs][targets]`. The list is empty
    /// in a forecast.
    pub distances: Vec<Vec<f64>>,
    pub forecast: Option<Forecast>,
}

/// What is needed to score a case as a forecast.
#[derive(Clone)]
pub struct Forecast {
    /// The last time that the forecast may see.
    pub origin: f64,
    /// Each target's number of steps after the origin.
    pub leads: Vec<usize>,
    /// The denominator of each output's MASE: the mean absolute error of a naive forecast before the origin.
    pub naive_errors: Vec<f64>,
}

impl Provenance {
    /// Returns a target's distance to the nearest reading of an output. It is `None` in a forecast, and where the
    /// context has no such reading.
    pub fn distance(&self, target: usize, output: usize) -> Option<f64> {
        self.distances.get(output).map(|distances| distances[target]).filter(|distance| !distance.is_nan())
    }
}

/// The unit of the distances between targets and readings.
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
