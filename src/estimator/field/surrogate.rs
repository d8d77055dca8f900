//! A surrogate model of a table: a linear regression and small networks, fitted to all rows. With many columns the
//! nearest rows are far away, so a global fit tells more than they do.
//!
//! Its prediction becomes one more helper. It also chooses the columns that matter, if there are more than a view can
//! take.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use rayon::prelude::*;

use super::super::evidence::FOLDS;
use super::super::networks::{Networks, Sample};
use super::super::ridge::Ridge;
use super::super::series::{Inputs, Readings, Series, Target};
use crate::model::Moments;
use crate::statistics::{cholesky, dot, forward};

/// The most x columns that are kept. A view has room for these and four helpers.
const MOST_COLUMNS: usize = 12;
/// With fewer rows than this for each column, the networks fit the residuals of a linear regression. With more, they do
/// better without it.
const ROWS_A_COLUMN: usize = 30;
/// The most rows that the model is fitted to.
const MOST_FITTED_ROWS: usize = 60_000;
/// The most rows that the columns' importance is measured on.
const MOST_RATED_ROWS: usize = 256;

/// A fitted surrogate model, and the x columns that it keeps.
pub struct Surrogate {
    helpers: Vec<usize>,
    /// The mean and sd of each x column.
    units: Vec<Moments>,
    /// The Cholesky factor of the inputs' correlations, which whitens them. The small difference between nearly equal
    /// columns may be all that matters.
    factor: Vec<f64>,
    /// The greatest Mahalanobis distance of a training row from the mean.
    reach: f64,
    ensemble: Ensemble,
    /// The hashes of the training rows' places. Such a place is predicted out of fold.
    seen: HashSet<u64>,
    /// The x columns that matter most, in their order.
    pub kept: Vec<usize>,
}

/// For each fold, a linear regression and a network for its residuals, both fitted without that fold.
struct Ensemble {
    slopes: [Vec<f64>; FOLDS],
    networks: Networks,
    /// The unit of the networks' outputs.
    size: f64,
}

impl Ensemble {
    /// Returns the prediction of each fold's fit for each of the `rows`, which come from [`whitened`].
    fn each(&self, rows: &[Vec<f64>]) -> Vec<[f64; FOLDS]> {
        let whole = |(row, corrections): (&Vec<f64>, [f64; FOLDS])| {
            std::array::from_fn(|fold| {
                dot(&self.slopes[fold], &row[..row.len() / 2]) + self.size * corrections[fold]
            })
        };
        rows.iter().zip(self.networks.each(rows)).map(whole).collect()
    }
}

fn mean(each: [f64; FOLDS]) -> f64 {
    each.iter().sum::<f64>() / FOLDS as f64
}

/// Returns the hash of a place.
fn key(x: &[f64]) -> u64 {
    let mut hasher = DefaultHasher::new();
    x.iter().for_each(|value| hasher.write_u64((value + 0.0).to_bits()));
    hasher.finish()
}

/// Returns the fold of the place that has this hash.
fn fold(key: u64) -> usize {
    (key % FOLDS as u64) as usize
}

/// Returns a target's standardised x columns and helpers. A missing helper is 0.
fn standardised(units: &[Moments], helpers: &[usize], series: &Series, target: Target) -> Vec<f64> {
    let x = target
        .x
        .iter()
        .zip(units)
        .map(|(x, unit)| ((x - unit.mean) / unit.spread_or(1.0)).clamp(-30.0, 30.0));
    let helpers = helpers.iter().map(|&helper| series.helper(helper, target));
    x.chain(helpers.map(|value| if value.is_nan() { 0.0 } else { value.into() })).collect()
}

/// Returns a row followed by its whitened copy.
fn whitened(factor: &[f64], row: &[f64]) -> Vec<f64> {
    [row, &forward(factor, row.into())].concat()
}

/// Returns the Mahalanobis distance of a standardised row from the mean.
fn mahalanobis_distance(factor: &[f64], row: &[f64]) -> f64 {
    let decorrelated = forward(factor, row.into());
    dot(&decorrelated, &decorrelated).sqrt()
}

impl Surrogate {
    /// Fits the model, and chooses the columns to keep. The columns of a `sphere` are always kept.
    pub fn fit(readings: &Readings, helpers: &[usize], sphere: Option<[usize; 2]>) -> Self {
        let Readings { series, known, .. } = readings;
        let points = Vec::from_iter((0..known.len()).step_by(known.len().div_ceil(MOST_FITTED_ROWS)));
        let unit = |column: usize| Moments::of(points.iter().map(|&point| known.place(point)[column]));
        let units = Vec::from_iter((0..known.columns).filter_map(unit));
        let rows = Vec::from_iter(
            points.iter().map(|&point| standardised(&units, helpers, series, readings.target(point))),
        );
        let columns = Vec::from_iter(
            (0..rows[0].len()).map(|column| Vec::from_iter(rows.iter().map(|row| row[column]))),
        );
        // A few rows do not show the small differences between columns, so the diagonal is inflated more for them.
        let shrinkage = 1e-7 + (3.0 * columns.len() as f64 / rows.len() as f64).powi(3);
        let factor = cholesky(columns.len(), |a, b| {
            dot(&columns[a], &columns[b]) / rows.len() as f64 + shrinkage * f64::from(a == b)
        });
        let keys = Vec::from_iter(points.iter().map(|&point| key(known.place(point))));
        let truths = Vec::from_iter(points.iter().map(|&point| known.y[point]));
        let slopes = match rows.len() < ROWS_A_COLUMN * columns.len() {
            true => Ridge::plain(&rows, &truths, |row| fold(keys[row])).fold_weights,
            false => [(); FOLDS].map(|()| vec![0.0; columns.len()]),
        };
        let residual = |row: usize, fold: usize| truths[row] - dot(&slopes[fold], &rows[row]);
        let squares: f64 = (0..rows.len()).map(|row| residual(row, fold(keys[row])).powi(2)).sum();
        let size = (squares / rows.len() as f64).sqrt().clamp(1e-9, 1.0);
        let sample = |row: usize| Sample {
            inputs: whitened(&factor, &rows[row]),
            truths: std::array::from_fn(|fold| residual(row, fold) / size),
            weight: 1.0,
            fold: fold(keys[row]),
        };
        let steps = ((30.0 * (rows.len() as f64).sqrt()) as usize).min(4000);
        let (networks, _) = Networks::fit(&Vec::from_iter((0..rows.len()).map(sample)), steps);
        let ensemble = Ensemble { slopes, networks, size };

        // This is permutation importance: a column matters as much as the prediction changes when it takes another
        // row's value.
        let some = Vec::from_iter(rows.iter().step_by(rows.len().div_ceil(MOST_RATED_ROWS)));
        let with = |column: Option<usize>| {
            let changed = |(index, row): (usize, &&Vec<f64>)| {
                let mut row = row.to_vec();
                column
                    .into_iter()
                    .for_each(|column| row[column] = some[(index + some.len() / 2) % some.len()][column]);
                whitened(&factor, &row)
            };
            let rows = Vec::from_iter(some.iter().enumerate().map(changed));
            Vec::from_iter(ensemble.each(&rows).into_iter().map(mean))
        };
        let mut kept = Vec::from_iter(0..known.columns);
        if kept.len() > MOST_COLUMNS {
            let usual = with(None);
            let change = |column: usize| {
                with(Some(column)).iter().zip(&usual).map(|(a, b)| (a - b).abs()).sum::<f64>()
            };
            let is_place = |column: usize| sphere.is_some_and(|both| both.contains(&column));
            let changes = Vec::from_iter(
                kept.iter().map(|&column| if is_place(column) { f64::MAX } else { change(column) }),
            );
            kept.sort_by(|&a, &b| changes[b].total_cmp(&changes[a]));
            kept.truncate(MOST_COLUMNS);
            kept.sort_unstable();
        }
        let reach = rows.iter().map(|row| mahalanobis_distance(&factor, row)).fold(0.0, f64::max);
        let seen = keys.into_iter().collect();
        Self { helpers: helpers.into(), units, factor, reach, ensemble, seen, kept }
    }

    /// Returns how far a target lies outside the training rows: 0 up to their greatest Mahalanobis distance, rising to
    /// 1 at twice that.
    pub fn novelty(&self, series: &Series, target: Target) -> f64 {
        let row = standardised(&self.units, &self.helpers, series, target);
        (mahalanobis_distance(&self.factor, &row) / self.reach.max(1e-9) - 1.0).clamp(0.0, 1.0)
    }

    /// Returns a row for each target, with the kept columns, the helpers and the model's prediction.
    pub fn values(&self, series: &Series, targets: &[Target]) -> Vec<f64> {
        let some = |targets: &[Target]| {
            let row = |&target: &Target| {
                whitened(&self.factor, &standardised(&self.units, &self.helpers, series, target))
            };
            let mut values = Vec::new();
            for (&target, each) in
                targets.iter().zip(self.ensemble.each(&Vec::from_iter(targets.iter().map(row))))
            {
                values.extend(self.kept.iter().map(|&column| target.x[column]));
                values.extend(self.helpers.iter().map(|&helper| f64::from(series.helper(helper, target))));
                values.push(self.seen.get(&key(target.x)).map_or(mean(each), |&key| each[fold(key)]));
            }
            values
        };
        targets.par_chunks(512).flat_map_iter(some).collect()
    }

    /// Interprets rows from [`values`](Self::values) as inputs, whose last helper is the model's prediction.
    pub fn inputs<'a>(&self, values: &'a [f64]) -> Inputs<'a> {
        Inputs { values, width: self.kept.len() + self.helpers.len() + 1, columns: self.kept.len() }
    }

    /// Returns the same readings in a new series, whose rows are their [values](Self::values). Its helpers keep the
    /// scales of the `original` series if there is one.
    pub fn readings(&self, readings: &Readings, original: Option<&Series>) -> Readings {
        let targets = Vec::from_iter((0..readings.len()).map(|point| readings.target(point)));
        let series =
            Arc::new(Series::new(self.inputs(&self.values(&readings.series, &targets)), &[], original));
        Readings::new(&series, &Vec::from_iter(series.order.iter().map(|&point| readings.known.y[point])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    #[test]
    fn the_columns_that_matter_are_kept_and_no_reading_predicts_itself() {
        let mut random = Random::new(0, 0);
        let values = Vec::from_iter((0..30 * 600).map(|_| random.normal()));
        let series = Arc::new(Series::new(Inputs { values: &values, width: 30, columns: 30 }, &[], None));
        let error = |y: Vec<f64>| {
            let readings = Readings::new(&series, &y);
            let surrogate = Surrogate::fit(&readings, &[], None);
            let found =
                surrogate.values(&series, &Vec::from_iter((0..600).map(|point| readings.target(point))));
            let squares: f64 =
                found.chunks(MOST_COLUMNS + 1).zip(y).map(|(row, y)| (row[MOST_COLUMNS] - y).powi(2)).sum();
            ((squares / 600.0).sqrt(), surrogate.kept)
        };
        let (rmse, kept) = error(series.x.chunks(30).map(|x| 0.7 * (x[29] - x[17])).collect());
        assert!(rmse < 0.4 && kept.contains(&29) && kept.contains(&17), "{rmse} {kept:?}");
        assert!(error((0..600).map(|_| random.normal()).collect()).0 > 0.92);
    }
}
