//! Assigns each target to the total that it counts towards.

use std::collections::BTreeSet;

use crate::error::{bail, require};
use crate::table::{Cell, DAY, Names, Rows, Schema, Sink, Step, XColumn};
use crate::text::quoted;
use crate::verbs::question::Question;
use crate::verbs::region::Geography;
use crate::{Axis, Length, Result, Zones};

/// How [`Job::total`](crate::Job::total) splits a series.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Per {
    /// Into periods of this length along the first x column. They start at round places, such as midnight, a Monday or
    /// the first of a month.
    Period(Length),
    /// By the cells of this column of the targets' table.
    Column(String),
    /// By the polygons that the targets lie in. A target counts towards each of its zones.
    Zones(Zones),
}

/// Text that parses as a [`Length`] gives periods, and any other names a column.
impl From<&str> for Per {
    fn from(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::Column(text.into()), Self::Period)
    }
}

/// The identity of a total: a series' number, and the number of a label or the start of a period.
#[derive(Clone, Copy, PartialEq)]
pub struct Key(u32, f64);

impl Key {
    /// Returns the number of the label, for a grouping by labels.
    pub fn label(&self) -> usize {
        self.1 as usize
    }
}

impl Eq for Key {}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.cmp(&other.0).then(self.1.total_cmp(&other.1))
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

/// The way in which each series is split into totals.
pub enum Grouping<'a> {
    /// Each series has one total.
    Whole,
    /// Each period has a total.
    Periods(Periods<'a>),
    /// Each label has a total. The fields are the column's name, its distinct labels, and the number of each row's
    /// label.
    Labels(String, Names, Vec<u32>),
}

/// Periods of equal length along an x column.
pub struct Periods<'a> {
    pub step: Step,
    column: &'a XColumn,
}

impl Periods<'_> {
    /// Returns the start of the period that `x` lies in.
    pub fn start(&self, x: f64) -> f64 {
        let axis = self.column.axis_at(x);
        // Time is counted from 1 January 1970, a Thursday, but weeks start on Mondays.
        let is_weekly = matches!(axis, Axis::Date { .. }) && self.step.length() % (7.0 * DAY) == 0.0;
        let monday = if is_weekly { 4.0 * DAY } else { 0.0 };
        // A decimal step may put a place a rounding error before its period.
        let (step, start) = self.step.floor(x - monday + 1e-9 * self.step.length(), axis);
        step.on_clock(self.column, x, start + monday) + 0.0
    }

    /// Returns the start of the period after the one that starts at `start`.
    pub fn next(&self, start: f64) -> f64 {
        self.start(start + 1.5 * self.step.length())
    }
}

impl<'a> Grouping<'a> {
    /// Returns the grouping that `per` asks for. For zones, the rows get their labels in [`select`](Self::select).
    pub fn new(per: Option<&Per>, question: &'a Question) -> Result<Self> {
        let column = &question.schema.x[0];
        let name = match per {
            None => return Ok(Self::Whole),
            Some(Per::Period(length)) => {
                return Ok(Self::Periods(Periods {
                    step: Step::given(*length, &[], column, "`per`")?,
                    column,
                }));
            }
            Some(Per::Zones(zones)) => {
                return Ok(Self::Labels("zone".into(), zones.labels.iter().collect(), Vec::new()));
            }
            Some(Per::Column(name)) => name,
        };
        let Some((table, added)) = question.targets.table() else {
            bail!(
                Usage,
                "`per` takes a length such as 1mo, or a column of the targets' table; these targets have none"
            )
        };
        require!(
            table.has_column(name),
            Usage,
            "`per` takes a length such as 1h, 1d, 1w, 1mo or 1y, or a column; {} has no column {}",
            table.name,
            quoted(name)
        );
        let column = table.column(name)?;
        let (mut pass, mut names, mut numbers) = (table.pass_over([column]), Names::default(), Vec::new());
        for row in 0..question.rows().len() {
            // An added row belongs with the row that it follows.
            let source = if added.binary_search(&(row as u32)).is_ok() { None } else { pass.next_row()? };
            let number = source.map(|source| names.number(&source.name(column)) as u32);
            numbers.push(number.or(numbers.last().copied()).unwrap_or_default());
        }
        Ok(Self::Labels(table.header[column].trim().into(), names, numbers))
    }

    /// Records that a row was appended, which belongs to the same group as the earlier `row`.
    pub fn push_like(&mut self, row: usize) {
        if let Self::Labels(.., numbers) = self {
            numbers.push(numbers[row]);
        }
    }

    /// Returns the rows that count, which are those in the region. With `zones`, a row occurs once for each zone that
    /// it lies in.
    pub fn select(&mut self, rows: Rows, geography: Option<&Geography>, zones: Option<&Zones>) -> Rows {
        let Some(geography) = geography else { return rows };
        let inside = geography.select(&rows, 0..rows.len());
        let Self::Labels(.., numbers) = self else { return rows.select(&inside) };
        let mut members = Vec::new();
        match zones {
            Some(zones) => {
                let places = inside.iter().map(|&row| geography.place(rows.x(row)));
                zones.locate(places, |index, zone| members.push((inside[index], zone as u32)));
            }
            None => members.extend(inside.iter().map(|&row| (row, numbers[row]))),
        }
        let kept: Vec<usize>;
        (kept, *numbers) = members.into_iter().unzip();
        rows.select(&kept)
    }

    /// Returns the key of each row.
    pub fn keys(&self, rows: &Rows) -> Vec<Key> {
        let part = |row: usize| match self {
            Self::Whole => 0.0,
            Self::Periods(periods) => periods.start(rows.x(row)[0]),
            Self::Labels(.., numbers) => numbers[row].into(),
        };
        (0..rows.len()).map(|row| Key(rows.series[row], part(row))).collect()
    }

    /// Returns whether all the periods start at midnight, so that they can be written as dates.
    pub fn has_whole_days(keys: &BTreeSet<Key>) -> bool {
        Axis::whole_days(keys.iter().map(|key| key.1))
    }

    /// Writes the names of a key's cells, and then of the `results`.
    pub fn write_header(&self, out: &mut dyn Sink, schema: &Schema, results: Vec<String>) -> Result<()> {
        let mut columns = Vec::from_iter(series_columns(schema).iter().map(|name| (name.clone(), None)));
        match self {
            Self::Whole => {}
            Self::Periods(Periods { column, .. }) => {
                columns.push((column.name.clone(), column.zone.as_ref()))
            }
            Self::Labels(name, ..) => columns.push((name.clone(), None)),
        }
        let (names, zones): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        out.header(&[names, results].concat())?;
        out.set_leading_zones(&zones);
        Ok(())
    }

    /// Writes the cells that identify a total: its series' name, and its period or label.
    pub fn write_key(
        &self,
        out: &mut dyn Sink,
        schema: &Schema,
        Key(series, part): Key,
        whole_days: bool,
    ) -> Result<()> {
        schema
            .name_cells(series as usize)
            .take(series_columns(schema).len())
            .try_for_each(|name| out.text(name))?;
        match self {
            Self::Whole => Ok(()),
            Self::Periods(Periods { column, .. }) => {
                let axis = column.axis_at(part);
                out.push(Cell::Number { value: part, axis, whole_days: whole_days && !axis.is_number() })
            }
            Self::Labels(_, names, _) => out.text(names.get(part as usize)),
        }
    }
}

/// Returns the columns that name a series. There are none for a table that is one series with no name.
fn series_columns(schema: &Schema) -> &[String] {
    if schema.names.iter().any(|name| !name.is_empty()) { &schema.series } else { &[] }
}
