//! The settings of a training run.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::require;

/// The most series in one step.
pub const MAX_BATCH: usize = 65_536;

/// The settings of a [`Trainer`](crate::Trainer). Start from the default and set what differs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrainOptions {
    /// The number of steps of Adam. The default is 5,000.
    pub steps: u64,
    /// The number of series in each step. The default is 32.
    pub batch: usize,
    /// The seed that, with a step's number, fixes the series of that step. The default is 0.
    pub seed: u64,
    /// The learning rate at its peak. The default is 0.001.
    pub rate: f64,
    /// Whether the rate rises over the first 2% of the steps and then falls to zero along a cosine. The default is
    /// true.
    pub decay: bool,
    /// The greatest norm of a gradient: a larger one is scaled down to it. `None` switches clipping off. The default is
    /// 1.
    pub clip: Option<f64>,
}

impl Default for TrainOptions {
    fn default() -> Self {
        Self { steps: 5000, batch: 32, seed: 0, rate: 1e-3, decay: true, clip: Some(1.0) }
    }
}

impl TrainOptions {
    /// Fails if a setting is out of range.
    pub(super) fn check(&self) -> Result<()> {
        let Self { steps, batch, rate, .. } = *self;
        require!((1..1 << 40).contains(&steps), Config, "training takes 1 to 2^40 steps, not {steps}");
        require!(
            (1..=MAX_BATCH).contains(&batch),
            Config,
            "a batch takes 1 to {MAX_BATCH} series, not {batch}"
        );
        for (name, value) in [("learning rate", rate), ("clipping norm", self.clip.unwrap_or(1.0))] {
            require!(value > 0.0 && value.is_finite(), Config, "the {name} must be positive, not {value}");
        }
        Ok(())
    }

    /// Returns the learning rate of a step, counted from 0.
    pub(super) fn rate_at(&self, step: u64) -> f64 {
        if !self.decay {
            return self.rate;
        }
        let (step, steps) = (step as f64, self.steps as f64);
        let rising = ((step + 1.0) / (0.02 * steps)).min(1.0);
        self.rate * rising * 0.5 * (1.0 + (std::f64::consts::PI * step / steps).cos())
    }

    /// Returns the number of steps from one report to the next.
    pub(super) fn report_every(&self) -> u64 {
        (self.steps / 100).clamp(20, 2000)
    }
}
