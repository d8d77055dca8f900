//! The verb `fill`.

mod choice;
mod gaps;
mod overview;
mod report;
mod together;
mod write;

use self::choice::Choice;
pub use self::choice::special_columns;
use self::gaps::Filler;
use self::write::write;
use super::observed::Observed;
use super::question::Question;
use crate::error::require;
use crate::spacing::Spacing;
use crate::table::{Rows, Sink, Step};
use crate::{Columns, Event, Hints, Job, Length, Model, Region, Result, Table, Tabular, Targets};

/// The options of [`Job::fill`]. The default suits an ordinary log.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct FillOptions {
    /// The table's columns. With no `x`, the time column is found. With no `y`, every column of numbers that has gaps
    /// is filled, except flags, IDs and codes.
    pub columns: Columns,
    /// What is known of the data. With no helpers, the other columns of numbers are tried as such.
    pub hints: Hints,
    /// Adds a row wherever one is absent at this spacing.
    pub every: Option<Length>,
    /// Leaves longer gaps as they are. A [`Length::Number`] counts steps of the data's spacing.
    pub max_gap: Option<Length>,
    /// Lets the series help each other at the times that they share. Otherwise no series affects another.
    pub together: bool,
    /// The part of a map whose gaps are filled, and its coordinate system.
    pub region: Region,
    /// Whether to send an [`Event::Overview`].
    pub overview: bool,
}

impl Job<'_> {
    /// Fills the gaps of a log with the built-in model `general`. The result has the table's rows and columns, with no
    /// reading changed, and then `<y>_sd` for each column that was filled, which is NaN at the readings. Given such a
    /// result again, it redoes the fills and replaces that column.
    ///
    /// [Notes](Event::Note) say which columns it chose, what it found in them, and how well it fills readings that it
    /// hid.
    pub fn fill(&mut self, table: &dyn Tabular, options: &FillOptions) -> Result<Table> {
        Table::collect(|out| fill(self, table, options, out))
    }

    /// Runs [`fill`](Self::fill) and writes CSV with the input's separator and decimal mark. It needs the feature
    /// `csv`.
    #[cfg(feature = "csv")]
    pub fn fill_csv(
        &mut self,
        table: &dyn Tabular,
        options: &FillOptions,
        out: &mut dyn std::io::Write,
    ) -> Result<()> {
        let mut csv = crate::table::CsvWriter::new(out, self.writes_tabs);
        fill(self, table, options, &mut csv)?;
        csv.finish()
    }

    /// Runs [`fill`](Self::fill) and writes a GeoTIFF with a band for each column of results. The table must be a
    /// [`Raster`](crate::Raster). It needs the feature `gis`.
    #[cfg(feature = "gis")]
    pub fn fill_geotiff(
        &mut self,
        table: &dyn Tabular,
        options: &FillOptions,
        out: &mut dyn std::io::Write,
    ) -> Result<()> {
        crate::table::GeoTiffWriter::run(out, |cells| fill(self, table, options, cells))
    }
}

fn fill(job: &mut Job, table: &dyn Tabular, options: &FillOptions, out: &mut dyn Sink) -> Result<()> {
    require!(
        !out.is_raster() || table.raster().is_some(),
        Usage,
        "only a GeoTIFF is filled into a GeoTIFF; to map a table, predict with `cell`"
    );
    let Choice { columns, hints, decimal, has_gaps, earlier } = Choice::new(job, table, options)?;
    let (model, mut schema) = columns.fit(job, &Model::general(), table, false)?;
    schema.ignored = earlier.iter().map(|fill| (fill.column, fill.rows.clone())).collect();
    let mut question = Question::read(job, &model, schema, &hints, table, &Targets::Observed)?;
    question.settings.named_helpers = !options.hints.helpers.is_empty();
    if options.every.is_none() {
        note_absent_rows(job, &question);
    }
    question =
        question.at(job, &options.every.map_or(Targets::Observed, Targets::Every), &options.region, None)?;
    question.lay_out(job, out)?;

    question.targets.copy_constants(&question.schema)?;
    let (mut fills, mut started) = (None, None);
    if has_gaps {
        let mut rows = trusted(&question);
        if options.together {
            require!(question.schema.x.len() == 1, Usage, "`together` needs one x column");
            rows = together::with_similar_series(&rows)?;
            question.settings.helpers = rows.x_dim - 1;
        }
        question.observed = Observed::new(question.model.config(), &question.schema, &rows);
        let estimator = started.insert(question.start(job, 1)?);
        let filler = Filler::new(job, &question, &rows, &hints, options.max_gap)?;
        report::warn_of_outliers(job, estimator, &filler, &rows)?;
        let found = fills.insert(filler.fill(job, estimator, &rows)?);
        report::note_scores(job, estimator, &filler, &rows, found)?;
    }
    if options.overview && question.schema.x.len() == 1 {
        job.emit(Event::Overview(&overview::overview(&question, fills.as_ref())));
    } else if options.overview {
        let mut estimator = started.map_or_else(|| question.start(job, 1), Ok)?;
        let overview = question.overview(job, &mut estimator, &|_, _, _| Vec::new())?;
        job.emit(Event::Overview(&overview));
    }
    write(job, &question, fills.as_ref(), &earlier, decimal, out)
}

/// Returns the question's rows without the suspect values that were warned of during reading. Those values are also
/// removed where they serve as helpers of the other outputs.
fn trusted(question: &Question) -> Rows {
    let mut rows = question.schema.context(question.rows()).into_owned();
    for (output, as_helper) in question.settings.helper_of_output.iter().enumerate() {
        for (row, helper) in (0..rows.len()).zip(as_helper.iter().cycle()) {
            rows.x[row * rows.x_dim + question.schema.x.len() + helper] = rows.y[row * rows.y_dim + output];
        }
    }
    rows
}

/// Notes how many rows seem to be absent from an evenly spaced log, and that `every` would add them.
fn note_absent_rows(job: &mut Job, question: &Question) {
    let [x] = &question.schema.x[..] else { return };
    let (rows, axis) = (question.rows(), x.axis.unwrap_or_default());
    let (mut absent, mut usual) = (0.0, None);
    for members in rows.in_order() {
        let x: Vec<f64> = members.iter().map(|&row| rows.x(row)[0]).collect();
        if let Some(step) =
            Step::usual(&x, axis).filter(|_| Spacing::of(&x).is_some_and(|spacing| spacing.even))
        {
            let length = usual.get_or_insert(step).length();
            absent +=
                x.windows(2).map(|pair| ((pair[1] - pair[0]) / length - 1.0).round().max(0.0)).sum::<f64>();
        }
    }
    if let Some(step) = usual.map(|step| step.text(axis)).filter(|_| absent > 0.0) {
        let (rows, them) = if absent == 1.0 { ("row seems", "it") } else { ("rows seem", "them") };
        job.note(format_args!(
            "{absent} {rows} to be absent at a spacing of {step}; `every={step}` adds and fills {them}"
        ));
    }
}
