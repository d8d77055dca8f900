//! The predicted distribution of one number, whatever head gave it.

use std::f64::consts::{PI, SQRT_2};

use libm::{erf, erfc};

use super::Normal;
use crate::Random;

/// The predicted distribution of one number, in the data's units.
#[derive(Debug, Clone, PartialEq)]
pub struct Distribution(Normal);

impl From<Normal> for Distribution {
    fn from(normal: Normal) -> Self {
        Self(normal)
    }
}

impl Distribution {
    /// The expected value.
    pub fn mean(&self) -> f64 {
        self.0.mean()
    }

    /// The standard deviation.
    pub fn sd(&self) -> f64 {
        self.0.sd()
    }

    /// The probability of a value up to `value`.
    pub fn cdf(&self, value: f64) -> f64 {
        if self.0.log && value <= 0.0 { 0.0 } else { standard_cdf(self.0.z(value)) }
    }

    /// The value below which `probability` lies. NaN unless that is between 0 and 1.
    pub fn quantile(&self, probability: f64) -> f64 {
        self.at(standard_quantile(probability))
    }

    /// The natural logarithm of the density at `value`.
    pub fn log_density(&self, value: f64) -> f64 {
        if self.0.log && value <= 0.0 { f64::NEG_INFINITY } else { self.0.log_density(value) }
    }

    /// A random value.
    pub fn draw(&self, random: &mut Random) -> f64 {
        self.at(random.normal())
    }

    /// The quantile that `z` is of the standard normal. It is positive if every value is.
    pub(crate) fn at(&self, z: f64) -> f64 {
        let value = self.0.at(z);
        if self.0.log && value == 0.0 { f64::MIN_POSITIVE } else { value }
    }

    /// The Gaussian with this mean and standard deviation.
    pub(crate) fn normal(&self) -> Normal {
        self.0
    }

    /// The standard deviation on the model's own scale: of the logarithm, where that is modelled.
    pub(crate) fn scale(&self) -> f64 {
        self.0.scale
    }

    /// The log density of `value` or, if that lies further out, of the value `most` standard deviations along.
    pub(crate) fn log_density_within(&self, value: f64, most: f64) -> f64 {
        self.0.log_density(self.0.at(self.0.z(value).clamp(-most, most)))
    }

    /// The probability of the narrowest central band that holds `value`.
    pub(crate) fn level(&self, value: f64) -> f64 {
        erf(self.0.z(value) / SQRT_2).abs()
    }

    /// ∫ (F(t) - [t ≥ truth])² dt in closed form, with 2 Φ(t) - 1 = erf(t / √2).
    pub(crate) fn crps(&self, truth: f64) -> f64 {
        let (z, sigma) = (self.0.z(truth), self.0.scale);
        if self.0.log {
            truth * erf(z / SQRT_2) - self.mean() * (erfc((sigma - z) / SQRT_2) - erfc(sigma / 2.0))
        } else {
            sigma * (z * erf(z / SQRT_2) + ((-0.5 * z * z).exp() * SQRT_2 - 1.0) / PI.sqrt())
        }
    }
}

fn standard_cdf(z: f64) -> f64 {
    erfc(-z / SQRT_2) / 2.0
}

/// By bisection in the lower tail, where the distribution function keeps its digits.
pub fn standard_quantile(probability: f64) -> f64 {
    let (tail, mut low, mut high) = (probability.min(1.0 - probability), -40.0f64, 0.0);
    for _ in 0..64 {
        let z = low.midpoint(high);
        if standard_cdf(z) < tail { low = z } else { high = z }
    }
    match tail {
        0.5 => 0.0,
        _ if tail > 0.0 => high.copysign(probability - 0.5),
        _ => f64::NAN,
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    fn examples() -> [Distribution; 2] {
        [Normal::new(1.0, 2.0, false), Normal::new(0.5, 0.6, true)].map(Distribution::from)
    }

    #[test]
    fn every_figure_is_its_integral() {
        const STEP: f64 = 1e-4;
        for (distribution, truth) in examples().iter().zip([3.5, 1.2]) {
            let places = || (-200_000..600_000).map(|i| (f64::from(i) + 0.5) * STEP);
            let expect = |f: &dyn Fn(f64) -> f64| {
                places().map(|t| f(t) * distribution.log_density(t).exp() * STEP).sum::<f64>()
            };
            let crps = places().map(|t| (distribution.cdf(t) - f64::from(t >= truth)).powi(2) * STEP).sum();
            let (mean, below) = (expect(&|t| t), expect(&|t| f64::from(t < truth)));
            assert_abs_diff_eq!(distribution.mean(), mean, epsilon = 1e-4);
            assert_abs_diff_eq!(distribution.sd(), expect(&|t| (t - mean).powi(2)).sqrt(), epsilon = 1e-4);
            assert_abs_diff_eq!(distribution.cdf(truth), below, epsilon = 1e-4);
            assert_abs_diff_eq!(distribution.level(truth), (2.0 * below - 1.0).abs(), epsilon = 1e-4);
            assert_abs_diff_eq!(distribution.crps(truth), crps, epsilon = 1e-4);
        }
    }

    #[test]
    fn quantiles_and_draws_follow_the_distribution_function() {
        for distribution in examples() {
            let mut random = Random::new(1, 0);
            let draws: Vec<f64> = (0..20_000).map(|_| distribution.draw(&mut random)).collect();
            for probability in [1e-6, 0.05, 0.5, 0.8] {
                let value = distribution.quantile(probability);
                assert_abs_diff_eq!(distribution.cdf(value), probability, epsilon = 1e-9);
                let below = draws.iter().filter(|&&draw| draw <= value).count();
                assert_abs_diff_eq!(below as f64 / 20_000.0, probability, epsilon = 0.01);
            }
            assert!([0.0, 1.0, -1.0, f64::NAN].iter().all(|&p| distribution.quantile(p).is_nan()));
        }
    }
}
