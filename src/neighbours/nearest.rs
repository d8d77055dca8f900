//! A plain nearest-neighbour search on the k-d tree, with no values, cells or rings.

use super::tree::{Rings, Tree, pair};
use crate::model::neighbours::{MOST_NEIGHBOURS, MOST_X_COLUMNS};

/// With many columns a search would visit every point, so it settles for the nearest in about so many nodes.
const BUDGET: usize = 100;

/// A set of points, indexed for finding those nearest to any place.
pub struct Nearest {
    tree: Tree,
    x: Vec<f64>,
    columns: usize,
    /// The points' indices in the tree's order. Points that are near each other in it are near each other in x, and
    /// every aligned run of a power of two of them is one box.
    pub order: Vec<usize>,
}

/// One point that a search has found.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Near {
    pub squared_distance: f64,
    pub point: usize,
}

impl Nearest {
    /// Indexes `x`, which is `[points, columns]`. If there are more columns than the tree has room for, it takes the
    /// first.
    pub fn new(x: Vec<f64>, columns: usize) -> Self {
        let dimensions = columns.min(MOST_X_COLUMNS + 1);
        let mut rows = Vec::with_capacity(x.len() / columns * (dimensions + 2));
        for (point, x) in x.chunks(columns).enumerate() {
            rows.extend(x[..dimensions].iter().chain(&[point as f64, 0.0]));
        }
        let tree = Tree::new(dimensions, rows, |_| [1.0, 0.0]);
        // A point's number stands in for its value.
        let number = |entry: usize| {
            tree.point(entry)[dimensions].iter().map(|&part| f64::from(part)).sum::<f64>() as usize
        };
        Self { order: (0..tree.len()).map(number).collect(), tree, x, columns }
    }

    /// Returns an order of the points in which those that follow each other are near each other. With one column, that
    /// is their sorted order.
    pub fn spatial_order(x: &[f64], columns: usize) -> Vec<usize> {
        if columns > 1 {
            return Self::new(x.into(), columns).order;
        }
        let mut order = Vec::from_iter(0..x.len());
        order.sort_by(|&a, &b| x[a].total_cmp(&x[b]));
        order
    }

    /// Returns up to `count` points, nearest to `place` first. `count` must be from 1 to [`MOST_NEIGHBOURS`].
    pub fn to(&self, place: &[f64], count: usize) -> Vec<Near> {
        let mut pairs = [[0.0; 2]; MOST_X_COLUMNS + 1];
        pairs.iter_mut().zip(place).for_each(|(coordinate, &x)| *coordinate = pair(x));
        let near = if self.columns > self.tree.dimensions { MOST_NEIGHBOURS } else { count };
        let found = self
            .tree
            .search(&pairs[..self.tree.dimensions], Rings { near, outer: 0, levels: 0, budget: BUDGET });
        let near = |entry: usize| {
            let x = &self.x[self.order[entry] * self.columns..][..self.columns];
            Near {
                squared_distance: x.iter().zip(place).map(|(a, b)| (a - b) * (a - b)).sum(),
                point: self.order[entry],
            }
        };
        let mut all = Vec::from_iter(found.points().map(near));
        all.sort_by(|a, b| a.squared_distance.total_cmp(&b.squared_distance));
        all.truncate(count);
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    #[test]
    fn it_finds_what_a_full_search_finds() {
        let mut random = Random::new(1, 0);
        for (columns, count) in [(1, 500), (2, 500), (3, 500), (30, 70)] {
            let x: Vec<f64> = (0..count * columns).map(|_| random.normal()).collect();
            let nearest = Nearest::new(x.clone(), columns);
            for place in x.chunks(columns).take(40) {
                let squared = |x: &[f64]| x.iter().zip(place).map(|(a, b)| (a - b) * (a - b)).sum();
                let all =
                    x.chunks(columns).zip(0..).map(|(x, point)| Near { squared_distance: squared(x), point });
                let mut all = Vec::from_iter(all);
                all.sort_by(|a, b| a.squared_distance.total_cmp(&b.squared_distance));
                assert_eq!(nearest.to(place, 7), all[..7]);
            }
        }
    }
}
