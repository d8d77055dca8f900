//! Guides: cycles, trends and helper columns, which neighbours cannot see. `docs/guides.md` has the method.
//!
//! A guide is known at the context and at the targets. The network predicts what it leaves, and it is added back.

mod band;
mod cycles;
mod estimator;
mod helpers;
mod hidden;
mod learn;
mod periods;
mod record;
mod study;
mod trend;
mod way;

pub use band::Z_90;
pub use estimator::{Estimator, Findings, Kept, Unguided};
pub use record::{Spacing, spikes};

use crate::predict::Limits;

/// What is known of a table beforehand.
#[derive(Debug, Clone, Default)]
pub struct Guides {
    /// `None` to find them. With none, no trend is looked for either.
    pub periods: Option<Vec<f64>>,
    /// Whether x is a time, whose cycles are likely to follow the calendar.
    pub in_seconds: bool,
    /// How many helpers follow the model's x columns in a row of inputs.
    pub helpers: usize,
    /// Whether the user named them, or they are all the table's columns.
    pub named_helpers: bool,
    /// For each output, the helper that is its own column.
    pub own: Vec<Option<usize>>,
    /// For each output.
    pub limits: Vec<Limits>,
    /// Whether the verb is `fill`.
    pub filling: bool,
}

impl Guides {
    fn finds_trend(&self) -> bool {
        self.periods.as_ref().is_none_or(|periods| !periods.is_empty())
    }

    /// Whether the band is tried on hidden parts even with no guide. With three or more x columns the network's own is
    /// often too narrow.
    fn tries_band(&self, inputs: record::Inputs) -> bool {
        self.filling || (inputs.columns > 2 && inputs.len() >= 200)
    }

    pub fn limits(&self, output: usize) -> Limits {
        self.limits.get(output).copied().unwrap_or_default()
    }
}
