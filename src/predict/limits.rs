//! The values that an output can take.

use super::Normal;
use super::distribution::standard_cdf;

/// A Gaussian has no probability to speak of (1e-19) beyond this many standard deviations.
const TAIL_SDS: f64 = 9.0;
/// From this many standard deviations into the tail, a partial moment is taken from its asymptotic series.
const ASYMPTOTIC_SDS: f64 = 20.0;

/// The set of an output's possible values: any number, an interval, or one turn of an angle.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Limits {
    #[default]
    None,
    /// The least and greatest value. The probability beyond each is a point mass on it. Either may be infinite.
    Between([f64; 2]),
    /// An angle, which is written within one turn from `start`.
    Around { start: f64, turn: f64 },
}

impl Limits {
    /// Returns `value` clamped to the bounds or, for an angle, wrapped into its turn.
    pub fn hold(self, value: f64) -> f64 {
        match self {
            Self::None => value,
            Self::Between([low, high]) => value.clamp(low, high),
            Self::Around { start, turn } => start + (value - start).rem_euclid(turn) % turn,
        }
    }

    /// Returns `value` or, for an angle, its equivalent that is nearest to `centre`.
    pub fn near(self, value: f64, centre: f64) -> f64 {
        match self {
            Self::Around { turn, .. } => value - turn * ((value - centre) / turn).round(),
            Self::None | Self::Between(_) => value,
        }
    }

    /// Returns the mean and standard deviation of a Gaussian's values after they are clamped to any bounds.
    #[inline]
    pub fn moments(self, normal: Normal) -> [f64; 2] {
        match self {
            Self::Between(bounds) => self.moments_between(bounds, normal),
            Self::None | Self::Around { .. } => [normal.mean(), normal.sd()],
        }
    }

    fn moments_between(self, bounds: [f64; 2], normal: Normal) -> [f64; 2] {
        let Normal { location, scale, log } = normal;
        let [a, b] = bounds.map(|bound| normal.z(if log { bound.max(0.0) } else { bound }));
        if normal.mean().is_nan() || (a < -TAIL_SDS && b > TAIL_SDS + 2.0 * f64::from(log) * scale) {
            return [normal.mean(), normal.sd()];
        }
        // These are the first two moments of z or, for logarithms, of the value over its median.
        let beyond = [standard_cdf(a), standard_cdf(-b)];
        let (unit, ends, inside) = if log {
            let moment = |k: f64| partial_moment(k * scale, b) - partial_moment(k * scale, a);
            ([0.0, location.exp()], [a, b].map(|z| (z * scale).exp()), [moment(1.0), moment(2.0)])
        } else {
            let [a, b] = [a, b].map(|z| z.clamp(-TAIL_SDS, TAIL_SDS));
            let density = |z: f64| {
                if z.abs() == TAIL_SDS { 0.0 } else { (-0.5 * z * z).exp() / std::f64::consts::TAU.sqrt() }
            };
            let [at_a, at_b] = [density(a), density(b)];
            ([location, scale], [a, b], [at_a - at_b, 1.0 - beyond[0] - beyond[1] + a * at_a - b * at_b])
        };
        let [mut first, mut second] = inside;
        for (end, share) in ends.into_iter().zip(beyond).filter(|&(_, share)| share > 0.0) {
            (first, second) = (first + share * end, second + share * end * end);
        }
        let sd = unit[1] * (second - first * first).max(0.0).sqrt();
        [self.hold(unit[0] + unit[1] * first).min(f64::MAX), sd.min(f64::MAX)]
    }
}

/// Returns the integral of `e^(rate z)` times the standard normal density, from minus infinity to `end`.
fn partial_moment(rate: f64, end: f64) -> f64 {
    let short = rate - end;
    if short < ASYMPTOTIC_SDS {
        return (rate * rate / 2.0).exp() * standard_cdf(-short);
    }
    // Those two factors would overflow and underflow. This is the tail's asymptotic series.
    (end * (rate - end / 2.0)).exp() / (short + short.recip()) / std::f64::consts::TAU.sqrt()
}
