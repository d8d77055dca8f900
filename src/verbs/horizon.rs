//! The steps of a forecast.

use super::grid::check_along;
use crate::error::{bail, require};
use crate::table::{MAX_MADE_ROWS, Rows, Schema, Step, Timetable, XColumn};
use crate::{Error, Job, Length, Result, WarningKind};

/// One series, as a forecast steps along it.
pub struct Record<'a> {
    /// Its rows that have a value, in order. There is at least one.
    pub members: Vec<usize>,
    /// Its rows after those.
    later: Vec<usize>,
    pub step: Step,
    /// The steps in the horizon.
    steps: usize,
    /// Whether only those count that the timetable keeps, as they do for a bare number.
    counts_kept: bool,
    timetable: Option<Timetable>,
    column: &'a XColumn,
}

impl Record<'_> {
    fn keeps(&self, x: f64) -> bool {
        self.timetable.as_ref().is_none_or(|timetable| timetable.keeps(x))
    }

    /// The steps that it keeps after `start` or, with a `direction` of -1, before it. Each comes with its number among all.
    pub fn walk(&self, start: f64, direction: i64) -> impl Iterator<Item = (usize, f64)> {
        let place = move |number: usize| {
            (
                number,
                self.step.on_clock(self.column, start, self.step.after(start, direction * number as i64)),
            )
        };
        (1..).map(place).filter(|&(_, x)| self.keeps(x))
    }

    /// The places of a forecast from `start`: at least one.
    pub fn ahead(&self, start: f64) -> impl Iterator<Item = f64> {
        let is_within = |&(index, (number, _)): &(usize, (usize, f64))| {
            if self.counts_kept { index < self.steps } else { index == 0 || number <= self.steps }
        };
        self.walk(start, 1).enumerate().take_while(is_within).map(|(_, (_, x))| x)
    }

    /// About how many those are.
    pub fn places(&self) -> usize {
        let timetable = self.timetable.as_ref().filter(|_| !self.counts_kept);
        timetable.map_or(self.steps, |own| (own.share() * self.steps as f64).ceil() as usize)
    }

    /// The steps that it keeps from `first` to `last`.
    pub fn length(&self, first: f64, last: f64) -> usize {
        let share = self.timetable.as_ref().map_or(1.0, Timetable::share);
        (share * (last - first) / self.step.length()).round() as usize
    }
}

/// Each series that has a value. It notes the times that a forecast will skip.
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
    if let Some(timetable) = records.iter().find_map(|record| record.timetable.as_ref()) {
        let whose = if records.len() > 1 { "a series" } else { "the log" };
        job.note(format_args!(
            "the forecast skips the times that {whose} does not keep: {}",
            timetable.closed()
        ));
    }
    Ok(records)
}

/// The steps after each series' last reading, with the helpers that its later rows have there.
pub fn rows(job: &mut Job, horizon: Length, schema: &Schema, observed: &Rows) -> Result<Rows> {
    let records = records(job, horizon, schema, observed)?;
    let count = records.iter().fold(0usize, |all, record| all.saturating_add(record.places()));
    Error::limit(count, MAX_MADE_ROWS, || {
        format!("`horizon` makes {count} rows, more than the limit of {MAX_MADE_ROWS}")
    })?;
    let (mut rows, columns, mut unhelped) = (Rows::new(observed.x_dim, 0), schema.x.len(), Vec::new());
    for record in records {
        let (last, half) = (record.members[record.members.len() - 1], record.step.length() / 2.0);
        for x in record.ahead(observed.x(last)[0]) {
            let distance = |row: &usize| observed.x(*row)[0] - x;
            let near = record.later[record.later.partition_point(|row| distance(row) <= -half)..].iter();
            let own = near
                .take_while(|row| distance(row) < half)
                .min_by(|a, b| distance(a).abs().total_cmp(&distance(b).abs()));
            unhelped.extend((own.is_none() && !schema.helpers.is_empty()).then_some(x));
            rows.series.push(observed.series[last]);
            rows.x.push(x);
            rows.x.extend(&observed.x(last)[1..columns]);
            rows.x.extend(own.map_or(&[][..], |&row| &observed.x(row)[columns..]));
            rows.x.resize(rows.len() * rows.x_dim, f64::NAN);
        }
    }
    if let Some(&first) = unhelped.first() {
        require!(
            unhelped.len() < rows.len(),
            Usage,
            "`helpers` must be known at the targets: add rows with empty outputs after the last reading, or give `at`"
        );
        job.warn(
            WarningKind::Result,
            format_args!(
                "{} of the {} steps of the forecast, the first at {}, have no row to take `helpers` from, and go without them",
                unhelped.len(),
                rows.len(),
                schema.x[0].axis_at(first).text(first)
            ),
        );
    }
    Ok(rows)
}
