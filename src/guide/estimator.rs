//! A predictor as the table verbs use it: with guides, where the model takes any columns.

use std::borrow::Cow;
use std::collections::HashMap;
use std::f64::consts::TAU;
use std::sync::Arc;

use rayon::prelude::*;

use super::Guides;
use super::record::{Inputs, Record};
use super::study::{Glance, Study};
use crate::predict::{Guard, Limits, Watch};
use crate::{Column, Config, Device, Distribution, Points, Predictions, Predictor, Query, Result};

/// Targets that are guided at once.
const BLOCK_TARGETS: usize = 1 << 20;
const MOST_KEPT: usize = 4096;

/// For each output: nothing if it needs no guide, its study, or those of an angle's cosine and sine.
type Studies = Arc<Vec<Vec<Option<Study>>>>;

/// What has been studied so far, by the number of its series.
#[derive(Clone, Default)]
pub struct Kept(HashMap<usize, Studies>);

/// Its rows of x are the model's columns and then the helpers.
pub struct Estimator {
    pub predictor: Predictor,
    pub guides: Guides,
    /// Whether a target needs no prediction of an output whose value stands among its helpers.
    pub only_gaps: bool,
    device: Device,
    /// The same weights for one plain output, once a guide needs them.
    network: Option<Predictor>,
    pub kept: Kept,
}

/// What was found in one output of one series.
#[derive(Debug, Default, PartialEq)]
pub struct Findings {
    pub periods: Vec<f64>,
    pub trend: bool,
    pub helpers: Vec<usize>,
}

/// A query that the network can take alone: no helpers, and what the cycles and trends leave of each output.
pub struct Unguided {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    pub at: Vec<f64>,
    /// For each output, whether it was changed.
    pub guided: Vec<bool>,
}

impl Estimator {
    pub fn new(device: &Device, predictor: Predictor, guides: Guides) -> Self {
        Self {
            predictor,
            guides,
            only_gaps: false,
            device: device.clone(),
            network: None,
            kept: Kept::default(),
        }
    }

    pub fn config(&self) -> &Config {
        self.predictor.model().config()
    }

    /// Values in a row of x.
    pub fn width(&self) -> usize {
        self.config().x.len() + self.guides.helpers
    }

    fn may_guide(&self) -> bool {
        let (config, guides) = (self.config(), &self.guides);
        let has_angle = guides.limits.iter().any(|limits| matches!(limits, Limits::Around { .. }));
        config.takes_any_columns() && (config.x.len() != 2 || guides.helpers > 0 || has_angle)
    }

    /// Whether the [`predictor`](Self::predictor) alone gives the same results.
    pub fn is_plain(&mut self, context: Points, series: usize) -> Result<bool> {
        Ok(self.guides.helpers == 0 && self.studies(&[(context, Some(series))])?[0].iter().all(Vec::is_empty))
    }

    /// So that the next query of this series is studied afresh.
    pub fn forget(&mut self, series: usize) {
        self.kept.0.remove(&series);
    }

    /// For each output.
    pub fn findings(&mut self, context: Points, series: Option<usize>) -> Result<Vec<Findings>> {
        let of = |parts: &Vec<Option<Study>>| {
            // About north, an angle's cosine swings twice in each cycle.
            let longest = |study: &&Study| study.periods().last().map_or(0, |period| period.to_bits());
            let Some(study) = parts.iter().flatten().max_by_key(longest) else { return Findings::default() };
            let mut helpers: Vec<usize> = study.helpers().collect();
            helpers.sort_unstable();
            helpers.dedup();
            Findings { periods: study.periods().into(), trend: study.has_trend(), helpers }
        };
        Ok(self.studies(&[(context, series)])?[0].iter().map(of).collect())
    }

    /// A query that names its series is guided as the first of that series was, so its context may lack some points.
    /// The results are yet to be held within their [limits](Guides::limits).
    pub fn predict(&mut self, queries: &[(Query, Option<usize>)], watch: Watch) -> Result<Predictions> {
        if !self.may_guide() {
            return self.predictor.predict_watched(queries.iter().map(|&(query, _)| (query, &[][..])), watch);
        }
        let mut predictions = self.predictor.predict_many([])?;
        for queries in queries.chunks(64) {
            let studies = self
                .studies(&Vec::from_iter(queries.iter().map(|(query, series)| (query.context, *series))))?;
            let places: Vec<[Cow<[f64]>; 2]> = queries
                .iter()
                .map(|(query, _)| [query.context.x, query.at].map(|x| self.places(x)))
                .collect();
            let stripped = queries
                .iter()
                .zip(&places)
                .map(|((query, _), [x, at])| Query { context: Points { x, y: query.context.y }, at });
            let plain =
                stripped.clone().zip(&studies).filter(|(_, studies)| studies.iter().any(Vec::is_empty));
            let done = predictions.len();
            let found =
                self.predictor.predict_watched(plain.map(|(query, _)| (query, &[][..])), &mut |found| {
                    watch(done + found)
                })?;
            let mut taken = 0;
            for (((query, _), stripped), studies) in queries.iter().zip(stripped).zip(&studies) {
                let (first, count) = (predictions.len(), query.at.len() / self.width());
                if studies.iter().any(Vec::is_empty) {
                    predictions.extend_from(&found, taken..taken + count);
                    taken += count;
                } else {
                    predictions.append(count);
                }
                if count > 0 && !studies.iter().all(Vec::is_empty) {
                    self.guide(*query, studies, first, &mut predictions, watch)?;
                    Guard::new(self.config(), stripped.context).apply(stripped.at, first, &mut predictions);
                }
            }
        }
        Ok(predictions)
    }

    pub fn unguided(&mut self, Query { context, at }: Query, series: Option<usize>) -> Result<Unguided> {
        let studies = self.studies(&[(context, series)])?.remove(0);
        let (mut y, mut guided) = (context.y.to_vec(), vec![false; studies.len()]);
        for (output, parts) in studies.iter().enumerate() {
            let Some((part, study)) =
                parts.iter().enumerate().find_map(|(part, own)| Some((part, own.as_ref()?)))
            else {
                continue;
            };
            let (record, log) = (self.record(context, output, part), self.config().y[output].log);
            for (row, rest) in record.rows.iter().zip(study.rest(&record)) {
                y[row * studies.len() + output] = if log { rest.exp() } else { rest };
            }
            guided[output] = true;
        }
        Ok(Unguided { x: self.places(context.x).into(), y, at: self.places(at).into(), guided })
    }

    fn inputs<'a>(&self, values: &'a [f64]) -> Inputs<'a> {
        Inputs { values, width: self.width(), columns: self.config().x.len() }
    }

    fn places<'a>(&self, values: &'a [f64]) -> Cow<'a, [f64]> {
        let inputs = self.inputs(values);
        if self.guides.helpers == 0 { values.into() } else { inputs.places(0..inputs.len()).into() }
    }

    fn record<'a>(&self, context: Points<'a>, output: usize, part: usize) -> Record<'a> {
        record(self.config(), &self.guides, self.inputs(context.x), context.y, output, part)
    }

    fn network(&mut self) -> Result<&mut Predictor> {
        let network = match self.network.take() {
            Some(network) => network,
            None => {
                let config = Config { y: vec![Column::new("y")], ..self.config().clone() };
                Predictor::new(&self.device, &self.predictor.model().with_config(config)?)?
            }
        };
        Ok(self.network.insert(network))
    }

    fn studies(&mut self, contexts: &[(Points, Option<usize>)]) -> Result<Vec<Studies>> {
        let outputs = self.config().y.len();
        if !self.may_guide() {
            let none: Studies = Arc::new((0..outputs).map(|_| Vec::new()).collect());
            return Ok(vec![none; contexts.len()]);
        }
        let (config, guides, none) = (&self.config().clone(), &self.guides.clone(), self.inputs(&[]));
        let is_angle = |output: usize| matches!(guides.limits(output), Limits::Around { .. });
        let is_new = |series: Option<usize>| !series.is_some_and(|series| self.kept.0.contains_key(&series));
        let fresh: Vec<_> = contexts
            .iter()
            .map(|&(context, series)| (is_new(series), Inputs { values: context.x, ..none }, context.y))
            .collect();
        let glances = fresh.par_iter().map(|&(is_new, inputs, y)| {
            let of = |output: usize| -> Vec<Option<Glance>> {
                let parts = 0..1 + usize::from(is_angle(output));
                parts
                    .map(|part| Glance::new(&record(config, guides, inputs, y, output, part), guides))
                    .collect()
            };
            (0..outputs).into_par_iter().filter(|_| is_new).map(of).collect::<Vec<_>>()
        });
        let mut all = Vec::new();
        for (&(context, series), glances) in contexts.iter().zip(glances.collect::<Vec<_>>()) {
            if let Some(kept) = series.and_then(|series| self.kept.0.get(&series)) {
                all.push(Arc::clone(kept));
                continue;
            }
            let mut studies = Vec::new();
            for (output, glances) in glances.into_iter().enumerate() {
                let own = guides.own.get(output).copied().flatten();
                let helpers: Vec<usize> = (0..guides.helpers).filter(|&helper| Some(helper) != own).collect();
                let is_forced = guides.tries_band(Inputs { values: context.x, ..none })
                    || !helpers.is_empty()
                    || is_angle(output);
                let mut parts = Vec::new();
                if glances.iter().flatten().any(|glance| is_forced || !glance.found_nothing()) {
                    for (part, glance) in glances.into_iter().enumerate() {
                        let record = self.record(context, output, part);
                        let study = |glance| Study::new(self.network()?, &record, glance, guides, &helpers);
                        parts.push(glance.map(study).transpose()?);
                    }
                }
                studies.push(parts);
            }
            let studies = Arc::new(studies);
            all.push(Arc::clone(&studies));
            if let Some(series) = series.filter(|_| self.kept.0.len() < MOST_KEPT) {
                self.kept.0.insert(series, studies);
            }
        }
        Ok(all)
    }

    /// Sets the guided outputs from target `first` on.
    fn guide(
        &mut self,
        query: Query,
        studies: &Studies,
        first: usize,
        predictions: &mut Predictions,
        watch: Watch,
    ) -> Result<()> {
        let targets = self.inputs(query.at);
        for (output, parts) in studies.iter().enumerate().filter(|(_, parts)| !parts.is_empty()) {
            let own = self.guides.own.get(output).copied().flatten().filter(|_| self.only_gaps);
            let is_open = |row: &usize| own.is_none_or(|own| targets.helpers(*row)[own].is_nan());
            let open: Vec<usize> = (0..targets.len()).filter(is_open).collect();
            for rows in open.chunks(BLOCK_TARGETS) {
                let mut found = Vec::new();
                for (part, study) in parts.iter().enumerate() {
                    let record = self.record(query.context, output, part);
                    found.push(match (study, record.known.y.first()) {
                        (Some(study), Some(_)) => study.predict(self.network()?, &record, targets, rows)?,
                        (_, value) => {
                            vec![
                                Distribution::mixture([[*value.unwrap_or(&f64::NAN), 1e-9, 1.0]], false);
                                rows.len()
                            ]
                        }
                    });
                }
                for (index, row) in rows.iter().enumerate() {
                    match self.guides.limits(output) {
                        Limits::Around { turn, .. } => predictions.put(
                            first + row,
                            output,
                            &angle(&found[0][index], &found[1][index], turn),
                        ),
                        _ => predictions.put(first + row, output, &found[0][index]),
                    }
                }
                watch(first + (output * targets.len() + rows[rows.len() - 1]) / studies.len())?;
            }
        }
        Ok(())
    }
}

/// An output on the model's own scale; of an angle, its cosine as part 0 and its sine as part 1.
fn record<'a>(
    config: &Config,
    guides: &Guides,
    inputs: Inputs<'a>,
    y: &[f64],
    output: usize,
    part: usize,
) -> Record<'a> {
    let value = |row: usize| y[row * config.y.len() + output];
    match guides.limits(output) {
        Limits::Around { turn, .. } => {
            Record::new(inputs, |row| (TAU * (value(row) / turn - part as f64 / 4.0)).cos())
        }
        _ => Record::new(inputs, |row| config.y[output].warp(value(row))),
    }
}

/// The direction of a point in the plane. Its sd is at most that of a direction of which nothing is known.
fn angle(cosine: &Distribution, sine: &Distribution, turn: f64) -> Distribution {
    let (east, north) = (cosine.mean(), sine.mean());
    let across = (north * cosine.sd()).hypot(east * sine.sd()) / (east * east + north * north).max(1e-30);
    let sd = (across.max(0.5 * cosine.sd().min(sine.sd())) / TAU).min(12f64.sqrt().recip());
    Distribution::mixture([[north.atan2(east) / TAU * turn, sd * turn, 1.0]], false)
}
