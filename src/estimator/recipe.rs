//! The settings that a series is fitted with.

use std::borrow::Cow;

use super::series::Inputs;
use super::views::General;
use crate::Config;
use crate::predict::Limits;

/// What the estimator is told about a table before it is fitted.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// The periods of the cycles in x's unit, or `None` to find them. An empty list switches trends off too.
    pub periods: Option<Vec<f64>>,
    /// Whether x is a time, whose cycles are likely to follow the calendar.
    pub in_seconds: bool,
    /// The number of helpers that follow the model's x columns in a row of inputs.
    pub helpers: usize,
    /// Whether the user named the helpers. If not, they are simply all the table's columns.
    pub named_helpers: bool,
    /// For each output, the helper that is the same column as that output, if there is one.
    pub helper_of_output: Vec<Option<usize>>,
    /// The bounds or the angular range of each output.
    pub limits: Vec<Limits>,
}

impl Settings {
    /// Returns the limits of an output. One that is not listed has none.
    pub fn limits(&self, output: usize) -> Limits {
        self.limits.get(output).copied().unwrap_or_default()
    }

    /// Returns the helper that is the same column as an output, and so must not be used to predict it.
    pub(super) fn helper_of_output(&self, output: usize) -> Option<usize> {
        self.helper_of_output.get(output).copied().flatten()
    }
}

/// The model and the settings that are needed to [fit](Self::fit) a series. A row of its x holds the model's x columns
/// and then the helpers.
pub struct Recipe {
    pub settings: Settings,
    pub(super) config: Config,
    pub(super) general: General,
}

/// The settings for fitting one part of an output.
pub struct Task<'a> {
    pub settings: &'a Settings,
    pub general: &'a General,
    /// The x columns that are the longitude and the latitude, if there are any.
    pub sphere: Option<[usize; 2]>,
    /// The helpers that this output may use.
    pub helpers: Vec<usize>,
    /// Whether the values are indicators: 1 where a class has a certain label, and 0 elsewhere.
    pub is_label: bool,
    /// The share of the full amount of fitting, from 0 to 1. Each output of a wide table gets less.
    pub effort: f64,
}

impl Recipe {
    /// Returns `None` unless the model takes any columns. A trained model has learned its table already.
    pub fn new(model: &crate::Model, settings: &Settings) -> Option<Self> {
        let config = Some(model.config()).filter(|config| config.takes_any_columns())?.clone();
        Some(Self { settings: settings.clone(), config, general: General::new(model) })
    }

    /// Interprets `values` as rows of x columns and helpers.
    pub(super) fn inputs<'a>(&self, values: &'a [f64]) -> Inputs<'a> {
        Inputs { values, width: self.config.x.len() + self.settings.helpers, columns: self.config.x.len() }
    }

    /// Returns the rows of x without their helpers.
    pub fn places<'a>(&self, values: &'a [f64]) -> Cow<'a, [f64]> {
        if self.settings.helpers == 0 {
            return values.into();
        }
        let inputs = self.inputs(values);
        Vec::from_iter((0..inputs.len()).flat_map(|row| inputs.target(row).x).copied()).into()
    }
}
