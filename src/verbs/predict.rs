//! The verb `predict`.

use std::cell::LazyCell;

use super::leave_out;
use super::question::Question;
use super::results::{Quantile, Results, write_header};
use crate::error::require;
use crate::predict::Limits;
use crate::table::Sink;
use crate::text::{printable, quoted};
use crate::{Columns, Event, Hints, Job, Model, Predictions, Result, Table, Tabular, Targets, WarningKind};

/// Predicted values held at once. Beyond it, targets go in blocks and their contexts are encoded again for each.
const BLOCK_VALUES: usize = 1 << 24;

/// What [`Job::predict`] is asked. Start from the default and set what differs.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct PredictOptions<'a> {
    /// The table's columns. A model of one output takes several `y`, and predicts each on its own.
    pub columns: Columns,
    /// What is known of the data.
    pub hints: Hints,
    /// Where to predict.
    pub targets: Targets<'a>,
    /// Adds `<y>_filled` at the observed rows: the reading where there is one, else the prediction. Implied by
    /// [`Targets::Every`] and by a model with a window.
    pub fill: bool,
    /// Predicts each observed row without its own readings, and adds `<y>_z`: how many standard deviations the reading
    /// is above that prediction.
    pub leave_out: bool,
    /// Adds `<y>_q<P>` for each of these probabilities.
    pub quantiles: Vec<f64>,
    /// Whether to send an [`Event::Overview`].
    pub overview: bool,
}

impl Job<'_> {
    /// Predicts each series of `observed` from its own rows. The result has the targets' rows and columns, and then
    /// `<y>_mean` and `<y>_sd` for each numeric output, or `<y>_class` and `<y>_p_<label>` for a class.
    pub fn predict(
        &mut self,
        model: &Model,
        observed: &dyn Tabular,
        options: &PredictOptions,
    ) -> Result<Table> {
        Table::collect(|out| predict(self, model, observed, options, out))
    }

    /// [`predict`](Self::predict), written as CSV while it goes, for results too large to hold. Nothing is written
    /// until the input has proved good. Needs the feature `csv`.
    #[cfg(feature = "csv")]
    pub fn predict_csv(
        &mut self,
        model: &Model,
        observed: &dyn Tabular,
        options: &PredictOptions,
        out: &mut dyn std::io::Write,
    ) -> Result<()> {
        let mut csv = crate::table::CsvWriter::new(out, self.writes_tabs);
        predict(self, model, observed, options, &mut csv)?;
        csv.finish()
    }
}

fn predict(
    job: &mut Job,
    model: &Model,
    table: &dyn Tabular,
    options: &PredictOptions,
    out: &mut dyn Sink,
) -> Result<()> {
    let quantiles = Quantile::all(&options.quantiles)?;
    let at_readings = matches!(options.targets, Targets::Observed | Targets::Every(_));
    require!(
        at_readings || !options.leave_out,
        Usage,
        "--leave-out predicts the observed rows, and no other targets"
    );
    let (model, schema) = options.columns.fit(job, model, table, true)?;
    let question = Question::read(job, &model, schema, &options.hints, table)?.at(job, &options.targets)?;
    answer(job, &question, options, &quantiles, out)
}

pub(super) fn answer(
    job: &mut Job,
    question: &Question,
    options: &PredictOptions,
    quantiles: &[Quantile],
    out: &mut dyn Sink,
) -> Result<()> {
    let (Question { schema, observed, targets, .. }, rows) = (question, question.rows());
    let fill = options.fill || matches!(options.targets, Targets::Every(_)) || observed.window.is_some();
    let results = Results::new(schema, quantiles, fill && rows.y_dim > 0).with_z(options.leave_out);

    let mut estimator = question.start(job, 1)?;
    if options.overview {
        let overview = question.overview(job, &mut estimator, &|_, _, _| Vec::new())?;
        job.tell(Event::Overview(&overview));
    }
    let values =
        Predictions::width(question.model.config()) * schema.y.len() / question.model.config().y.len();
    let block = (BLOCK_VALUES / values).max(1);
    let mut left_out = None;
    if options.leave_out {
        left_out =
            leave_out::predict(job, &mut estimator, observed, [rows, &schema.context(rows)], schema.x.len())?;
    }
    let mut predict_from = |job: &mut Job, row: usize| {
        observed.predict(job, &mut estimator, rows, row..rows.len().min(row + block))
    };
    let mut predicted = left_out.map_or_else(|| predict_from(job, 0), Ok)?;
    write_header(job, out, &targets.header(schema), &results.names())?;
    let is_guessed = |&output: &usize| {
        let is_given = options.hints.bounds_of(&schema.y[output].name).is_some();
        !is_given && question.settings.limits(output) != Limits::None
    };
    let mut guessed: Vec<usize> = (0..schema.y.len()).filter(is_guessed).collect();
    // Among the data, a bound that its neighbours lie on is no surprise.
    let extents = LazyCell::new(|| observed.extents());
    let is_outside = |row: usize| {
        targets.is_forecast
            || rows
                .x(row)
                .iter()
                .zip(&*extents)
                .any(|(x, own)| own.is_none_or(|[least, most]| !(least..=most).contains(x)))
    };
    targets.write_rows(schema, out, |row, out| {
        if row == predicted.rows.end {
            predicted = predict_from(job, row)?;
        }
        predicted.prefetch(row);
        if let Some(at) = guessed.iter().position(|&output| predicted.number(row, output).is_some_and(|found| found.is_all_beyond())) && is_outside(row) {
            let name = &schema.y[guessed.swap_remove(at)].name;
            job.warn(WarningKind::Result, format_args!(
                "the prediction of {} runs into a bound that was only guessed; if it can pass that, give --bounds {}=:", quoted(name), printable(name)
            ));
        }
        results.write(out, &predicted, row, rows.y(row))
    })
}
