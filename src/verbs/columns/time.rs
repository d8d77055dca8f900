//! Finds the columns of a log that hold its time.

use crate::Result;
use crate::table::survey::Content;
use crate::table::{OpenTable, parts, same_name};

/// A column of numbers by one of these names is the time, even if its rows are out of order.
const TIME_NAMES: [&str; 16] = [
    "time",
    "timestamp",
    "datetime",
    "epoch",
    "seconds",
    "date",
    "t",
    "x",
    "year",
    "month",
    "week",
    "day",
    "hour",
    "minute",
    "second",
    "step",
];
/// The number of names at the start of [`TIME_NAMES`] that denote a whole time, and not a part of one.
const WHOLE_TIME_NAMES: usize = 5;
/// A column is finer than another if it has this many times as many distinct values. A few repeats therefore do not
/// make a column coarser.
const FINER: f64 = 1.5;
/// A smaller difference in disorder than this may come from the starts of several series, or from days taken for
/// months.
const DISORDER: f64 = 0.1;

/// Returns the columns among `candidates` that make the time: a single column, or its parts. The list is empty if no
/// column looks like a time.
pub fn columns(table: &OpenTable, contents: &[Content], candidates: &[usize]) -> Result<Vec<usize>> {
    let Some(time) = best_column(&table.header, contents, candidates) else { return Ok(Vec::new()) };
    // Of two columns of dates, one that never changes is not the time of the log.
    let mut varying_first = candidates.to_vec();
    varying_first.sort_by_key(|&column| !contents[column].varies);
    let parts = Vec::from_iter(parts::found(table, &varying_first)?.into_iter().map(|(_, column)| column));
    if parts.is_empty() || (contents[time].is_time() && !parts.contains(&time)) {
        return Ok(vec![time]);
    }
    // Seconds since 1970 may stand beside a date, and are no part of it.
    let is_whole = is_clock(&table.header[time], &contents[time]) && contents[parts[0]].varies;
    Ok(if is_whole { vec![time] } else { parts })
}

/// Returns whether a column is the time beyond doubt, in which case the table cannot have a series in each row.
pub fn is_certainly_time(name: &str, content: &Content) -> bool {
    is_named(name, &TIME_NAMES) && (content.is_time() || content.is_monotonic())
}

fn is_named(name: &str, names: &[&str]) -> bool {
    names.iter().any(|time| same_name(time, name))
}

/// Returns whether a column of plain numbers is a whole time by itself, as seconds since 1970 are.
fn is_clock(name: &str, content: &Content) -> bool {
    is_named(name, &TIME_NAMES[..WHOLE_TIME_NAMES]) && !content.is_time() && content.is_monotonic()
}

/// Returns the finest column of dates or times. Failing that, it returns a column of numbers that has the name of a
/// time, or that only rises or only falls.
fn best_column(names: &[String], contents: &[Content], candidates: &[usize]) -> Option<usize> {
    let all = |is_it: fn(&str, &Content) -> bool| {
        candidates.iter().copied().filter(move |&column| is_it(&names[column], &contents[column]))
    };
    let mut times = all(|_, content| content.is_time() && content.varies);
    if let Some(first) = times.next() {
        return Some(times.chain(all(is_clock)).fold(first, |best, next| {
            let [old, new] = [best, next].map(|column| &contents[column]);
            // Every row needs its time, and a time of day alone repeats each day.
            let is_fuller =
                new.missing < old.missing || (old.is_time_of_day && new.distinct() >= old.distinct());
            let is_finer = new.distinct() as f64 > FINER * old.distinct() as f64 && !new.is_time_of_day;
            // The times at which rows were uploaded are less orderly than the times at which they were measured.
            let is_as_fine = FINER * new.distinct() as f64 > old.distinct() as f64 && !new.is_time_of_day;
            let is_orderly = is_as_fine && new.disorder() + DISORDER < old.disorder();
            if new.missing <= old.missing && (is_fuller || is_finer || is_orderly) { next } else { best }
        }));
    }
    let is_complete = |name: &str, content: &Content| is_named(name, &TIME_NAMES) && content.is_complete();
    let mut ranked =
        all(is_certainly_time).filter(|&column| contents[column].is_monotonic()).chain(all(is_complete));
    ranked
        .next()
        .or_else(|| all(|name, content| !name.trim().is_empty() && content.is_monotonic()).next())
        .or_else(|| all(|_, content| content.is_time()).next())
}
