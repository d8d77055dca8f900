//! The mean curve that series share: a weighted sum of Matern bumps at some knots, by generalised least squares.
//!
//! The curve is itself a Gaussian process seen through its knots, so the weights have the prior N(0, scale² K⁻¹), with
//! K the bumps at the knots. Length and scale are those of a few that have the greatest evidence.

use crate::data::gp::Kernel;
use crate::statistics::dot;

use super::{Covariance, Known, Posterior, squared_distance};

const KNOTS: usize = 48;
/// In spreads of x within a series.
const LENGTHS: [f64; 3] = [0.4, 1.2, 4.0];
/// In spreads of y.
const SCALES: [f64; 4] = [0.03, 0.15, 0.5, 1.5];

#[derive(Default)]
pub struct Trend {
    knots: Vec<Vec<f64>>,
    length: f64,
    weights: Vec<f64>,
}

impl Trend {
    /// `pieces` have a point each at least.
    pub fn fit(pieces: &[Known], covariance: &Covariance) -> Self {
        let knots = far_apart(pieces);
        let fits: Vec<Posterior> = pieces.iter().map(|piece| covariance.given(piece)).collect();
        let y: Vec<f64> = fits.iter().flat_map(|fit| fit.whitened.iter().copied()).collect();
        let (mut greatest, mut best_length, mut weights) = (f64::NEG_INFINITY, 0.0, Vec::new());
        for length in LENGTHS {
            // Each knot's bump at every point, whitened like y, so that plain least squares applies.
            let whitened = |knot: &Vec<f64>| {
                let one = |(piece, fit): (&Known, &Posterior)| {
                    fit.whiten(|i| bump(knot, piece.place(i), length), piece.len())
                };
                pieces.iter().zip(&fits).flat_map(one).collect()
            };
            let basis: Vec<Vec<f64>> = knots.iter().map(whitened).collect();
            let right: Vec<f64> = basis.iter().map(|column| dot(column, &y)).collect();
            let gram: Vec<Vec<f64>> = (0..basis.len())
                .map(|i| basis[..=i].iter().map(|other| dot(&basis[i], other)).collect())
                .collect();
            for scale in SCALES {
                let jitter = |i, j| if i == j { 1e-6 } else { 0.0 };
                let prior = |i: usize, j: usize| {
                    (bump(&knots[i], &knots[j], length) + jitter(i, j)) / (scale * scale)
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

    pub fn at(&self, place: &[f64]) -> f64 {
        self.knots
            .iter()
            .zip(&self.weights)
            .map(|(knot, weight)| weight * bump(knot, place, self.length))
            .sum()
    }

    pub fn taken_from(&self, mut known: Known) -> Known {
        known.y.iter_mut().zip(known.x.chunks(known.columns)).for_each(|(y, place)| *y -= self.at(place));
        known
    }
}

fn bump(knot: &[f64], place: &[f64], length: f64) -> f64 {
    Kernel::Matern32.correlation(squared_distance(knot, place).sqrt(), length)
}

/// Places of the data, each the furthest from those before it.
fn far_apart(pieces: &[Known]) -> Vec<Vec<f64>> {
    let places = pieces.iter().flat_map(|piece| piece.x.chunks(piece.columns));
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
