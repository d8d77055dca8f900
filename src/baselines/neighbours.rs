//! Predictions from the nearest known points.

use super::{Known, in_units, squared_distance};

/// Straight lines between the known points of one x column, level beyond the ends. Values at one x are averaged.
/// With no known point, every result is NaN.
pub fn interpolate(known: &Known, at: &[f64]) -> Vec<f64> {
    #[derive(Clone, Copy)]
    struct Point {
        x: f64,
        y: f64,
    }
    let mut points: Vec<Point> = known.x.iter().zip(&known.y).map(|(&x, &y)| Point { x, y }).collect();
    points.sort_by(|a, b| a.x.total_cmp(&b.x));
    let average =
        |same: &[Point]| Point { y: same.iter().map(|p| p.y).sum::<f64>() / same.len() as f64, ..same[0] };
    let points: Vec<Point> = points.chunk_by(|a, b| a.x == b.x).map(average).collect();
    let value = |&x: &f64| {
        let (below, above) = points.split_at(points.partition_point(|point| point.x <= x));
        match (below.last(), above.first()) {
            (Some(a), Some(b)) => a.y + (b.y - a.y) * ((x - a.x) / (b.x - a.x)),
            (a, b) => a.or(b).map_or(f64::NAN, |end| end.y),
        }
    };
    at.iter().map(value).collect()
}

/// The mean of the `count` nearest known values, each weighted by its inverse distance, which is measured in `units`
/// for each x column. With no known point, every result is NaN.
pub fn nearest_mean(known: &Known, at: &[f64], count: usize, units: &[f64]) -> Vec<f64> {
    let x = in_units(&known.x, units);
    let tree = Tree::new(&x, known.columns);
    let value = |place: &[f64]| {
        let (sum, weights) = tree.nearest(place, count).iter().fold((0.0, 0.0), |(sum, weights), near| {
            let weight = 1.0 / (near.squared_distance.sqrt() + 1e-12);
            (sum + weight * known.y[near.point], weights + weight)
        });
        sum / weights
    };
    in_units(at, units).chunks(known.columns).map(value).collect()
}

/// A k-d tree: the middle of each range of `order` splits it along one column, the columns taken in turn.
pub struct Tree<'a> {
    x: &'a [f64],
    columns: usize,
    /// Points near each other here are near each other in x.
    pub order: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Near {
    pub squared_distance: f64,
    pub point: usize,
}

struct Search<'a> {
    place: &'a [f64],
    count: usize,
    /// Nearest first.
    found: Vec<Near>,
    visits: usize,
}

impl<'a> Tree<'a> {
    /// With many columns a search would visit every point, so it settles for the nearest of this many.
    const MOST_VISITS: usize = 1024;

    pub fn new(x: &'a [f64], columns: usize) -> Self {
        let mut order: Vec<usize> = (0..x.len() / columns).collect();
        let mut ranges = vec![(&mut order[..], 0)];
        while let Some((range, column)) = ranges.pop() {
            if range.len() > 1 {
                let along = |point: &usize| x[point * columns + column];
                let (below, _, above) =
                    range.select_nth_unstable_by(range.len() / 2, |a, b| along(a).total_cmp(&along(b)));
                ranges.extend([below, above].map(|half| (half, (column + 1) % columns)));
            }
        }
        Self { x, columns, order }
    }

    /// Up to `count` points, nearest first.
    pub fn nearest(&self, place: &[f64], count: usize) -> Vec<Near> {
        let mut search = Search { place, count, found: Vec::with_capacity(count + 1), visits: 0 };
        self.visit(&self.order, 0, &mut search);
        search.found
    }

    fn visit(&self, range: &[usize], column: usize, search: &mut Search) {
        let (below, [point, above @ ..]) = range.split_at(range.len() / 2) else { return };
        let own = &self.x[point * self.columns..][..self.columns];
        let (offset, next) = (search.place[column] - own[column], (column + 1) % self.columns);
        let (near, far) = if offset < 0.0 { (below, above) } else { (above, below) };
        self.visit(near, next, search);

        let distance = squared_distance(own, search.place);
        search.found.insert(
            search.found.partition_point(|other| other.squared_distance <= distance),
            Near { squared_distance: distance, point: *point },
        );
        search.found.truncate(search.count);
        search.visits += 1;
        let reach = search.found.get(search.count - 1).map_or(f64::INFINITY, |last| last.squared_distance);
        if offset * offset < reach && search.visits < Self::MOST_VISITS {
            self.visit(far, next, search);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Random;

    use super::*;

    #[test]
    fn interpolation_averages_repeats_and_is_level_outside() {
        let known = Known { columns: 1, x: vec![4.0, 0.0, 4.0], y: vec![8.0, 1.0, 10.0] };
        assert_eq!(interpolate(&known, &[-1.0, 0.0, 1.0, 4.0, 9.0]), [1.0, 1.0, 3.0, 9.0, 9.0]);
    }

    #[test]
    fn nearer_neighbours_weigh_more_in_the_given_units() {
        let known = Known { columns: 2, x: vec![1.0, 0.0, 0.0, 30.0, 4.0, 0.0], y: vec![4.0, 8.0, 100.0] };
        approx::assert_abs_diff_eq!(
            nearest_mean(&known, &[0.0, 0.0], 2, &[1.0, 10.0])[0],
            5.0,
            epsilon = 1e-9
        );
    }

    #[test]
    fn the_tree_finds_what_a_full_search_finds() {
        let mut random = Random::new(1, 0);
        for columns in 1..=3 {
            let x: Vec<f64> = (0..500 * columns).map(|_| random.normal()).collect();
            let tree = Tree::new(&x, columns);
            for place in x.chunks(columns).take(40) {
                let mut all: Vec<_> = x
                    .chunks(columns)
                    .zip(0..)
                    .map(|(x, point)| Near { squared_distance: squared_distance(x, place), point })
                    .collect();
                all.sort_by(|a, b| a.squared_distance.total_cmp(&b.squared_distance));
                assert_eq!(tree.nearest(place, 7), all[..7]);
            }
        }
    }
}
