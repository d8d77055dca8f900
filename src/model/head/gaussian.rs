//! One Gaussian for each number: the means, then the raw sigmas.

use std::ops::Range;

use crate::model::Frame;
use crate::{Distribution, Normal};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gaussian {
    pub numbers: usize,
}

impl Gaussian {
    pub fn columns(self) -> Range<usize> {
        0..2 * self.numbers
    }

    pub fn to_units(self, floor: f64, frame: &Frame, outputs: &[f32], row: &mut [f64]) {
        for (number, unit) in frame.y.iter().enumerate() {
            let raw = outputs[self.numbers + number];
            let softplus = f64::from(raw.max(0.0) + (-raw.abs()).exp().ln_1p());
            row[number] = (unit.centre + unit.spread * f64::from(outputs[number])).clamp(f64::MIN, f64::MAX);
            row[self.numbers + number] = (unit.spread * (floor + (1.0 - floor) * softplus)).min(f64::MAX);
        }
    }

    pub fn distribution(self, row: &[f64], number: usize, log: bool) -> Distribution {
        Normal::new(row[number], row[self.numbers + number], log).into()
    }
}
