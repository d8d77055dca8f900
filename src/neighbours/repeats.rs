//! A context's points, with the readings that are repeated at one place merged into one point.
//!
//! Otherwise a station with many readings would fill every neighbourhood around it. Under a Gaussian process, their
//! mean, number and sum of squares are sufficient statistics.

use rayon::prelude::*;

use super::sphere::lift;
use crate::model::Moments;
use crate::model::neighbours::NeighbourShape;
use crate::{Config, Points};

/// The places that have a value of one output, in an order that does not depend on the one given.
pub struct MergedPoints {
    /// Each point's coordinates and then its mean value, as `[points, dimensions + 1]`.
    pub rows: Vec<f64>,
    /// The points whose readings differ, in the order of `rows`.
    pub repeats: Vec<Repeats>,
}

/// Several readings at one point.
pub struct Repeats {
    pub point: usize,
    pub count: usize,
    /// The readings' standard deviation about their mean, with `count` as the divisor.
    pub sd: f64,
}

impl MergedPoints {
    /// Sorts the context's points that have this output by x, and merges those at the same x.
    pub fn new(config: &Config, context: Points, output: usize) -> Self {
        let (columns, outputs) = (config.x.len(), config.y.len());
        let x = |point: u32| &context.x[point as usize * columns..][..columns];
        let y = |point: u32| context.y[point as usize * outputs + output];
        let mut order =
            Vec::from_iter((0..(context.x.len() / columns) as u32).filter(|&point| !y(point).is_nan()));
        order.par_sort_unstable_by(|&a, &b| {
            x(a).partial_cmp(x(b)).unwrap_or(std::cmp::Ordering::Equal).then(y(a).total_cmp(&y(b)))
        });
        let mut rows = Vec::with_capacity(order.len() * (NeighbourShape::of(config).dimensions + 1));
        let mut repeats = Vec::new();
        for (point, readings) in order.chunk_by(|&a, &b| x(a) == x(b)).enumerate() {
            lift(x(readings[0]), config.sphere, &mut rows);
            let value = |&reading: &u32| config.y[output].warp(y(reading));
            // A row that is merely there twice says nothing of the noise.
            let differ = y(readings[0]) != y(readings[readings.len() - 1]);
            match differ.then(|| Moments::of(readings.iter().map(value))).flatten() {
                Some(Moments { mean, sd }) => {
                    rows.push(mean);
                    repeats.push(Repeats { point, count: readings.len(), sd });
                }
                None => rows.push(value(&readings[0])),
            }
        }
        Self { rows, repeats }
    }
}
