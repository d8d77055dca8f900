//! Joins and splits a time that is spread over several columns.

use super::names::{fold, trim};
use super::time::{self, DAY};
use super::{Cell, DateOrder, OpenTable};
use crate::{Axis, Result};

/// The part of a time that one column holds. The parts are ordered from the coarsest to the finest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// A whole date, with no time of day.
    Date,
    Year,
    Quarter,
    Month,
    DayOfYear,
    Day,
    /// A time of day, such as 13:30.
    Clock,
    /// The hour and the minute as one number, such as 1330.
    HourMinute,
    Hour,
    Minute,
    Second,
}

/// The parts of one time from the coarsest to the finest, each with its column.
pub type Parts = Vec<(Part, usize)>;

impl Part {
    /// Returns the part that a column holds, judged by its first cell or else by its name. A whole timestamp is not a
    /// part.
    fn of(name: &str, cell: Cell) -> Option<Self> {
        let text = cell.text();
        let text = trim(&text);
        let read = [DateOrder::Dmy, DateOrder::Mdy]
            .into_iter()
            .find_map(|order| super::convention::Convention::read(order, text));
        Some(match (read, fold(name).trim_start_matches('#')) {
            (Some((_, Axis::TimeOfDay)), _) => Self::Clock,
            (Some(_), _) => return (!text.contains(':')).then_some(Self::Date),
            _ if text.len() == 8 && time::stamp(text).is_some() => Self::Date,
            (_, "year" | "yr" | "yyyy" | "yy") => Self::Year,
            (_, "quarter" | "qtr") => Self::Quarter,
            (_, "month" | "mo" | "mon") => Self::Month,
            (_, "doy" | "dayofyear") => Self::DayOfYear,
            (_, "day" | "dy" | "dd") => Self::Day,
            (_, "mm") if name.contains('M') => Self::Month,
            (_, "hhmm" | "hourminute" | "time") => Self::HourMinute,
            (_, "hour" | "hr" | "hh") => Self::Hour,
            (_, "minute" | "min" | "mm" | "mn") => Self::Minute,
            (_, "second" | "sec") => Self::Second,
            _ => return None,
        })
    }

    /// Returns the parts that may follow `previous`, or that may come first if it is `None`.
    fn next(previous: Option<Self>) -> &'static [Self] {
        use Part::*;
        match previous {
            None => &[Year, Date],
            Some(Year) => &[Month, DayOfYear, Quarter],
            Some(Month) => &[Day],
            Some(Date | Day | DayOfYear) => &[Hour, Clock, HourMinute],
            Some(Hour) => &[Minute],
            Some(Minute) => &[Second],
            Some(Quarter | Clock | HourMinute | Second) => &[],
        }
    }

    /// Adds this part's `value` to `sum`, the time in seconds that the coarser parts make. It returns `None` if there
    /// is no such time.
    pub fn join(self, sum: f64, value: f64) -> Option<f64> {
        let whole = |least: f64, most: f64| {
            (value.fract() == 0.0 && (least..=most).contains(&value)).then_some(value)
        };
        let date = || time::civil(sum, 0);
        match self {
            Self::Date | Self::Clock => Some(sum + value),
            Self::Year => time::start_of(whole(1000.0, 9999.0)? as i16, 1, 1),
            Self::Quarter => time::start_of(date()?.year(), 3 * whole(1.0, 4.0)? as i8 - 2, 1),
            Self::Month => time::start_of(date()?.year(), whole(1.0, 12.0)? as i8, 1),
            Self::Day => Some(sum + (whole(1.0, date()?.days_in_month().into())? - 1.0) * DAY),
            Self::DayOfYear => Some(sum + (whole(1.0, date()?.days_in_year().into())? - 1.0) * DAY),
            Self::HourMinute => whole(0.0, 2400.0)
                .filter(|_| value % 100.0 < 60.0)
                .map(|_| sum + 3600.0 * (value / 100.0).floor() + 60.0 * (value % 100.0)),
            Self::Hour => (0.0..=24.0).contains(&value).then_some(sum + 3600.0 * value),
            Self::Minute => (0.0..60.0).contains(&value).then_some(sum + 60.0 * value),
            Self::Second => (0.0..61.0).contains(&value).then_some(sum + value),
        }
    }

    /// Returns this part of a time, with its axis. An hour or a minute that `is_last` keeps the rest of the time as a
    /// fraction.
    pub fn split(self, seconds: f64, is_last: bool) -> (f64, Axis) {
        let (clock, date) = (seconds.rem_euclid(DAY), time::civil(seconds, 0).unwrap_or_default());
        let cut = |value: f64| if is_last { value } else { value.floor() };
        let number = match self {
            Self::Date => return (seconds - clock, Axis::Date { offset: None }),
            Self::Clock => return (clock, Axis::TimeOfDay),
            Self::Year => date.year().into(),
            Self::Quarter => ((date.month() + 2) / 3).into(),
            Self::Month => date.month().into(),
            Self::Day => date.day().into(),
            Self::DayOfYear => date.day_of_year().into(),
            Self::HourMinute => 100.0 * (clock / 3600.0).floor() + clock % 3600.0 / 60.0,
            Self::Hour => cut(clock / 3600.0),
            Self::Minute => cut(clock % 3600.0 / 60.0),
            Self::Second => clock % 60.0,
        };
        (number, Axis::Number)
    }
}

/// Returns the part that each of these columns holds, where that can be told.
fn kinds(table: &OpenTable, columns: &[usize]) -> Result<Vec<Option<Part>>> {
    let mut pass = table.pass_over(columns.iter().copied().filter(|&column| !table.is_bulky(column)));
    let row = pass.next_row()?;
    Ok(columns
        .iter()
        .map(|&column| Part::of(&table.header[column], row.map_or(Cell::Text(""), |row| row.cell(column))))
        .collect())
}

/// Returns the longest sequence of parts that these columns clearly make, from the coarsest down. The result is empty
/// if that has fewer than two parts.
pub fn found(table: &OpenTable, columns: &[usize]) -> Result<Parts> {
    let (kinds, mut parts) = (kinds(table, columns)?, Parts::new());
    let first_of = |part: &Part| Some((*part, columns[kinds.iter().position(|kind| *kind == Some(*part))?]));
    while let Some(next) = Part::next(parts.last().map(|&(part, _)| part))
        .iter()
        .filter_map(first_of)
        .min_by_key(|&(part, _)| (part != Part::Date && part != Part::Clock, part))
    {
        parts.push(next);
    }
    Ok(if parts.len() > 1 { parts } else { Parts::new() })
}

/// Returns the parts of the columns that the user named as one time. Columns whose parts cannot be told are taken to
/// run from the coarsest part to the finest.
pub fn named(table: &OpenTable, names: &[String]) -> Result<Parts> {
    let columns = names.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?;
    let mut parts = found(table, &columns)?;
    if parts.len() < columns.len() {
        parts.clear();
        for (kind, column) in kinds(table, &columns)?.into_iter().zip(columns) {
            let next = Part::next(parts.last().map(|&(part, _)| part));
            let is_week = fold(&table.header[column]).contains("week");
            let Some(&part) = next.iter().find(|&&part| !is_week && kind.is_none_or(|kind| kind == part))
            else {
                crate::error::bail!(
                    Usage,
                    "`time` takes a date and a time of day, or the year, month, day, hour, minute and second in that order"
                )
            };
            parts.push((part, column));
        }
    }
    Ok(parts)
}
