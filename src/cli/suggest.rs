//! `cnp suggest`: where to measure next.
//!
//! The most uncertain place is usually an edge, which tells little of the rest. So each candidate is tried instead: it
//! joins the context with a low and with a high value, and the one that leaves the least variance over all candidates
//! is chosen. It then stays in the context, at its predicted value, while the next is chosen.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use cnp_wgpu::{Config, Points, Predictions, Predictor, Query, Random};

use super::Usage;
use super::device::{DeviceArg, announce};
use super::messages::{note, progress_bar, warn};
use super::model::{self, ColumnArgs};
use super::observed::{Observed, push_from};
use super::output::Output;
use super::plot::extent;
use super::predict::{Results, TargetArgs, Targets, warn_of_unusual};
use super::sample::value_at;
use super::table::{Axis, CsvWriter, Rows, Schema};
use super::window::thinned;

/// The most candidates tried for each choice, and the most over which a trial's variance is summed.
const TRIALS: usize = 48;
const WITNESSES: usize = 96;
/// The most observed points in a trial's context.
const CONTEXT_POINTS: usize = 2048;
/// The low and the high value: standard deviations along a number, and the share of the way through the labels.
const OUTCOMES: [(f64, f64); 2] = [(-1.0, 0.25), (1.0, 0.75)];

pub const EXAMPLES: &str = "\
Examples:
  cnp suggest temp.safetensors today.csv --grid 0:23:24 -k 3
  cnp suggest soil.safetensors measured.csv --at sites.csv";

#[derive(clap::Args)]
#[command(mut_arg("at", |arg| arg.help("Choose among the rows of this file")))]
#[command(mut_arg("grid", |arg| arg.help("Choose among N even places from LO to HI; one for each x column")))]
pub struct Args {
    /// A model file, or the name of a built-in model such as `curves`
    model: PathBuf,
    /// The points observed so far; - is standard input. Without --at or --grid, the candidates are its rows with
    /// empty cells, or else even places over the model's range
    #[arg(value_name = "OBSERVED.csv")]
    observed: PathBuf,
    #[command(flatten)]
    targets: TargetArgs,
    /// Places to suggest for each series
    #[arg(short = 'k', long, value_name = "K", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..=1000))]
    count: u16,
    /// Write here instead of to standard output
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    columns: ColumnArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let output = Output::new(args.output.as_deref())?.apart_from(&args.model)?.apart_from(&args.observed)?;
    let model = model::load(&args.model)?;
    let mut schema = args.columns.schema(model.config())?;
    let device = args.device.select()?;

    let table = schema.open(&args.observed)?;
    let rows = schema.read(&table)?;
    let observed = Observed::new(model.config(), &schema, &table, &rows)?;
    let unnamed =
        args.targets.at.is_none() && args.targets.grid.is_empty() && !rows.y.iter().any(|y| y.is_nan());
    let usual = unnamed.then(|| usual_grid(model.config(), &schema, &observed)).transpose()?;
    let rows = usual.as_ref().unwrap_or(&args.targets).read(&mut schema, table, rows)?.rows;
    let series = candidates(&observed, &rows);
    ensure!(!series.is_empty(), "every candidate is observed already: name other places with --grid or --at");
    announce(&device);
    warn_of_unusual(model.config(), &schema, &observed, &rows);
    if series.iter().any(|candidates| candidates.len() < args.count.into()) {
        warn(format_args!("a series has fewer than {} places left to choose among", args.count));
    }

    let mut predictor = Predictor::new(&device, &model)?;
    let (mut chosen, mut ranks) = (Rows::new(rows.x_dim, 0), Vec::new());
    for candidates in progress_bar(series.len() as u64).wrap_iter(series.iter()) {
        let mut survey = Survey::new(&observed, &rows, candidates);
        for rank in 1..=candidates.len().min(args.count.into()) {
            let row = survey.choose(&mut predictor)?;
            chosen.series.push(rows.series[row]);
            chosen.x.extend(rows.x(row));
            ranks.push(rank);
        }
    }
    let predicted = observed.predict(&mut predictor, &chosen, 0..chosen.len())?;
    let (chosen, results) = (Targets::of_places(chosen, &schema), Results::new(&schema, &[], false));
    output.write(|out| {
        let mut csv = CsvWriter::new(out);
        results.write_header(&mut csv, &[chosen.header(&schema), vec!["rank".into()]].concat())?;
        chosen.write_rows(&schema, &mut csv, |row, csv| {
            csv.number(ranks[row] as f64)?;
            Ok(results.write(csv, &predicted, row, &[])?)
        })?;
        Ok(csv.finish()?)
    })
}

/// Where no candidates are named: even places over the range of training, or else of the observed points.
fn usual_grid(config: &Config, schema: &Schema, observed: &Observed) -> Result<TargetArgs> {
    let trained = config.x[0].range.filter(|_| observed.window.is_none());
    let range = trained.or_else(|| extent(observed.dataset.x_values(0))).filter(|[low, high]| low < high);
    let (Some([low, high]), [x]) = (range, &schema.x[..]) else {
        bail!(Usage(
            "say where a measurement can be made: give --grid or --at, or rows with empty cells".into()
        ));
    };
    let whole = trained.is_some()
        && low.fract() == 0.0
        && high.fract() == 0.0
        && (10.0..=200.0).contains(&(high - low));
    let ends = [low, high].map(|end| x.axis.unwrap_or(Axis::Number).format(end, false));
    let grid = format!("{}:{}", ends.join(":"), if whole { high - low + 1.0 } else { 101.0 });
    note(format_args!("choosing among --grid {grid}"));
    Ok(TargetArgs { at: None, grid: vec![grid.parse().map_err(Usage)?] })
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

struct Survey<'a> {
    observed: &'a Observed,
    rows: &'a Rows,
    parts: Vec<Part<'a>>,
    chosen: Vec<usize>,
}

impl<'a> Survey<'a> {
    fn new(observed: &'a Observed, rows: &'a Rows, candidates: &'a [usize]) -> Self {
        let origin = |row: usize| observed.origin(rows.x(row)[0]);
        let part = |members: &'a [usize]| {
            let (origin, mut x, mut y, mut at) = (origin(members[0]), Vec::new(), Vec::new(), Vec::new());
            observed.context(rows.series[members[0]] as usize, origin, &mut x, &mut y);
            members.iter().for_each(|&row| push_from(origin, rows.x(row), &mut at));
            let some = |values: &[f64], width: usize, most: usize| {
                let kept = thinned(values.len() / width, most, &mut Random::new(0, 0));
                kept.into_iter().flat_map(|row| &values[row * width..][..width]).copied().collect()
            };
            let (x, y) =
                (some(&x, rows.x_dim, CONTEXT_POINTS), some(&y, observed.dataset.outputs, CONTEXT_POINTS));
            Part { origin, x, y, rows: members, witnesses: some(&at, rows.x_dim, WITNESSES), at }
        };
        let parts = candidates.chunk_by(|&a, &b| origin(a) == origin(b)).map(part).collect();
        Self { observed, rows, parts, chosen: Vec::new() }
    }

    /// The best row not chosen yet; there must be one.
    fn choose(&mut self, predictor: &mut Predictor) -> Result<usize> {
        let config = predictor.model().config().clone();
        let now = predictor.predict_many(self.parts.iter().map(|part| part.query(&part.at)))?;
        let places = self.parts.iter().flat_map(|part| part.rows.iter().map(move |&row| (part, row)));
        let open: Vec<_> = places.enumerate().filter(|(_, (_, row))| !self.chosen.contains(row)).collect();
        let doubts: Vec<f64> = open.iter().map(|&(target, _)| variance(&config, &now, target)).collect();
        let outcome = |target: usize, (z, share): (f64, f64)| {
            (0..config.y.len()).map(|output| value_at(&now, target, output, z, share)).collect::<Vec<_>>()
        };
        let trials: Vec<_> = spread_by(&doubts).into_iter().map(|index| open[index]).collect();

        // For each trial: its part as it is, then with each outcome.
        let mut contexts = Vec::new();
        for &(target, (part, row)) in &trials {
            contexts.push((part, part.x.clone(), part.y.clone()));
            let mut x = part.x.clone();
            push_from(part.origin, self.rows.x(row), &mut x);
            contexts
                .extend(OUTCOMES.map(|at| (part, x.clone(), [part.y.clone(), outcome(target, at)].concat())));
        }
        let queries =
            contexts.iter().map(|(part, x, y)| Query { context: Points { x, y }, at: &part.witnesses });
        let (after, mut targets) = (predictor.predict_many(queries)?, 0..);
        let mut total = |part: &Part| {
            let count = part.witnesses.len() / config.x.len();
            let sum: f64 = targets.by_ref().take(count).map(|target| variance(&config, &after, target)).sum();
            sum * part.rows.len() as f64 / count as f64
        };
        let mut best = (f64::NEG_INFINITY, trials[0].0, trials[0].1.1);
        for &(target, (part, row)) in &trials {
            let gain =
                total(part) - OUTCOMES.map(|_| total(part)).iter().sum::<f64>() / OUTCOMES.len() as f64;
            if gain > best.0 {
                best = (gain, target, row);
            }
        }
        self.assume(best.2, &outcome(best.1, (0.0, 0.5)));
        Ok(best.2)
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
fn variance(config: &Config, predictions: &Predictions, target: usize) -> f64 {
    let of = |(output, column): (usize, &cnp_wgpu::Column)| match predictions.number(target, output) {
        Some(normal) => (normal.scale / column.spread).powi(2),
        None => {
            1.0 - predictions
                .probabilities(target, output)
                .unwrap_or_default()
                .iter()
                .map(|p| p * p)
                .sum::<f64>()
        }
    };
    config.y.iter().enumerate().map(of).sum()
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
