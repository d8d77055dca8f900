//! The verb `suggest`: where to measure next.
//!
//! The most uncertain place is usually an edge, which tells little of the rest. So each candidate is tried instead: it
//! joins the context with a low and with a high value, and the one that leaves the least variance over all candidates
//! is chosen. It then stays in the context, at its predicted value, while the next is chosen.

use super::observed::{Observed, push_from};
use super::question::Question;
use super::results::Results;
use super::targets::Places;
use crate::data::thinned;
use crate::error::{bail, require};
use crate::model::extent;
use crate::table::Rows;
use crate::{
    Aggregate, Column, Columns, Config, Grid, Job, Model, Points, Predictions, Predictor, Query, Random,
    Result, Table, Tabular, Targets, WarningKind,
};

const MAX_COUNT: usize = 1000;
/// The most candidates tried for each choice, and the most over which a trial's variance is summed.
const TRIALS: usize = 48;
const WITNESSES: usize = 96;
/// The most observed points in a trial's context, without neighbours and with them.
const CONTEXT_POINTS: [usize; 2] = [2048, 1 << 15];
/// Places along each side of a map, where none are named.
const MAP_PLACES: usize = 41;
/// The low and the high value: standard deviations along a number, and the share of the way through the labels.
const OUTCOMES: [(f64, f64); 2] = [(-1.0, 0.25), (1.0, 0.75)];

/// What [`Job::suggest`] is asked. Start from the default and set what differs.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SuggestOptions<'a> {
    /// The table's columns.
    pub columns: Columns,
    /// The candidates. By default the rows with missing values, or else even places over the model's range.
    pub targets: Targets<'a>,
    /// Places to suggest for each series: 1 to 1,000. Default 3.
    pub count: usize,
}

impl Default for SuggestOptions<'_> {
    fn default() -> Self {
        Self { columns: Columns::default(), targets: Targets::Observed, count: 3 }
    }
}

impl Job<'_> {
    /// Says where to measure next in each series of `observed`. The result has each place's series and x, its `rank`,
    /// and the columns that [`predict`](Self::predict) adds.
    pub fn suggest(
        &mut self,
        model: &Model,
        observed: &dyn Tabular,
        options: &SuggestOptions,
    ) -> Result<Table> {
        let count = options.count;
        require!((1..=MAX_COUNT).contains(&count), Usage, "ask for 1 to {MAX_COUNT} places, not {count}");
        let model = options.columns.adapt(model)?;
        let schema = options.columns.schema(model.config())?;
        let question = Question::read(self, model, schema, observed)?;
        let targets = match options.targets {
            Targets::Observed if !question.rows().y.iter().any(|y| y.is_nan()) => {
                Targets::Grid(vec![usual_grid(self, &question)?])
            }
            _ => options.targets.clone(),
        };
        let question = question.at(self, &targets)?;
        let (Question { schema, observed, .. }, rows) = (&question, question.rows());
        let series = candidates(observed, rows);
        require!(
            !series.is_empty(),
            Input,
            "every candidate is observed already: name other places with --grid or --at"
        );
        let mut predictor = question.start(self)?;
        if series.iter().any(|candidates| candidates.len() < count) {
            self.warn(
                WarningKind::Result,
                format_args!("a series has fewer than {count} places left to choose among"),
            );
        }

        let (mut chosen, mut ranks) = (Rows::new(rows.x_dim, 0), Vec::new());
        for (done, candidates) in series.iter().enumerate() {
            let mut choosing = Choosing::new(question.model.config(), observed, rows, candidates);
            for rank in 1..=candidates.len().min(count) {
                self.progress("choosing", done, series.len())?;
                let row = choosing.choose(&mut predictor)?;
                chosen.series.push(rows.series[row]);
                chosen.x.extend(rows.x(row));
                ranks.push(rank);
            }
        }
        self.progress("choosing", series.len(), series.len())?;
        let predicted = observed.predict(self, &mut predictor, &chosen, 0..chosen.len())?;
        let (chosen, results) = (Places::made(chosen, schema), Results::new(schema, &[], false));
        Table::collect(|out| {
            results.write_header(self, out, &[chosen.header(schema), vec!["rank".into()]].concat())?;
            chosen.write_rows(schema, out, |row, out| {
                out.number(ranks[row] as f64)?;
                results.write(out, &predicted, row, &[])
            })
        })
    }
}

/// Where no candidates are named: even places over the range of training, or else of the observed points.
fn usual_grid(job: &mut Job, Question { model, schema, observed, .. }: &Question) -> Result<Grid> {
    if model.config().takes_any_columns() && schema.x.len() == 2 {
        job.note(format_args!("choosing among --grid {MAP_PLACES}"));
        return Grid::covering(MAP_PLACES);
    }
    let trained = model.config().x[0].range.filter(|_| observed.window.is_none());
    let range = trained.or_else(|| extent(observed.dataset.x_values(0))).filter(|[low, high]| low < high);
    let (Some([low, high]), [x]) = (range, &schema.x[..]) else {
        bail!(Usage, "say where a measurement can be made: give --grid or --at, or rows with empty cells");
    };
    let whole = trained.is_some()
        && low.fract() == 0.0
        && high.fract() == 0.0
        && (10.0..=200.0).contains(&(high - low));
    let ends = [low, high].map(|end| x.axis.unwrap_or_default().format(end, false));
    let grid = format!("{}:{}", ends.join(":"), if whole { high - low + 1.0 } else { 101.0 });
    job.note(format_args!("choosing among --grid {grid}"));
    grid.parse()
}

/// For each series that has any, its rows in order of x: each place once, and none where all outputs are observed.
fn candidates(observed: &Observed, rows: &Rows) -> Vec<Vec<usize>> {
    let by_x = |a: &[f64], b: &[f64]| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal);
    let order = rows.by_series(0..rows.len());
    let of_series = |members: &[u32]| {
        let points = observed.series(rows.series[members[0] as usize] as usize);
        let points = points.x.chunks(rows.x_dim).zip(points.y.chunks(observed.dataset.outputs));
        let done: Vec<&[f64]> =
            points.filter(|(_, y)| y.iter().all(|y| !y.is_nan())).map(|(x, _)| x).collect();
        let mut open: Vec<usize> = members.iter().map(|&row| row as usize).collect();
        open.retain(|&row| done.binary_search_by(|x| by_x(x, rows.x(row))).is_err());
        open.sort_by(|&a, &b| by_x(rows.x(a), rows.x(b)));
        open.dedup_by_key(|row| rows.x(*row));
        open
    };
    let series = order.chunk_by(|&a, &b| rows.series[a as usize] == rows.series[b as usize]);
    series.map(of_series).filter(|open| !open.is_empty()).collect()
}

/// The candidates of one series that share a context: all of them, or those of one window.
struct Part<'a> {
    origin: f64,
    x: Vec<f64>,
    y: Vec<f64>,
    rows: &'a [usize],
    /// The candidates' x, and that of the witnesses among them.
    at: Vec<f64>,
    witnesses: Vec<f64>,
}

impl Part<'_> {
    fn query<'a>(&'a self, at: &'a [f64]) -> Query<'a> {
        Query { context: Points { x: &self.x, y: &self.y }, at }
    }
}

/// A place that may be chosen.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    /// Its number among the predictions for all parts.
    target: usize,
    part: &'a Part<'a>,
    row: usize,
}

struct Choosing<'a> {
    observed: &'a Observed,
    rows: &'a Rows,
    parts: Vec<Part<'a>>,
    chosen: Vec<usize>,
    /// The outputs, whose spreads weigh one against another.
    outputs: Vec<Column>,
}

impl<'a> Choosing<'a> {
    fn new(config: &Config, observed: &'a Observed, rows: &'a Rows, candidates: &'a [usize]) -> Self {
        let most = CONTEXT_POINTS[usize::from(config.aggregate == Aggregate::Neighbours)];
        let values = observed.series(rows.series[candidates[0]] as usize).y.chunks(config.y.len());
        let output = |(output, column): (usize, Column)| {
            if config.takes_any_columns() { column.fitted(values.clone().map(|y| y[output])) } else { column }
        };
        let outputs = config.y.iter().cloned().enumerate().map(output).collect();
        let origin = |row: usize| observed.origin(rows.x(row)[0]);
        let part = |members: &'a [usize]| {
            let (origin, mut x, mut y, mut at) = (origin(members[0]), Vec::new(), Vec::new(), Vec::new());
            observed.context(rows.series[members[0]] as usize, origin, &mut x, &mut y);
            members.iter().for_each(|&row| push_from(origin, rows.x(row), &mut at));
            let some = |values: &[f64], width: usize, most: usize| {
                let kept = thinned(values.len() / width, most, &mut Random::new(0, 0));
                kept.into_iter().flat_map(|row| &values[row * width..][..width]).copied().collect()
            };
            let (x, y) = (some(&x, rows.x_dim, most), some(&y, observed.dataset.outputs, most));
            Part { origin, x, y, rows: members, witnesses: some(&at, rows.x_dim, WITNESSES), at }
        };
        let parts = candidates.chunk_by(|&a, &b| origin(a) == origin(b)).map(part).collect();
        Self { observed, rows, parts, chosen: Vec::new(), outputs }
    }

    /// The best row not chosen yet; there must be one.
    fn choose(&mut self, predictor: &mut Predictor) -> Result<usize> {
        let now = predictor.predict_many(self.parts.iter().map(|part| part.query(&part.at)))?;
        let places = self.parts.iter().flat_map(|part| part.rows.iter().map(move |&row| (part, row)));
        let all = places.enumerate().map(|(target, (part, row))| Candidate { target, part, row });
        let open: Vec<_> = all.filter(|candidate| !self.chosen.contains(&candidate.row)).collect();
        let doubts: Vec<f64> = open.iter().map(|open| variance(&self.outputs, &now, open.target)).collect();
        let outcome = |target: usize, (z, share): (f64, f64)| {
            (0..self.outputs.len()).map(|output| now.value_at(target, output, z, share)).collect::<Vec<_>>()
        };
        let trials: Vec<_> = spread_by(&doubts).into_iter().map(|index| open[index]).collect();

        // For each trial: its part as it is, then with each outcome.
        let mut contexts = Vec::new();
        for &Candidate { target, part, row } in &trials {
            contexts.push((part, part.x.clone(), part.y.clone()));
            let mut x = part.x.clone();
            push_from(part.origin, self.rows.x(row), &mut x);
            contexts
                .extend(OUTCOMES.map(|at| (part, x.clone(), [part.y.clone(), outcome(target, at)].concat())));
        }
        let queries =
            contexts.iter().map(|(part, x, y)| Query { context: Points { x, y }, at: &part.witnesses });
        let surveys = match &self.parts[..] {
            [part] => predictor.surveys(part.query(&[]).context)?,
            _ => Vec::new(),
        };
        let after = predictor.predict_watched(queries.map(|query| (query, &surveys[..])), &mut |_| Ok(()))?;
        let mut targets = 0..;
        let mut total = |part: &Part| {
            let count = part.witnesses.len() / self.rows.x_dim;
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

    fn assume(&mut self, row: usize, y: &[f64]) {
        let x = self.rows.x(row);
        for part in self.parts.iter_mut().filter(|part| self.observed.sees(part.origin, x[0])) {
            push_from(part.origin, x, &mut part.x);
            part.y.extend(y);
        }
        self.chosen.push(row);
    }
}

/// Summed over the outputs: a number's as a share of its variance in training, and for classes 1 - Σ p².
fn variance(outputs: &[Column], predictions: &Predictions, target: usize) -> f64 {
    let of = |(output, column): (usize, &Column)| match predictions.distribution(target, output) {
        Some(found) => (found.scale() / column.spread).powi(2),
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

/// Up to [`TRIALS`] indices: all, or spread so that equal sums of `weights` lie between them.
fn spread_by(weights: &[f64]) -> Vec<usize> {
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
