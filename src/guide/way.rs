//! One way to predict an output: take some guides from it, let the network predict the rest, and add them back.

use rayon::prelude::*;

use super::band::{Band, Trial};
use super::cycles::Cycles;
use super::helpers::Effect;
use super::hidden::Fold;
use super::record::{Inputs, Record};
use super::trend::Trend;
use crate::baselines::Known;
use crate::model::extent;
use crate::{Distribution, Predictor, Query, Result};

/// The network needs some spread in what it is given, and exact guides leave none. This is a share of the output's.
const DITHER: f64 = 1e-9;

#[derive(Clone, Default)]
pub struct Way {
    /// The spacing of a record along one x column.
    pub step: Option<f64>,
    /// The period of a cycle that it leaves out, and cannot follow for long.
    pub blind_to: Option<f64>,
    /// Up to this distance it does far worse than the network alone, as on an exact and smooth record.
    pub useless_within: Option<f64>,
    /// For swings that grow with the level: all is done on the logarithm of the height above this.
    pub zero: Option<f64>,
    pub trend: Option<Trend>,
    pub cycles: Option<Cycles>,
    pub effects: Vec<Effect>,
    pub band: Band,
}

impl Way {
    /// With the trend that its cycles leave, if any.
    pub fn with_trend(self, record: &Record) -> Self {
        let way = Self { trend: None, ..self };
        let (rest, _) = way.rest(&record.tamed(), record.inputs, &[]);
        Self { trend: Trend::find(&rest), ..way }
    }

    /// Whether a row has the helpers that this way needs.
    pub fn knows(&self, helpers: &[f64]) -> bool {
        self.effects.iter().all(|effect| !effect.at(helpers).is_nan())
    }

    pub fn warp(&self, known: &mut Known) {
        if let Some(zero) = self.zero {
            known.y.iter_mut().for_each(|y| *y = (*y - zero).max(1e-9).ln());
        }
    }

    /// The network's prediction with the guides added back. A logarithm's is made a mixture in the output's own units,
    /// with the skew of no more than half a unit: its wide parts would swamp the mean.
    fn restored(&self, found: &Distribution, guide: f64) -> Distribution {
        let Some(zero) = self.zero else { return found.mapped(guide, 1.0) };
        let (centre, sd) = (found.mean(), found.sd());
        let height = (guide + centre + sd.min(0.5).powi(2) / 2.0).min(30.0).exp();
        found.mapped(zero + height * (1.0 - centre), height)
    }

    /// What the guides leave of the points that have their helpers, and the guides' sum at the `rows` of `targets`.
    pub fn rest(&self, record: &Record, targets: Inputs, rows: &[usize]) -> (Known, Vec<f64>) {
        let effects = |helpers: &[f64]| self.effects.iter().map(|effect| effect.at(helpers)).sum::<f64>();
        let points: Vec<usize> =
            (0..record.len()).filter(|&point| self.knows(record.helpers(point))).collect();
        let mut rest = record.select(&points);
        self.warp(&mut rest.known);
        rest.known
            .y
            .iter_mut()
            .zip(&rest.rows)
            .for_each(|(y, &row)| *y -= effects(record.inputs.helpers(row)));
        // The cycles see the trend, which tells them whether to grow.
        let cycles =
            self.cycles.as_ref().filter(|_| rest.len() > 0).map(|cycles| cycles.guide(&rest.tamed().known));
        let along = |x: f64| {
            cycles.as_ref().map_or(0.0, |guide| guide(x)) + self.trend.map_or(0.0, |trend| trend.at(x))
        };
        rest.known.y.par_iter_mut().zip(&rest.rows).with_min_len(4096).for_each(|(y, &row)| {
            *y -= along(record.inputs.x(row)[0]);
        });
        if extent(rest.known.y.iter().copied()).is_some_and(|[low, high]| high - low < DITHER) {
            rest.known
                .y
                .iter_mut()
                .zip(0..)
                .for_each(|(y, index)| *y += (f64::from(index) * 0.618_034).fract() * DITHER);
        }
        (
            rest.known,
            rows.iter().map(|&row| effects(targets.helpers(row)) + along(targets.x(row)[0])).collect(),
        )
    }

    /// At rows that it [knows](Self::knows): the prediction, and the size of error that it expects.
    pub fn predict(
        &self,
        network: &mut Predictor,
        record: &Record,
        targets: Inputs,
        rows: &[usize],
    ) -> Result<Vec<(Distribution, f64)>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let ((rest, guides), at) = (self.rest(record, targets, rows), targets.places(rows.iter().copied()));
        if rest.len() == 0 {
            return Ok(Vec::new());
        }
        let predictions = network.predict(rest.points(), &at)?;
        let found = (0..rows.len()).filter_map(|target| {
            let (own, x) = (
                self.restored(&predictions.distribution(target, 0)?, guides[target]),
                targets.x(rows[target])[0],
            );
            let distance = self.distance(&rest, x);
            let (factors, sd) = (self.band.at(distance), own.sd());
            let cycles = self.blind_to.zip(self.step).map_or(0.0, |(period, step)| distance * step / period);
            let doubt = self.trend.map_or(0.0, |trend| trend.doubt(x))
                * self.zero.map_or(1.0, |zero| own.mean() - zero);
            let width = factors.width.hypot(doubt / sd);
            Some((
                own.mapped((1.0 - width) * own.mean(), width),
                if self.useless_within.is_some_and(|within| distance <= within) {
                    f64::MAX
                } else {
                    factors.error * sd * (1.0 + cycles * cycles)
                },
            ))
        });
        Ok(found.collect())
    }

    /// Its predictions of the hidden points, with the network's own band and in order of their runs.
    pub fn trials(&self, network: &mut Predictor, record: &Record, folds: &[Fold]) -> Result<Vec<Trial>> {
        let prepare = |fold: &Fold| {
            let scored =
                fold.scored.iter().zip(&fold.runs).filter(|&(&point, _)| self.knows(record.helpers(point)));
            let (mut points, runs): (Vec<usize>, Vec<usize>) = scored.unzip();
            let rows: Vec<usize> = points.iter().map(|&point| record.rows[point]).collect();
            let (rest, guides) = self.rest(&record.select(&fold.shown), record.inputs, &rows);
            points.retain(|_| rest.len() > 0);
            (fold.scale, Vec::from_iter(runs.into_iter().zip(guides)), rest, record.known.select(&points))
        };
        let prepared: Vec<_> = folds.par_iter().map(prepare).collect();
        let queries =
            prepared.iter().map(|(.., rest, hidden)| Query { context: rest.points(), at: &hidden.x });
        let (predictions, mut trials) = (network.predict_many(queries)?, Vec::new());
        for (scale, runs, rest, hidden) in &prepared {
            for ((x, &truth), &(run, guide)) in hidden.x.chunks(hidden.columns).zip(&hidden.y).zip(runs) {
                let (scale, distance) = (*scale, self.distance(rest, x[0]));
                let found = predictions.distribution(trials.len(), 0);
                trials.extend(found.map(|found| Trial {
                    scale,
                    run,
                    distance,
                    found: self.restored(&found, guide),
                    truth,
                }));
            }
        }
        trials.sort_by_key(|trial| trial.run);
        Ok(trials)
    }

    /// In steps: the harmonic mean of those to the points on either side, which is how a random walk's variance grows.
    /// With several x columns all distances count alike.
    fn distance(&self, known: &Known, x: f64) -> f64 {
        let Some(step) = self.step else { return 0.0 };
        let (before, after) = known.x.split_at(known.x.partition_point(|&own| own < x));
        2.0 / before.last().into_iter().chain(after.first()).map(|own| step / (own - x).abs()).sum::<f64>()
    }
}
