//! Chooses the places at which a measurement would tell most about the whole series.
//!
//! The most uncertain place is usually an edge, which tells little about the rest. So each candidate is tried instead.
//! It joins the context with a low and with a high value, and the one that leaves the least variance over all
//! candidates is chosen. It then stays in the context, at its predicted value, while the next is chosen.

use crate::data::thinned;
use crate::estimator::Estimator;
use crate::table::Rows;
use crate::verbs::observed::{Observed, push_from};
use crate::{Aggregate, Column, Points, Predictions, Predictor, Query, Random, Result};

/// The greatest number of candidates that are tried for each choice.
const TRIALS: usize = 48;
/// The greatest number of reference points: the candidates over which the variance after a trial is summed.
const REFERENCE_POINTS: usize = 96;
/// The greatest number of observed points in a trial's context, without neighbours and with them.
const CONTEXT_POINTS: [usize; 2] = [2048, 1 << 15];
/// The low and the high outcome of a trial. Each has a z-score for a number, and a cumulative probability for a class.
const OUTCOMES: [(f64, f64); 2] = [(-1.0, 0.25), (1.0, 0.75)];

/// The candidates of one series that share a context: all of them, or those of one window.
struct Part<'a> {
    /// The origin of the first x column.
    origin: f64,
    /// The context's x and y.
    x: Vec<f64>,
    y: Vec<f64>,
    /// The candidates' rows.
    rows: &'a [usize],
    /// The x of all the candidates.
    at: Vec<f64>,
    /// The x of the reference points among them.
    reference_x: Vec<f64>,
}

impl Part<'_> {
    fn query<'a>(&'a self, at: &'a [f64]) -> Query<'a> {
        Query { context: Points { x: &self.x, y: &self.y }, at }
    }
}

/// A place that may be chosen.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    /// The candidate's number among the predictions for all parts.
    target: usize,
    part: &'a Part<'a>,
    row: usize,
}

/// A greedy search for the most informative places in one series.
pub struct Explorer<'a> {
    /// The number of x columns, without the helpers.
    columns: usize,
    observed: &'a Observed,
    rows: &'a Rows,
    parts: Vec<Part<'a>>,
    chosen: Vec<usize>,
    /// The outputs, whose spreads weigh their variances against each other.
    outputs: Vec<Column>,
}

impl<'a> Explorer<'a> {
    /// Prepares the contexts for the `candidates` among `rows`, which must belong to one series and be in order of x.
    pub fn new(
        estimator: &Estimator,
        observed: &'a Observed,
        rows: &'a Rows,
        candidates: &'a [usize],
    ) -> Result<Self> {
        let (config, series) = (estimator.config(), rows.series[candidates[0]] as usize);
        let columns = config.x.len();
        let most = CONTEXT_POINTS[usize::from(config.aggregate == Aggregate::Neighbours)];
        let values = observed.series(series).y.chunks(config.y.len());
        let output = |(output, column): (usize, Column)| {
            if config.takes_any_columns() { column.fitted(values.clone().map(|y| y[output])) } else { column }
        };
        let outputs = config.y.iter().cloned().enumerate().map(output).collect();
        let origin = |row: usize| observed.origin(rows.x(row)[0]);
        let part = |members: &'a [usize]| {
            let (origin, mut x, mut y, mut at) = (origin(members[0]), Vec::new(), Vec::new(), Vec::new());
            observed.context(series, origin, &mut x, &mut y);
            members.iter().for_each(|&row| push_from(origin, rows.x(row), &mut at));
            let fitted = observed.fitted_by(estimator, series)?;
            let [x, y, at] =
                estimator.rest(Query { context: Points { x: &x, y: &y }, at: &at }, fitted.as_deref());
            let subsample = |values: &[f64], width: usize, most: usize| {
                let kept = thinned(values.len() / width, most, &mut Random::new(0, 0));
                kept.into_iter().flat_map(|row| &values[row * width..][..width]).copied().collect()
            };
            let (x, y) = (subsample(&x, columns, most), subsample(&y, observed.dataset.outputs, most));
            Ok(Part {
                origin,
                x,
                y,
                rows: members,
                reference_x: subsample(&at, columns, REFERENCE_POINTS),
                at,
            })
        };
        let parts = candidates.chunk_by(|&a, &b| origin(a) == origin(b)).map(part).collect::<Result<_>>()?;
        Ok(Self { columns, observed, rows, parts, chosen: Vec::new(), outputs })
    }

    /// Returns the best row that has not been chosen yet, and adds it to the contexts. Such a row must exist.
    pub fn choose(&mut self, predictor: &mut Predictor) -> Result<usize> {
        let before = predictor.predict_many(self.parts.iter().map(|part| part.query(&part.at)))?;
        let places = self.parts.iter().flat_map(|part| part.rows.iter().map(move |&row| (part, row)));
        let all = places.enumerate().map(|(target, (part, row))| Candidate { target, part, row });
        let open: Vec<_> = all.filter(|candidate| !self.chosen.contains(&candidate.row)).collect();
        let variances: Vec<f64> =
            open.iter().map(|candidate| variance(&self.outputs, &before, candidate.target)).collect();
        let outcome = |target: usize, (z, share): (f64, f64)| {
            (0..self.outputs.len())
                .map(|output| before.value_at(target, output, z, share))
                .collect::<Vec<_>>()
        };
        let trials: Vec<_> = systematic_sample(&variances).into_iter().map(|index| open[index]).collect();

        // Each trial has three contexts: that of its part as it is, and that with each outcome added.
        let mut contexts = Vec::new();
        for &Candidate { target, part, row } in &trials {
            contexts.push((part, part.x.clone(), part.y.clone()));
            let mut x = part.x.clone();
            push_from(part.origin, &self.rows.x(row)[..self.columns], &mut x);
            contexts
                .extend(OUTCOMES.map(|at| (part, x.clone(), [part.y.clone(), outcome(target, at)].concat())));
        }
        let queries =
            contexts.iter().map(|(part, x, y)| Query { context: Points { x, y }, at: &part.reference_x });
        let surveys = match &self.parts[..] {
            [part] => predictor.surveys(part.query(&[]).context)?,
            _ => Vec::new(),
        };
        let after = predictor.predict_watched(queries.map(|query| (query, &surveys[..])), &mut |_| Ok(()))?;
        let mut targets = 0..;
        let mut total = |part: &Part| {
            let count = part.reference_x.len() / self.columns;
            let sum: f64 =
                targets.by_ref().take(count).map(|target| variance(&self.outputs, &after, target)).sum();
            sum * part.rows.len() as f64 / count as f64
        };
        let (mut best, mut greatest) = (trials[0], f64::NEG_INFINITY);
        for &trial in &trials {
            let gain = total(trial.part)
                - OUTCOMES.map(|_| total(trial.part)).iter().sum::<f64>() / OUTCOMES.len() as f64;
            if gain > greatest {
                (best, greatest) = (trial, gain);
            }
        }
        let Candidate { target, row, .. } = best;
        let likeliest = outcome(target, (0.0, 0.5));
        self.assume(row, &likeliest);
        Ok(row)
    }

    /// Marks a row as chosen, and adds it with the values `y` to every context whose window reaches it.
    fn assume(&mut self, row: usize, y: &[f64]) {
        let x = &self.rows.x(row)[..self.columns];
        for part in self.parts.iter_mut().filter(|part| self.observed.sees(part.origin, x[0])) {
            push_from(part.origin, x, &mut part.x);
            part.y.extend(y);
        }
        self.chosen.push(row);
    }
}

/// Returns a target's variance, summed over the outputs. A number's is relative to the square of its column's spread,
/// and that of a class is 1 - Σ p².
fn variance(outputs: &[Column], predictions: &Predictions, target: usize) -> f64 {
    let of = |(output, column): (usize, &Column)| match predictions.distribution(target, output) {
        Some(distribution) => (distribution.warped().width() / column.spread).powi(2),
        None => {
            1.0 - predictions
                .probabilities(target, output)
                .unwrap_or_default()
                .iter()
                .map(|p| p * p)
                .sum::<f64>()
        }
    };
    outputs.iter().enumerate().map(of).filter(|variance| !variance.is_nan()).sum()
}

/// Returns up to [`TRIALS`] indices. If there are more, they are spaced so that equal sums of `weights` lie between
/// them.
fn systematic_sample(weights: &[f64]) -> Vec<usize> {
    if weights.len() <= TRIALS {
        return (0..weights.len()).collect();
    }
    let sums: Vec<f64> =
        weights.iter().scan(0.0, |sum, weight| Some(*sum + weight).inspect(|next| *sum = *next)).collect();
    let (last, step) = (sums.len() - 1, sums[sums.len() - 1] / TRIALS as f64);
    let mut indices: Vec<usize> = (0..TRIALS)
        .map(|trial| sums.partition_point(|&sum| sum < (trial as f64 + 0.5) * step).min(last))
        .collect();
    indices.dedup();
    indices
}
