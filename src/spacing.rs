//! How far apart the points of a record are.

use crate::model::Moments;
use crate::statistics::quantile;

/// The usual distance from one point to the next, and whether nearly all are multiples of it.
#[derive(Debug, Clone, Copy)]
pub struct Spacing {
    pub step: f64,
    pub even: bool,
}

impl Spacing {
    /// `x` is in order. `None` if it has fewer than two values.
    pub fn of(x: &[f64]) -> Option<Self> {
        let steps: Vec<f64> = x.windows(2).map(|pair| pair[1] - pair[0]).filter(|&step| step > 0.0).collect();
        let mean_within = |low: f64, high: f64| {
            Moments::of(steps.iter().copied().filter(|step| (low..=high).contains(step))).map(|own| own.mean)
        };
        // Months differ by a tenth, and most of a record's steps may span a gap.
        let [short, median] = [0.2, 0.5].map(|share| quantile(steps.clone(), share));
        let step = mean_within(0.85 * short, 1.15 * short)?;
        let is_whole = |own: &&f64| (*own / step - (*own / step).round().max(1.0)).abs() < 0.12;
        let even = steps.iter().filter(is_whole).count() * 10 >= steps.len() * 8;
        Some(Self { step: if even { step } else { mean_within(0.0, 8.0 * median)? }, even })
    }
}
