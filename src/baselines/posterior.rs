//! Exact inference in a Gaussian process, by a Cholesky factorisation.

use crate::statistics::{cholesky, dot};

/// A zero-mean Gaussian process, conditioned on its values at some points.
pub struct Posterior {
    /// The Cholesky factor L of the points' covariance L Lᵀ, packed row by row.
    factor: Vec<f64>,
    /// The whitened values, L⁻¹ y.
    pub(super) whitened: Vec<f64>,
}

impl Posterior {
    /// Conditions on the values `y`. The `covariance` of two points includes the noise.
    pub fn new(y: &[f64], covariance: impl Fn(usize, usize) -> f64) -> Self {
        let mut posterior = Self { factor: cholesky(y.len(), covariance), whitened: Vec::new() };
        posterior.whitened = posterior.whiten(|point| y[point], y.len());
        posterior
    }

    /// Returns the mean and sd at a target that has this prior `variance`, and this `covariance` with each point.
    pub fn at(&self, variance: f64, covariance: impl Fn(usize) -> f64) -> (f64, f64) {
        let weights = self.whiten(covariance, self.whitened.len());
        (dot(&weights, &self.whitened), (variance - dot(&weights, &weights)).max(1e-12 * variance).sqrt())
    }

    /// Returns L⁻¹ times a vector.
    pub(super) fn whiten(&self, vector: impl Fn(usize) -> f64, size: usize) -> Vec<f64> {
        let mut solved = Vec::with_capacity(size);
        for index in 0..size {
            let row = self.row(index);
            solved.push((vector(index) - dot(&row[..index], &solved)) / row[index]);
        }
        solved
    }

    /// Returns (L Lᵀ)⁻¹ y.
    pub(super) fn weights(&self) -> Vec<f64> {
        let mut weights = self.whitened.clone();
        for index in (0..weights.len()).rev() {
            let row = self.row(index);
            let weight = weights[index] / row[index];
            weights[..index].iter_mut().zip(row).for_each(|(other, entry)| *other -= entry * weight);
            weights[index] = weight;
        }
        weights
    }

    /// Returns yᵀ (L Lᵀ)⁻¹ y / 2, the data's term of the negative log-likelihood.
    pub(super) fn misfit(&self) -> f64 {
        dot(&self.whitened, &self.whitened) / 2.0
    }

    /// Returns ln |L|, which is half the log determinant of the covariance.
    pub(super) fn log_volume(&self) -> f64 {
        (0..self.whitened.len()).map(|index| self.row(index)[index].ln()).sum()
    }

    fn row(&self, index: usize) -> &[f64] {
        &self.factor[index * (index + 1) / 2..][..=index]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_posterior_matches_a_worked_example() {
        // K = [[2, 1], [1, 2]] and k = [1, 0], so K⁻¹ k = [2, -1] / 3.
        let posterior = Posterior::new(&[3.0, 0.0], |i, j| if i == j { 2.0 } else { 1.0 });
        let (mean, sd) = posterior.at(2.0, |point| [1.0, 0.0][point]);
        let weights = posterior.weights();
        for (found, expected) in [(mean, 2.0), (sd * sd, 4.0 / 3.0), (weights[0], 2.0), (weights[1], -1.0)] {
            approx::assert_abs_diff_eq!(found, expected, epsilon = 1e-12);
        }
    }
}
