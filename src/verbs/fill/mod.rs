//! The verb `fill`.

mod choice;
mod earlier;
mod forecast;
mod gaps;
mod picture;
mod report;
mod time;
mod together;

use jiff::tz::TimeZone;

use self::choice::Choice;
pub use self::choice::special_columns;
use self::earlier::Earlier;
pub use self::earlier::earlier_fills;
pub use self::forecast::forecast_columns;
use self::gaps::{Filler, Fills};
use super::observed::Observed;
use super::question::Question;
use super::results::write_header;
use crate::error::require;
use crate::spacing::Spacing;
use crate::table::{Cell, Row, Rows, Sink, Step, YColumn, YKind};
use crate::{
    Axis, Columns, Decimal, Event, Hints, Job, Length, Model, Region, Result, Table, Tabular, Targets,
};

/// What [`Job::fill`] is asked. The default suits an ordinary log.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct FillOptions {
    /// With no `x`, the time column is found. With no `y`, every column of numbers that has gaps is filled, but
    /// for flags, IDs and codes.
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
    /// Fills the gaps of a log by the built-in model `general`. The result has the table's rows and columns, with no
    /// reading changed, and then `<y>_sd` for each column that was filled: NaN at its readings. Given such a result
    /// again, it redoes the fills and replaces that column.
    ///
    /// [Notes](Event::Note) say what it took and found, and how well it fills parts that it hid.
    pub fn fill(&mut self, table: &dyn Tabular, options: &FillOptions) -> Result<Table> {
        Table::collect(|out| fill(self, table, options, out))
    }

    /// [`fill`](Self::fill), written as CSV with the file's own separator and decimal mark. Needs the feature `csv`.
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

    /// [`fill`](Self::fill), written as a GeoTIFF with a band for each column of results. The table must be a
    /// [`Raster`](crate::Raster). Needs the feature `gis`.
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
    schema.ignored = earlier.iter().map(|own| (own.column, own.rows.clone())).collect();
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
            rows = together::with_company(&rows)?;
            question.settings.helpers = rows.x_dim - 1;
        }
        question.observed = Observed::new(question.model.config(), &question.schema, &rows);
        let estimator = started.insert(question.start(job, 1)?);
        let filler = Filler::new(job, &question, &rows, &hints, options.max_gap)?;
        report::wild(job, estimator, &filler, &rows)?;
        let found = fills.insert(filler.fill(job, estimator, &rows)?);
        report::scores(job, estimator, &filler, &rows, found)?;
    }
    if options.overview && question.schema.x.len() == 1 {
        job.tell(Event::Overview(&picture::overview(&question, fills.as_ref())));
    } else if options.overview {
        let mut estimator = started.map_or_else(|| question.start(job, 1), Ok)?;
        let overview = question.overview(job, &mut estimator, &|_, _, _| Vec::new())?;
        job.tell(Event::Overview(&overview));
    }
    write(job, &question, fills.as_ref(), &earlier, decimal, out)
}

/// The question's rows less the values that were warned of as they were read, also as the other outputs' helpers.
fn trusted(question: &Question) -> Rows {
    let mut rows = question.schema.context(question.rows()).into_owned();
    for (output, own) in question.settings.own_helper.iter().enumerate() {
        for (row, helper) in (0..rows.len()).zip(own.iter().cycle()) {
            rows.x[row * rows.x_dim + question.schema.x.len() + helper] = rows.y[row * rows.y_dim + output];
        }
    }
    rows
}

fn note_absent_rows(job: &mut Job, question: &Question) {
    let [x] = &question.schema.x[..] else { return };
    let (rows, axis) = (question.rows(), x.axis.unwrap_or_default());
    let (mut absent, mut usual) = (0.0, None);
    for members in rows.in_order() {
        let x: Vec<f64> = members.iter().map(|&row| rows.x(row)[0]).collect();
        if let Some(step) = Step::usual(&x, axis).filter(|_| Spacing::of(&x).is_some_and(|own| own.even)) {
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

fn write(
    job: &mut Job,
    question: &Question,
    fills: Option<&Fills>,
    earlier: &[Earlier],
    decimal: Decimal,
    out: &mut dyn Sink,
) -> Result<()> {
    let Question { schema, targets, .. } = question;
    let Some((table, added)) = targets.table() else { unreachable!("the targets are the table's own rows") };
    let (mut outputs, mut names) = (vec![None; table.header.len()], Vec::new());
    for (output, y) in schema.y.iter().enumerate().filter(|_| fills.is_some()) {
        let column = table.column(&y.name)?;
        outputs[column] = Some(output);
        let name = table.header[column].trim();
        match &y.kind {
            YKind::Class(labels) => names.extend(labels.iter().map(|label| format!("{name}_p_{label}"))),
            _ => names.push(format!("{name}_sd")),
        }
    }
    // An earlier run's sds and probabilities give way to the new ones.
    let (mut redone, mut dropped) = (vec![&[][..]; outputs.len()], vec![false; outputs.len()]);
    for own in earlier.iter().filter(|own| matches!(outputs.get(own.column), Some(Some(_)))) {
        redone[own.column] = &own.rows;
        own.added.iter().filter(|&&added| added < outputs.len()).for_each(|&added| dropped[added] = true);
    }
    out.follow(table.separator(), decimal);
    write_header(job, out, &without(&table.header, &dropped), &names)?;
    let found = |row: usize, output: usize| {
        fills?.get(row, output).filter(|_| question.rows().y(row)[output].is_nan())
    };
    let value = &|row: usize, column: usize| {
        let fill = found(row, (*outputs.get(column)?)?).map(|own| own.mean);
        // An earlier fill that is not redone must not pass for a reading.
        let was_filled = || {
            added
                .binary_search(&(row as u32))
                .is_err_and(|before| redone[column].binary_search(&(row - before)).is_ok())
        };
        Some((fill.or_else(|| was_filled().then_some(f64::NAN))?, &schema.y[outputs[column]?]))
    };
    targets.write_rows(
        schema,
        &mut InPlace { out, value, dropped: &dropped, decimal, units: &table.units, row: 0, column: 0 },
        |row, out| {
            for (output, y) in schema.y.iter().enumerate().filter(|_| fills.is_some()) {
                match (&y.kind, found(row, output)) {
                    (YKind::Class(_), Some(own)) => {
                        own.probabilities.iter().try_for_each(|&own| out.number(own))?
                    }
                    (YKind::Class(labels), None) => {
                        (0..labels.len()).try_for_each(|_| out.number(f64::NAN))?
                    }
                    (_, own) => out.number(own.map_or(f64::NAN, |own| own.sd))?,
                }
            }
            Ok(())
        },
    )
}

fn without<T: Clone>(columns: &[T], dropped: &[bool]) -> Vec<T> {
    columns.iter().zip(dropped).filter(|(_, dropped)| !**dropped).map(|(own, _)| own.clone()).collect()
}

/// Passes cells on, but for the `dropped` columns and the cells that `value` has a number for, by row and column.
struct InPlace<'a> {
    out: &'a mut dyn Sink,
    value: &'a dyn Fn(usize, usize) -> Option<(f64, &'a YColumn)>,
    dropped: &'a [bool],
    decimal: Decimal,
    units: &'a [String],
    row: usize,
    column: usize,
}

impl Sink for InPlace<'_> {
    fn header(&mut self, names: &[String]) -> Result<()> {
        self.out.header(names)
    }

    fn leads_with(&mut self, zones: &[Option<&TimeZone>]) {
        self.out.leads_with(&without(zones, self.dropped));
    }

    fn traces_copies(&self) -> bool {
        self.out.traces_copies()
    }

    fn stands_for(&mut self, row: usize) {
        self.out.stands_for(row);
    }

    fn push(&mut self, cell: Cell) -> Result<()> {
        self.column += 1;
        match ((self.value)(self.row, self.column - 1), cell) {
            _ if self.dropped.get(self.column - 1) == Some(&true) => Ok(()),
            (None, _) => self.out.push(cell),
            (Some((value, _)), _) if value.is_nan() => self.out.push(cell.blank()),
            (Some((value, YColumn { kind: YKind::Class(labels), .. })), _) => {
                let label = labels.get(value as usize);
                match (cell, label.parse()) {
                    (Cell::Number { .. }, Ok(number)) => self.out.number(number),
                    _ => self.out.text(label),
                }
            }
            (Some((value, _)), Cell::Text(_)) => self.out.text(&format!(
                "{}{}",
                self.decimal.write(&Axis::Number.text(value)),
                self.units[self.column - 1]
            )),
            (Some((value, _)), Cell::Number { .. }) => self.out.number(value),
        }
    }

    fn copy(&mut self, row: &Row, column: usize, cell: Cell) -> Result<()> {
        if self.dropped[self.column] || (self.value)(self.row, self.column).is_some() {
            return self.push(cell);
        }
        self.column += 1;
        self.out.copy(row, column, cell)
    }

    fn end_row(&mut self) -> Result<()> {
        (self.row, self.column) = (self.row + 1, 0);
        self.out.end_row()
    }
}
