//! What is learned of one output of one series: its guides, and how far each way of predicting can be trusted.

use rayon::prelude::*;

use super::band::{Band, Trial};
use super::cycles::{Cycles, GUIDES};
use super::helpers::Search;
use super::hidden::{self, Fold, Lessons};
use super::record::{Inputs, Record, Spacing};
use super::trend::Trend;
use super::way::Way;
use super::{Guides, periods};
use crate::baselines::Known;
use crate::model::{Moments, Unit, extent};
use crate::{Distribution, Predictor, Result};

/// Of a longer record, a stretch of so many points is studied, or of a few of its longest cycles.
const STRETCH: usize = 60_000;
/// The fewest points that parts can be hidden of.
const LEAST_POINTS: usize = 10;
/// The standard errors by which a helper must lead. Those that nobody named have many chances to do so by luck.
const CERTAINTY_IF_NAMED: f64 = 1.0;
const CERTAINTY: f64 = 2.8;
/// A ratio of squared errors.
const ABOUT_AS_GOOD: f64 = 1.25;
const LARGE: usize = 200_000;

/// What a first look finds, with no network and nothing hidden.
pub struct Glance {
    unit: Unit,
    spacing: Option<Spacing>,
    periods: Vec<f64>,
    trend: Option<Trend>,
}

pub struct Study {
    /// All that follows is in this unit.
    unit: Unit,
    /// The first needs no helper. Those with helpers come last, the one with most first.
    ways: Vec<Way>,
}

impl Glance {
    /// `None` if the record has fewer than two different values.
    pub fn new(record: &Record, guides: &Guides) -> Option<Self> {
        let Moments { mean, sd } = crate::neighbours::tamed(record.known.y.iter().copied())?;
        let unit = Some(Unit { centre: mean, spread: sd }).filter(|_| sd.is_normal())?;
        let Known { columns, x, .. } = &record.known;
        let Some(mut spacing) = (*columns == 1).then(|| Spacing::of(x)).flatten() else {
            return Some(Self { unit, spacing: None, periods: Vec::new(), trend: None });
        };
        let span = x[x.len() - 1] - x[0];
        let least = span / (periods::STEPS_A_POINT * x.len() as f64);
        if spacing.step < least {
            spacing = Spacing { step: least, even: false };
        }
        let known = standardised(record, unit).tamed().known;
        let mut periods =
            guides.periods.clone().unwrap_or_else(|| periods::find(&known, spacing, guides.in_seconds));
        periods.retain(|&period| (1.5 * spacing.step..span).contains(&period) && x.len() >= LEAST_POINTS);
        let trend = guides.finds_trend().then(|| Trend::find(&known)).flatten();
        Some(Self { unit, spacing: Some(spacing), periods, trend })
    }

    pub fn found_nothing(&self) -> bool {
        self.periods.is_empty() && self.trend.is_none()
    }
}

impl Study {
    /// `network` takes one plain output, and `helpers` are those that may guide this one.
    pub fn new(
        network: &mut Predictor,
        record: &Record,
        glance: Glance,
        guides: &Guides,
        helpers: &[usize],
    ) -> Result<Self> {
        let Glance { unit, spacing, periods, trend } = glance;
        let step = spacing.map(|spacing| spacing.step);
        let bare = Way {
            step,
            blind_to: None,
            zero: None,
            trend,
            cycles: None,
            effects: Vec::new(),
            band: Band::default(),
        };
        let mut study = Self { unit, ways: vec![bare] };
        if record.len() < LEAST_POINTS
            || (periods.is_empty() && helpers.is_empty() && !guides.tries_band(record.inputs))
        {
            return Ok(study);
        }
        let record = standardised(record, unit);
        let longest_period =
            periods.iter().fold(0.0, |most, period| (period / step.unwrap_or(1.0)).max(most));
        let count = STRETCH.max((4.0 * longest_period) as usize).min(record.len());
        let stretch = record.select(&Vec::from_iter(record.len() - count..record.len()));
        let gaps = record.known.x.windows(2).filter_map(|pair| Some((pair[1] - pair[0]) / step?));
        let longest = gaps.fold(longest_period, f64::max).max(if step.is_some() { 8.0 } else { 1.0 });
        let (folds, tame) = (hidden::folds(count, longest), stretch.tamed());

        let is_given = guides.periods.is_some();
        let bare = study.ways[0].trials(network, &stretch, &folds)?;
        study.ways[0].band = Band::new(&bare, guides.filling);
        let mut cycles =
            spacing.and_then(|spacing| weighed(Cycles::new(periods, spacing), &tame.known, &folds, is_given));
        if let Some(own) = &cycles {
            let way = Way { cycles: cycles.clone(), ..study.ways[0].clone() };
            let proportional = zero(&record, unit).map(|zero| {
                let (way, mut known) = (Way { zero: Some(zero), ..way.clone() }, tame.known.clone());
                way.warp(&mut known);
                Way {
                    cycles: weighed(Cycles::new(own.periods.clone(), own.spacing), &known, &folds, true),
                    ..way
                }
            });
            let mut tried = Vec::new();
            for way in [way].into_iter().chain(proportional).map(|way| way.with_trend(&record)) {
                let trials = way.trials(network, &stretch, &folds)?;
                tried.push((
                    Trial::lead(&trials, &bare),
                    Way { band: Band::new(&trials, guides.filling), ..way },
                ));
            }
            tried.sort_by(|(a, _), (b, _)| a.saving.total_cmp(&b.saving));
            let (best, _) = tried[tried.len() - 1];
            if is_given || best.is_clear() {
                // Ways that are about as good do better together, which a large record has no time for.
                let room = if record.len() > LARGE { 1.0 } else { ABOUT_AS_GOOD };
                study.ways[0].blind_to = Some(own.periods[0]);
                study.ways.retain(|_| record.len() <= LARGE || best.saving < 0.0);
                study.ways.extend(
                    tried
                        .into_iter()
                        .filter(|(lead, _)| 1.0 - lead.saving <= room * (1.0 - best.saving))
                        .map(|(_, way)| way),
                );
            } else {
                cycles = None;
            }
        }

        let certainty = if guides.named_helpers { CERTAINTY_IF_NAMED } else { CERTAINTY };
        let search = Search { record: &tame, folds: &folds, cycles: cycles.as_ref(), certainty };
        for effects in search.run(helpers.iter().copied()) {
            // A helper may carry the trend, and rows that have helpers are seldom far beyond the data.
            let mut way = Way {
                step,
                blind_to: None,
                zero: None,
                trend: None,
                cycles: cycles.clone(),
                effects,
                band: Band::default(),
            };
            way.band = Band::new(&way.trials(network, &stretch, &folds)?, guides.filling);
            study.ways.push(way);
        }
        Ok(study)
    }

    /// The fullest way that needs no helper.
    fn own_way(&self) -> &Way {
        self.ways.iter().rfind(|way| way.effects.is_empty()).unwrap_or(&self.ways[0])
    }

    pub fn periods(&self) -> &[f64] {
        self.own_way().cycles.as_ref().map_or(&[], |cycles| &cycles.periods)
    }

    pub fn has_trend(&self) -> bool {
        self.own_way().trend.is_some()
    }

    pub fn helpers(&self) -> impl Iterator<Item = usize> {
        self.ways.iter().flat_map(|way| &way.effects).map(|effect| effect.helper)
    }

    /// What the cycles and the trend leave of each point.
    pub fn rest(&self, record: &Record) -> Vec<f64> {
        let none = Inputs { values: &[], ..record.inputs };
        let (rest, _) = self.own_way().rest(&standardised(record, self.unit), none, &[]);
        rest.y.iter().map(|y| y * self.unit.spread).collect()
    }

    /// Predicts the `rows` of `targets`. Each way that can is asked, and the less error it expects, the more it counts.
    pub fn predict(
        &self,
        network: &mut Predictor,
        record: &Record,
        targets: Inputs,
        rows: &[usize],
    ) -> Result<Vec<Distribution>> {
        let record = standardised(record, self.unit);
        let mut blends: Vec<Option<(Distribution, f64)>> = vec![None; rows.len()];
        let mut open = vec![true; rows.len()];
        for way in &self.ways {
            let can = |&target: &usize| open[target] && way.knows(targets.helpers(rows[target]));
            let asked: Vec<usize> = (0..rows.len()).filter(can).collect();
            let found = way.predict(
                network,
                &record,
                targets,
                &Vec::from_iter(asked.iter().map(|&target| rows[target])),
            )?;
            // Single helpers add nothing where all are there, unless they are there more often.
            let known = || (0..record.len()).filter(|&point| way.knows(record.helpers(point))).count();
            let settles = way.effects.len() > 1 && known() * 10 >= record.len() * 9;
            for (target, (own, error)) in asked.into_iter().zip(found) {
                let weight = error.clamp(1e-30, 1e30).powi(-6);
                blends[target] = Some(match blends[target].take() {
                    Some((sum, total)) => (sum.towards(&own, weight / (total + weight)), total + weight),
                    None => (own, weight),
                });
                open[target] = !settles;
            }
        }
        let Unit { centre, spread } = self.unit;
        Ok(blends.into_iter().flatten().map(|(blend, _)| blend.mapped(centre, spread)).collect())
    }
}

fn standardised<'a>(record: &Record<'a>, unit: Unit) -> Record<'a> {
    let mut own = record.clone();
    own.known.y.iter_mut().for_each(|y| *y = ((*y - unit.centre) / unit.spread).clamp(-1e9, 1e9));
    own
}

/// For a record that is never negative and whose level changes much: a little below its zero.
fn zero(record: &Record, unit: Unit) -> Option<f64> {
    let [least, most] = extent(record.known.y.iter().map(|y| unit.centre + unit.spread * y))?;
    (least >= -1e-9 * most && most > 1.5 * least)
        .then(|| -(unit.centre + (0.1 * unit.centre - least).max(0.0)) / unit.spread)
}

/// With its weights, and less any period that was not given and does not help straight lines across the hidden runs.
fn weighed(mut cycles: Cycles, known: &Known, folds: &[Fold], is_given: bool) -> Option<Cycles> {
    while !cycles.periods.is_empty() {
        let of_fold = |fold: &Fold| {
            let shapes = cycles.shapes(&known.select(&fold.shown));
            let guides = shapes.iter().map(|shape| fold.surprises(known, |point| shape.at(known.x[point])));
            [fold.surprises(known, |point| known.y[point])].into_iter().chain(guides).collect()
        };
        let lessons =
            Lessons::new(folds, &folds.par_iter().map(of_fold).collect::<Vec<_>>(), cycles.weights.clone());
        let guides = |periods: &[usize]| {
            Vec::from_iter(periods.iter().flat_map(|period| period * GUIDES..(period + 1) * GUIDES))
        };
        let mut kept = Vec::from_iter(0..cycles.periods.len());
        for period in (0..cycles.periods.len()).rev().filter(|_| !is_given) {
            let others: Vec<usize> = kept.iter().copied().filter(|&other| other != period).collect();
            if !lessons.lead(&guides(&kept), &guides(&others)).is_clear() {
                kept = others;
            }
        }
        if kept.len() == cycles.periods.len() {
            cycles.weights = lessons.fit(&guides(&kept));
            return Some(cycles);
        }
        cycles = Cycles::new(kept.iter().map(|&period| cycles.periods[period]).collect(), cycles.spacing);
    }
    None
}
