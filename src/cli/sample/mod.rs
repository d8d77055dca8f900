//! `cnp sample`: whole plausible curves.

pub mod chain;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use cnp_wgpu::{Points, Predictions, Predictor, Query, Random};

use self::chain::{Chain, Step};
use super::device::{DeviceArg, announce};
use super::model::{self, ColumnArgs};
use super::observed::{Observed, push_from};
use super::output::Output;
use super::plot::{Plot, Scene};
use super::predict::{TargetArgs, Targets, warn_of_unusual};
use super::table::{CsvWriter, Rows, Schema, YKind};

/// Targets times samples times outputs.
const MAX_VALUES: usize = 50_000_000;
/// Context rows and targets of the chains that run side by side.
const BLOCK_ROWS: usize = 1 << 16;
const PLOTTED_SAMPLES: usize = 8;

pub const EXAMPLES: &str = "\
Examples:
  cnp sample temp.safetensors today.csv --grid 0:23:24 --samples 100 -o days.csv
  cnp sample curves readings.csv --x time --y level --grid 0:48:200 --plot samples.png";

#[derive(clap::Args)]
pub struct Args {
    /// A model file, or the name of a built-in model such as `curves`
    model: PathBuf,
    /// The points observed so far; - is standard input. Its empty cells are drawn unless --at or --grid is given
    #[arg(value_name = "OBSERVED.csv")]
    observed: PathBuf,
    #[command(flatten)]
    targets: TargetArgs,
    /// Curves to draw for each series; they become the columns <y>_1, <y>_2, ...
    #[arg(short = 'n', long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    samples: u16,
    /// Fixes the draws
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Write here instead of to standard output
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    /// Also draw the first few curves over the band, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    columns: ColumnArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let output = Output::new(args.output.as_deref())?.apart_from(&args.model)?;
    let plot =
        Plot::new(args.plot.as_deref(), &[args.output.as_deref(), Some(&args.model), Some(&args.observed)])?;
    let model = model::load(&args.model)?;
    let mut schema = args.columns.schema(model.config())?;
    let device = args.device.select()?;

    let table = schema.open(&args.observed)?;
    let rows = schema.read(&table)?;
    let observed = Observed::new(model.config(), &schema, &table, &rows)?;
    let targets = args.targets.read(&mut schema, table, rows)?;
    let mut samples = Samples::new(&observed, &targets.rows, args.samples.into())?;
    announce(&device);
    warn_of_unusual(model.config(), &schema, &observed, &targets.rows);

    let mut predictor = Predictor::new(&device, &model)?;
    samples.draw(&mut predictor, args.seed)?;
    if let Some(plot) = plot {
        let scene = Scene { schema: &schema, observed: &observed, targets: &targets.rows };
        plot.write(&scene.figure(&mut predictor, &|series, output| samples.lines(series, output))?)?;
    }
    output.write(|out| samples.write(CsvWriter::new(out), &schema, &targets))
}

struct Samples<'a> {
    observed: &'a Observed,
    targets: &'a Rows,
    count: usize,
    outputs: usize,
    /// `[targets, samples, outputs]`. A target's own reading stands in every sample.
    values: Vec<f64>,
}

/// One sample of the rows of a series that share a context.
#[derive(Clone, Copy)]
struct Stretch<'a> {
    sample: usize,
    rows: &'a [usize],
    /// The rows of the series' window before, which are drawn by now.
    before: &'a [usize],
}

impl<'a> Samples<'a> {
    fn new(observed: &'a Observed, targets: &'a Rows, count: usize) -> Result<Self> {
        let (rows, outputs) = (targets.len(), observed.dataset.outputs);
        ensure!(
            rows * count * outputs <= MAX_VALUES,
            "{count} samples of {rows} rows and {outputs} outputs are more than the limit of {MAX_VALUES} values"
        );
        let reading = |index: usize| targets.y(index / (count * outputs)).get(index % outputs).copied();
        let values = (0..rows * count * outputs).map(|index| reading(index).unwrap_or(f64::NAN)).collect();
        Ok(Self { observed, targets, count, outputs, values })
    }

    fn index(&self, row: usize, sample: usize, output: usize) -> usize {
        (row * self.count + sample) * self.outputs + output
    }

    /// The windows of a record are drawn in turn, each given the last, so that a curve runs on across their edges.
    fn draw(&mut self, predictor: &mut Predictor, seed: u64) -> Result<()> {
        let (observed, targets) = (self.observed, self.targets);
        let is_open = |row: &usize| targets.y_dim == 0 || targets.y(*row).iter().any(|y| y.is_nan());
        let group = |row: &usize| (targets.series[*row], observed.origin(targets.x(*row)[0]));
        let mut open: Vec<usize> = (0..targets.len()).filter(is_open).collect();
        ensure!(!open.is_empty(), "there is nothing to draw: give --grid or --at, or leave cells empty");
        open.sort_by(|a, b| group(a).0.cmp(&group(b).0).then(group(a).1.total_cmp(&group(b).1)));

        let mut turns: Vec<Vec<Stretch>> = Vec::new();
        for series in open.chunk_by(|a, b| group(a).0 == group(b).0) {
            let mut before: &[usize] = &[];
            for (turn, rows) in series.chunk_by(|a, b| group(a) == group(b)).enumerate() {
                turns.resize(turns.len().max(turn + 1), Vec::new());
                turns[turn].extend((0..self.count).map(|sample| Stretch { sample, rows, before }));
                before = rows;
            }
        }
        for turn in turns {
            let (mut block, mut rows) = (Vec::new(), 0);
            for (index, &stretch) in turn.iter().enumerate() {
                // A stream of its own, so that a sample is the same whatever their number.
                let mut random = Random::new(seed, (stretch.rows[0] as u64) << 16 | stretch.sample as u64);
                let (x, y, at) = self.points(stretch);
                let query = Query { context: Points { x: &x, y: &y }, at: &at };
                block.push((Chain::new(predictor.model().config(), query, &mut random), (stretch, random)));
                rows += (x.len() + at.len()) / targets.x_dim;
                if rows >= BLOCK_ROWS || index + 1 == turn.len() {
                    let (mut chains, mut stretches): (Vec<_>, Vec<_>) =
                        std::mem::take(&mut block).into_iter().unzip();
                    chain::run(predictor, &mut chains, |step| self.settle(&mut stretches[step.chain], step))?;
                    rows = 0;
                }
            }
        }
        Ok(())
    }

    /// The context's x and y, and the targets' x.
    fn points(&self, Stretch { sample, rows, before }: Stretch) -> (Vec<f64>, Vec<f64>, Vec<f64>) {
        let (targets, origin) = (self.targets, self.observed.origin(self.targets.x(rows[0])[0]));
        let (mut x, mut y, mut at) = (Vec::new(), Vec::new(), Vec::new());
        self.observed.context(targets.series[rows[0]] as usize, origin, &mut x, &mut y);
        for &row in before.iter().filter(|&&row| self.observed.sees(origin, targets.x(row)[0])) {
            push_from(origin, targets.x(row), &mut x);
            let drawn = |output| targets.y(row).get(output).is_none_or(|y: &f64| y.is_nan());
            y.extend(
                (0..self.outputs)
                    .map(|i| if drawn(i) { self.values[self.index(row, sample, i)] } else { f64::NAN }),
            );
        }
        rows.iter().for_each(|&row| push_from(origin, targets.x(row), &mut at));
        (x, y, at)
    }

    fn settle(&mut self, (stretch, random): &mut (Stretch, Random), step: Step) -> f64 {
        let index = self.index(stretch.rows[step.target], stretch.sample, step.output);
        if !self.values[index].is_nan() {
            // A reading is in the context already.
            return f64::NAN;
        }
        let (z, share) = (random.normal(), random.uniform(0.0, 1.0));
        self.values[index] = value_at(step.predictions, step.row, step.output, z, share);
        self.values[index]
    }

    fn lines(&self, series: usize, output: usize) -> Vec<Vec<(f64, f64)>> {
        let x = |row: &usize| self.targets.x(*row)[0];
        let mut rows: Vec<usize> =
            (0..self.targets.len()).filter(|&row| self.targets.series[row] as usize == series).collect();
        rows.sort_by(|a, b| x(a).total_cmp(&x(b)));
        let line =
            |sample| rows.iter().map(|row| (x(row), self.values[self.index(*row, sample, output)])).collect();
        (0..self.count.min(PLOTTED_SAMPLES)).map(line).collect()
    }

    fn write(&self, mut csv: CsvWriter, schema: &Schema, targets: &Targets) -> Result<()> {
        csv.texts(targets.header(schema))?;
        csv.texts(
            schema.y.iter().flat_map(|y| (1..=self.count).map(move |sample| format!("{}_{sample}", y.name))),
        )?;
        csv.end_row()?;
        targets.write_rows(schema, &mut csv, |row, csv| {
            for (output, y) in schema.y.iter().enumerate() {
                for value in (0..self.count).map(|sample| self.values[self.index(row, sample, output)]) {
                    match &y.kind {
                        YKind::Class(labels) => csv.text(labels.get(value as usize))?,
                        _ => csv.number(value)?,
                    }
                }
            }
            Ok(())
        })?;
        Ok(csv.finish()?)
    }
}

/// A value fit to join a context: the number `z` standard deviations along, or the label `share` of the way through
/// the probabilities.
pub fn value_at(predictions: &Predictions, row: usize, output: usize, z: f64, share: f64) -> f64 {
    if let Some(normal) = predictions.number(row, output) {
        return if normal.log { normal.at(z).max(f64::MIN_POSITIVE) } else { normal.at(z) };
    }
    let (probabilities, mut sum) = (predictions.probabilities(row, output).unwrap_or_default(), 0.0);
    let passed = probabilities.iter().take_while(|&probability| {
        sum += probability;
        sum <= share
    });
    passed.count().min(probabilities.len().saturating_sub(1)) as f64
}
