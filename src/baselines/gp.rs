//! A Gaussian process with a mean curve and a kernel that all series share.

use std::collections::BTreeSet;

use crate::model::Moments;
use crate::neighbours::Nearest;
use crate::{Column, Normal, Random};

use super::fit::{Covariance, POINTS};

use super::pyramid::Pyramid;
use super::trend::Trend;
use super::{Known, in_units};

/// The largest context that is used whole. A larger one gives each block of targets their neighbours at every scale.
const EXACT_POINTS: usize = 256;
/// The number of nearest points that each target gets from a larger context.
const NEIGHBOURS: usize = 32;
/// The number of points that a target also gets from each coarser scale. More help little, and mislead in wide holes.
const FURTHER: usize = 3;
/// A block of targets is closed once their neighbours together number this many.
const BLOCK_POINTS: usize = 96;
/// The most points in a subsample of a series. The kernel is fitted to such subsamples.
const SUBSAMPLE_POINTS: usize = 32;
/// The most series that are subsampled, at full effort.
const MOST_SERIES: usize = 256;
/// The fewest series from which a shared mean curve can be told apart from each one's variation.
const TREND_SERIES: usize = 3;

/// A Gaussian process for one output. It models the logarithm if the output's column says so.
pub struct Gp {
    column: Column,
    /// The mean spread of each x column within a series.
    units: Vec<f64>,
    covariance: Covariance,
    trend: Trend,
    /// A factor on the sd for a fit to few values, whose scale is uncertain. It widens the band much as Student's t
    /// would.
    sd_inflation: f64,
}

impl Gp {
    /// Fits by marginal likelihood, in a time that does not grow with the data: about a quarter of a second with
    /// `effort` 1, and proportionally less with less. The centre and spread of `column` are used only if there is no
    /// value at all.
    #[cfg(any(feature = "images", test))]
    pub fn fit(series: &[Known], column: &Column, columns: usize, effort: f64) -> Self {
        Self::fit_subsamples(series, column, columns, effort, false)
    }

    /// Fits by marginal likelihood to series that may be surveys, with many points along lines, down boreholes or in
    /// clusters.
    pub fn fit_surveys(series: &[Known], column: &Column, columns: usize, effort: f64) -> Self {
        let is_large = columns > 1 && series.iter().any(|known| known.len() > EXACT_POINTS);
        Self::fit_subsamples(series, column, columns, effort, is_large)
    }

    /// Fits the kernel and the mean curve to small subsamples of the series.
    fn fit_subsamples(
        series: &[Known],
        column: &Column,
        columns: usize,
        effort: f64,
        is_survey: bool,
    ) -> Self {
        let mut random = Random::new(0, 0);
        let series: Vec<&Known> = series.iter().filter(|known| known.len() > 0).collect();
        let chosen = random.choose((MOST_SERIES as f64 * effort).ceil() as usize, series.len());
        // If there are only a few long series, each gives several subsamples.
        let wanted = if is_survey { (POINTS * effort) as usize / SUBSAMPLE_POINTS + 1 } else { 8 };
        let most = wanted.div_ceil(chosen.len().max(1));
        let repeated =
            chosen.iter().flat_map(|&i| vec![series[i]; (series[i].len() / SUBSAMPLE_POINTS).clamp(1, most)]);
        let draw = if is_survey { subsample_at_every_scale } else { subsample };
        let subsamples: Vec<Known> = repeated.map(|known| draw(known, &mut random)).collect();

        let column =
            column.clone().fitted(subsamples.iter().flat_map(|subsample| subsample.y.iter().copied()));
        let units = (0..columns).map(|index| spread_within(&subsamples, index)).collect();
        let values = subsamples.iter().map(Known::len).sum::<usize>() as f64;
        let sd_inflation = ((values + 1.0) / (values - 3.0).max(0.5)).sqrt();
        let mut gp = Self {
            column,
            units,
            covariance: Covariance::new(columns),
            trend: Trend::default(),
            sd_inflation,
        };
        let subsamples: Vec<Known> = subsamples.iter().map(|subsample| gp.residuals(subsample)).collect();
        if is_survey {
            // From a poor start, the search may settle on a kernel under which the lines are unrelated.
            gp.covariance.improve_isotropic(&subsamples, effort / 2.0);
        }
        gp.covariance.improve(&subsamples, effort);
        if chosen.len() >= TREND_SERIES {
            // The first kernel explains the shared curve too, so the curve and the kernel are refitted in turn.
            for _ in 0..2 {
                let trend = Trend::fit(&subsamples, &gp.covariance);
                let detrended: Vec<Known> =
                    subsamples.iter().map(|subsample| trend.taken_from(subsample.clone())).collect();
                gp.covariance.improve(&detrended, effort);
            }
            gp.trend = Trend::fit(&subsamples, &gp.covariance);
        }
        gp
    }

    /// Returns the distribution at each of `at`, which is `[targets, x columns]`.
    pub fn predict(&self, context: &Known, at: &[f64]) -> Vec<Normal> {
        let (columns, at) = (context.columns, in_units(at, &self.units));
        let mut context = self.residuals(context);
        context.x = self.covariance.stretch(&context.x);
        let targets = self.covariance.stretch(&at);

        let Column { centre, spread, log, .. } = self.column;
        let mut normals = vec![Normal::new(centre, spread, log); at.len() / columns];
        for (points, block) in blocks(&context, &targets) {
            let near = context.select(&points);
            let posterior = self.covariance.posterior(&near);
            for target in block {
                let row = target * columns..(target + 1) * columns;
                let between = |point| self.covariance.between(near.place(point), &targets[row.clone()]);
                let (mean, sd) = posterior.at(self.covariance.variance(), between);
                normals[target] = Normal::new(
                    centre + spread * (mean + self.trend.at(&at[row])),
                    spread * sd * self.sd_inflation,
                    log,
                );
            }
        }
        normals
    }

    /// Returns the points standardised, with the mean curve subtracted.
    fn residuals(&self, known: &Known) -> Known {
        let Column { centre, spread, log, .. } = self.column;
        let y = known.y.iter().map(|&y| (if log { y.ln() } else { y } - centre) / spread).collect();
        self.trend.taken_from(Known { columns: known.columns, x: in_units(&known.x, &self.units), y })
    }
}

/// Draws a cluster of neighbours, which shows the noise and the detail, and points from all over, which show the large
/// scales.
fn subsample(known: &Known, random: &mut Random) -> Known {
    let scattered = random.choose(SUBSAMPLE_POINTS, known.len());
    let distance = |point: usize| super::squared_distance(known.place(point), known.place(scattered[0]));
    let mut cluster: Vec<usize> = (0..known.len()).collect();
    cluster.select_nth_unstable_by(scattered.len() / 3, |&a, &b| distance(a).total_cmp(&distance(b)));
    cluster.truncate(scattered.len() / 3);
    let others = scattered.iter().filter(|point| !cluster.contains(point));
    known.select(&cluster.iter().chain(others).copied().take(SUBSAMPLE_POINTS).collect::<Vec<_>>())
}

/// Draws points whose ranks by distance from a random one grow geometrically. A [`subsample`] of a large survey lacks
/// the scales between its cluster and its whole extent, which is where the next line or borehole lies.
fn subsample_at_every_scale(known: &Known, random: &mut Random) -> Known {
    let whole = std::slice::from_ref(known);
    let units = Vec::from_iter((0..known.columns).map(|column| spread_within(whole, column)));
    let places = in_units(&known.x, &units);
    let centre = &places[random.integer(0, known.len() - 1) * known.columns..][..known.columns];
    let distances = places.chunks(known.columns).map(|place| super::squared_distance(place, centre));
    let (mut nearer, mut chosen) = (Vec::from_iter(distances.zip(0..)), Vec::new());
    let count = SUBSAMPLE_POINTS.min(known.len());
    for left in (0..count).rev() {
        let rank = (known.len() as f64).powf((left as f64 + random.uniform(0.0, 1.0)) / count as f64);
        let rank = (rank as usize).clamp(left, nearer.len() - 1);
        chosen.push(nearer.select_nth_unstable_by(rank, |a, b| a.0.total_cmp(&b.0)).1.1);
        nearer.truncate(rank);
    }
    known.select(&chosen)
}

/// Returns the mean over the subsamples of an x column's sd, or 1 if the column does not vary.
fn spread_within(subsamples: &[Known], column: usize) -> f64 {
    let sd =
        |subsample: &Known| Moments::of(subsample.x.iter().copied().skip(column).step_by(subsample.columns));
    let mean =
        subsamples.iter().filter_map(sd).map(|moments| moments.sd).sum::<f64>() / subsamples.len() as f64;
    if mean.is_normal() { mean } else { 1.0 }
}

/// Groups nearby targets into blocks. Returns the indices of each block's context points and of its targets.
fn blocks(context: &Known, targets: &[f64]) -> Vec<(Vec<usize>, Vec<usize>)> {
    let columns = context.columns;
    if context.len() <= EXACT_POINTS {
        return vec![((0..context.len()).collect(), (0..targets.len() / columns).collect())];
    }
    let pyramid = Pyramid::new(context, NEIGHBOURS);
    let (mut blocks, mut points, mut block) = (Vec::new(), BTreeSet::new(), Vec::new());
    let mut order = Nearest::new(targets.into(), columns).order.into_iter().peekable();
    while let Some(target) = order.next() {
        points.extend(pyramid.around(&targets[target * columns..][..columns], NEIGHBOURS, FURTHER));
        block.push(target);
        if points.len() >= BLOCK_POINTS || order.peek().is_none() {
            blocks.push((std::mem::take(&mut points).into_iter().collect(), std::mem::take(&mut block)));
        }
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Draws a series that is the sum of a shared wave, a random level, and noise of sd 0.1.
    fn wave(points: usize, random: &mut Random) -> Known {
        let level = 1e6 + 3.0 * random.normal();
        let x: Vec<f64> = (0..points).map(|_| random.uniform(0.0, 10.0)).collect();
        let y = x.iter().map(|x| level + 2.0 * x.sin() + 0.1 * random.normal()).collect();
        Known { columns: 1, x, y }
    }

    #[test]
    fn a_fit_finds_the_shared_curve_and_the_noise_with_any_size_of_context() {
        let mut random = Random::new(2, 0);
        let series: Vec<Known> = (0..40).map(|_| wave(20, &mut random)).collect();
        let gp = Gp::fit(&series, &Column::new("y"), 1, 1.0);
        for size in [2, 2 * EXACT_POINTS] {
            let all = wave(size + 300, &mut random);
            let normals = gp.predict(&all.select(&Vec::from_iter(0..size)), &all.x[size..]);
            let mean = |f: fn(Normal, f64) -> f64| {
                normals.iter().zip(&all.y[size..]).map(|(n, y)| f(*n, *y) / 300.0).sum::<f64>()
            };
            let (rmse, sd) = (mean(|n, y| (n.mean() - y).powi(2)).sqrt(), mean(|n, _| n.sd()));
            assert!(rmse < 0.18 && (0.08..0.16).contains(&sd), "{size} points: RMSE {rmse}, sd {sd}");
        }
    }
}
