//! Fits the baselines for a table. They learn from series other than the one that is scored, or else from its context.

use crate::{Column, Config, Episode};
use rayon::prelude::*;

use super::case::Case;
use super::method::{BaselinePredictions, Baselines, Method};
use crate::baselines::{Gp, Known, interpolate, label_shares, nearest_mean, surrounding_mean};

const FOLDS: usize = 3;
/// With fewer series than this to learn from, the GP is fitted to each context.
const LEAST_SERIES: usize = 3;
/// The most series that a fold learns from.
const MOST_SERIES: usize = 1024;
/// The number of consecutive windows that share a fold. The first and last of such a run overlap other folds' windows,
/// so no baseline learns from them.
const WINDOW_RUN: usize = 4;
/// With up to this many x columns, neighbours are taken from every side of a target. With more, they are the nearest.
const SECTORED_COLUMNS: usize = 3;
/// The number of nearest neighbours that are averaged, where they are not taken by side.
const NEIGHBOURS: usize = 4;
/// The least effort of a GP's fit, however many contexts or outputs there are. Effort scales a fit's time, and 1 is a
/// full fit.
const LEAST_EFFORT: f64 = 0.2;
/// The effort that all the fits to single contexts share.
const TOTAL_EFFORT: f64 = 4.0;

/// What the baselines learned about one output.
enum Learned {
    /// A number's mean, which is predicted where the context has no value, and its GP if there were enough series.
    Number { mean: f64, gp: Option<Box<Gp>> },
    /// The share of each label of a class.
    Class { shares: Vec<f64> },
}

/// The baselines for a table, fitted once for each fold of cross-validation.
pub struct Fitted<'a> {
    config: &'a Config,
    /// What was learned, as `[folds][outputs]`.
    folds: Vec<Vec<Learned>>,
    /// The number of consecutive groups that share a fold.
    run: usize,
    /// The effort of a GP's fit to a single context.
    effort: f64,
}

impl<'a> Fitted<'a> {
    /// Fits the baselines to `others`, which must not be the series that are scored.
    pub fn on(config: &'a Config, others: &[Episode]) -> Self {
        Self { config, folds: vec![learn(config, &Vec::from_iter(others))], run: 1, effort: LEAST_EFFORT }
    }

    /// Returns baselines that learn from each case's context alone.
    pub fn within(config: &'a Config, cases: &[Case]) -> Self {
        Self { effort: effort_for_each(config, cases), ..Self::on(config, &[]) }
    }

    /// Deals the groups into folds, and fits each fold's baselines to the other folds.
    pub fn across(config: &'a Config, cases: &[Case], windowed: bool) -> Self {
        let run = if windowed { WINDOW_RUN } else { 1 };
        let inner = |case: &&Case| !windowed || (1..run - 1).contains(&(case.group % run));
        let firsts: Vec<&Case> =
            cases.chunk_by(|a, b| a.group == b.group).map(|same| &same[0]).filter(inner).collect();
        let fold = |fold: usize| {
            let others = firsts.iter().filter(|case| case.group / run % FOLDS != fold);
            let others = others.step_by(firsts.len().div_ceil(MOST_SERIES).max(1));
            learn(config, &others.map(|case| &case.episode).collect::<Vec<_>>())
        };
        Self {
            config,
            folds: (0..FOLDS).into_par_iter().map(fold).collect(),
            run,
            effort: effort_for_each(config, cases),
        }
    }

    /// Returns a sentence on what the GP was fitted to, or `None` if all outputs are classes.
    pub fn describe(&self) -> Option<&'static str> {
        let gps = self.folds.iter().flatten().filter_map(|learned| match learned {
            Learned::Number { gp, .. } => Some(gp.is_some()),
            Learned::Class { .. } => None,
        });
        Some(match (gps.clone().min()?, gps.max()?) {
            (true, _) => "The GP's mean curve and kernel are fitted to series other than the one scored.",
            (false, true) => "The GP is fitted to other series, or where there are too few, to the context.",
            (false, false) => "The GP's kernel is fitted to each context.",
        })
    }
}

/// Returns the effort of one fit, where a GP is fitted to each output of each case.
fn effort_for_each(config: &Config, cases: &[Case]) -> f64 {
    (TOTAL_EFFORT / (cases.len() * config.y.len()) as f64).clamp(LEAST_EFFORT, 1.0)
}

/// Fits the baselines of each output to all points of these episodes, both context and targets.
fn learn(config: &Config, episodes: &[&Episode]) -> Vec<Learned> {
    let effort = (2.0 / config.y.len() as f64).clamp(LEAST_EFFORT, 1.0);
    let learn_output = |output: usize| {
        let column = &config.y[output];
        let whole = |episode: &&Episode| {
            let mut known = Known::of(episode.context(), config.x.len(), output);
            known.extend(episode.targets(), output);
            known
        };
        let series: Vec<Known> = episodes.iter().map(whole).filter(|known| known.len() > 0).collect();
        let values = series.iter().flat_map(|known| known.y.iter().copied());
        if column.is_class() {
            let labels = column.labels.len();
            return Learned::Class { shares: label_shares(values, &vec![1.0 / labels as f64; labels]) };
        }
        let mean = match values.clone().count() {
            0 if column.log => column.centre.exp(),
            0 => column.centre,
            count => values.sum::<f64>() / count as f64,
        };
        let gp = (series.len() >= LEAST_SERIES)
            .then(|| Gp::fit_surveys(&series, column, config.x.len(), effort).into());
        Learned::Number { mean, gp }
    };
    (0..config.y.len()).into_par_iter().map(learn_output).collect()
}

impl Baselines for Fitted<'_> {
    fn guess(
        &self,
        _: usize,
        case: &Case,
        output: usize,
        context: &Known,
    ) -> Vec<(Method, BaselinePredictions)> {
        let (Config { x, y, .. }, at) = (self.config, case.episode.targets().x);
        let (mean, gp) = match &self.folds[case.group / self.run % self.folds.len()][output] {
            Learned::Number { mean, gp } => (*mean, gp),
            Learned::Class { shares } => {
                let shares = label_shares(context.y.iter().copied(), shares);
                return vec![(Method::LabelCounts, BaselinePredictions::Shares(shares))];
            }
        };
        let (method, mut values) = if x.len() == 1 {
            (Method::Interpolation, interpolate(context, at))
        } else {
            let unit = |(index, column): (usize, &Column)| match self.config.takes_any_columns() {
                true => column.clone().fitted(context.x.iter().copied().skip(index).step_by(x.len())).spread,
                false => column.spread,
            };
            let units: Vec<f64> = x.iter().enumerate().map(unit).collect();
            let values = match x.len() {
                ..=SECTORED_COLUMNS => surrounding_mean(context, at, &units),
                _ => nearest_mean(context, at, NEIGHBOURS, &units),
            };
            (Method::NearestNeighbours, values)
        };
        if context.len() == 0 {
            values.fill(mean);
        }
        let normals = match gp {
            Some(gp) => gp.predict(context, at),
            None => Gp::fit_surveys(std::slice::from_ref(context), &y[output], x.len(), self.effort)
                .predict(context, at),
        };
        vec![
            (method, BaselinePredictions::Values(values)),
            (Method::FittedGp, BaselinePredictions::Normals(normals)),
        ]
    }
}
