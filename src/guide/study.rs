//! What is learned of one output of one series: its guides, and how far each way of predicting can be trusted.

use super::learn::Learner;
use super::record::{Inputs, Record, Spacing};
use super::trend::Trend;
use super::way::Way;
use super::{Guides, periods};
use crate::baselines::Known;
use crate::model::{Moments, Unit};
use crate::{Distribution, Predictor, Result};

/// The fewest points that parts can be hidden of.
const LEAST_POINTS: usize = 10;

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
        let bare = Way { step, trend, ..Way::default() };
        if record.len() < LEAST_POINTS
            || (periods.is_empty() && helpers.is_empty() && !guides.tries_band(record.inputs))
        {
            return Ok(Self { unit, ways: vec![bare] });
        }
        let record = standardised(record, unit);
        let longest_period =
            periods.iter().fold(0.0, |most, period| (period / step.unwrap_or(1.0)).max(most));
        let mut learner = Learner::new(network, guides, &record, unit, step, longest_period);
        let mut ways = learner.own_ways(bare, periods, spacing)?;
        ways.extend(learner.helped_ways(&ways[ways.len() - 1], helpers)?);
        Ok(Self { unit, ways })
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
