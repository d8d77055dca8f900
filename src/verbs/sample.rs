//! The verb `sample`, which draws whole plausible curves.

use super::observed::{Observed, push_from};
use super::question::Question;
use crate::error::require;
use crate::estimator::Estimator;
use crate::predict::Limits;
use crate::predict::chain::{self, Chain, Step};
use crate::table::{Rows, Sink, YKind};
use crate::{
    Columns, Error, Event, Hints, Job, Model, Points, Query, Random, Region, Result, Table, Tabular, Targets,
};

/// The limit on the product of the numbers of targets, samples and outputs.
const MAX_VALUES: usize = 50_000_000;
/// The total number of context rows and targets in the chains that run together.
const BLOCK_ROWS: usize = 1 << 16;
const MAX_SAMPLES: usize = 10_000;
/// The greatest number of curves in a view.
const PLOTTED_SAMPLES: usize = 8;
/// The number of draws in which a plausible value is sought. After that, one more draw is clamped.
const MAX_TRIES: usize = 8;

/// The options of [`Job::sample`]. Start from the default and set what differs.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SampleOptions<'a> {
    /// The table's columns.
    pub columns: Columns,
    /// What is known of the data.
    pub hints: Hints,
    /// Where to draw. At the observed rows, readings stay and missing values are drawn.
    pub targets: Targets<'a>,
    /// The part of a map that is wanted, and its coordinate system. Cells outside it are left out.
    pub region: Region,
    /// The number of curves for each series, from 1 to 10,000. The default is 5.
    pub samples: usize,
    /// The seed of the draws. The default is 0.
    pub seed: u64,
    /// Whether to send an [`Event::Overview`], with the first few curves.
    pub overview: bool,
}

impl Default for SampleOptions<'_> {
    fn default() -> Self {
        Self {
            columns: Columns::default(),
            hints: Hints::default(),
            targets: Targets::Observed,
            region: Region::default(),
            samples: 5,
            seed: 0,
            overview: false,
        }
    }
}

impl Job<'_> {
    /// Draws whole curves through each series of `observed`, noise included. The result has the targets' rows and
    /// columns, and then a curve in each of `<y>_1`, `<y>_2`, ...
    pub fn sample(
        &mut self,
        model: &Model,
        observed: &dyn Tabular,
        options: &SampleOptions,
    ) -> Result<Table> {
        Table::collect(|out| sample(self, model, observed, options, out))
    }

    /// Runs [`sample`](Self::sample) and writes CSV, without a copy of the result in memory. It needs the feature
    /// `csv`.
    #[cfg(feature = "csv")]
    pub fn sample_csv(
        &mut self,
        model: &Model,
        observed: &dyn Tabular,
        options: &SampleOptions,
        out: &mut dyn std::io::Write,
    ) -> Result<()> {
        let mut csv = crate::table::CsvWriter::new(out, self.writes_tabs);
        sample(self, model, observed, options, &mut csv)?;
        csv.finish()
    }

    /// Runs [`sample`](Self::sample) and writes a GeoTIFF with a band for each column of results. The targets must be
    /// cells. It needs the feature `gis`.
    #[cfg(feature = "gis")]
    pub fn sample_geotiff(
        &mut self,
        model: &Model,
        observed: &dyn Tabular,
        options: &SampleOptions,
        out: &mut dyn std::io::Write,
    ) -> Result<()> {
        crate::table::GeoTiffWriter::run(out, |cells| sample(self, model, observed, options, cells))
    }
}

fn sample(
    job: &mut Job,
    model: &Model,
    table: &dyn Tabular,
    options: &SampleOptions,
    out: &mut dyn Sink,
) -> Result<()> {
    let count = options.samples;
    require!((1..=MAX_SAMPLES).contains(&count), Usage, "ask for 1 to {MAX_SAMPLES} samples, not {count}");
    let (model, schema) = options.columns.fit(job, model, table, false)?;
    let question = Question::read(job, &model, schema, &options.hints, table, &options.targets)?;
    let question = question.at(job, &options.targets, &options.region, None)?.materialised()?;
    question.refuse_region_on_table()?;
    question.lay_out(job, out)?;
    question.model.config().check_plain("sampling")?;
    let mut samples = Samples::new(&question.observed, question.rows(), count)?;
    let mut estimator = question.start(job, 2 * count)?;
    samples.draw(job, &mut estimator, options.seed)?;
    if options.overview {
        let overview = question
            .overview(job, &mut estimator, &|series, output, column| samples.lines(series, output, column))?;
        job.emit(Event::Overview(&overview));
    }
    samples.write(out, &question)
}

/// The curves that are drawn through the targets.
struct Samples<'a> {
    observed: &'a Observed,
    targets: &'a Rows,
    count: usize,
    outputs: usize,
    /// The values as `[targets, samples, outputs]`. A target's reading stands in every sample, and NaN is yet to be
    /// drawn.
    values: Vec<f64>,
}

/// One sample of those rows of a series that share a context.
#[derive(Clone, Copy)]
struct Segment<'a> {
    sample: usize,
    rows: &'a [usize],
    /// The rows of the series' previous window, which have already been drawn.
    before: &'a [usize],
}

impl<'a> Samples<'a> {
    fn new(observed: &'a Observed, targets: &'a Rows, count: usize) -> Result<Self> {
        let (rows, outputs) = (targets.len(), observed.dataset.outputs);
        Error::limit(rows.saturating_mul(count * outputs), MAX_VALUES, || {
            format!(
                "{count} samples of {rows} rows and {outputs} outputs are more than the limit of {MAX_VALUES} values"
            )
        })?;
        let reading = |index: usize| targets.y(index / (count * outputs)).get(index % outputs).copied();
        let values = (0..rows * count * outputs).map(|index| reading(index).unwrap_or(f64::NAN)).collect();
        Ok(Self { observed, targets, count, outputs, values })
    }

    fn index(&self, row: usize, sample: usize, output: usize) -> usize {
        (row * self.count + sample) * self.outputs + output
    }

    /// Draws every missing value. The windows of a record are drawn in order, each given the previous one, so that a
    /// curve is continuous across their edges.
    fn draw(&mut self, job: &mut Job, estimator: &mut Estimator, seed: u64) -> Result<()> {
        let (observed, targets) = (self.observed, self.targets);
        let has_gap = |row: &usize| targets.y_dim == 0 || targets.y(*row).iter().any(|y| y.is_nan());
        let (series_of, origin) =
            (|row: &usize| targets.series[*row], |row: &usize| observed.origin(targets.x(*row)[0]));
        let mut missing: Vec<usize> = (0..targets.len()).filter(has_gap).collect();
        require!(
            !missing.is_empty(),
            Input,
            "there is nothing to draw: give `grid` or `at`, or leave cells empty"
        );
        missing.sort_by(|a, b| series_of(a).cmp(&series_of(b)).then(origin(a).total_cmp(&origin(b))));

        // Round `i` has the `i`th window of every series, once for each sample.
        let mut rounds: Vec<Vec<Segment>> = Vec::new();
        for series in missing.chunk_by(|a, b| series_of(a) == series_of(b)) {
            let mut before: &[usize] = &[];
            for (round, rows) in series.chunk_by(|a, b| origin(a) == origin(b)).enumerate() {
                rounds.resize(rounds.len().max(round + 1), Vec::new());
                rounds[round].extend((0..self.count).map(|sample| Segment { sample, rows, before }));
                before = rows;
            }
        }
        let (mut done, total) = (0, rounds.iter().map(Vec::len).sum());
        for round in rounds {
            let (mut block, mut rows, mut last) = (Vec::new(), 0, None);
            for (index, &segment) in round.iter().enumerate() {
                // Each sample has its own random stream, so it does not depend on how many samples there are.
                let mut random = Random::new(seed, (segment.rows[0] as u64) << 16 | segment.sample as u64);
                let (x, y, at) = self.points(segment);
                // The samples of a segment share their starting state, unless they follow a window that was drawn.
                let start = match last.take().filter(|_| segment.sample > 0 && segment.before.is_empty()) {
                    Some(start) => start,
                    None => {
                        let fitted = observed.fitted_by(estimator, series_of(&segment.rows[0]) as usize)?;
                        estimator
                            .start(Query { context: Points { x: &x, y: &y }, at: &at }, fitted.as_deref())?
                    }
                };
                block.push((
                    Chain::new(last.insert(start).clone(), estimator.config(), &mut random),
                    (segment, random),
                ));
                rows += (x.len() + at.len()) / targets.x_dim;
                if rows >= BLOCK_ROWS || index + 1 == round.len() {
                    let (mut chains, mut segments): (Vec<_>, Vec<_>) =
                        std::mem::take(&mut block).into_iter().unzip();
                    chain::run(
                        &mut estimator.predictor,
                        &mut chains,
                        &mut |_| job.check_cancelled(),
                        |step| {
                            self.draw_value(
                                &mut segments[step.chain],
                                estimator.settings.limits(step.output),
                                step,
                            )
                        },
                    )?;
                    (rows, done) = (0, done + chains.len());
                    job.progress("drawing", done, total)?;
                }
            }
        }
        Ok(())
    }

    /// Returns the x and y of a segment's context, and the x of its targets. The context includes the values that were
    /// drawn in the previous window.
    fn points(&self, Segment { sample, rows, before }: Segment) -> (Vec<f64>, Vec<f64>, Vec<f64>) {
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

    /// Draws and stores the value for one step of a chain. Returns the value to add to the chain's context, or NaN to
    /// add none.
    fn draw_value(&mut self, (segment, random): &mut (Segment, Random), limits: Limits, step: Step) -> f64 {
        let index = self.index(segment.rows[step.target], segment.sample, step.output);
        if !self.values[index].is_nan() {
            // A reading is in the context already.
            return f64::NAN;
        }
        let draw =
            || step.predictions.value_at(step.row, step.output, random.normal(), random.uniform(0.0, 1.0));
        let [low, high] = step.plausible;
        let mut draws = std::iter::repeat_with(draw);
        let value = draws.by_ref().take(MAX_TRIES).find(|value| !(*value < low || *value > high));
        // The chain continues from the value as drawn. Only the stored value is held within the limits.
        let value = value.or_else(|| draws.next().map(|value| value.clamp(low, high))).unwrap_or(f64::NAN);
        self.values[index] = limits.hold(value);
        value
    }

    /// Returns the first few samples of one output of a series, as points in order of an x column.
    fn lines(&self, series: usize, output: usize, column: usize) -> Vec<Vec<(f64, f64)>> {
        let x = |row: &usize| self.targets.x(*row)[column];
        let mut rows: Vec<usize> =
            (0..self.targets.len()).filter(|&row| self.targets.series[row] as usize == series).collect();
        rows.retain(|&row| !self.targets.is_stray(row));
        rows.sort_by(|a, b| x(a).total_cmp(&x(b)));
        let line =
            |sample| rows.iter().map(|row| (x(row), self.values[self.index(*row, sample, output)])).collect();
        (0..self.count.min(PLOTTED_SAMPLES)).map(line).collect()
    }

    fn write(&self, out: &mut dyn Sink, Question { schema, targets, .. }: &Question) -> Result<()> {
        let names =
            schema.y.iter().flat_map(|y| (1..=self.count).map(move |sample| format!("{}_{sample}", y.name)));
        out.header(&targets.header(schema).into_iter().chain(names).collect::<Vec<_>>())?;
        targets.write_rows(schema, out, |row, out| {
            for (output, y) in schema.y.iter().enumerate() {
                for value in (0..self.count).map(|sample| self.values[self.index(row, sample, output)]) {
                    match &y.kind {
                        YKind::Class(labels) => out.text(labels.get(value as usize))?,
                        _ => out.number(value)?,
                    }
                }
            }
            Ok(())
        })
    }
}
