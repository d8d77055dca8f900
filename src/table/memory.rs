//! A table in memory.

use jiff::tz::TimeZone;

use super::open::{Body, Open, Wanted};
use super::time::offset_in;
use super::trace::Origin;
use super::{Cell, OpenTable, Tabular};
use crate::error::{bail, require};
use crate::text::quoted;
use crate::{Axis, Job, Result};

/// Named columns of one length, each of numbers, times or text. The verbs of a [`Job`] take one and give one.
///
/// NaN marks a missing number, and makes a table unequal to itself. Text is read as the cells of a file are, so it
/// may hold numbers and dates too.
///
/// ```
/// let table = cnp_wgpu::Table::new()
///     .with_text("time", ["2024-03-14 06:00", "2024-03-14 07:00"])?
///     .with_numbers("level", [10.5, f64::NAN])?;
/// assert_eq!(table.numbers("level").unwrap()[0], 10.5);
/// # Ok::<(), cnp_wgpu::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Table {
    name: Option<String>,
    pub(super) names: Vec<String>,
    pub(super) columns: Vec<Values>,
    pub(super) origin: Origin,
}

/// The cells of one column.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Values {
    Text(Vec<String>),
    Numbers {
        values: Vec<f64>,
        axis: Axis,
        whole_days: bool,
    },
    /// Instants in a time zone, so that each may have a different offset from UTC.
    Zoned {
        values: Vec<f64>,
        zone: TimeZone,
    },
    /// The number of rows of a column whose cells stay in a lazy Parquet file.
    Carried(usize),
}

impl Values {
    pub fn len(&self) -> usize {
        match self {
            Self::Carried(len) => *len,
            Self::Text(cells) => cells.len(),
            Self::Numbers { values, .. } | Self::Zoned { values, .. } => values.len(),
        }
    }
}

impl Table {
    /// Returns a table with no columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the name that messages use in place of "the table".
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Appends a column of numbers. It must be as long as the others.
    pub fn with_numbers(
        self,
        name: impl Into<String>,
        values: impl IntoIterator<Item = f64>,
    ) -> Result<Self> {
        self.with_times(name, values, Axis::Number)
    }

    /// Appends a column of times, as the seconds that `axis` describes: within the years 1 to 9999, or from
    /// midnight on. An offset is whole minutes, and less than a day.
    pub fn with_times(
        self,
        name: impl Into<String>,
        seconds: impl IntoIterator<Item = f64>,
        axis: Axis,
    ) -> Result<Self> {
        let values: Vec<f64> = seconds.into_iter().collect();
        let name = name.into();
        let (range, offset) =
            (axis.range(), if let Axis::Date { offset: Some(offset) } = axis { offset } else { 0 });
        require!(
            offset % 60 == 0 && offset.unsigned_abs() < 86_400,
            Input,
            "column {} has an offset of {offset} seconds, which no time zone has",
            quoted(&name)
        );
        if let Some(value) = values.iter().find(|value| !value.is_nan() && !range.contains(value)) {
            bail!(
                Input,
                "column {} has {value}, which is outside the seconds of {}",
                quoted(&name),
                axis.plural()
            );
        }
        let whole_days = !axis.is_number() && Axis::whole_days(values.iter().copied());
        self.with(name, Values::Numbers { values, axis, whole_days })
    }

    /// Appends a column of instants, as seconds from 1970, in a time zone such as `Europe/Berlin`, `UTC` or `+01:00`.
    /// Steps of days and months then keep their clock time across a change to or from summer time. This needs the
    /// feature `zones`.
    #[cfg(feature = "zones")]
    pub fn with_zoned_times(
        self,
        name: impl Into<String>,
        seconds: impl IntoIterator<Item = f64>,
        zone: &str,
    ) -> Result<Self> {
        let name = name.into();
        let Some(zone) = super::time::zone_by_name(zone) else {
            bail!(
                Input,
                "column {} has the time zone {}, which is not known; convert it to UTC",
                quoted(&name),
                quoted(zone)
            )
        };
        let mut table = self.with_times(name, seconds, Axis::Date { offset: Some(0) })?;
        if let Some(Values::Numbers { values, .. }) = table.columns.pop() {
            table.columns.push(Values::Zoned { values, zone });
        }
        Ok(table)
    }

    /// Appends a column of text: names of series, labels, or numbers and dates as typed.
    pub fn with_text(
        self,
        name: impl Into<String>,
        cells: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self> {
        self.with(name.into(), Values::Text(cells.into_iter().map(Into::into).collect()))
    }

    fn with(mut self, name: String, values: Values) -> Result<Self> {
        let (found, rows) = (values.len(), self.len());
        require!(
            self.columns.is_empty() || found == rows,
            Input,
            "column {} has {found} rows, and the columns before it have {rows}",
            quoted(&name)
        );
        self.names.push(name);
        self.columns.push(values);
        Ok(self)
    }

    /// Returns the number of rows.
    pub fn len(&self) -> usize {
        self.columns.first().map_or(0, Values::len)
    }

    /// Returns whether the table has no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the columns' names, in order.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Returns the last column of exactly this name, if it holds numbers or times (as seconds).
    pub fn numbers(&self, name: &str) -> Option<&[f64]> {
        match self.find(name)? {
            Values::Numbers { values, .. } | Values::Zoned { values, .. } => Some(values),
            text => (text.len() == 0).then_some(&[]),
        }
    }

    /// Returns the last column of exactly this name, if it holds text. Cells that were copied from a CSV file are all
    /// text.
    pub fn text(&self, name: &str) -> Option<&[String]> {
        match self.find(name)? {
            Values::Text(cells) => Some(cells),
            numbers => (numbers.len() == 0).then_some(&[]),
        }
    }

    /// Returns what the [`numbers`](Self::numbers) of a column stand for, or `None` for a column of text.
    pub fn axis(&self, name: &str) -> Option<Axis> {
        match self.find(name)? {
            Values::Numbers { axis, .. } => Some(*axis),
            Values::Zoned { values, zone } => {
                Some(Axis::Date { offset: Some(values.first().map_or(0, |&first| offset_in(zone, first))) })
            }
            Values::Text(_) | Values::Carried(_) => None,
        }
    }

    fn find(&self, name: &str) -> Option<&Values> {
        self.names.iter().rposition(|candidate| candidate == name).map(|column| &self.columns[column])
    }

    /// Returns one cell. A cell that is still in its Parquet file is returned as empty text.
    pub(crate) fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        match self.columns[column] {
            Values::Carried(_) => Cell::Text(""),
            Values::Text(ref cells) => Cell::Text(&cells[row]),
            Values::Numbers { ref values, axis, whole_days } => {
                Cell::Number { value: values[row], axis, whole_days }
            }
            Values::Zoned { ref values, ref zone } => {
                let axis = Axis::Date { offset: Some(offset_in(zone, values[row])) };
                Cell::Number { value: values[row], axis, whole_days: false }
            }
        }
    }

    /// Returns a column's time zone, if it has one.
    pub(super) fn zone(&self, column: usize) -> Option<&TimeZone> {
        if let Values::Zoned { zone, .. } = &self.columns[column] { Some(zone) } else { None }
    }

    /// Returns a column's numbers or seconds with their axis, or `None` if it holds anything else.
    #[cfg(feature = "parquet")]
    pub(super) fn values(&self, column: usize) -> Option<(&[f64], Axis)> {
        match &self.columns[column] {
            Values::Numbers { values, axis, .. } => Some((values, *axis)),
            Values::Zoned { values, .. } => Some((values, Axis::Date { offset: Some(0) })),
            other => (other.len() == 0).then_some((&[], Axis::Number)),
        }
    }

    /// Fails for a column whose cells are still in a Parquet file, so that it is never taken for an empty one.
    pub(super) fn check_held(&self, column: usize) -> Result<()> {
        require!(
            !matches!(self.columns[column], Values::Carried(_)),
            Usage,
            "column {} is still in its Parquet file: use that file's `write_result`, or open it with `Parquet::open`",
            quoted(&self.names[column])
        );
        Ok(())
    }

    /// Opens the table, without checking that it holds the cells of every column.
    pub(super) fn opened(&self) -> OpenTable<'_> {
        OpenTable::new(self.name.as_deref().unwrap_or("the table"), self.names.clone(), Body::Memory(self))
    }
}

impl Tabular for Table {}

impl Open for Table {
    fn open_for(&self, _: Wanted, _: &mut Job) -> Result<OpenTable<'_>> {
        (0..self.names.len()).try_for_each(|column| self.check_held(column))?;
        Ok(self.opened())
    }
}
