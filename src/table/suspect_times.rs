//! Warns of rows that are read as one series along x, but do not look like one.

use rayon::prelude::*;

use super::number::Missing;
use super::survey::Kind;
use super::time::{DAY, civil};
use super::{Cell, Names, OpenTable, Rows, Schema};
use crate::mention::with_value;
use crate::text::{listed, quoted};
use crate::{Axis, Job, Result, WarningKind};

/// The most rows that are searched for a column that names series, if the table is in order of x.
const FIRST_ROWS: usize = 5000;
/// The most labels of a column that is taken to name series. A label's index must fit in a byte.
const MOST_SERIES: usize = 200;
/// The greatest length of a series' name, in bytes.
const LONGEST_NAME: usize = 1000;
/// The most unused columns that are searched for one that names series.
const MOST_SEARCHED_COLUMNS: usize = 32;
/// The hour of a Sunday morning before which clocks go back.
const CLOCK_CHANGE_BEFORE_HOUR: i8 = 4;
/// The least time between two changes of the clock, in seconds.
const CLOCK_CHANGES_APART: f64 = 150.0 * DAY;

/// Warns of the first of these that it finds: an hour that repeats as clocks go back, several series that are read as
/// one, or times of day that run past midnight.
pub fn check(job: &mut Job, schema: &Schema, table: &OpenTable, rows: &Rows) -> Result<()> {
    let (x, file, name) = (|row: usize| rows.x(row)[0], table.name, quoted(&schema.x[0].name));
    let (axis, is_one_series) = (schema.x[0].axis.unwrap_or_default(), !schema.has_series(table));
    if !is_one_series && axis.is_number() {
        return Ok(());
    }
    let mut repeats: Vec<f64> = Vec::new();
    let place = |row: &usize| &rows.x(*row)[..schema.x.len()];
    let mut series = rows.in_order();
    for members in &mut series {
        members.par_sort_by(|a, b| place(a).partial_cmp(place(b)).unwrap_or(std::cmp::Ordering::Equal));
        let read = || members.iter().filter(|&&row| rows.is_observed(row));
        repeats
            .extend(read().zip(read().skip(1)).filter(|(a, b)| place(a) == place(b)).map(|(&row, _)| x(row)));
    }
    // Series that were merged repeat many of their places, whereas a station that was read many times repeats only one.
    let shares_places = || {
        let places = series.iter().flat_map(|members| members.chunk_by(|a, b| place(a) == place(b)));
        let is_shared =
            |at_place: &&[usize]| at_place.iter().filter(|&&row| rows.is_observed(row)).count() > 1;
        10 * places.clone().filter(is_shared).count() > places.count()
    };
    let message = if let Some(hour) =
        repeated_hour(&mut repeats).filter(|_| axis == Axis::Date { offset: None })
    {
        let hour = axis.text(hour);
        format!(
            "{file} repeats the hour from {hour}, as when clocks go back, and both rounds count as that hour; to keep them apart, give the times their offset, such as +02:00"
        )
    } else if let Some(column) = series
        .first()
        .filter(|_| is_one_series && schema.x.len() == 1)
        .map(|order| find_series_column(schema, table, rows, order))
        .transpose()?
        .flatten()
    {
        let column = table.header[column].trim();
        format!(
            "{file} is read as one series, but its rows look like those of several; give {}",
            with_value("series", column)
        )
    } else if is_one_series && !schema.series.is_empty() && shares_places() {
        let columns = listed(&schema.series);
        format!(
            "{file} has no column {columns}, so it is one series, but its x values repeat; if it holds several, name their column with `series`"
        )
    } else if axis == Axis::TimeOfDay
        && is_one_series
        && crosses_midnight((1..rows.len()).map(|row| x(row) - x(row - 1)))
    {
        format!(
            "{name} runs past midnight, but with no date its rows are put in order within one day; give the date too, with `time`"
        )
    } else {
        return Ok(());
    };
    job.warn(WarningKind::Reading, message);
    Ok(())
}

/// Returns the start of the first repeated hour, if the repeated times look like clocks going back: they all lie early
/// on a Sunday, within single hours that are months apart.
fn repeated_hour(repeats: &mut [f64]) -> Option<f64> {
    repeats.sort_by(f64::total_cmp);
    let is_early_on_sunday = |x: &f64| {
        civil(*x, 0).is_some_and(|time| {
            time.hour() < CLOCK_CHANGE_BEFORE_HOUR && time.weekday() == jiff::civil::Weekday::Sunday
        })
    };
    let is_apart = |pair: &[f64]| {
        pair[1] - pair[0] > CLOCK_CHANGES_APART || (pair[0] / 3600.0).floor() == (pair[1] / 3600.0).floor()
    };
    let first = repeats
        .first()
        .filter(|_| repeats.iter().all(is_early_on_sunday) && repeats.windows(2).all(is_apart))?;
    Some((first / 3600.0).floor() * 3600.0)
}

/// Returns whether most steps go forward, and the others go back by most of a day.
fn crosses_midnight(steps: impl Iterator<Item = f64> + Clone) -> bool {
    let back = || steps.clone().filter(|&step| step < 0.0);
    steps.clone().count() > 2 * back().count()
        && back().next().is_some()
        && back().all(|step| step < -0.75 * DAY)
}

/// Returns an unused column that seems to name series. Its labels alternate along x, and the first output changes far
/// less within each label than from row to row. `order` has the rows in order of x.
fn find_series_column(
    schema: &Schema,
    table: &OpenTable,
    rows: &Rows,
    order: &[usize],
) -> Result<Option<usize>> {
    let mut used = schema.keys(table)?;
    used.extend(schema.y.iter().filter_map(|y| table.column(&y.name).ok()));
    let count = if order.is_sorted() { FIRST_ROWS.min(rows.len()) } else { rows.len() };
    let unused = (0..table.header.len())
        .filter(|column| !used.contains(column) && !table.is_bulky(*column))
        .take(MOST_SEARCHED_COLUMNS);
    let mut candidates: Vec<(usize, Names, Vec<u8>)> =
        unused.map(|column| (column, Names::default(), Vec::new())).collect();
    let mut pass = table.pass_over(candidates.iter().map(|&(column, ..)| column));
    for _ in 0..count {
        let Some(row) = (if candidates.is_empty() { None } else { pass.next_row()? }) else { break };
        candidates.retain_mut(|(column, names, labels)| {
            let label = row.text(*column);
            labels.push(names.number(&label) as u8);
            names.len() <= MOST_SERIES && label.len() <= LONGEST_NAME
        });
    }
    let y = |row: usize| rows.y(row)[0];
    let read: Vec<usize> = order.iter().copied().filter(|&row| row < count && !y(row).is_nan()).collect();
    let across: f64 = read.windows(2).map(|pair| (y(pair[1]) - y(pair[0])).abs()).sum();
    let names_series = |(_, names, labels): &&(usize, Names, Vec<u8>)| {
        let (mut last, mut within) = (vec![f64::NAN; names.len()], 0.0);
        for &row in &read {
            within +=
                (y(row) - std::mem::replace(&mut last[usize::from(labels[row])], y(row))).abs().max(0.0);
        }
        let changes = read.windows(2).filter(|pair| labels[pair[0]] != labels[pair[1]]).count();
        read.len() >= 5 * names.len() && 3 * changes > read.len() && within < 0.4 * across
    };
    // A column of numbers that follows the output closely is more likely its cause, so a candidate must hold words or
    // have a name such as "station".
    let is_name = |(column, names, _): &&(usize, Names, Vec<u8>)| {
        let header = table.header[*column].to_lowercase();
        let missing = Missing::new(&[]);
        names.iter().any(|name| matches!(Kind::of(Cell::Text(name), &missing), Kind::Word))
            || header
                .split(|c: char| !c.is_alphabetic())
                .any(|word| ["id", "station", "site", "sensor", "series"].contains(&word))
    };
    Ok(candidates.iter().filter(is_name).find(names_series).map(|(column, ..)| *column))
}
