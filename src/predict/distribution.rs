//! The predicted distribution of one number, whatever head gave it.

use std::f64::consts::{LN_2, PI, SQRT_2};

use libm::{erf, erfc};

use super::{Limits, Normal};
use crate::Random;
use crate::model::config::MAX_COMPONENTS;
use crate::model::extent;

/// A Gaussian with less than this weight is rare. `moments.wgsl` has the same constant.
const RARE: f64 = 0.1;
/// The most that a rare Gaussian's width adds to the sd in quadrature, as a share of the other Gaussians' sd.
/// `moments.wgsl` has the same constant.
const RARE_SHARE: f64 = 0.3;
/// The standard normal's quantile at 99%.
const Z_99: f64 = 2.326;
/// In the moments of a log-normal mixture, values are capped at this many times the median. That is the 99% quantile of
/// a log-normal whose logarithm has an sd of 1.46.
const MOST_MEDIANS: f64 = 30.0;
/// With less than this probability between its bounds, a distribution counts as lying wholly beyond them.
const NEGLIGIBLE_PROBABILITY: f64 = 0.02;

/// Returns how far a Gaussian of this weight counts as a common one: 1 from [`RARE`] up, and falling steeply to 0
/// below.
/// `moments.wgsl` has the same function.
#[inline]
fn trust(weight: f64) -> f64 {
    (weight * RARE.recip()).min(1.0).powi(4)
}

/// The predicted distribution of one number, in the data's units: a [`Normal`], or a mixture of several.
///
/// In an [`Overview`](crate::Overview) it may have bounds. The probability beyond a bound is then a point mass on that
/// bound.
#[derive(Clone, PartialEq)]
pub struct Distribution {
    /// Each Gaussian's mean, standard deviation and weight.
    components: [[f64; 3]; MAX_COMPONENTS],
    count: usize,
    /// Whether the Gaussians describe the value's natural logarithm.
    log: bool,
    limits: Limits,
    /// Values above this are capped at it when the mean and the standard deviation are computed.
    cap: f64,
}

impl From<Normal> for Distribution {
    fn from(normal: Normal) -> Self {
        Self::mixture([[normal.location, normal.scale, 1.0]], normal.log)
    }
}

impl Distribution {
    /// Builds a mixture from each Gaussian's mean, standard deviation and weight. The weights must sum to 1.
    #[inline]
    pub(crate) fn mixture(components: impl IntoIterator<Item = [f64; 3]>, log: bool) -> Self {
        let mut all =
            Self { components: Default::default(), count: 0, log, limits: Limits::None, cap: f64::INFINITY };
        for component in components {
            all.components[all.count] = component;
            all.count += 1;
        }
        all
    }

    /// Returns this distribution with these limits. An angle is shifted by whole turns until its mean lies within them.
    pub(crate) fn within(&self, limits: Limits) -> Self {
        let mut held = self.clone();
        held.hold_within(limits);
        held
    }

    /// Applies [`within`](Self::within) in place, which saves a copy for each of millions of targets.
    pub(crate) fn hold_within(&mut self, limits: Limits) {
        // A log-normal's mean grows as exp(sd² / 2), so without a cap one wide Gaussian would dominate the mean.
        let cap = if self.log && self.count > 1 {
            self.at(Z_99).min(MOST_MEDIANS * self.at(0.0))
        } else {
            self.cap
        };
        if let Limits::Around { .. } = limits {
            *self = self.mapped(limits.hold(self.mean()) - self.mean(), 1.0);
        }
        (self.limits, self.cap) = (limits, cap);
    }

    /// Returns each Gaussian's mean, standard deviation and weight.
    #[inline]
    pub(crate) fn parameters(&self) -> &[[f64; 3]] {
        &self.components[..self.count]
    }

    /// Returns one Gaussian's mean and standard deviation after the bounds and the cap are applied to its values.
    #[inline]
    fn moments(&self, normal: Normal) -> [f64; 2] {
        match self.limits {
            Limits::Between([low, high]) => Limits::Between([low, high.min(self.cap).max(low)]),
            _ if self.cap.is_finite() => Limits::Between([0.0, self.cap]),
            limits => limits,
        }
        .moments(normal)
    }

    /// Returns whether it has bounds, and its Gaussians put almost no probability between them.
    pub(crate) fn is_all_beyond(&self) -> bool {
        let free = Self { limits: Limits::None, ..*self };
        let Limits::Between([low, high]) = self.limits else { return false };
        free.cdf(high) - free.cdf(low) < NEGLIGIBLE_PROBABILITY
    }

    /// Returns it without an angle's wrapping, so that a plotted band stays in one piece.
    pub(crate) fn unwrapped(self) -> Self {
        if let Limits::Around { .. } = self.limits { Self { limits: Limits::None, ..self } } else { self }
    }

    /// Returns the distribution of `shift + scale * value`. For a log-normal, `value` is the logarithm.
    #[inline]
    pub(crate) fn mapped(&self, shift: f64, scale: f64) -> Self {
        let mut mapped = self.clone();
        for [mean, sd, _] in &mut mapped.components[..self.count] {
            (*mean, *sd) = (shift + scale * *mean, scale * *sd);
        }
        mapped
    }

    /// Returns the blend whose parameters lie `share` of the way to those of `other`, Gaussian by Gaussian. It is then
    /// shifted so that its mean lies that share of the way too.
    pub(crate) fn blend(&self, other: &Self, share: f64) -> Self {
        let between = |a: f64, b: f64| (1.0 - share) * a + share * b;
        let mut blend = self.clone();
        for (parameter, other) in
            blend.components.as_flattened_mut().iter_mut().zip(other.components.as_flattened())
        {
            *parameter = between(*parameter, *other);
        }
        blend.mapped(between(self.mean(), other.mean()) - blend.mean(), 1.0)
    }

    /// Returns `value` or, for an angle, its equivalent that is nearest to the first Gaussian's mean.
    pub(crate) fn near(&self, value: f64) -> f64 {
        self.limits.near(value, self.components[0][0])
    }

    /// Returns each Gaussian of the mixture with its weight. The weights sum to 1.
    pub fn components(&self) -> impl Iterator<Item = (Normal, f64)> + Clone {
        let part = |&[location, scale, weight]: &[f64; 3]| (Normal::new(location, scale, self.log), weight);
        self.components[..self.count].iter().map(part)
    }

    /// Returns the Gaussian, if there is just one and it has no bounds.
    #[inline]
    fn single_gaussian(&self) -> Option<Normal> {
        let is_one = self.count == 1 && !matches!(self.limits, Limits::Between(_));
        self.components().next().filter(|_| is_one).map(|(normal, _)| normal)
    }

    /// Returns the sum over the Gaussians of each one's weight times `of` it.
    fn weighted_sum(&self, of: impl Fn(Normal) -> f64) -> f64 {
        self.components()
            .filter(|&(_, weight)| weight != 0.0)
            .map(|(normal, weight)| weight * of(normal))
            .sum()
    }

    /// Fills `each` with every Gaussian's mean and standard deviation within the limits, and its weight, and returns
    /// the part in use. The entry of a Gaussian with no weight is left as it is.
    #[inline(always)]
    fn each_moments<'a>(&self, each: &'a mut [[f64; 3]; MAX_COMPONENTS]) -> &'a mut [[f64; 3]] {
        for (moments, &[location, scale, weight]) in each.iter_mut().zip(self.parameters()) {
            if weight != 0.0 {
                let [mean, sd] = self.moments(Normal::new(location, scale, self.log));
                *moments = [mean, sd, weight];
            }
        }
        &mut each[..self.count]
    }

    /// Returns the mixture's mean, given the result of [`each_moments`](Self::each_moments).
    #[inline(always)]
    fn mean_of(&self, each: &[[f64; 3]]) -> f64 {
        // The sum starts from one of the means, so that equal means give exactly theirs.
        let first = self.limits.hold(Normal::new(self.components[0][0], 0.0, self.log).mean());
        let offset: f64 = each.iter().map(|[mean, _, weight]| weight * (mean - first)).sum();
        self.limits.hold((first + offset).clamp(f64::MIN, f64::MAX))
    }

    /// Returns the expected value.
    pub fn mean(&self) -> f64 {
        self.single_gaussian().map_or_else(
            || self.mean_of(self.each_moments(&mut Default::default())),
            |normal| self.limits.hold(normal.mean()),
        )
    }

    /// Returns the standard deviation.
    ///
    /// The width of a Gaussian with well under a tenth of the weight counts for little. A mixture keeps a rare and very
    /// wide Gaussian for outliers, which would otherwise hide the size of all other errors.
    pub fn sd(&self) -> f64 {
        self.mean_and_sd()[1]
    }

    /// Returns the [mean](Self::mean) and the [standard deviation](Self::sd), sharing the work between them.
    pub(crate) fn mean_and_sd(&self) -> [f64; 2] {
        if let Some(normal) = self.single_gaussian() {
            return [self.limits.hold(normal.mean()), normal.sd()];
        }
        let mut buffer = Default::default();
        let each = self.each_moments(&mut buffer);
        // Each Gaussian's mean becomes its distance from the mixture's. Dividing by the largest distance or sd keeps
        // the squares finite.
        let (mean, mut unit) = (self.mean_of(each), f64::MIN_POSITIVE);
        for [centre, sd, _] in each.iter_mut().filter(|[.., weight]| *weight != 0.0) {
            *centre = (self.limits.near(*centre, mean) - mean).abs().clamp(0.0, f64::MAX);
            unit = unit.max(*centre).max(*sd);
        }
        let (per_unit, mut usual, mut variance) = (unit.recip(), 0.0, 0.0);
        for [between, within, weight] in each.iter_mut() {
            (*between, *within) =
                (*weight * (*between * per_unit).powi(2), *weight * (*within * per_unit).powi(2));
            usual += trust(*weight) * (*between + *within);
        }
        for &mut [between, within, weight] in each {
            variance += between
                + if weight < RARE {
                    within.min(usual * (RARE_SHARE / (1.0 - trust(weight))).powi(2))
                } else {
                    within
                };
        }
        [mean, (unit * variance.sqrt()).clamp(0.0, f64::MAX)]
    }

    /// Returns it with each rare Gaussian narrowed to about the sd of the common ones together, or to its distance from
    /// the mean if that is greater.
    pub(crate) fn with_narrow_tails(&self) -> Self {
        let (mut tamed, mean) = (self.clone(), self.warped().mean());
        let part =
            |&[location, sd, weight]: &[f64; 3]| (trust(weight) * weight).sqrt() * sd.hypot(location - mean);
        let usual = self.components[..self.count].iter().map(part).fold(0.0, f64::hypot);
        for [location, sd, weight] in &mut tamed.components[..self.count] {
            *sd = sd.min((usual / (1.0 - trust(*weight))).max((*location - mean).abs()));
        }
        tamed
    }

    /// Returns the probability of a value up to and including `value`.
    pub fn cdf(&self, value: f64) -> f64 {
        match self.limits {
            _ if self.log && value <= 0.0 => 0.0,
            Limits::Between([low, _]) if value < low => 0.0,
            Limits::Between([_, high]) if value >= high => 1.0,
            _ => self.weighted_sum(|normal| standard_cdf(normal.z(value))),
        }
    }

    /// Returns the probability of a value over `value`. Unlike 1 minus the [`cdf`](Self::cdf), it stays accurate where
    /// that probability is tiny.
    pub fn chance_above(&self, value: f64) -> f64 {
        match self.limits {
            _ if self.components[0][0].is_nan() => f64::NAN,
            _ if self.log && value <= 0.0 => 1.0,
            Limits::Between([low, _]) if value < low => 1.0,
            Limits::Between([_, high]) if value >= high => 0.0,
            _ => self.weighted_sum(|normal| standard_cdf(-normal.z(value))).min(1.0),
        }
    }

    /// Returns the value at which the [`cdf`](Self::cdf) reaches `probability`, or NaN unless that is strictly between
    /// 0 and 1.
    pub fn quantile(&self, probability: f64) -> f64 {
        self.at(standard_quantile(probability))
    }

    /// Returns the natural logarithm of the density at `value`. Any bounds are ignored.
    pub fn log_density(&self, value: f64) -> f64 {
        if self.log && value <= 0.0 {
            f64::NEG_INFINITY
        } else {
            self.log_sum(|normal| normal.log_density(value))
        }
    }

    /// Returns a random value from this distribution.
    pub fn draw(&self, random: &mut Random) -> f64 {
        self.at(random.normal())
    }

    /// Returns the logarithm of the weighted sum of the Gaussians' densities, given the logarithm of each.
    fn log_sum(&self, log_density: impl Fn(Normal) -> f64) -> f64 {
        let terms = self.components().map(|(normal, weight)| weight.ln() + log_density(normal));
        let add = |a: f64, b: f64| if a == b { a + LN_2 } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() };
        terms.reduce(add).unwrap_or(f64::NAN)
    }

    /// Returns the quantile at the probability Φ(z). For a log-normal it never underflows to zero.
    pub(crate) fn at(&self, z: f64) -> f64 {
        let mut value = self.components[0][0] + z * self.components[0][1];
        if self.count > 1 && !value.is_nan() {
            // The mixture's quantile lies between those of its Gaussians. Solving in the nearer tail avoids rounding.
            let [mut low, mut high] =
                extent(self.components().map(|(normal, _)| normal.location + z * normal.scale))
                    .unwrap_or_default();
            let (side, tail) = (-z.signum(), standard_cdf(-z.abs()));
            // This is Newton's method, with bisection wherever a step would leave the bracket.
            let mut next = low.midpoint(high);
            for _ in 0..60 {
                value = next;
                let z = |normal: Normal| (value - normal.location) / normal.scale;
                let excess = side * (self.weighted_sum(|normal| standard_cdf(side * z(normal))) - tail);
                if excess.abs() <= 1e-12 * tail {
                    break;
                }
                if excess < 0.0 {
                    low = value
                } else {
                    high = value
                }
                let density = self.weighted_sum(|normal| (-0.5 * z(normal).powi(2)).exp() / normal.scale)
                    / (2.0 * PI).sqrt();
                next = Some(value - excess / density)
                    .filter(|next| low < *next && *next < high)
                    .unwrap_or(low.midpoint(high));
            }
        }
        let value = Normal::new(value, 0.0, self.log).at(0.0);
        self.limits.hold(if self.log && value == 0.0 { f64::MIN_POSITIVE } else { value })
    }

    /// Returns the Gaussian, or the log-normal, that has the same mean and standard deviation.
    pub(crate) fn normal(&self) -> Normal {
        self.single_gaussian().unwrap_or_else(|| {
            let [mean, sd] = self.mean_and_sd();
            let variance = (sd / mean).powi(2).ln_1p();
            if self.log {
                Normal::new(mean.ln() - variance / 2.0, variance.sqrt(), true)
            } else {
                Normal::new(mean, sd, false)
            }
        })
    }

    /// Returns the distribution on the model's scale: that of the logarithm where it is modelled, and with no limits.
    pub(crate) fn warped(&self) -> Self {
        Self { log: false, limits: Limits::None, cap: f64::INFINITY, ..*self }
    }

    /// Returns half the width of the central 68% band. For a Gaussian that is the sd, but heavy tails do not affect it.
    pub(crate) fn width(&self) -> f64 {
        self.single_gaussian().map_or_else(|| (self.at(1.0) - self.at(-1.0)) / 2.0, Normal::sd)
    }

    /// Returns the log density at `value`, after clamping that to the quantiles at z = ±`most`.
    pub(crate) fn log_density_within(&self, value: f64, most: f64) -> f64 {
        let held = match self.single_gaussian() {
            Some(normal) => normal.at(normal.z(value).clamp(-most, most)),
            None if self.level(value) > erf(most / SQRT_2) => self.at(most.copysign(value - self.mean())),
            None => value,
        };
        self.log_density(held)
    }

    /// Returns the probability of the narrowest central band that holds `value`.
    pub(crate) fn level(&self, value: f64) -> f64 {
        let side = self.weighted_sum(|normal| erf(normal.z(value) / SQRT_2));
        match self.limits {
            Limits::Between([low, high]) if (value <= low && side > 0.0) || (value >= high && side < 0.0) => {
                0.0
            }
            _ => side.abs(),
        }
    }

    /// Returns the continuous ranked probability score, ∫ (F(t) - [t ≥ truth])² dt = E|X - truth| - E|X - X'| / 2.
    ///
    /// Without bounds it has a closed form, which uses 2 Φ(t) - 1 = erf(t / √2).
    pub(crate) fn crps(&self, truth: f64) -> f64 {
        if let Limits::Between(bounds) = self.limits {
            let free = Self { limits: Limits::None, ..*self };
            return free.crps(truth) - free.squares_beyond(bounds);
        }
        if let Some(normal) = self.single_gaussian() {
            let (z, sigma) = (normal.z(truth), normal.scale);
            return if self.log {
                truth * erf(z / SQRT_2) - normal.mean() * (erfc((sigma - z) / SQRT_2) - erfc(sigma / 2.0))
            } else {
                sigma * (z * erf(z / SQRT_2) + ((-0.5 * z * z).exp() * SQRT_2 - 1.0) / PI.sqrt())
            };
        }
        let apart = |a: Normal, b: Normal| {
            let (gap, scale) = (a.location - b.location, a.scale.hypot(b.scale));
            let signed = |shift: f64| erf(shift / scale / SQRT_2);
            if self.log {
                a.mean() * signed(gap + a.scale * a.scale) + b.mean() * signed(b.scale * b.scale - gap)
            } else {
                gap * signed(gap) + scale * (2.0 / PI).sqrt() * (-0.5 * (gap / scale).powi(2)).exp()
            }
        };
        let truth = Normal::new(if self.log { truth.ln() } else { truth }, 0.0, self.log);
        self.weighted_sum(|a| apart(a, truth) - self.weighted_sum(|b| apart(a, b)) / 2.0)
    }

    /// Returns the part of the CRPS integral that lies beyond the bounds, by the midpoint rule.
    fn squares_beyond(&self, [low, high]: [f64; 2]) -> f64 {
        const STEPS: usize = 64;
        let integral = |from: f64, to: f64, level: f64| {
            let step = (to - from) / STEPS as f64;
            let square = |index: usize| (self.cdf(from + (index as f64 + 0.5) * step) - level).powi(2) * step;
            (0..STEPS).filter(|_| from < to).map(square).sum::<f64>()
        };
        integral(self.at(-3.5), low, 0.0) + integral(high, self.at(3.5), 1.0)
    }
}

impl std::fmt::Debug for Distribution {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.components()).finish()
    }
}

/// Returns Φ(z), the distribution function of the standard normal.
pub(super) fn standard_cdf(z: f64) -> f64 {
    erfc(-z / SQRT_2) / 2.0
}

/// Returns the standard normal's quantile, or NaN unless `probability` is strictly between 0 and 1. It bisects in the
/// lower tail, where the distribution function is accurate.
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

    fn examples() -> [Distribution; 4] {
        let mixed = |log| Distribution::mixture([[1.0, 0.2, 0.6], [-1.0, 0.5, 0.3], [0.5, 0.6, 0.1]], log);
        [Normal::new(1.0, 2.0, false).into(), Normal::new(0.5, 0.6, true).into(), mixed(false), mixed(true)]
    }

    #[test]
    fn every_figure_is_its_integral() {
        const STEP: f64 = 1e-4;
        for (distribution, truth) in examples().iter().zip([3.5, 1.2, 0.8, 2.5]) {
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
            assert_abs_diff_eq!(distribution.normal().sd(), distribution.sd(), epsilon = 1e-9);
            assert_abs_diff_eq!(distribution.normal().mean(), distribution.mean(), epsilon = 1e-9);
            assert_abs_diff_eq!(distribution.crps(truth), crps, epsilon = 1e-4);
        }
    }

    #[test]
    fn a_rare_and_wide_gaussian_shows_in_the_tails_but_hardly_in_the_sd() {
        let mixed = Distribution::mixture([[0.0, 1.0, 0.998], [0.0, 500.0, 0.002]], false);
        assert_abs_diff_eq!(mixed.sd(), 1.05, epsilon = 0.05);
        assert!(mixed.quantile(0.9999) > 500.0);
    }

    #[test]
    fn the_mean_of_a_wide_logarithm_stays_near_its_median() {
        for width in [0.5, 2.0, 5.0, 40.0, 1000.0] {
            let free = Distribution::mixture([[1.0, width, 0.5], [1.0, 1.2 * width, 0.5]], true);
            let cap = free.quantile(0.99).min(30.0 * 1f64.exp());
            let values = (0..20_000).map(|index| free.quantile((f64::from(index) + 0.5) / 2e4).min(cap));
            let (expected, held) = (crate::model::Moments::of(values).unwrap(), free.within(Limits::None));
            assert_abs_diff_eq!(held.mean(), expected.mean, epsilon = 0.01);
            assert_abs_diff_eq!(held.sd(), expected.sd, epsilon = 0.02);
        }
    }

    #[test]
    fn bounds_hold_what_lies_beyond_them() {
        for (free, bounds) in
            examples().iter().zip([[0.0, f64::INFINITY], [1.0, 2.5], [-1.0, 0.9], [-1.0, 3.0]])
        {
            let held = free.within(Limits::Between(bounds));
            let quantile =
                |index: i32| free.quantile((f64::from(index) + 0.5) / 4000.0).clamp(bounds[0], bounds[1]);
            let values: Vec<f64> = (0..4000).map(quantile).collect();
            let expect = |f: &dyn Fn(f64) -> f64| values.iter().map(|&value| f(value)).sum::<f64>() / 4000.0;
            let (mean, truth) = (expect(&|value| value), values[2500]);
            let crps = expect(&|a| (a - truth).abs() - expect(&|b| (a - b).abs()) / 2.0);
            assert_abs_diff_eq!(held.mean(), mean, epsilon = 2e-3);
            assert_abs_diff_eq!(held.sd(), expect(&|value| (value - mean).powi(2)).sqrt(), epsilon = 2e-3);
            assert_abs_diff_eq!(held.crps(truth), crps, epsilon = 2e-3);
            assert_eq!(held.quantile(0.5 / 4000.0), values[0]);
        }
        let far = Distribution::from(Normal::new(-50.0, 1.0, false)).within(Limits::Between([0.0, 1.0]));
        assert_eq!((far.mean(), far.sd() < 1e-6, far.level(0.0)), (0.0, true, 0.0));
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
