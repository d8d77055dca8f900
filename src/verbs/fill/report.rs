//! The notes and warnings of `fill`: the outliers that it did not rely on, and how well it predicted hidden readings.

use super::gaps::{Filler, Fills};
use crate::estimator::{Check, Estimator};
use crate::predict::Limits;
use crate::table::{Rows, YKind, significant};
use crate::text::{listed, quoted};
use crate::verbs::observed::MAX_CACHED_FITS;
use crate::verbs::question::{Question, WIDE};
use crate::{Axis, Job, Result, WarningKind};

/// The greatest number of outliers that are named in warnings.
const MAX_NAMED: usize = 5;
/// The least number of hidden readings for which scores are reported.
const MIN_SCORED: usize = 8;
/// A 90% band has failed if it was checked on at least this many hidden readings and holds less than this share of
/// them.
const FAILED: (usize, f64) = (50, 0.75);

/// Warns of the outliers along one x column, which the fit has set aside.
pub fn warn_of_outliers(job: &mut Job, estimator: &Estimator, filler: &Filler, rows: &Rows) -> Result<()> {
    let (Question { observed, schema, targets, .. }, mut outliers) = (filler.question, Vec::new());
    for (members, _) in filler.series.iter().filter(|_| schema.x.len() == 1) {
        let series = rows.series[members[0]] as usize;
        let (Some(fitted), points) = (observed.fitted_by(estimator, series)?, observed.series(series)) else {
            break;
        };
        for (output, (point, usual)) in
            (0..rows.y_dim).flat_map(|output| fitted.wild(output).map(move |outlier| (output, outlier)))
        {
            let (x, y) = (points.x[point * rows.x_dim], points.y[point * rows.y_dim + output]);
            let mut from = members[members.partition_point(|&row| rows.x(row)[0] < x)..].iter();
            let usual = if matches!(schema.y[output].kind, YKind::Positive) { usual.exp() } else { usual };
            outliers.extend(from.find(|&&row| rows.y(row)[output] == y).map(|&row| (row, output, usual)));
        }
    }
    outliers.sort_by_key(|&(row, output, _)| (row, output));
    let Some((table, added)) = targets.table() else { return Ok(()) };
    for (index, &(row, output, usual)) in outliers.iter().enumerate().take(MAX_NAMED) {
        let place = table.place_of(row - added.partition_point(|&added_row| (added_row as usize) < row))?;
        let more = Some(outliers.len() - index - 1).filter(|&more| more > 0 && index + 1 == MAX_NAMED);
        let more =
            more.map(|more| format!(" (nor on {more} more: predicting with `leave_out` scores them all)"));
        job.warn(
            WarningKind::Reading,
            format_args!(
                "{place}: {} has {} where about {} is expected; it stays, but no fill relies on it{}",
                quoted(&schema.y[output].name),
                Axis::Number.text(rows.y(row)[output]),
                Axis::Number.text(significant(usual, 4)),
                more.unwrap_or_default()
            ),
        );
    }
    Ok(())
}

/// The counts of empty and filled cells in one output, and its scores on hidden readings.
struct Tally {
    empty: usize,
    filled: usize,
    check: Check,
    /// Whether the output is a counter in every series that was filled.
    is_counter: bool,
}

/// Notes how many cells were filled and how well, for each output or, in a wide table, for all together. It warns of
/// outputs whose bands are too narrow.
pub fn note_scores(
    job: &mut Job,
    estimator: &Estimator,
    filler: &Filler,
    rows: &Rows,
    fills: &Fills,
) -> Result<()> {
    let (question, mut tallies) = (filler.question, Vec::new());
    let is_checked = |output: usize| {
        !matches!(
            (&question.schema.y[output].kind, question.settings.limits(output)),
            (YKind::Class(_), _) | (_, Limits::Around { .. })
        )
    };
    for output in 0..rows.y_dim {
        let is_empty = |row: &usize| question.rows().y(*row)[output].is_nan();
        let mut tally = Tally {
            empty: (0..rows.len()).filter(is_empty).count(),
            filled: 0,
            check: Check::default(),
            is_counter: true,
        };
        for (members, _) in &filler.series {
            let filled =
                members.iter().filter(|row| is_empty(row) && fills.get(**row, output).is_some()).count();
            let series = Some(rows.series[members[0]] as usize)
                .filter(|&series| filled > 0 && series < MAX_CACHED_FITS);
            if let Some(fitted) =
                series.map(|series| question.observed.fitted_by(estimator, series)).transpose()?.flatten()
            {
                tally.check = tally.check.with(if is_checked(output) {
                    fitted.check(output)?
                } else {
                    Check::default()
                });
                tally.is_counter &= fitted.counter(output).is_some();
            }
            tally.filled += filled;
        }
        tallies.push(tally);
    }
    let baseline = if question.schema.x.len() == 1 { "straight lines" } else { "the nearest values" };
    let coverage = |check: &Check| check.held as f64 / check.values as f64;
    for (output, Tally { empty, filled, check, is_counter }) in
        tallies.iter().enumerate().filter(|_| rows.y_dim <= WIDE)
    {
        let y = &question.schema.y[output];
        let mut words = format!("{}: filled {filled} of {empty} empty cells", quoted(&y.name));
        if *filled > 0 && *is_counter {
            words += ", as a counter that never falls but to restart";
        }
        let [rmse, baseline_rmse] =
            check.squares.map(|sum| Axis::Number.text(significant((sum / check.values as f64).sqrt(), 3)));
        let of = if matches!(y.kind, YKind::Positive) { " of logarithms" } else { "" };
        if check.values >= MIN_SCORED {
            words += &format!(
                "; on {} hidden readings the RMSE{of} is {rmse} ({baseline}: {baseline_rmse}), and the 90% band holds {:.0}%",
                check.values,
                100.0 * coverage(check)
            );
        } else if *filled > 0 && is_checked(output) {
            words += "; there are too few readings to check that";
        }
        job.note(words);
    }
    if rows.y_dim > WIDE {
        job.note(summary(&tallies, baseline));
    }
    let failed = tallies
        .iter()
        .zip(&question.schema.y)
        .filter(|(tally, _)| tally.check.values >= FAILED.0 && coverage(&tally.check) < FAILED.1);
    let failed = Vec::from_iter(failed.map(|(_, y)| &y.name));
    if !failed.is_empty() {
        job.warn(
            WarningKind::Result,
            format_args!(
                "on hidden readings of {}, the 90% band holds under {:.0}%; trust the sd less",
                listed(failed),
                100.0 * FAILED.1
            ),
        );
    }
    Ok(())
}

/// Returns one note that covers all the outputs of a wide table.
fn summary(tallies: &[Tally], baseline: &str) -> String {
    let [empty, filled] = [|tally: &Tally| tally.empty, |tally: &Tally| tally.filled]
        .map(|of| tallies.iter().map(of).sum::<usize>());
    let mut words = format!("filled {filled} of {empty} empty cells in {} columns", tallies.len());
    let checks = tallies
        .iter()
        .map(|tally| tally.check)
        .filter(|check| check.values >= MIN_SCORED && check.squares[1] > 0.0);
    let mut ratios = Vec::from_iter(checks.clone().map(|check| (check.squares[0] / check.squares[1]).sqrt()));
    ratios.sort_by(f64::total_cmp);
    if let [best, .., worst] = ratios[..] {
        let all = checks.fold(Check::default(), Check::with);
        words += &format!(
            "; on hidden readings a column's RMSE is typically {:.2} times that of {baseline} ({best:.2} to {worst:.2}), and the 90% band holds {:.0}%",
            ratios[ratios.len() / 2],
            100.0 * all.held as f64 / all.values as f64
        );
    }
    words
}
