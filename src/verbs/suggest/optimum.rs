//! Chooses the places with the greatest expected improvement on the best value so far.

use std::f64::consts::{SQRT_2, TAU};

use crate::estimator::Estimator;
use crate::table::Rows;
use crate::verbs::observed::Observed;
use crate::{Job, Result};

/// The greatest number of observed points that are predicted, to find the best value so far and the noise.
const MAX_OBSERVED: usize = 4096;
/// The share of the least variance at an observed point that is taken for noise, which cannot count as an improvement.
const NOISE: f64 = 0.8;
/// Below this z the two terms of the expected improvement nearly cancel, so its asymptotic form is used.
const ASYMPTOTIC_Z: f64 = -6.0;

/// The output whose optimum is sought.
#[derive(Clone, Copy)]
pub struct Objective {
    pub output: usize,
    /// This is 1 to seek the greatest value, and -1 to seek the least.
    pub sign: f64,
}

/// Returns the best `count` of one series' `candidates` among `rows`. Each joins the context at its predicted value
/// before the next is chosen.
pub fn choose(
    job: &mut Job,
    estimator: &mut Estimator,
    observed: &Observed,
    rows: &Rows,
    candidates: &[usize],
    objective: Objective,
    count: usize,
) -> Result<Vec<usize>> {
    let series = rows.series[candidates[0]];
    let (points, outputs) = (observed.series(series as usize), observed.dataset.outputs);
    let mut known = Rows {
        series: vec![series; points.y.len() / outputs],
        x: points.x.into(),
        y: points.y.into(),
        ..Rows::new(rows.x_dim, outputs)
    };
    let (mut open, mut chosen) = (candidates.to_vec(), Vec::new());
    while chosen.len() < count && !open.is_empty() {
        let reading = |row: &usize| objective.sign * known.y(*row)[objective.output];
        let mut best: Vec<usize> = (0..known.len()).filter(|row| !reading(row).is_nan()).collect();
        best.sort_by(|a, b| reading(b).total_cmp(&reading(a)));
        best.truncate(MAX_OBSERVED);
        let mut targets = Rows { y: Vec::new(), y_dim: 0, ..rows.select(&open) };
        targets.x.extend(known.select(&best).x);
        targets.series.resize(open.len() + best.len(), series);
        let predicted = observed.with(&known).predict(job, estimator, &targets, 0..targets.len())?;
        let moments = |row: usize| {
            predicted.number(row, objective.output).map_or([f64::NAN; 2], |distribution| {
                [objective.sign * distribution.mean(), distribution.width().powi(2)]
            })
        };
        let seen = (open.len()..targets.len()).map(moments);
        let (top, noise) = seen.fold((f64::NAN, f64::NAN), |(top, noise), [mean, variance]| {
            (top.max(mean), noise.min(variance))
        });
        let gain = |row: &usize| {
            let [mean, variance] = moments(*row);
            if top.is_nan() {
                mean
            } else {
                log_expected_improvement(
                    mean - top,
                    (variance - NOISE * noise).max((1.0 - NOISE) * variance).sqrt(),
                )
            }
        };
        let next = (0..open.len()).rev().max_by(|a, b| gain(a).total_cmp(&gain(b))).unwrap_or_default();
        known.series.push(series);
        known.x.extend(targets.x(next));
        known.y.extend((0..outputs).map(|output| {
            predicted.number(next, output).map_or(f64::NAN, |distribution| distribution.mean())
        }));
        chosen.push(open.remove(next));
    }
    Ok(chosen)
}

/// Returns the logarithm of E max(0, X) for a Gaussian X. The logarithm keeps places in order where the value itself
/// would underflow.
fn log_expected_improvement(mean: f64, sd: f64) -> f64 {
    let z = mean / sd.max(f64::MIN_POSITIVE);
    let log_density = -0.5 * (z * z + TAU.ln());
    sd.ln()
        + if z < ASYMPTOTIC_Z {
            log_density - 2.0 * (-z).ln()
        } else {
            (z * libm::erfc(-z / SQRT_2) / 2.0 + log_density.exp()).ln()
        }
}
