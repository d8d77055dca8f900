//! One Gaussian for each number: the means, then the raw sigmas.

use std::ops::Range;

use crate::model::Unit;
use crate::{Distribution, Normal};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gaussian {
    pub numbers: usize,
}

impl Gaussian {
    pub fn columns(self) -> Range<usize> {
        0..2 * self.numbers
    }

    pub fn to_units(self, floor: f64, frame: &[Unit], outputs: &[f32], row: &mut [f64]) {
        for (mean, &unit) in frame.iter().enumerate() {
            let sigma = self.numbers + mean;
            [row[mean], row[sigma]] = Self::in_units(floor, unit, outputs[mean], outputs[sigma]);
        }
    }

    #[inline]
    pub fn in_units(floor: f64, unit: Unit, mean: f32, raw: f32) -> [f64; 2] {
        // In f64 this logarithm keeps all of an f32's digits, and is far quicker than `ln_1p`.
        let small = f64::from((-raw.abs()).exp());
        let softplus = f64::from(raw.max(0.0)) + if small < 1e-8 { small } else { (1.0 + small).ln() };
        [
            (unit.centre + unit.spread * f64::from(mean)).clamp(f64::MIN, f64::MAX),
            (unit.spread * (floor + (1.0 - floor) * softplus)).min(f64::MAX),
        ]
    }

    pub fn distribution(self, row: &[f64], number: usize, log: bool) -> Distribution {
        Normal::new(row[number], row[self.numbers + number], log).into()
    }
}
