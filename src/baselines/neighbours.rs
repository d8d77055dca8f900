//! Predictions from the nearest known points.

use super::pyramid::Pyramid;
use super::{Known, in_units, squared_distance};
use crate::neighbours::Nearest;

/// The number of points at each scale among which the nearest on each side is sought.
const CANDIDATES: usize = 12;

/// Interpolates linearly between the known points of one x column, and holds the end values beyond them. Values at one
/// x are averaged. With no known point, every result is NaN.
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

/// Returns the mean of the `count` nearest known values at each place, weighted by their inverse distance. `units` has
/// the unit of distance for each x column. With no known point, every result is NaN.
pub fn nearest_mean(known: &Known, at: &[f64], count: usize, units: &[f64]) -> Vec<f64> {
    let nearest = Nearest::new(in_units(&known.x, units), known.columns);
    let value = |place: &[f64]| {
        let (sum, weights) = nearest.to(place, count).iter().fold((0.0, 0.0), |(sum, weights), near| {
            let weight = 1.0 / (near.squared_distance.sqrt() + 1e-12);
            (sum + weight * known.y[near.point], weights + weight)
        });
        sum / weights
    };
    in_units(at, units).chunks(known.columns).map(value).collect()
}

/// Returns the mean of the nearest value in each quadrant or octant, weighted by inverse distance, for two or three x
/// columns. The nearest four points may all lie on one survey line, while these reach the line on the other side.
/// Values at one place are averaged.
pub fn surrounding_mean(known: &Known, at: &[f64], units: &[f64]) -> Vec<f64> {
    let known = merged(&Known { x: in_units(&known.x, units), ..known.clone() });
    let pyramid = Pyramid::new(&known, CANDIDATES);
    let value = |place: &[f64]| {
        let mut nearest = vec![(f64::INFINITY, 0.0); 1 << known.columns];
        for point in pyramid.around(place, CANDIDATES, CANDIDATES) {
            let sides = known.place(point).iter().zip(place);
            let sector = sides.fold(0, |sector, (x, centre)| 2 * sector + usize::from(x > centre));
            let distance = squared_distance(known.place(point), place).sqrt();
            if distance < nearest[sector].0 {
                nearest[sector] = (distance, known.y[point]);
            }
        }
        let weighted = nearest.iter().map(|(distance, y)| ((distance + 1e-12).recip(), y));
        weighted.clone().map(|(weight, y)| weight * y).sum::<f64>()
            / weighted.map(|(weight, _)| weight).sum::<f64>()
    };
    in_units(at, units).chunks(known.columns).map(value).collect()
}

/// Returns each place once, with the mean of its values.
fn merged(known: &Known) -> Known {
    let mut order = Vec::from_iter(0..known.len());
    order.sort_by(|&a, &b| known.place(a).partial_cmp(known.place(b)).unwrap_or(std::cmp::Ordering::Equal));
    let mut merged = Known::new(known.columns);
    for same in order.chunk_by(|&a, &b| known.place(a) == known.place(b)) {
        merged.x.extend(known.place(same[0]));
        merged.y.push(same.iter().map(|&point| known.y[point]).sum::<f64>() / same.len() as f64);
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interpolation_averages_repeats_and_is_level_outside() {
        let known = Known { columns: 1, x: vec![4.0, 0.0, 4.0], y: vec![8.0, 1.0, 10.0] };
        assert_eq!(interpolate(&known, &[-1.0, 0.0, 1.0, 4.0, 9.0]), [1.0, 1.0, 3.0, 9.0, 9.0]);
    }

    #[test]
    fn between_two_lines_the_surrounding_points_are_on_both() {
        let places = (0..400).flat_map(|point| [f64::from(point / 2) / 100.0, f64::from(point % 2) * 4.0]);
        let known = Known { columns: 2, x: places.collect(), y: [0.0, 8.0].repeat(200) };
        assert_eq!(nearest_mean(&known, &[1.0, 1.0], 4, &[1.0; 2]), [0.0]);
        approx::assert_abs_diff_eq!(surrounding_mean(&known, &[1.0, 1.0], &[1.0; 2])[0], 2.0, epsilon = 0.2);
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
}
