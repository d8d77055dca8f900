//! The user's choice of columns, and how a table is opened for it.

use std::collections::HashSet;

use super::names::fold;
use super::number::Missing;
use super::open::Wanted;
use super::{DateOrder, Decimal, OpenTable, Tabular, parts, same_name};
use crate::error::require;
use crate::text::listed;
use crate::{Job, Raster, Result};

/// Which columns of a table to use, and how to read text that is ambiguous. Where a list is empty, the names that a
/// trained model has for its columns are used. Names match whatever their letter case and spaces.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Columns {
    /// The columns that tell one series from another. A table that lacks the model's series columns is one series.
    pub series: Vec<String>,
    /// The inputs: numbers, dates, times of day or timestamps. Beside one of those, a column may also hold text, which
    /// is taken as a category.
    pub x: Vec<String>,
    /// The outputs, whose values may be missing.
    pub y: Vec<String>,
    /// The x columns that are longitude and latitude in degrees, so that a model of neighbours measures distance on the
    /// globe. They count as inputs even if `x` leaves them out.
    pub sphere: Option<[String; 2]>,
    /// The columns that one time is split over, such as a date and a time of day, or a year and a month. That time is
    /// the first input, before those of `x`. A model of one x column takes such columns in `x` as well.
    pub time: Vec<String>,
    /// Whether each row is a series, with its x in the header. `x` and `y` then name the header's cells and the values.
    pub wide: bool,
    /// Whether an x column such as 20230120, 20230121 is kept as numbers. Otherwise it is read as times.
    pub no_stamps: bool,
    /// Further markers of a missing output, such as `-9999`, or for one column only, `rain=-1`.
    pub na: Vec<String>,
    /// The decimal mark, for ambiguous text such as 1,234.
    pub decimal: Option<Decimal>,
    /// The order of day, month and year, for ambiguous text such as 03/04/2020.
    pub dates: Option<DateOrder>,
}

impl Columns {
    /// Returns a choice of the inputs `x` and the outputs `y`.
    pub fn new(x: &[impl AsRef<str>], y: &[impl AsRef<str>]) -> Self {
        Self { x: trimmed(x), y: trimmed(y), ..Self::default() }
    }

    /// Sets the columns that tell one series from another.
    #[must_use]
    pub fn by(self, series: &[impl AsRef<str>]) -> Self {
        Self { series: trimmed(series), ..self }
    }

    /// Returns the names of all inputs: a split time, then the columns of `sphere` that `x` leaves out, then `x`.
    pub(crate) fn input_names(&self) -> Vec<String> {
        let x = trimmed(&self.x);
        let sphere = self.sphere.iter().flat_map(|both| trimmed(both));
        let time = (!self.time.is_empty()).then(|| trimmed(&self.time).join(" "));
        time.into_iter()
            .chain(sphere.filter(|name| !x.iter().any(|input| same_name(input, name))))
            .chain(x.clone())
            .collect()
    }

    /// Returns the markers of a missing value in each column of `table`. An entry of `na` applies to all columns,
    /// unless it has the form `COLUMN=TEXT`.
    pub(super) fn missing_markers(&self, table: &OpenTable) -> Vec<Missing> {
        let of_column = |name: &String| {
            let marker = |entry: &String| match entry
                .rsplit_once('=')
                .filter(|(column, _)| !column.is_empty() && table.has_column(column))
            {
                Some((column, text)) => same_name(column, name).then(|| text.to_owned()),
                None => Some(entry.clone()),
            };
            Missing::new(&Vec::from_iter(self.na.iter().filter_map(marker)))
        };
        table.header.iter().map(of_column).collect()
    }

    /// Opens a table whose header has the `wanted` names, and finds the units of those columns. A wide table gains two
    /// columns named `x` and `y`, unless it already has a column named `x`.
    pub(crate) fn open<'t>(
        &self,
        job: &mut Job,
        table: &'t dyn Tabular,
        wanted: &[&str],
        [x, y]: [&str; 2],
    ) -> Result<OpenTable<'t>> {
        // The two names that a wide table gains may well occur among its cells, so they cannot identify its header.
        let wanted =
            Vec::from_iter(wanted.iter().copied().filter(|name| !self.wide || ![x, y].contains(name)));
        let mut table = table.open_for(Wanted { names: &wanted, is_wide: self.wide }, job)?;
        if self.wide && !table.has_column(x) {
            table = table.into_long_form(x, y)?;
        }
        let used: HashSet<String> = wanted.iter().chain(&[x, y]).map(|name| fold(name)).collect();
        let is_used = |column: &usize| used.contains(&fold(&table.header[*column]));
        table.units = table.find_units((0..table.header.len()).filter(is_used));
        Ok(table)
    }

    /// Opens a table for a first look, or returns `None`. Warnings and errors are dropped, since they come again when
    /// the table is read.
    pub(crate) fn peek<'t>(&self, job: &Job, table: &'t dyn Tabular) -> Option<OpenTable<'t>> {
        self.peek_or_fail(job, table).ok()
    }

    /// Opens a table for a first look. It drops warnings, but returns errors.
    pub(crate) fn peek_or_fail<'t>(&self, job: &Job, table: &'t dyn Tabular) -> Result<OpenTable<'t>> {
        let lists = [&self.series, &self.time, &self.x, &self.y];
        // A name that holds commas arrives as several pieces, so each short run of pieces may be a column's name.
        let runs = lists
            .into_iter()
            .flat_map(|names| (1..=names.len().min(4)).flat_map(|count| names.windows(count)));
        let wanted: Vec<String> =
            runs.map(<[String]>::concat).chain(self.sphere.iter().flatten().cloned()).collect();
        let gained = [self.x.first().map_or("x", String::as_str), self.y.first().map_or("y", String::as_str)];
        self.open(
            &mut Job::new(job.device()),
            table,
            &Vec::from_iter(wanted.iter().map(String::as_str)),
            gained,
        )
    }

    /// Returns the column names in `pieces`, a list that was split at commas. Pieces that together name a column of
    /// `table` are joined again.
    pub(crate) fn whole_names(&self, job: &Job, table: &dyn Tabular, pieces: &[String]) -> Vec<String> {
        (pieces.len() > 1)
            .then(|| self.peek(job, table))
            .flatten()
            .map_or(pieces.into(), |table| table.whole_names(pieces))
    }

    /// Returns these columns, completed by what only the table can tell. Names that hold commas are joined, a raster
    /// gets its coordinates and a wide table its series column. For a model with `one_x`, several x columns that make
    /// one time move to `time`.
    pub(crate) fn resolved(&self, job: &mut Job, table: &dyn Tabular, one_x: bool) -> Result<Self> {
        let mut columns = self.clone();
        if table.raster().is_some() && self.input_names().is_empty() {
            columns.x = trimmed(&Raster::PLACE);
        }
        let has_list = [&self.series, &self.time, &self.x, &self.y].iter().any(|names| names.len() > 1);
        let Some(table) = (has_list || self.wide).then(|| self.peek(job, table)).flatten() else {
            return Ok(columns);
        };
        for names in [&mut columns.series, &mut columns.time, &mut columns.x, &mut columns.y] {
            *names = table.whole_names(names);
        }
        if self.wide {
            require!(
                columns.x.len() <= 1 && columns.y.len() <= 1,
                Usage,
                "`wide` takes one name in `x`, for the header's cells, and one in `y`"
            );
            columns.series.extend(
                (columns.series.is_empty() && table.header.len() > 2).then(|| table.header[0].clone()),
            );
        }
        if let (true, [], Ok(x)) = (
            one_x && columns.sphere.is_none(),
            &columns.time[..],
            columns.x.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>(),
        ) && x.len() > 1
            && parts::found(&table, &x).is_ok_and(|parts| parts.len() == x.len())
        {
            job.note(format_args!("taking {} as one time", listed(&columns.x)));
            columns.time = std::mem::take(&mut columns.x);
        }
        Ok(columns)
    }
}

/// Returns the names without the spaces around them.
pub fn trimmed(names: &[impl AsRef<str>]) -> Vec<String> {
    names.iter().map(|name| name.as_ref().trim().to_owned()).collect()
}
