//! A table's law as a plane and small networks learn it from all rows. With many columns the nearest rows are far, and that tells more.
//!
//! It becomes one more helper, and it says which columns matter if there are more than a view can take.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use rayon::prelude::*;

use super::super::evidence::GROUPS;
use super::super::networks::{Networks, Sample};
use super::super::ridge::Ridge;
use super::super::series::{Inputs, Readings, Series, Target};
use crate::model::Moments;
use crate::statistics::{cholesky, dot, forward};

/// The x columns that are kept. A view has room for these and four helpers.
const MOST_COLUMNS: usize = 12;
/// With fewer rows for each column, the networks start from a plane. With more, they do better without.
const ROWS_A_COLUMN: usize = 30;
/// The rows that are learned from, and those that the columns are rated on.
const MOST_ROWS: [usize; 2] = [60_000, 256];

pub struct Surrogate {
    helpers: Vec<usize>,
    /// Of each x column.
    units: Vec<Moments>,
    /// The Cholesky factor of the inputs' correlations. What nearly equal columns differ by may be all that matters.
    factor: Vec<f64>,
    /// The greatest length of a row that was learned from, without the correlations.
    reach: f64,
    law: Law,
    /// The places that were learned from. Each is predicted by the one plane and network that did not see it.
    seen: HashSet<u64>,
    /// The x columns that matter most, in their order.
    pub kept: Vec<usize>,
}

/// For each group: a plane, and a network for what that leaves, which have not seen the group.
struct Law {
    slopes: [Vec<f64>; GROUPS],
    networks: Networks,
    /// The unit of the networks' outputs.
    size: f64,
}

impl Law {
    /// The `rows` are whitened. Returns the prediction of each fit for each.
    fn each(&self, rows: &[Vec<f64>]) -> Vec<[f64; GROUPS]> {
        let whole = |(row, bends): (&Vec<f64>, [f64; GROUPS])| {
            std::array::from_fn(|group| {
                dot(&self.slopes[group], &row[..row.len() / 2]) + self.size * bends[group]
            })
        };
        rows.iter().zip(self.networks.each(rows)).map(whole).collect()
    }
}

fn mean(each: [f64; GROUPS]) -> f64 {
    each.iter().sum::<f64>() / GROUPS as f64
}

fn key(x: &[f64]) -> u64 {
    let mut hasher = DefaultHasher::new();
    x.iter().for_each(|value| hasher.write_u64((value + 0.0).to_bits()));
    hasher.finish()
}

fn group(key: u64) -> usize {
    (key % GROUPS as u64) as usize
}

fn standardised(units: &[Moments], helpers: &[usize], series: &Series, target: Target) -> Vec<f64> {
    let x = target
        .x
        .iter()
        .zip(units)
        .map(|(x, unit)| ((x - unit.mean) / unit.spread_or(1.0)).clamp(-30.0, 30.0));
    let helpers = helpers.iter().map(|&helper| series.helper(helper, target));
    x.chain(helpers.map(|value| if value.is_nan() { 0.0 } else { value.into() })).collect()
}

/// The inputs, and then the same without their correlations.
fn whitened(factor: &[f64], row: &[f64]) -> Vec<f64> {
    [row, &forward(factor, row.into())].concat()
}

fn length(factor: &[f64], row: &[f64]) -> f64 {
    let free = forward(factor, row.into());
    dot(&free, &free).sqrt()
}

impl Surrogate {
    /// The columns of a `sphere` are always kept.
    pub fn fit(readings: &Readings, helpers: &[usize], sphere: Option<[usize; 2]>) -> Self {
        let Readings { series, known, .. } = readings;
        let points = Vec::from_iter((0..known.len()).step_by(known.len().div_ceil(MOST_ROWS[0])));
        let unit = |column: usize| Moments::of(points.iter().map(|&point| known.place(point)[column]));
        let units = Vec::from_iter((0..known.columns).filter_map(unit));
        let rows = Vec::from_iter(
            points.iter().map(|&point| standardised(&units, helpers, series, readings.target(point))),
        );
        let columns = Vec::from_iter(
            (0..rows[0].len()).map(|column| Vec::from_iter(rows.iter().map(|row| row[column]))),
        );
        // A few rows do not show what columns differ by.
        let doubt = 1e-7 + (3.0 * columns.len() as f64 / rows.len() as f64).powi(3);
        let factor = cholesky(columns.len(), |a, b| {
            dot(&columns[a], &columns[b]) / rows.len() as f64 + doubt * f64::from(a == b)
        });
        let keys = Vec::from_iter(points.iter().map(|&point| key(known.place(point))));
        let truths = Vec::from_iter(points.iter().map(|&point| known.y[point]));
        let slopes = match rows.len() < ROWS_A_COLUMN * columns.len() {
            true => Ridge::plain(&rows, &truths, |row| group(keys[row])).folds,
            false => [(); GROUPS].map(|()| vec![0.0; columns.len()]),
        };
        let left = |row: usize, group: usize| truths[row] - dot(&slopes[group], &rows[row]);
        let squares: f64 = (0..rows.len()).map(|row| left(row, group(keys[row])).powi(2)).sum();
        let size = (squares / rows.len() as f64).sqrt().clamp(1e-9, 1.0);
        let sample = |row: usize| Sample {
            inputs: whitened(&factor, &rows[row]),
            truths: std::array::from_fn(|group| left(row, group) / size),
            weight: 1.0,
            group: group(keys[row]),
        };
        let steps = ((30.0 * (rows.len() as f64).sqrt()) as usize).min(4000);
        let (networks, _) = Networks::fit(&Vec::from_iter((0..rows.len()).map(sample)), steps);
        let law = Law { slopes, networks, size };

        // A column matters as much as the prediction changes when it takes another row's value.
        let some = Vec::from_iter(rows.iter().step_by(rows.len().div_ceil(MOST_ROWS[1])));
        let with = |column: Option<usize>| {
            let changed = |(index, row): (usize, &&Vec<f64>)| {
                let mut row = row.to_vec();
                column
                    .into_iter()
                    .for_each(|column| row[column] = some[(index + some.len() / 2) % some.len()][column]);
                whitened(&factor, &row)
            };
            let rows = Vec::from_iter(some.iter().enumerate().map(changed));
            Vec::from_iter(law.each(&rows).into_iter().map(mean))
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
        let reach = rows.iter().map(|row| length(&factor, row)).fold(0.0, f64::max);
        let seen = keys.into_iter().collect();
        Self { helpers: helpers.into(), units, factor, reach, law, seen, kept }
    }

    /// Returns 0 for a target among the rows, rising to 1 at twice the greatest Mahalanobis distance that any of them has.
    pub fn novelty(&self, series: &Series, target: Target) -> f64 {
        let row = standardised(&self.units, &self.helpers, series, target);
        (length(&self.factor, &row) / self.reach.max(1e-9) - 1.0).clamp(0.0, 1.0)
    }

    /// For each target: the kept columns, the helpers, and the prediction.
    pub fn values(&self, series: &Series, targets: &[Target]) -> Vec<f64> {
        let some = |targets: &[Target]| {
            let row = |&target: &Target| {
                whitened(&self.factor, &standardised(&self.units, &self.helpers, series, target))
            };
            let mut values = Vec::new();
            for (&target, each) in targets.iter().zip(self.law.each(&Vec::from_iter(targets.iter().map(row))))
            {
                values.extend(self.kept.iter().map(|&column| target.x[column]));
                values.extend(self.helpers.iter().map(|&helper| f64::from(series.helper(helper, target))));
                values.push(self.seen.get(&key(target.x)).map_or(mean(each), |&key| each[group(key)]));
            }
            values
        };
        targets.par_chunks(512).flat_map_iter(some).collect()
    }

    pub fn inputs<'a>(&self, values: &'a [f64]) -> Inputs<'a> {
        Inputs { values, width: self.kept.len() + self.helpers.len() + 1, columns: self.kept.len() }
    }

    /// The same readings in a series of those [values](Self::values).
    pub fn readings(&self, readings: &Readings, like: Option<&Series>) -> Readings {
        let targets = Vec::from_iter((0..readings.len()).map(|point| readings.target(point)));
        let series = Arc::new(Series::new(self.inputs(&self.values(&readings.series, &targets)), &[], like));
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
        let (law, kept) = error(series.x.chunks(30).map(|x| 0.7 * (x[29] - x[17])).collect());
        assert!(law < 0.4 && kept.contains(&29) && kept.contains(&17), "{law} {kept:?}");
        assert!(error((0..600).map(|_| random.normal()).collect()).0 > 0.92);
    }
}
