//! A mixture of Gaussians for each number: means, raw sigmas and logits, each `[components, numbers]`.

use std::ops::Range;

use super::gaussian::Gaussian;
use crate::Distribution;
use crate::model::Unit;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mixture {
    pub numbers: usize,
    pub components: usize,
}

impl Mixture {
    pub fn columns(self) -> Range<usize> {
        0..3 * self.components * self.numbers
    }

    /// Where each component of a number has its mean, its sigma and its weight.
    pub fn places(self, number: usize) -> impl Iterator<Item = [usize; 3]> + Clone {
        let part = self.components * self.numbers;
        (number..part).step_by(self.numbers).map(move |mean| [mean, part + mean, 2 * part + mean])
    }

    pub fn to_units(self, floor: f64, frame: &[Unit], outputs: &[f32], row: &mut [f64]) {
        for (number, &unit) in frame.iter().enumerate() {
            let top = self.places(number).map(|[.., logit]| outputs[logit]).fold(f32::MIN, f32::max);
            let weight = |logit: usize| f64::from((outputs[logit] - top).exp());
            let total: f64 = self.places(number).map(|[.., logit]| weight(logit)).sum();
            for [mean, sigma, logit] in self.places(number) {
                [row[mean], row[sigma]] = Gaussian::in_units(floor, unit, outputs[mean], outputs[sigma]);
                row[logit] = weight(logit) / total;
            }
        }
    }

    pub fn distribution(self, row: &[f64], number: usize, log: bool) -> Distribution {
        Distribution::mixture(self.places(number).map(|places| places.map(|place| row[place])), log)
    }
}
