//! The places at which a forecast predicts.

use super::grid::check_along;
use crate::error::{bail, require};
use crate::table::{MAX_MADE_ROWS, Rows, Schema, Step, Timetable, XColumn};
use crate::{Error, Job, Length, Result, WarningKind};

/// One series, with the steps that a forecast takes along it.
pub struct Record<'a> {
    /// The rows that have a reading, in order. There is at least one.
    pub members: Vec<usize>,
    /// The rows after the last reading, which may supply helpers.
    later: Vec<usize>,
    /// The usual spacing of the series.
    pub step: Step,
    /// The number of steps in the horizon.
    steps: usize,
    /// Whether `steps` counts only the steps that the timetable keeps, as it does when the horizon is a bare number.
    counts_kept: bool,
    /// The days and hours at which the series has readings, if it regularly skips others.
    timetable: Option<Timetable>,
    column: &'a XColumn,
}

impl Record<'_> {
    fn keeps(&self, x: f64) -> bool {
        self.timetable.as_ref().is_none_or(|timetable| timetable.keeps(x))
    }

    /// Returns the places that the timetable keeps after `start` or, with a `direction` of -1, before it. Each comes
    /// with its number of steps from `start`, skipped ones included.
    pub fn walk(&self, start: f64, direction: i64) -> impl Iterator<Item = (usize, f64)> {
        let place = move |number: usize| {
            (
                number,
                self.step.on_clock(self.column, start, self.step.after(start, direction * number as i64)),
            )
        };
        (1..).map(place).filter(|&(_, x)| self.keeps(x))
    }

    /// Returns the places of a forecast from `start`. There is at least one.
    pub fn ahead(&self, start: f64) -> impl Iterator<Item = f64> {
        let is_within = |&(index, (number, _)): &(usize, (usize, f64))| {
            if self.counts_kept { index < self.steps } else { index == 0 || number <= self.steps }
        };
        self.walk(start, 1).enumerate().take_while(is_within).map(|(_, (_, x))| x)
    }

    /// Returns the approximate number of places in a forecast.
    pub fn places(&self) -> usize {
        let timetable = self.timetable.as_ref().filter(|_| !self.counts_kept);
        timetable.map_or(self.steps, |timetable| (timetable.share() * self.steps as f64).ceil() as usize)
    }

    /// Returns the approximate number of steps from `first` to `last` that the timetable keeps.
    pub fn length(&self, first: f64, last: f64) -> usize {
        let share = self.timetable.as_ref().map_or(1.0, Timetable::share);
        (share * (last - first) / self.step.length()).round() as usize
    }
}

/// Returns a record for each series that has a reading, and notes the times that a forecast will skip.
pub fn records<'a>(
    job: &mut Job,
    horizon: Length,
    schema: &'a Schema,
    rows: &Rows,
) -> Result<Vec<Record<'a>>> {
    check_along(schema, rows, "`horizon`")?;
    let (series, column) = (rows.in_order(), &schema.x[0]);
    let places = |members: &[usize]| Vec::from_iter(members.iter().map(|&row| rows.x(row)[0]));
    let steps =
        Vec::from_iter(series.iter().map(|all| Step::usual(&places(all), column.axis.unwrap_or_default())));
    let has_reading = series.iter().flatten().any(|&row| rows.is_observed(row));
    let Some(&usual) = steps.iter().flatten().next().filter(|_| has_reading) else {
        bail!(Input, "`horizon` needs a reading, and two rows to show the spacing")
    };
    let mut records = Vec::new();
    for (mut members, step) in series.into_iter().zip(steps) {
        let Some(last) = members.iter().rposition(|&row| rows.is_observed(row)) else { continue };
        let (later, step) = (members.split_off(last + 1), step.unwrap_or(usual));
        members.retain(|&row| rows.is_observed(row));
        let timetable = Timetable::of(&places(&members), step, column);
        let step = timetable.as_ref().map_or(step, Timetable::step);
        let (steps, counts_kept) =
            (horizon.steps(step, column, "`horizon`")?, matches!(horizon, Length::Number(_)));
        records.push(Record { members, later, step, steps, counts_kept, timetable, column });
    }
    if !matches!(horizon, Length::Number(_)) && horizon.along(column, "`horizon`")? < usual.length() / 2.0 {
        job.warn(
            WarningKind::Result,
            "`horizon` is less than the spacing of the readings, so the forecast has one step; \
             in a duration, m is minutes and mo is months",
        );
    }
    if let Some(timetable) = records.iter().find_map(|record| record.timetable.as_ref()) {
        let whose = if records.len() > 1 { "a series" } else { "the log" };
        job.note(format_args!(
            "the forecast skips the times that {whose} does not keep: {}",
            timetable.closed()
        ));
    }
    Ok(records)
}

/// Returns the rows of a forecast: the steps after each series' last reading. Each takes its helpers from the nearest
/// later row within half a step.
pub fn rows(job: &mut Job, horizon: Length, schema: &Schema, observed: &Rows) -> Result<Rows> {
    let records = records(job, horizon, schema, observed)?;
    let count = records.iter().fold(0usize, |all, record| all.saturating_add(record.places()));
    Error::limit(count, MAX_MADE_ROWS, || {
        format!("`horizon` makes {count} rows, more than the limit of {MAX_MADE_ROWS}")
    })?;
    let (mut rows, columns, mut without_helpers) = (Rows::new(observed.x_dim, 0), schema.x.len(), Vec::new());
    for record in records {
        let (last, half) = (record.members[record.members.len() - 1], record.step.length() / 2.0);
        for x in record.ahead(observed.x(last)[0]) {
            let distance = |row: &usize| observed.x(*row)[0] - x;
            let near = record.later[record.later.partition_point(|row| distance(row) <= -half)..].iter();
            let helper_row = near
                .take_while(|row| distance(row) < half)
                .min_by(|a, b| distance(a).abs().total_cmp(&distance(b).abs()));
            without_helpers.extend((helper_row.is_none() && !schema.helpers.is_empty()).then_some(x));
            rows.series.push(observed.series[last]);
            rows.x.push(x);
            rows.x.extend(&observed.x(last)[1..columns]);
            rows.x.extend(helper_row.map_or(&[][..], |&row| &observed.x(row)[columns..]));
            rows.x.resize(rows.len() * rows.x_dim, f64::NAN);
        }
    }
    if let Some(&first) = without_helpers.first() {
        require!(
            without_helpers.len() < rows.len(),
            Usage,
            "`helpers` must be known at the targets: add rows with empty outputs after the last reading, or give `at`"
        );
        job.warn(
            WarningKind::Result,
            format_args!(
                "{} of the {} steps of the forecast, the first at {}, have no row to take `helpers` from, and go without them",
                without_helpers.len(),
                rows.len(),
                schema.x[0].axis_at(first).text(first)
            ),
        );
    }
    Ok(rows)
}
