//! Accounts for what the rows of a log leave out: the rows that are absent from an evenly spaced log, and the time
//! between the rows of an uneven one.

use super::groups::Grouping;
use crate::spacing::Spacing;
use crate::table::{MAX_MADE_ROWS, Rows, Step, Timetable, XColumn};
use crate::{Error, Job, Result, WarningKind};

/// The least and the greatest number of places in a period of an uneven log.
const PLACES: [f64; 2] = [4.0, 20_000.0];

fn times(rows: &Rows, members: &[usize]) -> Vec<f64> {
    members.iter().map(|&row| rows.x(row)[0]).collect()
}

/// Returns whether a log is evenly spaced and has a row at over a quarter of its steps. Times that it never keeps do
/// not count.
fn is_even(x: &[f64], column: &XColumn) -> bool {
    let Some((spacing, step)) = Spacing::of(x).zip(Step::usual(x, column.axis.unwrap_or_default())) else {
        return true;
    };
    let kept = Timetable::of(x, step, column).map_or(1.0, |timetable| timetable.share());
    spacing.even && 4.0 * x.len() as f64 * spacing.step > kept * (x[x.len() - 1] - x[0])
}

/// Appends an empty row with no helpers at the place `x` of a series.
fn push(rows: &mut Rows, series: u32, x: f64) -> Result<()> {
    rows.series.push(series);
    rows.x.push(x);
    rows.x.resize(rows.len() * rows.x_dim, f64::NAN);
    rows.y.resize(rows.len() * rows.y_dim, f64::NAN);
    Error::limit(rows.len(), 2 * MAX_MADE_ROWS, || {
        "the log has too many periods or absent rows to add up".into()
    })
}

/// Warns of rows that repeat a time. They are common, because downloads from a logger often overlap.
pub fn warn_of_repeats(job: &mut Job, rows: &Rows, column: &XColumn) {
    let all = rows.in_order();
    let pairs = all.iter().flat_map(|members| members.windows(2));
    let mut repeats = pairs.filter(|pair| rows.x(pair[0])[0] == rows.x(pair[1])[0]);
    if let Some(first) = repeats.next().map(|pair| rows.x(pair[0])[0]) {
        let (count, first) = (1 + repeats.count(), column.axis_at(first).text(first));
        job.warn(WarningKind::Result, format_args!(
            "{count} rows repeat the time of another, from {first} on, and each is added; remove any that are copies"
        ));
    }
}

/// Appends the rows that are absent from each even series, since a total without them would be too low.
pub fn add_absent_rows(
    job: &mut Job,
    rows: &mut Rows,
    grouping: &mut Grouping,
    column: &XColumn,
) -> Result<()> {
    let (before, mut has_timetable) = (rows.len(), false);
    for members in rows.in_order() {
        let (x, series) = (times(rows, &members), rows.series[members[0]]);
        let Some(step) = Step::usual(&x, column.axis.unwrap_or_default()).filter(|_| is_even(&x, column))
        else {
            continue;
        };
        let timetable = Timetable::of(&x, step, column);
        has_timetable |= timetable.is_some();
        let step = timetable.as_ref().map_or(step, Timetable::step);
        for (&row, ends) in
            members.iter().zip(x.windows(2)).filter(|(_, ends)| ends[1] - ends[0] > 1.5 * step.length())
        {
            let places = (1..).map(|count| step.on_clock(column, ends[0], step.after(ends[0], count)));
            let absent = places.take_while(|&place| place < ends[1] - step.length() / 2.0);
            for place in
                absent.filter(|&place| timetable.as_ref().is_none_or(|timetable| timetable.keeps(place)))
            {
                push(rows, series, place)?;
                grouping.push_like(row);
            }
        }
    }
    if has_timetable {
        job.note("the days or hours that the log never has are left out");
    }
    if rows.len() > before {
        job.note(format_args!(
            "{} rows are absent at the log's own spacing, and are predicted like its gaps",
            rows.len() - before
        ));
    }
    Ok(())
}

/// Returns evenly spaced places through each period of each uneven series, or `None` if no series is uneven. Averages
/// are taken over them, since the mean of the rows would lean towards the times with the most readings.
pub fn even_grid(job: &mut Job, rows: &Rows, grouping: &Grouping, column: &XColumn) -> Result<Option<Rows>> {
    let mut grid = Rows::new(rows.x_dim, 0);
    for members in rows.in_order().into_iter().filter(|_| !matches!(grouping, Grouping::Labels(..))) {
        let x = times(rows, &members);
        let Some(Spacing { step, .. }) = Spacing::of(&x).filter(|_| !is_even(&x, column)) else { continue };
        let (mut start, last) = (x[0], x[x.len() - 1]);
        while start < last {
            let end = match grouping {
                Grouping::Periods(periods) => periods.next(periods.start(start)).min(last),
                _ => last,
            };
            let count = (2.0 * (end - start) / step).clamp(PLACES[0], PLACES[1]).ceil();
            for place in 0..count as usize {
                push(
                    &mut grid,
                    rows.series[members[0]],
                    start + (place as f64 + 0.5) / count * (end - start),
                )?;
            }
            start = end;
        }
    }
    if grid.len() > 0 {
        job.note("the log is uneven, so its averages are over time, and its totals over its rows");
    }
    Ok((grid.len() > 0).then_some(grid))
}
