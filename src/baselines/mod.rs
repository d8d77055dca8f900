//! The simple methods that a CNP is compared with: interpolation, nearest neighbours, counting labels and a Gaussian
//! process. Each works on one output and any number of x columns, at a cost that is about linear in the points.

mod bfgs;
mod fit;
mod gp;
mod neighbours;
mod posterior;
mod pyramid;
mod trend;

use crate::Points;
use fit::Covariance;
pub use gp::Gp;
pub use neighbours::{interpolate, nearest_mean, surrounding_mean};
pub use posterior::Posterior;

/// The points of one series that have a value for one output.
#[derive(Clone, Debug)]
pub struct Known {
    /// The number of x columns.
    pub columns: usize,
    /// The places, as `[points, columns]`.
    pub x: Vec<f64>,
    pub y: Vec<f64>,
}

impl Known {
    pub fn new(columns: usize) -> Self {
        Self { columns, x: Vec::new(), y: Vec::new() }
    }

    /// Collects the `points` that have a value for an output. They have this many x `columns`.
    pub fn of(points: Points, columns: usize, output: usize) -> Self {
        let mut known = Self::new(columns);
        known.extend(points, output);
        known
    }

    /// Appends the `points` that have a value for an output.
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

    /// Borrows the points, as a series with one output.
    pub fn points(&self) -> Points<'_> {
        Points { x: &self.x, y: &self.y }
    }

    /// Returns the x columns of a point.
    pub fn place(&self, point: usize) -> &[f64] {
        &self.x[point * self.columns..][..self.columns]
    }

    /// Returns the points at these indices.
    pub fn select(&self, points: &[usize]) -> Self {
        let x = points.iter().flat_map(|&point| self.place(point)).copied().collect();
        Self { columns: self.columns, x, y: points.iter().map(|&point| self.y[point]).collect() }
    }
}

/// Returns each label's share of those `seen`. One more observation is spread over the labels as `prior`, so that no
/// label is impossible.
pub fn label_shares(seen: impl IntoIterator<Item = f64>, prior: &[f64]) -> Vec<f64> {
    let mut counts = prior.to_vec();
    seen.into_iter().for_each(|label| counts[label as usize] += 1.0);
    let total: f64 = counts.iter().sum();
    counts.iter().map(|count| count / total).collect()
}

fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// Returns the rows of x with each column divided by its unit.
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
