//! A Gaussian process with a mean curve and a kernel that all series share.

use std::collections::BTreeSet;

use crate::model::Moments;
use crate::neighbours::Nearest;
use crate::statistics::{cholesky, dot};
use crate::{Column, Normal, Random};

use super::fit::{Covariance, POINTS};

use super::pyramid::Pyramid;
use super::trend::Trend;
use super::{Known, in_units};

/// The largest context that is used whole. A larger one gives each block of targets their neighbours at every scale.
const EXACT_POINTS: usize = 256;
const NEIGHBOURS: usize = 32;
/// A target also gets so many points from each coarser scale. More help little, and mislead in wide holes.
const FURTHER: usize = 3;
const BLOCK_POINTS: usize = 96;
/// Fitting takes at most this many points of a series, from this many series.
const PIECE_POINTS: usize = 32;
const PIECES: usize = 256;
/// The fewest series that tell a shared mean curve from their own wiggles.
const TREND_SERIES: usize = 3;

/// A zero-mean Gaussian process, given its values at some points.
pub struct Posterior {
    /// L, with L Lᵀ the points' covariance: row by row with no gaps.
    factor: Vec<f64>,
    /// L⁻¹ y
    pub(super) whitened: Vec<f64>,
}

impl Posterior {
    /// `covariance` includes the noise.
    pub fn new(y: &[f64], covariance: impl Fn(usize, usize) -> f64) -> Self {
        let mut posterior = Self { factor: cholesky(y.len(), covariance), whitened: Vec::new() };
        posterior.whitened = posterior.whiten(|point| y[point], y.len());
        posterior
    }

    /// Mean and standard deviation at a target with this prior `variance` and this covariance with each point.
    pub fn at(&self, variance: f64, covariance: impl Fn(usize) -> f64) -> (f64, f64) {
        let weights = self.whiten(covariance, self.whitened.len());
        (dot(&weights, &self.whitened), (variance - dot(&weights, &weights)).max(1e-12 * variance).sqrt())
    }

    /// L⁻¹ times a vector.
    pub(super) fn whiten(&self, vector: impl Fn(usize) -> f64, size: usize) -> Vec<f64> {
        let mut solved = Vec::with_capacity(size);
        for index in 0..size {
            let row = self.row(index);
            solved.push((vector(index) - dot(&row[..index], &solved)) / row[index]);
        }
        solved
    }

    /// (L Lᵀ)⁻¹ y
    pub(super) fn weights(&self) -> Vec<f64> {
        let mut weights = self.whitened.clone();
        for index in (0..weights.len()).rev() {
            let row = self.row(index);
            let weight = weights[index] / row[index];
            weights[..index].iter_mut().zip(row).for_each(|(other, entry)| *other -= entry * weight);
            weights[index] = weight;
        }
        weights
    }

    /// yᵀ (L Lᵀ)⁻¹ y / 2
    pub(super) fn misfit(&self) -> f64 {
        dot(&self.whitened, &self.whitened) / 2.0
    }

    /// ln |L|
    pub(super) fn log_volume(&self) -> f64 {
        (0..self.whitened.len()).map(|index| self.row(index)[index].ln()).sum()
    }

    fn row(&self, index: usize) -> &[f64] {
        &self.factor[index * (index + 1) / 2..][..=index]
    }
}

/// A Gaussian process for one output, on the logarithm where its column is so marked.
pub struct Gp {
    column: Column,
    /// For each x column, its spread within a series.
    units: Vec<f64>,
    covariance: Covariance,
    trend: Trend,
    /// Widens the band of a fit to few values, whose own scale is uncertain, much as Student's t would.
    caution: f64,
}

impl Gp {
    /// Fits by marginal likelihood, in a time that does not grow with the data: about a quarter of a second with
    /// `effort` 1, and proportionally less with less. `column`'s own figures serve only where there is no value at all.
    #[cfg(any(feature = "images", test))]
    pub fn fit(series: &[Known], column: &Column, columns: usize, effort: f64) -> Self {
        Self::fit_pieces(series, column, columns, effort, false)
    }

    /// The same for series that may be surveys: many points along lines, down boreholes or in clusters.
    pub fn fit_surveys(series: &[Known], column: &Column, columns: usize, effort: f64) -> Self {
        let is_large = columns > 1 && series.iter().any(|known| known.len() > EXACT_POINTS);
        Self::fit_pieces(series, column, columns, effort, is_large)
    }

    fn fit_pieces(series: &[Known], column: &Column, columns: usize, effort: f64, is_survey: bool) -> Self {
        let mut random = Random::new(0, 0);
        let series: Vec<&Known> = series.iter().filter(|known| known.len() > 0).collect();
        let chosen = random.choose((PIECES as f64 * effort).ceil() as usize, series.len());
        // A few long series give several pieces each.
        let wanted = if is_survey { (POINTS * effort) as usize / PIECE_POINTS + 1 } else { 8 };
        let most = wanted.div_ceil(chosen.len().max(1));
        let repeated =
            chosen.iter().flat_map(|&i| vec![series[i]; (series[i].len() / PIECE_POINTS).clamp(1, most)]);
        let cut = if is_survey { piece_at_every_scale } else { piece };
        let pieces: Vec<Known> = repeated.map(|known| cut(known, &mut random)).collect();

        let column = column.clone().fitted(pieces.iter().flat_map(|piece| piece.y.iter().copied()));
        let units = (0..columns).map(|index| spread_within(&pieces, index)).collect();
        let values = pieces.iter().map(Known::len).sum::<usize>() as f64;
        let caution = ((values + 1.0) / (values - 3.0).max(0.5)).sqrt();
        let mut gp =
            Self { column, units, covariance: Covariance::new(columns), trend: Trend::default(), caution };
        let pieces: Vec<Known> = pieces.iter().map(|piece| gp.residuals(piece)).collect();
        if is_survey {
            // From a poor start, the search may settle on a kernel under which the lines are unrelated.
            gp.covariance.improve_isotropic(&pieces, effort / 2.0);
        }
        gp.covariance.improve(&pieces, effort);
        if chosen.len() >= TREND_SERIES {
            // The first kernel explains the shared curve too, and gives it up in turns.
            for _ in 0..2 {
                let trend = Trend::fit(&pieces, &gp.covariance);
                let rest: Vec<Known> = pieces.iter().map(|piece| trend.taken_from(piece.clone())).collect();
                gp.covariance.improve(&rest, effort);
            }
            gp.trend = Trend::fit(&pieces, &gp.covariance);
        }
        gp
    }

    /// The distribution at each of `at`, which is `[targets, x columns]`.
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
                    spread * sd * self.caution,
                    log,
                );
            }
        }
        normals
    }

    /// Standardised, and less the mean curve.
    fn residuals(&self, known: &Known) -> Known {
        let Column { centre, spread, log, .. } = self.column;
        let y = known.y.iter().map(|&y| (if log { y.ln() } else { y } - centre) / spread).collect();
        self.trend.taken_from(Known { columns: known.columns, x: in_units(&known.x, &self.units), y })
    }
}

/// A cluster of neighbours, which shows noise and detail, and points from all over, which show the long run.
fn piece(known: &Known, random: &mut Random) -> Known {
    let scattered = random.choose(PIECE_POINTS, known.len());
    let distance = |point: usize| super::squared_distance(known.place(point), known.place(scattered[0]));
    let mut cluster: Vec<usize> = (0..known.len()).collect();
    cluster.select_nth_unstable_by(scattered.len() / 3, |&a, &b| distance(a).total_cmp(&distance(b)));
    cluster.truncate(scattered.len() / 3);
    let others = scattered.iter().filter(|point| !cluster.contains(point));
    known.select(&cluster.iter().chain(others).copied().take(PIECE_POINTS).collect::<Vec<_>>())
}

/// Returns points whose ranks by distance from a random one grow geometrically. A [`piece`] of a large survey lacks the
/// scales between its cluster and its whole extent, which is where the next line or borehole lies.
fn piece_at_every_scale(known: &Known, random: &mut Random) -> Known {
    let whole = std::slice::from_ref(known);
    let units = Vec::from_iter((0..known.columns).map(|column| spread_within(whole, column)));
    let places = in_units(&known.x, &units);
    let centre = &places[random.integer(0, known.len() - 1) * known.columns..][..known.columns];
    let distances = places.chunks(known.columns).map(|place| super::squared_distance(place, centre));
    let (mut nearer, mut chosen) = (Vec::from_iter(distances.zip(0..)), Vec::new());
    let count = PIECE_POINTS.min(known.len());
    for left in (0..count).rev() {
        let rank = (known.len() as f64).powf((left as f64 + random.uniform(0.0, 1.0)) / count as f64);
        let rank = (rank as usize).clamp(left, nearer.len() - 1);
        chosen.push(nearer.select_nth_unstable_by(rank, |a, b| a.0.total_cmp(&b.0)).1.1);
        nearer.truncate(rank);
    }
    known.select(&chosen)
}

fn spread_within(pieces: &[Known], column: usize) -> f64 {
    let sd = |piece: &Known| Moments::of(piece.x.iter().copied().skip(column).step_by(piece.columns));
    let mean = pieces.iter().filter_map(sd).map(|moments| moments.sd).sum::<f64>() / pieces.len() as f64;
    if mean.is_normal() { mean } else { 1.0 }
}

/// Pairs of context points and the targets to predict from them.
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

    #[test]
    fn the_posterior_matches_a_worked_example() {
        // K = [[2, 1], [1, 2]] and k = [1, 0], so K⁻¹ k = [2, -1] / 3.
        let posterior = Posterior::new(&[3.0, 0.0], |i, j| if i == j { 2.0 } else { 1.0 });
        let (mean, sd) = posterior.at(2.0, |point| [1.0, 0.0][point]);
        let weights = posterior.weights();
        for (found, expected) in [(mean, 2.0), (sd * sd, 4.0 / 3.0), (weights[0], 2.0), (weights[1], -1.0)] {
            approx::assert_abs_diff_eq!(found, expected, epsilon = 1e-12);
        }
    }

    /// Series that are one shared wave, a level of their own, and noise of sd 0.1.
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
