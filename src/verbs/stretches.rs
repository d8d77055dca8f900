//! Predicts each reading from a context that leaves out the stretch around it. The faulty readings of a sensor that
//! sticks or drifts then cannot confirm each other.

use super::leave_out::z;
use super::observed::Observed;
use super::predicted::Predicted;
use super::question::Question;
use crate::error::require;
use crate::estimator::Estimator;
use crate::statistics::quantile;
use crate::table::{Rows, Step};
use crate::{Job, Length, Result};

/// The number of parts in a stretch. A record is cut into such parts, which are predicted in turn. Two parts on each
/// side are hidden as well, so no reading within half a stretch is seen.
const PARTS: usize = 4;
/// The number of folds. Each predicts one part in this many.
const FOLDS: usize = 20;
/// A part is suspect if the root mean square of its z exceeds this. If that of the median part is below 1, it is the
/// unit, because a fault that the estimator has learned from widens every band.
const SUSPECT: f64 = 2.5;
/// The greatest number of rounds in which suspect parts are set aside and all parts are predicted again.
const ROUNDS: usize = 3;

/// Returns each part's number within its series, and its rows.
fn parts(question: &Question, length: Length) -> Result<Vec<(usize, Vec<usize>)>> {
    let (rows, column, mut parts) = (question.rows(), &question.schema.x[0], Vec::new());
    for members in rows.in_order() {
        let x = Vec::from_iter(members.iter().map(|&row| rows.x(row)[0]));
        let stretch = match (length, Step::usual(&x, column.axis.unwrap_or_default())) {
            (_, None) => f64::INFINITY,
            (Length::Number(_), Some(step)) => {
                length.steps(step, column, "`leave_out`")? as f64 * step.length()
            }
            _ => length.along(column, "`leave_out`")?,
        };
        let number = |row: &usize| ((rows.x(*row)[0] - x[0]) / stretch * PARTS as f64) as usize;
        parts.extend(
            members.chunk_by(|a, b| number(a) == number(b)).map(|part| (number(&part[0]), part.to_vec())),
        );
    }
    require!(
        parts.is_empty() || parts.iter().any(|(number, _)| *number >= 2 * PARTS),
        Input,
        "`leave_out` takes a stretch of at most half the record"
    );
    Ok(parts)
}

/// Returns the predictions for all the question's rows, which must be the observed ones, or `None` if there are no
/// rows.
pub fn predict(
    job: &mut Job,
    estimator: &mut Estimator,
    question: &Question,
    length: Length,
) -> Result<Option<Predicted>> {
    let (Question { schema, settings, model, .. }, rows) = (question, question.rows());
    let (parts, context) = (parts(question, length)?, schema.context(rows));
    let (mut suspects, mut predicted) = (Vec::<(usize, usize)>::new(), None);
    for _ in 0..ROUNDS {
        // A suspect part no longer helps the other columns either.
        let (mut trusted, mut targets) = (Rows::clone(&context), rows.clone());
        for &(part, output) in &suspects {
            for row in &parts[part].1 {
                trusted.y[row * rows.y_dim + output] = f64::NAN;
                if let Some(helper) = settings.helper_of_output[output] {
                    let cell = row * rows.x_dim + schema.x.len() + helper;
                    (trusted.x[cell], targets.x[cell]) = (f64::NAN, f64::NAN);
                }
            }
        }
        // The estimator learns from the first fold, whose gaps are like those of the others.
        let (mut first, mut folds) = (None, Vec::new());
        for fold in 0..FOLDS {
            let (mut shown, mut wanted) = (trusted.clone(), Vec::new());
            for (number, members) in &parts {
                let position = (number + FOLDS + PARTS / 2 - fold) % FOLDS;
                if position <= PARTS {
                    members.iter().for_each(|row| shown.y[row * rows.y_dim..][..rows.y_dim].fill(f64::NAN));
                }
                if position == PARTS / 2 {
                    wanted.extend(members);
                }
            }
            // Stray rows are in no context, so any fold can predict them.
            wanted.extend(rows.strays.iter().filter(|_| fold == 0).map(|&row| row as usize));
            if !wanted.is_empty() {
                let observed =
                    first.get_or_insert_with(|| Observed::new(model.config(), schema, &shown)).with(&shown);
                let fold_predictions = job.part_of(fold..fold + 1, FOLDS, |job| {
                    observed.predict(job, estimator, &targets.select(&wanted), 0..wanted.len())
                })?;
                folds.push((wanted, fold_predictions));
            }
        }
        predicted = Predicted::joined(folds);
        let new_suspects =
            predicted.as_ref().map(|predicted| suspect_parts(&parts, rows, predicted)).unwrap_or_default();
        if new_suspects == suspects {
            break;
        }
        suspects = new_suspects;
    }
    Ok(predicted)
}

/// Returns each suspect part with its worst output. A faulty helper makes the others look wrong too, but less so.
fn suspect_parts(parts: &[(usize, Vec<usize>)], rows: &Rows, predicted: &Predicted) -> Vec<(usize, usize)> {
    let scores = |output: usize| {
        let score = |(_, members): &(usize, Vec<usize>)| {
            let all = members.iter().map(|&row| z(predicted, row, output, rows.y(row)[output]));
            let squares = Vec::from_iter(all.filter(|z| !z.is_nan()).map(|z| z * z));
            (squares.iter().sum::<f64>() / squares.len() as f64).sqrt()
        };
        let scores = Vec::from_iter(parts.iter().map(score));
        let usual =
            quantile(scores.iter().copied().filter(|score| !score.is_nan()).collect(), 0.5).clamp(0.1, 1.0);
        Vec::from_iter(scores.iter().map(|score| score / usual))
    };
    let scores = Vec::from_iter((0..rows.y_dim).map(scores));
    let worst_of = |part: usize| {
        let suspect = (0..rows.y_dim).filter(|&output| scores[output][part] > SUSPECT);
        suspect.max_by(|&a, &b| scores[a][part].total_cmp(&scores[b][part])).map(|output| (part, output))
    };
    (0..parts.len()).filter_map(worst_of).collect()
}
