//! Seeded random numbers that are the same on every platform.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

/// A seeded generator (PCG). Training hands one to [`Source::draw`](crate::Source::draw).
#[derive(Debug, Clone)]
pub struct Random(Pcg64Mcg);

impl Random {
    /// Returns the generator for one `stream` of a `seed`. Streams are independent of each other.
    pub fn new(seed: u64, stream: u64) -> Self {
        let scrambled: u64 = Pcg64Mcg::seed_from_u64(seed).random();
        Self(Pcg64Mcg::seed_from_u64(scrambled ^ stream))
    }

    /// Returns a draw from the uniform distribution on `low..high`.
    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.random::<f64>()
    }

    /// Returns a draw from the standard normal distribution.
    pub fn normal(&mut self) -> f64 {
        self.0.sample(rand_distr::StandardNormal)
    }

    /// Returns a uniform whole number from `low` to `high`, both included, or `low` if `high` is below it.
    pub fn integer(&mut self, low: usize, high: usize) -> usize {
        self.0.random_range(low as u64..=high.max(low) as u64) as usize
    }

    /// Returns `count` different numbers below `length` in random order, or all of them if there are fewer.
    pub fn choose(&mut self, count: usize, length: usize) -> Vec<usize> {
        rand::seq::index::sample(&mut self.0, length, count.min(length)).into_vec()
    }

    /// Returns true with this probability.
    #[doc(hidden)]
    pub fn chance(&mut self, probability: f64) -> bool {
        self.uniform(0.0, 1.0) < probability
    }

    /// Returns a number in `low..high` whose logarithm is uniform.
    pub(crate) fn log_uniform(&mut self, low: f64, high: f64) -> f64 {
        self.uniform(low.ln(), high.ln()).exp()
    }

    /// Returns a count from `low` to `high` whose logarithm is about uniform, so that every order of magnitude occurs.
    #[doc(hidden)]
    pub fn log_integer(&mut self, low: usize, high: usize) -> usize {
        let shifted = self.log_uniform(low as f64 + 1.0, high as f64 + 2.0);
        (shifted as usize).saturating_sub(1).clamp(low, high.max(low))
    }
}
