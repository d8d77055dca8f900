//! The area that a map over the data covers: the convex hull of its readings.

use crate::Random;
use crate::model::extent;

/// The greatest number of places that are drawn from the bounding box for each one that is wanted.
const TRIES: usize = 50;

type Point = [f64; 2];

/// A convex hull. With three columns, it is the region that lies within the hull of each pair of them.
pub struct Hull {
    /// Each column's least and greatest value.
    ends: Vec<[f64; 2]>,
    /// Each pair of columns, with the edges of its hull.
    outlines: Vec<([usize; 2], Vec<[Point; 2]>)>,
}

impl Hull {
    /// Returns the hull of `readings`, which is `[readings, columns]`.
    pub fn of(readings: &[f64], columns: usize) -> Self {
        let readings = readings.chunks(columns);
        let ends = (0..columns).map(|column| extent(readings.clone().map(|x| x[column])).unwrap_or_default());
        let pairs = (0..columns).flat_map(|second| (0..second).map(move |first| [first, second]));
        let outline = |pair: [usize; 2]| {
            (pair, edges(readings.clone().map(|x| pair.map(|column| x[column])).collect()))
        };
        Self { ends: ends.collect(), outlines: pairs.map(outline).collect() }
    }

    /// Returns up to `count` random places within the hull. There are none if the readings lie on a slanting line.
    pub fn places(&self, count: usize, random: &mut Random) -> Vec<f64> {
        let draw = |_| Vec::from_iter(self.ends.iter().map(|&[low, high]| random.uniform(low, high)));
        let is_within = |place: &Vec<f64>| {
            self.outlines.iter().all(|(pair, edges)| {
                edges.iter().all(|&[from, to]| turn(from, to, pair.map(|column| place[column])) >= 0.0)
            })
        };
        (0..TRIES * count).map(draw).filter(is_within).take(count).flatten().collect()
    }

    /// Returns whether a place is a corner of the hull. A hull of one column has no corners.
    pub fn is_corner(&self, place: &[f64]) -> bool {
        self.outlines
            .iter()
            .any(|(pair, edges)| edges.iter().any(|[from, _]| *from == pair.map(|column| place[column])))
    }
}

/// Returns the edges of the convex hull, anticlockwise, by Andrew's monotone chain.
fn edges(mut points: Vec<Point>) -> Vec<[Point; 2]> {
    points.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    let mut edges = Vec::new();
    for _lower_then_upper in 0..2 {
        let mut chain: Vec<Point> = Vec::new();
        for &point in &points {
            while let [.., from, to] = chain[..]
                && turn(from, to, point) <= 0.0
            {
                chain.pop();
            }
            chain.push(point);
        }
        edges.extend(chain.windows(2).map(|ends| [ends[0], ends[1]]));
        points.reverse();
    }
    edges
}

/// Returns the cross product that is positive if `point` lies to the left of the line.
fn turn(from: Point, to: Point, point: Point) -> f64 {
    (to[0] - from[0]) * (point[1] - from[1]) - (to[1] - from[1]) * (point[0] - from[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_fill_a_triangle_and_a_slanting_line_has_none() {
        let mut random = Random::new(0, 0);
        let hull = Hull::of(&[0.0, 0.0, 3.0, 0.0, 1.0, 1.0, 0.0, 3.0, 0.0, 3.0], 2);
        assert!(hull.is_corner(&[0.0, 3.0]) && !hull.is_corner(&[1.0, 1.0]));
        let places = hull.places(2000, &mut random);
        assert!(places.len() == 4000 && places.chunks(2).all(|place| place[0] + place[1] <= 3.0));
        // The centroid is at (1, 1).
        approx::assert_abs_diff_eq!(places.iter().sum::<f64>() / 4000.0, 1.0, epsilon = 0.03);
        assert_eq!(Hull::of(&[0.0, 0.0, 1.0, 2.0, 2.0, 4.0], 2).places(100, &mut random), [0.0; 0]);
    }
}
