//! A mean and a standard deviation that keep their digits at any scale.

/// The mean and the population standard deviation of some values.
#[derive(Debug, Clone, Copy)]
pub struct Moments {
    pub mean: f64,
    pub sd: f64,
}

impl Moments {
    /// Returns the moments of `values`, or `None` if there are none.
    ///
    /// It works on differences from the first value, in units of the largest difference. So neither 1e9 + 0.001 nor
    /// 1e-200 loses its digits, and a constant has exactly no spread.
    pub fn of(values: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        let first = values.clone().next()?;
        let reach = values.clone().fold(0.0, |reach: f64, value| reach.max((value - first).abs()));
        if reach == 0.0 {
            return Some(Self { mean: first, sd: 0.0 });
        }
        let scaled = values.map(|value| (value - first) / reach);
        let (count, sum) = scaled.clone().fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
        let mean = sum / count;
        let variance = scaled.map(|value| (value - mean).powi(2)).sum::<f64>() / count;
        Some(Self { mean: first + mean * reach, sd: variance.sqrt() * reach })
    }

    /// Returns the standard deviation. For a constant it returns a tenth of its size, so that units still cancel, and
    /// for a constant zero it returns `fallback`.
    pub fn spread_or(self, fallback: f64) -> f64 {
        [self.sd, 0.1 * self.mean.abs()].into_iter().find(|spread| spread.is_normal()).unwrap_or(fallback)
    }
}
