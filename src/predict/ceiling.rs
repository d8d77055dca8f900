//! The most that a draw of a chain may vary.
//!
//! A model that takes its scale from the neighbours reads it off the earlier draws, so one wild draw makes the next ones
//! wilder. But a target is no less certain for a drawn point at some distance than for a reading at that distance. So
//! its standard deviation is held to what targets have that are about as far from the readings.

use super::Predictions;
use crate::baselines::Tree;
use crate::guide::quantile;
use crate::model::Moments;

/// Of the targets that are about as far, the share that the ceiling is above: a map has calm and rough parts.
const SHARE: f64 = 0.9;

pub struct Ceiling {
    units: Vec<f64>,
    /// For each target, its distance from the readings.
    distances: Vec<f64>,
    /// The targets from near to far.
    ranked: Vec<usize>,
    /// `[targets, outputs]`, given the readings alone.
    sds: Vec<f64>,
}

impl Ceiling {
    /// `alone` are the predictions at `at` from the readings at `x`.
    pub fn new(x: &[f64], at: &[f64], columns: usize, alone: &Predictions, outputs: usize) -> Self {
        let spread = |column: usize| Moments::of(x.iter().chain(at).copied().skip(column).step_by(columns));
        let units = (0..columns).map(|column| spread(column).map_or(1.0, |own| own.spread_or(1.0))).collect();
        let sd = |index: usize| {
            alone.distribution(index / outputs, index % outputs).map_or(f64::NAN, |own| own.warped().sd())
        };
        let mut own = Self {
            units,
            distances: Vec::new(),
            ranked: Vec::from_iter(0..alone.len()),
            sds: (0..alone.len() * outputs).map(sd).collect(),
        };
        own.distances = own.distances(x, at);
        own.ranked.sort_by(|&a, &b| own.distances[a].total_cmp(&own.distances[b]));
        own
    }

    /// From each of `at` to the nearest of `x`. On a line both sides count: points a and b away tell as much of a random
    /// walk as one that is ab / (a + b) away.
    pub fn distances(&self, x: &[f64], at: &[f64]) -> Vec<f64> {
        if self.units.len() == 1 {
            let mut x = x.to_vec();
            x.sort_by(f64::total_cmp);
            let both = |&at: &f64| {
                let (before, after) = x.split_at(x.partition_point(|&own| own < at));
                let sides = before.last().into_iter().chain(after.first());
                sides.map(|own| (own - at).abs().recip()).fold(0.0, |sum, own| sum + own).recip()
            };
            return at.iter().map(both).collect();
        }
        let scaled =
            |x: &[f64]| Vec::from_iter(x.iter().zip(self.units.iter().cycle()).map(|(x, unit)| x / unit));
        let x = scaled(x);
        let tree = Tree::new(&x, self.units.len());
        let nearest = |at: &[f64]| {
            tree.nearest(at, 1).first().map_or(f64::INFINITY, |near| near.squared_distance.sqrt())
        };
        scaled(at).chunks(self.units.len()).map(nearest).collect()
    }

    /// For a target whose nearest draw is `distance` away.
    pub fn at(&self, target: usize, output: usize, distance: f64) -> f64 {
        let sd = |target: &usize| self.sds[target * (self.sds.len() / self.ranked.len()) + output];
        if distance >= self.distances[target] {
            return sd(&target);
        }
        let first = self.ranked.partition_point(|&own| self.distances[own] < 0.999 * distance);
        let last = self.ranked.partition_point(|&own| self.distances[own] <= 1.1 * distance).max(first + 1);
        let peers = &self.ranked[first..last.min(self.ranked.len())];
        quantile(peers.iter().step_by(peers.len().div_ceil(32).max(1)).map(sd).collect(), SHARE)
            .min(sd(&target))
    }
}
