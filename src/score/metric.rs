//! Lists the metrics that reports show, and formats their values.

use super::tally::{Estimate, Tally};

/// A score that reports show, such as the RMSE.
pub struct Metric {
    /// The metric's name in the JSON and in the table.
    pub key: &'static str,
    /// The metric's heading in the text.
    pub title: &'static str,
    /// A function that takes the metric from a tally, or gives `None` where it does not apply.
    pub of: fn(&Tally) -> Option<Estimate>,
    /// A function that formats its first argument, a value or its error, to the precision that suits the second, the
    /// value.
    style: fn(f64, f64) -> String,
}

pub const LOG_LIKELIHOOD: Metric = Metric {
    key: "log_likelihood",
    title: "log-likelihood",
    of: |t| t.log_likelihood.estimate(),
    style: decimals,
};
pub const RMSE: Metric = Metric { key: "rmse", title: "RMSE", of: Tally::rmse, style: four_digits };
pub const COVERAGE_90: Metric =
    Metric { key: "coverage_90", title: "% in 90% band", of: |t| t.coverage[1].estimate(), style: percent };
pub const ACCURACY: Metric =
    Metric { key: "accuracy", title: "% correct", of: |t| t.accuracy.estimate(), style: percent };
pub const MASE: Metric = Metric { key: "mase", title: "MASE", of: |t| t.mase.estimate(), style: decimals };
pub const BIAS: Metric = Metric { key: "bias", title: "bias", of: |t| t.bias.estimate(), style: four_digits };
const CRPS: Metric = Metric { key: "crps", title: "CRPS", of: |t| t.crps.estimate(), style: four_digits };
/// The metrics that the text shows for forecasts, where all of them would not fit on a line.
pub const FORECAST_METRICS: [Metric; 7] = [LOG_LIKELIHOOD, RMSE, CRPS, MASE, BIAS, COVERAGE_90, ACCURACY];
/// All metrics, in the order of their columns.
pub const METRICS: [Metric; 10] = [
    LOG_LIKELIHOOD,
    RMSE,
    CRPS,
    Metric { key: "coverage_50", title: "% in 50% band", of: |t| t.coverage[0].estimate(), style: percent },
    COVERAGE_90,
    Metric { key: "coverage_95", title: "% in 95% band", of: |t| t.coverage[2].estimate(), style: percent },
    ACCURACY,
    Metric {
        key: "calibration_error",
        title: "% calibration error",
        of: Tally::calibration_error,
        style: percent,
    },
    MASE,
    BIAS,
];

/// Formats `number` to three decimals, unless `value` is so large that four digits say enough.
fn decimals(number: f64, value: f64) -> String {
    if value.abs() < 100.0 { format!("{number:.3}") } else { four_digits(number, value) }
}

/// Formats `number` to the fourth significant digit of `value`, or with an exponent if that is very large or small.
fn four_digits(number: f64, value: f64) -> String {
    match if value == 0.0 { 0 } else { value.abs().log10().floor() as i32 } {
        power @ -4..=6 => format!("{number:.*}", (3 - power).max(0) as usize),
        _ => format!("{number:.2e}"),
    }
}

fn percent(number: f64, _: f64) -> String {
    format!("{:.1}", 100.0 * number)
}

impl Metric {
    /// Formats an estimate as its value ± its standard error.
    pub fn show(&self, Estimate { value, standard_error }: Estimate) -> String {
        let error = standard_error.map(|error| format!(" ± {}", (self.style)(error, value)));
        (self.style)(value, value) + &error.unwrap_or_default()
    }

    /// Formats a tally's value with its standard error. The text is empty where the metric does not apply.
    pub fn cell(&self, tally: &Tally) -> String {
        (self.of)(tally).map(|estimate| self.show(estimate)).unwrap_or_default()
    }

    /// Formats a tally's value without its standard error, if the metric applies.
    pub fn value_text(&self, tally: &Tally) -> Option<String> {
        (self.of)(tally).map(|Estimate { value, .. }| (self.style)(value, value))
    }
}
