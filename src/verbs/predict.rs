//! The verb `predict`.

use super::blocks::{Blocks, Finished};
use super::columns::forecast_columns;
use super::leave_out;
use super::question::Question;
use super::results::{Extras, Quantile, Results, write_header};
use super::stretches;
use crate::error::require;
use crate::predict::Limits;
use crate::table::Sink;
use crate::{Columns, Event, Hints, Job, Length, Model, Overview, Region, Result, Table, Tabular, Targets};

/// The options of [`Job::predict`]. Start from the default and set what differs.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct PredictOptions<'a> {
    /// The table's columns. A model of one output takes several `y`, and predicts each on its own.
    /// For a forecast by `general`, the time and the outputs are found if they are not named.
    pub columns: Columns,
    /// What is known of the data.
    pub hints: Hints,
    /// Where to predict.
    pub targets: Targets<'a>,
    /// The part of a map that is wanted, and its coordinate system.
    pub region: Region,
    /// Adds `<y>_filled` at the observed rows, which holds the reading where there is one and the prediction elsewhere.
    /// [`Targets::Every`] and a model with a window imply it.
    pub fill: bool,
    /// Predicts each observed row without its own readings, and adds `<y>_z`: how many standard deviations the reading
    /// is above that prediction.
    pub leave_out: bool,
    /// With `leave_out`, hides whole stretches of this length along the first x column, and so finds a sensor that
    /// sticks or drifts. A [`Length::Number`] counts steps of the data's spacing.
    pub stretch: Option<Length>,
    /// Adds `<y>_above_<VALUE>` for each of these values: the probability that a reading there would be greater.
    pub above: Vec<f64>,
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

    /// Runs [`predict`](Self::predict) and writes CSV as it goes, for results that are too large to hold. Nothing is
    /// written until the input has passed its checks. It needs the feature `csv`.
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

    /// Runs [`predict`](Self::predict) and writes a GeoTIFF with a band for each column of results. The targets must be
    /// cells: those of [`Targets::Cell`] or of a raster, or a grid over two x columns. It needs the feature `gis`.
    #[cfg(feature = "gis")]
    pub fn predict_geotiff(
        &mut self,
        model: &Model,
        observed: &dyn Tabular,
        options: &PredictOptions,
        out: &mut dyn std::io::Write,
    ) -> Result<()> {
        crate::table::GeoTiffWriter::run(out, |cells| predict(self, model, observed, options, cells))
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
        "`leave_out` predicts the observed rows, and no other targets"
    );
    require!(
        !options.leave_out || (options.region.within.is_none() && options.region.reach.is_none()),
        Usage,
        "`leave_out` checks every reading, and takes no `within` and no `reach`"
    );
    let columns = match options.targets {
        Targets::Horizon(_) if model.config().takes_any_columns() => {
            &forecast_columns(job, table, &options.columns, &options.hints)?
        }
        _ => &options.columns,
    };
    let (model, schema) = columns.fit(job, model, table, true)?;
    let question = Question::read(job, &model, schema, &options.hints, table, &options.targets)?;
    let question = question.at(job, &options.targets, &options.region, None)?;
    question.lay_out(job, out)?;
    answer(job, &question, options, &quantiles, out)
}

/// Predicts the question's targets and writes their rows to `out`.
pub(super) fn answer(
    job: &mut Job,
    question: &Question,
    options: &PredictOptions,
    quantiles: &[Quantile],
    out: &mut dyn Sink,
) -> Result<()> {
    let (Question { schema, observed, targets, .. }, rows) = (question, question.rows());
    let fill = options.fill || matches!(options.targets, Targets::Every(_)) || observed.window.is_some();
    let results = Results::new(
        schema,
        Extras { quantiles, above: &options.above, fill: fill && rows.y_dim > 0, z: options.leave_out },
    );
    require!(options.above.iter().all(|value| value.is_finite()), Usage, "`above` takes finite numbers");
    let is_angle = |limits: &Limits| matches!(limits, Limits::Around { .. });
    require!(
        options.above.is_empty() || !question.settings.limits.iter().any(is_angle),
        Usage,
        "`above` does not apply to an angle"
    );

    let mut estimator = question.start(job, 1)?;
    if options.overview {
        let overview = question.overview(job, &mut estimator, &|_, _, _| Vec::new())?;
        job.emit(Event::Overview(&Overview { above: options.above.clone(), ..overview }));
    }
    let mut left_out = None;
    if options.leave_out {
        left_out = match options.stretch {
            Some(length) => stretches::predict(job, &mut estimator, question, length)?,
            None => leave_out::predict(job, &mut estimator, question)?,
        };
    }
    let is_guessed = |&output: &usize| {
        let is_given = options.hints.bounds_of(&schema.y[output].name).is_some();
        !is_given && question.settings.limits(output) != Limits::None
    };
    let guessed = (0..schema.y.len()).filter(is_guessed).collect();
    let mut blocks = Blocks::start(job, question, &results, estimator, guessed, left_out)?;
    write_header(job, out, &targets.header(schema), &results.names())?;
    if out.is_raster() && targets.are_all_cells() {
        while let Some(block) = blocks.next(job)? {
            out.cells(block.targets.start, &block.numbers);
        }
        return Ok(());
    }
    let mut block = Finished::default();
    targets.write_rows(schema, out, |target, out| {
        if target == block.targets.end {
            block = blocks.next(job)?.expect("every target is in a block");
        }
        results.write_numbers(out, &block.numbers[(target - block.targets.start) * results.width()..])
    })
}
