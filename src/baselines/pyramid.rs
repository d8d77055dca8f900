//! Finds neighbours at every scale. The nearest points alone may all lie on one survey line, in one borehole or at one
//! station.

use super::Known;
use crate::neighbours::Nearest;

/// Each level keeps one in this many of the points of the level below.
const THINNING: usize = 4;

/// Ever sparser subsets of some points, each with a search tree.
pub struct Pyramid {
    /// The indices of each level's points and the search tree over them, from all points to the fewest.
    levels: Vec<(Vec<usize>, Nearest)>,
}

impl Pyramid {
    /// Builds levels until the top one has at most `top` points.
    pub fn new(known: &Known, top: usize) -> Self {
        let level = |points: Vec<usize>| {
            let nearest = Nearest::new(known.select(&points).x, known.columns);
            (points, nearest)
        };
        // The tree's order keeps near points together, so a stride through it thins them evenly.
        let thinned = |(points, nearest): &(Vec<usize>, Nearest)| {
            let kept = nearest.order.iter().step_by(THINNING).map(|&index| points[index]);
            (points.len() > top).then(|| level(kept.collect()))
        };
        Self { levels: std::iter::successors(Some(level((0..known.len()).collect())), thinned).collect() }
    }

    /// Returns the indices of the `nearest` points to a place, and of up to `further` points from each higher level, in
    /// ascending order.
    pub fn around(&self, place: &[f64], nearest: usize, further: usize) -> Vec<usize> {
        let mut found = Vec::new();
        for (level, (points, search)) in self.levels.iter().enumerate() {
            let count = if level == 0 { nearest } else { further };
            found.extend(search.to(place, count).iter().map(|near| points[near.point]));
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}
