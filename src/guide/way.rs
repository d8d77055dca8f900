//! One way to predict an output: take some guides from it, let the network predict the rest, and add them back.

use rayon::prelude::*;

use super::band::{Band, Trial};
use super::cycles::Cycles;
use super::helpers::Effect;
use super::hidden::Fold;
use super::record::{Inputs, Record};
use super::trend::Trend;
use crate::baselines::Known;
use crate::{Distribution, Predictor, Query, Result};

/// The network needs some spread in what it is given, and exact guides leave none. This is a share of the output's.
const DITHER: f64 = 1e-9;

#[derive(Clone)]
pub struct Way {
    /// The spacing of a record along one x column.
    pub step: Option<f64>,
    pub trend: Option<Trend>,
    pub cycles: Option<Cycles>,
    pub effects: Vec<Effect>,
    pub band: Band,
}

impl Way {
    /// Whether a row has the helpers that this way needs.
    pub fn knows(&self, helpers: &[f64]) -> bool {
        self.effects.iter().all(|effect| !effect.at(helpers).is_nan())
    }

    /// What the guides leave of the points that have their helpers, and the guides' sum at the `rows` of `targets`.
    pub fn rest(&self, record: &Record, targets: Inputs, rows: &[usize]) -> (Known, Vec<f64>) {
        let effects = |helpers: &[f64]| self.effects.iter().map(|effect| effect.at(helpers)).sum::<f64>();
        let points: Vec<usize> =
            (0..record.len()).filter(|&point| self.knows(record.helpers(point))).collect();
        let mut rest = record.select(&points);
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
        rest.known.y.par_iter_mut().zip(&rest.rows).enumerate().with_min_len(4096).for_each(
            |(index, (y, &row))| {
                *y += (index as f64 * 0.618_034).fract() * DITHER - along(record.inputs.x(row)[0]);
            },
        );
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
            let (own, x) = (predictions.distribution(target, 0)?, targets.x(rows[target])[0]);
            let (factors, sd) = (self.band.at(self.distance(&rest, x)), own.sd());
            let doubt = self.trend.map_or(0.0, |trend| trend.doubt(x));
            let width = factors.width.hypot(doubt / sd);
            Some((own.mapped(guides[target] + (1.0 - width) * own.mean(), width), factors.error * sd))
        });
        Ok(found.collect())
    }

    /// The network's own predictions of the hidden points, in order of their runs.
    pub fn trials(&self, network: &mut Predictor, record: &Record, folds: &[Fold]) -> Result<Vec<Trial>> {
        let prepare = |fold: &Fold| {
            let scored =
                fold.scored.iter().zip(&fold.runs).filter(|&(&point, _)| self.knows(record.helpers(point)));
            let (mut points, runs): (Vec<usize>, Vec<usize>) = scored.unzip();
            let rows: Vec<usize> = points.iter().map(|&point| record.rows[point]).collect();
            let (rest, guides) = self.rest(&record.select(&fold.shown), record.inputs, &rows);
            points.retain(|_| rest.len() > 0);
            let mut hidden = record.known.select(&points);
            hidden.y.iter_mut().zip(guides).for_each(|(y, guide)| *y -= guide);
            (fold.scale, runs, rest, hidden)
        };
        let prepared: Vec<_> = folds.par_iter().map(prepare).collect();
        let queries =
            prepared.iter().map(|(.., rest, hidden)| Query { context: rest.points(), at: &hidden.x });
        let (predictions, mut trials) = (network.predict_many(queries)?, Vec::new());
        for (scale, runs, rest, hidden) in &prepared {
            for ((x, &truth), &run) in hidden.x.chunks(hidden.columns).zip(&hidden.y).zip(runs) {
                let (scale, distance) = (*scale, self.distance(rest, x[0]));
                let found = predictions.distribution(trials.len(), 0);
                trials.extend(found.map(|found| Trial { scale, run, distance, found, truth }));
            }
        }
        trials.sort_by_key(|trial| trial.run);
        Ok(trials)
    }

    /// To the nearest point, in steps. With several x columns all distances count alike.
    fn distance(&self, known: &Known, x: f64) -> f64 {
        let Some(step) = self.step else { return 0.0 };
        let (before, after) = known.x.split_at(known.x.partition_point(|&own| own < x));
        before
            .last()
            .into_iter()
            .chain(after.first())
            .map(|own| (own - x).abs() / step)
            .fold(f64::MAX, f64::min)
    }
}
