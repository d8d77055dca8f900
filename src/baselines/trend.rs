//! The mean curve that series share. It is a weighted sum of Matern basis functions at some knots, fitted by
//! generalised least squares.
//!
//! The curve is itself a Gaussian process seen through its knots, so the weights have the prior N(0, scale² K⁻¹), where
//! K holds the basis functions at the knots. The length and the scale are chosen from a small grid by marginal
//! likelihood.

use crate::data::gp::Kernel;
use crate::statistics::dot;

use super::{Covariance, Known, Posterior, squared_distance};

const KNOTS: usize = 48;
/// The length scales that are tried, in spreads of x within a series.
const LENGTHS: [f64; 3] = [0.4, 1.2, 4.0];
/// The prior sds of the curve that are tried, in spreads of y.
const SCALES: [f64; 4] = [0.03, 0.15, 0.5, 1.5];

/// A fitted mean curve. The default is zero everywhere.
#[derive(Default)]
pub struct Trend {
    knots: Vec<Vec<f64>>,
    length: f64,
    weights: Vec<f64>,
}

impl Trend {
    /// Fits the curve to `subsamples` whose residuals have this `covariance`. Each must have a point.
    pub fn fit(subsamples: &[Known], covariance: &Covariance) -> Self {
        let knots = far_apart(subsamples);
        let fits: Vec<Posterior> = subsamples.iter().map(|subsample| covariance.given(subsample)).collect();
        let y: Vec<f64> = fits.iter().flat_map(|fit| fit.whitened.iter().copied()).collect();
        let (mut greatest, mut best_length, mut weights) = (f64::NEG_INFINITY, 0.0, Vec::new());
        for length in LENGTHS {
            // Each knot's basis function is whitened like y, so that ordinary least squares applies.
            let whitened = |knot: &Vec<f64>| {
                let one = |(subsample, fit): (&Known, &Posterior)| {
                    fit.whiten(|i| basis_function(knot, subsample.place(i), length), subsample.len())
                };
                subsamples.iter().zip(&fits).flat_map(one).collect()
            };
            let basis: Vec<Vec<f64>> = knots.iter().map(whitened).collect();
            let right: Vec<f64> = basis.iter().map(|column| dot(column, &y)).collect();
            let gram: Vec<Vec<f64>> = (0..basis.len())
                .map(|i| basis[..=i].iter().map(|other| dot(&basis[i], other)).collect())
                .collect();
            for scale in SCALES {
                let jitter = |i, j| if i == j { 1e-6 } else { 0.0 };
                let prior = |i: usize, j: usize| {
                    (basis_function(&knots[i], &knots[j], length) + jitter(i, j)) / (scale * scale)
                };
                let solved = Posterior::new(&right, |i, j| gram[i][j] + prior(i, j));
                let evidence =
                    solved.misfit() - solved.log_volume() + Posterior::new(&right, prior).log_volume();
                if evidence > greatest {
                    (greatest, best_length, weights) = (evidence, length, solved.weights());
                }
            }
        }
        Self { knots, length: best_length, weights }
    }

    /// Returns the curve's value at a place.
    pub fn at(&self, place: &[f64]) -> f64 {
        self.knots
            .iter()
            .zip(&self.weights)
            .map(|(knot, weight)| weight * basis_function(knot, place, self.length))
            .sum()
    }

    /// Subtracts the curve from the values of some points.
    pub fn taken_from(&self, mut known: Known) -> Known {
        known.y.iter_mut().zip(known.x.chunks(known.columns)).for_each(|(y, place)| *y -= self.at(place));
        known
    }
}

fn basis_function(knot: &[f64], place: &[f64], length: f64) -> f64 {
    Kernel::Matern32.correlation(squared_distance(knot, place).sqrt(), length)
}

/// Chooses the knots among the data's places, each as far as possible from those before it.
fn far_apart(subsamples: &[Known]) -> Vec<Vec<f64>> {
    let places = subsamples.iter().flat_map(|subsample| subsample.x.chunks(subsample.columns));
    let mut places: Vec<(&[f64], f64)> = places.map(|place| (place, f64::INFINITY)).collect();
    let mut knots = Vec::new();
    while let Some(&(knot, distance)) = places.iter().max_by(|(_, a), (_, b)| a.total_cmp(b))
        && distance > 0.0
        && knots.len() < KNOTS
    {
        places.iter_mut().for_each(|(place, nearest)| *nearest = nearest.min(squared_distance(place, knot)));
        knots.push(knot.to_vec());
    }
    knots
}
