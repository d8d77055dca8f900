//! How far apart the points of a record are.

use crate::model::Moments;
use crate::statistics::quantile;

/// A distance is a multiple of the step if it is within this many steps of one. Months differ by a tenth.
const WHOLE_TOLERANCE: f64 = 0.12;

/// The spacing of a record's points along x.
#[derive(Debug, Clone, Copy)]
pub struct Spacing {
    /// The usual distance from one point to the next, in x's unit.
    pub step: f64,
    /// Whether at least four in five of the distances are whole multiples of the step.
    pub even: bool,
}

impl Spacing {
    /// Returns the spacing of `x`, which is in order, or `None` if it has fewer than two distinct values.
    pub fn of(x: &[f64]) -> Option<Self> {
        let steps: Vec<f64> = x.windows(2).map(|pair| pair[1] - pair[0]).filter(|&step| step > 0.0).collect();
        let mean_within = |low: f64, high: f64| {
            Moments::of(steps.iter().copied().filter(|step| (low..=high).contains(step)))
                .map(|moments| moments.mean)
        };
        // Months differ by a tenth, and most of a record's steps may span a gap.
        let [short, median] = [0.2, 0.5].map(|share| quantile(steps.clone(), share));
        let step = mean_within(0.85 * short, 1.15 * short)?;
        let is_whole = |distance: &&f64| {
            (*distance / step - (*distance / step).round().max(1.0)).abs() < WHOLE_TOLERANCE
        };
        let even = steps.iter().filter(is_whole).count() * 10 >= steps.len() * 8;
        Some(Self { step: if even { step } else { mean_within(0.0, 8.0 * median)? }, even })
    }
}
