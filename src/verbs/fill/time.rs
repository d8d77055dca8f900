//! Which columns of a log are its time.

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
/// The first so many of those are used for whole times, and not for their parts.
const WHOLE_TIME_NAMES: usize = 5;
/// A column is finer than another if it has this many times its distinct values. A few repeats do not make it coarser.
const FINER: f64 = 1.5;
/// Less disorder than this may come from the starts of several series, or from days taken for months.
const DISORDER: f64 = 0.1;

/// The columns among `candidates` that make the time: one, or its parts. None if no column looks like it.
pub fn columns(table: &OpenTable, contents: &[Content], candidates: &[usize]) -> Result<Vec<usize>> {
    let Some(time) = best_column(&table.header, contents, candidates) else { return Ok(Vec::new()) };
    // Of two dates, one that never changes is not the log's.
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

/// Whether a column is the time beyond doubt, so that the rows are no series of their own.
pub fn is_plain(name: &str, content: &Content) -> bool {
    is_named(name, &TIME_NAMES) && (content.is_time() || content.is_monotonic())
}

fn is_named(name: &str, names: &[&str]) -> bool {
    names.iter().any(|time| same_name(time, name))
}

/// Whether a column of plain numbers counts the time by itself.
fn is_clock(name: &str, content: &Content) -> bool {
    is_named(name, &TIME_NAMES[..WHOLE_TIME_NAMES]) && !content.is_time() && content.is_monotonic()
}

/// The finest column of dates or times; else one of numbers, by its name or because they only rise or only fall.
fn best_column(names: &[String], contents: &[Content], candidates: &[usize]) -> Option<usize> {
    let all = |is_it: fn(&str, &Content) -> bool| {
        candidates.iter().copied().filter(move |&column| is_it(&names[column], &contents[column]))
    };
    let mut times = all(|_, own| own.is_time() && own.varies);
    if let Some(first) = times.next() {
        return Some(times.chain(all(is_clock)).fold(first, |best, next| {
            let [old, new] = [best, next].map(|column| &contents[column]);
            // Every row needs its time, and a time of day alone repeats each day.
            let is_fuller =
                new.missing < old.missing || (old.is_time_of_day && new.distinct() >= old.distinct());
            let is_finer = new.distinct() as f64 > FINER * old.distinct() as f64 && !new.is_time_of_day;
            // When a row was uploaded is less orderly than when it was measured.
            let is_as_fine = FINER * new.distinct() as f64 > old.distinct() as f64 && !new.is_time_of_day;
            let is_orderly = is_as_fine && new.disorder() + DISORDER < old.disorder();
            if new.missing <= old.missing && (is_fuller || is_finer || is_orderly) { next } else { best }
        }));
    }
    let is_complete = |name: &str, own: &Content| is_named(name, &TIME_NAMES) && own.is_complete();
    let mut ranked = all(is_plain).filter(|&column| contents[column].is_monotonic()).chain(all(is_complete));
    ranked
        .next()
        .or_else(|| all(|name, own| !name.trim().is_empty() && own.is_monotonic()).next())
        .or_else(|| all(|_, own| own.is_time()).next())
}
