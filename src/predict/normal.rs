//! One Gaussian, of a value or of its logarithm.

/// A Gaussian distribution of one number or, for a column that is modelled as a logarithm, a log-normal one.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Normal {
    /// The Gaussian's mean.
    pub location: f64,
    /// The Gaussian's standard deviation.
    pub scale: f64,
    /// Whether the Gaussian describes the value's natural logarithm, and not the value itself.
    pub log: bool,
}

impl Normal {
    /// Returns the distribution with this mean and standard deviation. If `log` is set, they are those of the value's
    /// natural logarithm.
    pub fn new(location: f64, scale: f64, log: bool) -> Self {
        Self { location, scale, log }
    }

    /// Returns the expected value, in the data's units.
    #[inline]
    pub fn mean(self) -> f64 {
        self.at(if self.log { self.scale / 2.0 } else { 0.0 })
    }

    /// Returns the value's standard deviation, in the data's units.
    #[inline]
    pub fn sd(self) -> f64 {
        if self.log {
            (self.mean() * self.scale.powi(2).exp_m1().sqrt()).clamp(0.0, f64::MAX)
        } else {
            self.scale
        }
    }

    /// Returns the value that lies `z` standard deviations from the Gaussian's mean: 0 gives the median, and ±1.645 the
    /// 90% band.
    #[inline]
    pub fn at(self, z: f64) -> f64 {
        // Inlined, the exponential would be worked out for every value and then thrown away.
        #[inline(never)]
        fn exp(value: f64) -> f64 {
            value.exp()
        }
        let value = self.location + z * self.scale;
        if self.log { exp(value) } else { value }.clamp(f64::MIN, f64::MAX)
    }

    /// Returns how many standard deviations `value` lies from the Gaussian's mean. It is the inverse of
    /// [`at`](Self::at).
    #[inline]
    pub fn z(self, value: f64) -> f64 {
        (if self.log { value.ln() } else { value } - self.location) / self.scale
    }

    /// Returns the natural logarithm of the density at `value`, in the data's units.
    pub fn log_density(self, value: f64) -> f64 {
        let log_jacobian = if self.log { value.ln() } else { 0.0 };
        -0.5 * (self.z(value).powi(2) + std::f64::consts::TAU.ln()) - self.scale.ln() - log_jacobian
    }
}
