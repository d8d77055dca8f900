//! One Gaussian for each number: the means, then the raw sigmas.

use std::ops::Range;

use crate::model::Unit;
use crate::{Distribution, Normal};

/// Below this, `ln(1 + x)` equals x to all of an f32's digits, while `1 + x` would round some of them away.
const LINEAR_BELOW: f64 = 1e-8;

/// The head that gives each of `numbers` outputs one Gaussian.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gaussian {
    pub numbers: usize,
}

impl Gaussian {
    /// Returns the columns of the means and the raw sigmas.
    pub fn columns(self) -> Range<usize> {
        0..2 * self.numbers
    }

    /// Writes each number's mean and sd to `row`, in the data's units.
    pub fn to_units(self, floor: f64, frame: &[Unit], outputs: &[f32], row: &mut [f64]) {
        for (mean, &unit) in frame.iter().enumerate() {
            let sigma = self.numbers + mean;
            [row[mean], row[sigma]] = Self::in_units(floor, unit, outputs[mean], outputs[sigma]);
        }
    }

    /// Returns one Gaussian's mean and sd in the data's units, from the decoder's mean and raw sigma.
    #[inline]
    pub fn in_units(floor: f64, unit: Unit, mean: f32, raw: f32) -> [f64; 2] {
        // In f64 this logarithm keeps all of an f32's digits, and is far quicker than `ln_1p`.
        let small = f64::from((-raw.abs()).exp());
        let softplus =
            f64::from(raw.max(0.0)) + if small < LINEAR_BELOW { small } else { (1.0 + small).ln() };
        [
            (unit.centre + unit.spread * f64::from(mean)).clamp(f64::MIN, f64::MAX),
            (unit.spread * (floor + (1.0 - floor) * softplus)).min(f64::MAX),
        ]
    }

    /// Returns the distribution of one number in a row of predictions.
    pub fn distribution(self, row: &[f64], number: usize, log: bool) -> Distribution {
        Normal::new(row[number], row[self.numbers + number], log).into()
    }
}
