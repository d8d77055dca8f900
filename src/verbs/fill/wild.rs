//! Readings so far from their neighbours that they would harm the fills around them.

use crate::guide::{Estimator, spikes};
use crate::table::Rows;
use crate::text::quoted;
use crate::verbs::leave_out;
use crate::verbs::question::Question;
use crate::{Axis, Job, Result, WarningKind};

/// Standard deviations from the prediction that a reading gets without itself.
const WILD: f64 = 7.0;
const LONG_SERIES: usize = 10_000;
const MOST_NAMED: usize = 5;

/// The question's rows less the values that were warned of as they were read.
pub fn trusted(question: &Question) -> Rows {
    let mut rows = question.rows().clone();
    for output in 0..rows.y_dim {
        let doubted =
            (0..rows.len()).filter(|&row| question.schema.suspects.has(question.rows(), row, output));
        doubted.for_each(|row| hide(question, &mut rows, row, output));
    }
    rows
}

/// Those `rows` less their wild readings, which it warns of.
pub fn tamed(job: &mut Job, estimator: &mut Estimator, question: &Question, rows: &Rows) -> Result<Rows> {
    let (mut suspects, mut doubted) = (Vec::new(), Vec::new());
    for members in rows.in_order() {
        // The guides are chosen once, on the whole series.
        let series = rows.series[members[0]] as usize;
        estimator.findings(question.observed.series(series), Some(series))?;
        job.go_on()?;
        if question.schema.x.len() > 1 {
            continue;
        }
        for output in 0..rows.y_dim {
            suspects.extend(spikes(&members, |row| rows.y(row)[output]).into_iter().map(|row| (row, output)));
        }
        // A helper that nobody vouches for is better not known than wrong.
        for helper in (0..question.guides.helpers)
            .filter(|&own| !question.guides.named_helpers && !question.guides.own.contains(&Some(own)))
        {
            doubted.extend(
                spikes(&members, |row| rows.x(row)[1 + helper])
                    .into_iter()
                    .map(|row| row * rows.x_dim + 1 + helper),
            );
        }
    }
    suspects.sort_unstable();
    let without = |cells: &[(usize, usize)]| {
        let mut others = rows.clone();
        doubted.iter().for_each(|&cell| others.x[cell] = f64::NAN);
        cells.iter().for_each(|&(row, output)| hide(question, &mut others, row, output));
        others
    };
    let others = without(&suspects);
    if suspects.is_empty() {
        return Ok(others);
    }
    let targets = others.select(&Vec::from_iter(suspects.iter().map(|&(row, _)| row)));
    let predicted = question.observed.with(&others).predict(job, estimator, &targets, 0..targets.len())?;
    let is_wild = |&(target, &(row, output)): &(usize, &(usize, usize))| {
        leave_out::z(&predicted, target, output, rows.y(row)[output]).abs() > WILD
    };
    let wild: Vec<_> = suspects.iter().enumerate().filter(is_wild).collect();
    for (index, &(target, &(row, output))) in wild.iter().enumerate().take(MOST_NAMED) {
        let Some((table, added)) = question.targets.table() else { break };
        let place = table.place_of(row - added.partition_point(|&own| (own as usize) < row))?;
        let expected = predicted
            .number(target, output)
            .map_or(f64::NAN, |found| crate::table::significant(found.mean(), 4));
        let more = Some(wild.len() - index - 1).filter(|&more| more > 0 && index + 1 == MOST_NAMED);
        job.warn(
            WarningKind::Reading,
            format_args!(
                "{place}: {} has {} where about {} is expected; it stays, but no fill relies on it{}",
                quoted(&question.schema.y[output].name),
                Axis::Number.text(rows.y(row)[output]),
                Axis::Number.text(expected),
                more.map(|more| format!(
                    " (nor on {more} more: `cnp predict general --leave-out` scores them all)"
                ))
                .unwrap_or_default()
            ),
        );
    }
    // A wild reading sways a short series' study, and hardly a long one's.
    let series = wild.iter().map(|(_, (row, _))| rows.series[*row] as usize);
    series
        .filter(|&series| question.observed.dataset.rows(series) < LONG_SERIES)
        .for_each(|series| estimator.forget(series));
    Ok(without(&Vec::from_iter(wild.into_iter().map(|(_, &cell)| cell))))
}

/// Takes a reading away, also as the other outputs' helper.
pub fn hide(question: &Question, rows: &mut Rows, row: usize, output: usize) {
    rows.y[row * rows.y_dim + output] = f64::NAN;
    if let Some(helper) = question.guides.own[output] {
        rows.x[row * rows.x_dim + question.schema.x.len() + helper] = f64::NAN;
    }
}
