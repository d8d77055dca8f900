//! What one could do without a CNP: interpolation, nearest neighbours, counting labels and a Gaussian process.
//! Each works on one output and any number of x columns, at a cost that is about linear in the points.

mod fit;
mod gp;
mod neighbours;
mod pyramid;
mod trend;

use crate::Points;
use fit::Covariance;
pub use gp::{Gp, Posterior};
pub use neighbours::{interpolate, nearest_mean, surrounding_mean};

/// The points of one series that have a value for one output.
#[derive(Clone, Debug)]
pub struct Known {
    pub columns: usize,
    /// `[points, columns]`
    pub x: Vec<f64>,
    pub y: Vec<f64>,
}

impl Known {
    pub fn new(columns: usize) -> Self {
        Self { columns, x: Vec::new(), y: Vec::new() }
    }

    pub fn of(points: Points, columns: usize, output: usize) -> Self {
        let mut known = Self::new(columns);
        known.extend(points, output);
        known
    }

    pub fn extend(&mut self, points: Points, output: usize) {
        let Some(outputs) = points.y.len().checked_div(points.x.len() / self.columns) else { return };
        for (x, y) in points.x.chunks(self.columns).zip(points.y.chunks(outputs)) {
            if !y[output].is_nan() {
                self.x.extend_from_slice(x);
                self.y.push(y[output]);
            }
        }
    }

    pub fn len(&self) -> usize {
        self.y.len()
    }

    pub fn points(&self) -> Points<'_> {
        Points { x: &self.x, y: &self.y }
    }

    pub fn place(&self, point: usize) -> &[f64] {
        &self.x[point * self.columns..][..self.columns]
    }

    pub fn select(&self, points: &[usize]) -> Self {
        let x = points.iter().flat_map(|&point| self.place(point)).copied().collect();
        Self { columns: self.columns, x, y: points.iter().map(|&point| self.y[point]).collect() }
    }
}

/// Each label's share of `seen` and of one more observation, which is spread as `prior` so that none is impossible.
pub fn label_shares(seen: impl IntoIterator<Item = f64>, prior: &[f64]) -> Vec<f64> {
    let mut counts = prior.to_vec();
    seen.into_iter().for_each(|label| counts[label as usize] += 1.0);
    let total: f64 = counts.iter().sum();
    counts.iter().map(|count| count / total).collect()
}

fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// Rows of x with each column divided by its unit.
fn in_units(x: &[f64], units: &[f64]) -> Vec<f64> {
    x.iter().zip(units.iter().cycle()).map(|(x, unit)| x / unit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unseen_label_keeps_its_share_of_the_prior() {
        assert_eq!(label_shares([0.0, 0.0, 1.0], &[0.5, 0.25, 0.25]), [0.625, 0.3125, 0.0625]);
    }
}
