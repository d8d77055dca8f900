//! A plane through a context of three or more x columns. With so many, a neighbourhood is too sparse to show every
//! column's slope, which the whole context shows well. The kernels then work on what the plane leaves.

use rayon::prelude::*;

use crate::cpu::simd::vectorised;
use crate::model::Moments;
use crate::statistics::{dot, solve};

/// Points that a slope needs.
const POINTS_A_SLOPE: usize = 8;
/// The share of the plane that is taken out. What is left of an exact one stays well above the rounding of the rest.
const TAKEN: f64 = 0.99;
/// With more points, least squares is exact enough.
const MOST_SHARPENED: usize = 4096;

/// The least-squares slopes for `rows` of `[points, dimensions + 1]`, whose columns have these `moments`. A value
/// counts as at most four standard deviations from the mean of the `values`. All zero for a curve, a map or too few points.
pub fn slopes(rows: &[f64], moments: &[Moments], values: Moments, on_sphere: bool) -> Vec<f64> {
    let (size, count) = (moments.len(), rows.len() / (moments.len() + 1));
    let varying = moments.iter().filter(|own| own.sd.is_normal()).count();
    if varying < 3 + usize::from(on_sphere) || count < POINTS_A_SLOPE * (varying + 1) {
        return vec![0.0; size];
    }
    let scales: Vec<f64> =
        moments.iter().map(|own| if own.sd.is_normal() { own.sd.recip() } else { 0.0 }).collect();
    // A ridge of one point keeps columns that repeat each other apart.
    let mut system: Vec<Vec<f64>> =
        (0..size).map(|row| (0..=size).map(|column| f64::from(row == column)).collect()).collect();
    let mut own = vec![0.0; size + 1];
    for row in rows.chunks_exact(size + 1) {
        (0..size).for_each(|column| own[column] = (row[column] - moments[column].mean) * scales[column]);
        own[size] = (row[size] - values.mean).clamp(-4.0 * values.sd, 4.0 * values.sd);
        for (sums, x) in system.iter_mut().zip(&own) {
            sums.iter_mut().zip(&own).for_each(|(sum, other)| *sum += x * other);
        }
    }
    solve(|a, b| system[a][b], system.iter().map(|equation| equation[size]).collect())
        .iter()
        .zip(scales)
        .map(|(slope, scale)| TAKEN * slope * scale)
        .collect()
}

/// Along a column that the `map` all but ignores, the kernels cannot mend a slope, and least squares has taken what bends
/// along the others for noise. So the slopes are fitted again, to how each point differs from its nearest under that map.
pub fn sharpen(slopes: &mut [f64], rows: &[f64], moments: &[Moments], map: &[f64]) {
    const NEAREST: usize = 4;
    let (size, rows) = (slopes.len(), Vec::from_iter(rows.chunks_exact(slopes.len() + 1)));
    if rows.len() > MOST_SHARPENED || slopes.iter().all(|&slope| slope == 0.0) {
        return;
    }
    let origin: Vec<f64> = moments.iter().map(|own| own.mean).collect();
    let centred = |row: &[f64]| Vec::from_iter(row.iter().zip(&origin).map(|(x, origin)| x - origin));
    // `[dimensions][points]`.
    let centred = Vec::from_iter(rows.iter().map(|row| centred(row)));
    let along = |weights: &[f64]| Vec::from_iter(centred.iter().map(|row| dot(weights, row)));
    let places = Vec::from_iter(map.chunks(size).map(along));
    let cell = |point: usize, column: usize| match moments.get(column) {
        Some(own) => (rows[point][column] - own.mean) / own.spread_or(1.0),
        None => rows[point][size] - height(slopes, &origin, rows[point]) / TAKEN,
    };
    let contrast = |point: usize| {
        let mut squares = vec![0.0; rows.len()];
        vectorised!(for along in &places {
            squares
                .iter_mut()
                .zip(along)
                .for_each(|(sum, x)| *sum += (x - along[point]) * (x - along[point]));
        });
        let mut nearest = [(u32::MAX, 0); NEAREST];
        for (other, square) in squares.into_iter().enumerate() {
            let key = (square as f32).to_bits() >> 8;
            if key < nearest[NEAREST - 1].0 && other != point {
                nearest[NEAREST - 1] = (key, other);
                nearest.sort_unstable();
            }
        }
        let around = |column: usize| {
            nearest.iter().map(|&(_, other)| cell(other, column)).sum::<f64>() / NEAREST as f64
        };
        Vec::from_iter((0..=size).map(|column| cell(point, column) - around(column)))
    };
    let mut contrasts: Vec<Vec<f64>> = (0..rows.len()).into_par_iter().map(contrast).collect();
    let most = 4.0 * super::tamed(contrasts.iter().map(|own| own[size])).map_or(0.0, |own| own.sd);
    contrasts.iter_mut().for_each(|own| own[size] = own[size].clamp(-most, most));
    // The ridge holds the slopes along which near points hardly differ.
    let sum =
        |a: usize, b: usize| contrasts.iter().map(|own| own[a] * own[b] + 0.1 * f64::from(a == b)).sum();
    let changes = solve(sum, (0..size).map(|a| sum(a, size)).collect());
    for ((slope, change), own) in slopes.iter_mut().zip(changes).zip(moments) {
        *slope += TAKEN * change / own.spread_or(1.0);
    }
}

/// The plane's height at `x`, where it is 0 at `origin`.
pub fn height(slopes: &[f64], origin: &[f64], x: &[f64]) -> f64 {
    slopes.iter().zip(x.iter().zip(origin)).map(|(slope, (x, origin))| slope * (x - origin)).sum()
}

/// The same plane's slopes along the places that `map` makes of x.
pub fn mapped(slopes: &[f64], map: &[f64]) -> Vec<f64> {
    // They solve map^T v = slopes. Each column of the map is scaled to length 1 first, since x may have any units.
    let size = slopes.len();
    let length = |column: usize| map[column..].iter().step_by(size).copied().fold(0.0, f64::hypot);
    let scaled = |values: &[f64]| Vec::from_iter((0..size).map(|column| values[column] / length(column)));
    let (rows, slopes) = (Vec::from_iter(map.chunks(size).map(scaled)), scaled(slopes));
    solve(|a, b| dot(&rows[a], &rows[b]), rows.iter().map(|row| dot(row, &slopes)).collect())
}
