//! A plane through a context of three or more x columns. With so many, a neighbourhood is too sparse to show every
//! column's slope, which the whole context shows well. The kernels then work on what the plane leaves.

use rayon::prelude::*;

use super::robust::winsorised_moments;
use crate::cpu::simd::vectorised;
use crate::model::Moments;
use crate::statistics::{dot, solve};

/// The fewest x columns that must vary for a plane to be fitted. With fewer, a neighbourhood shows every slope.
const LEAST_COLUMNS: usize = 3;
/// The fewest points for each coefficient of the plane.
const POINTS_PER_SLOPE: usize = 8;
/// The share of the plane that is taken out. What is left of an exact one stays well above the rounding of the rest.
const SHARE_TAKEN: f64 = 0.99;
/// The most points for which the slopes are fitted again. With more, least squares is exact enough.
const MOST_REFITTED_POINTS: usize = 4096;

/// Returns the least-squares slopes for `rows` of `[points, dimensions + 1]`, whose x columns have these `moments`.
/// Each value is clamped to four standard deviations from the mean of `values`. The slopes are all zero for a curve, a
/// map or too few points.
pub fn slopes(rows: &[f64], moments: &[Moments], values: Moments, on_sphere: bool) -> Vec<f64> {
    let (size, count) = (moments.len(), rows.len() / (moments.len() + 1));
    let varying = moments.iter().filter(|column| column.sd.is_normal()).count();
    if varying < LEAST_COLUMNS + usize::from(on_sphere) || count < POINTS_PER_SLOPE * (varying + 1) {
        return vec![0.0; size];
    }
    let scales: Vec<f64> =
        moments.iter().map(|column| if column.sd.is_normal() { column.sd.recip() } else { 0.0 }).collect();
    // A ridge with the weight of one point keeps the system solvable when columns are collinear.
    let mut system: Vec<Vec<f64>> =
        (0..size).map(|row| (0..=size).map(|column| f64::from(row == column)).collect()).collect();
    let mut centred = vec![0.0; size + 1];
    for row in rows.chunks_exact(size + 1) {
        (0..size).for_each(|column| centred[column] = (row[column] - moments[column].mean) * scales[column]);
        centred[size] = (row[size] - values.mean).clamp(-4.0 * values.sd, 4.0 * values.sd);
        for (sums, x) in system.iter_mut().zip(&centred) {
            sums.iter_mut().zip(&centred).for_each(|(sum, other)| *sum += x * other);
        }
    }
    solve(|a, b| system[a][b], system.iter().map(|equation| equation[size]).collect())
        .iter()
        .zip(scales)
        .map(|(slope, scale)| SHARE_TAKEN * slope * scale)
        .collect()
}

/// Fits the slopes again, to *contrasts*: the differences between each point and the mean of its nearest points under
/// `map`.
///
/// Least squares treats curvature along some columns as noise, which blurs the slopes along the others. Along a column
/// that the map all but ignores, the kernels cannot correct such a slope.
pub fn refit_on_contrasts(slopes: &mut [f64], rows: &[f64], moments: &[Moments], map: &[f64]) {
    const NEAREST: usize = 4;
    let (size, rows) = (slopes.len(), Vec::from_iter(rows.chunks_exact(slopes.len() + 1)));
    if rows.len() > MOST_REFITTED_POINTS || slopes.iter().all(|&slope| slope == 0.0) {
        return;
    }
    let origin: Vec<f64> = moments.iter().map(|column| column.mean).collect();
    let centred = |row: &[f64]| Vec::from_iter(row.iter().zip(&origin).map(|(x, origin)| x - origin));
    let centred = Vec::from_iter(rows.iter().map(|row| centred(row)));
    let along = |weights: &[f64]| Vec::from_iter(centred.iter().map(|row| dot(weights, row)));
    // The places are stored as `[dimensions][points]`, so that the distances vectorise.
    let places = Vec::from_iter(map.chunks(size).map(along));
    let cell = |point: usize, column: usize| match moments.get(column) {
        Some(x_moments) => (rows[point][column] - x_moments.mean) / x_moments.spread_or(1.0),
        None => rows[point][size] - height(slopes, &origin, rows[point]) / SHARE_TAKEN,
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
    let most =
        4.0 * winsorised_moments(contrasts.iter().map(|row| row[size])).map_or(0.0, |moments| moments.sd);
    contrasts.iter_mut().for_each(|row| row[size] = row[size].clamp(-most, most));
    // The ridge keeps a slope as it is if near points hardly differ along its column.
    let sum =
        |a: usize, b: usize| contrasts.iter().map(|row| row[a] * row[b] + 0.1 * f64::from(a == b)).sum();
    let changes = solve(sum, (0..size).map(|a| sum(a, size)).collect());
    for ((slope, change), column) in slopes.iter_mut().zip(changes).zip(moments) {
        *slope += SHARE_TAKEN * change / column.spread_or(1.0);
    }
}

/// Returns the height at `x` of the plane that is 0 at `origin`.
pub fn height(slopes: &[f64], origin: &[f64], x: &[f64]) -> f64 {
    slopes.iter().zip(x.iter().zip(origin)).map(|(slope, (x, origin))| slope * (x - origin)).sum()
}

/// Converts a plane's slopes along x to its slopes along the places that `map` makes of x.
pub fn mapped(slopes: &[f64], map: &[f64]) -> Vec<f64> {
    // The new slopes v solve `map^T v = slopes`. Each column of the map is scaled to length 1 first, since x may have
    // any units.
    let size = slopes.len();
    let length = |column: usize| map[column..].iter().step_by(size).copied().fold(0.0, f64::hypot);
    let scaled = |values: &[f64]| Vec::from_iter((0..size).map(|column| values[column] / length(column)));
    let (rows, slopes) = (Vec::from_iter(map.chunks(size).map(scaled)), scaled(slopes));
    solve(|a, b| dot(&rows[a], &rows[b]), rows.iter().map(|row| dot(row, &slopes)).collect())
}
