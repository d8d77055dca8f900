//! A mixture of Gaussians for each number: means, raw sigmas and logits, each `[components, numbers]`.

use std::ops::Range;

use super::gaussian::Gaussian;
use crate::Distribution;
use crate::model::Unit;

/// The head that gives each of `numbers` outputs a mixture of `components` Gaussians.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mixture {
    pub numbers: usize,
    pub components: usize,
}

impl Mixture {
    /// Returns the columns of the means, the raw sigmas and the logits.
    pub fn columns(self) -> Range<usize> {
        0..3 * self.components * self.numbers
    }

    /// Returns the columns of the mean, the sigma and the weight of each component of a number.
    #[inline]
    pub fn places(self, number: usize) -> impl Iterator<Item = [usize; 3]> + Clone {
        let part = self.components * self.numbers;
        let means = (0..self.components).map(move |component| number + component * self.numbers);
        means.map(move |mean| [mean, part + mean, 2 * part + mean])
    }

    /// Writes each component's mean and sd in the data's units, and its weight, to `row`.
    pub fn to_units(self, floor: f64, frame: &[Unit], outputs: &[f32], row: &mut [f64]) {
        for (number, &unit) in frame.iter().enumerate() {
            let top = self.places(number).map(|[.., logit]| outputs[logit]).fold(f32::MIN, f32::max);
            let mut total = 0.0;
            for [mean, sigma, logit] in self.places(number) {
                [row[mean], row[sigma]] = Gaussian::in_units(floor, unit, outputs[mean], outputs[sigma]);
                row[logit] = f64::from((outputs[logit] - top).exp());
                total += row[logit];
            }
            self.places(number).for_each(|[.., weight]| row[weight] /= total);
        }
    }

    /// Writes a distribution into a row of predictions, as the reverse of [`Self::distribution`]. If it has too few
    /// components, the first is repeated with no weight.
    #[inline]
    pub fn put(self, row: &mut [f64], number: usize, distribution: &Distribution) {
        let components = distribution.parameters();
        for (index, [mean, sd, weight]) in self.places(number).enumerate() {
            [row[mean], row[sd], row[weight]] =
                components.get(index).copied().unwrap_or([components[0][0], components[0][1], 0.0]);
        }
    }

    /// Returns the distribution of one number in a row of predictions.
    #[inline]
    pub fn distribution(self, row: &[f64], number: usize, log: bool) -> Distribution {
        Distribution::mixture(
            self.places(number).map(|[mean, sd, weight]| [row[mean], row[sd], row[weight]]),
            log,
        )
    }
}
