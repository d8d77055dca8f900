//! Predicts each reading from a context that leaves it out.

use super::observed::Observed;
use super::predicted::Predicted;
use super::question::Question;
use crate::estimator::{Estimator, suspects};
use crate::neighbours::Nearest;
use crate::table::Rows;
use crate::{Job, Random, Result};

/// The number of folds. One reading in this many is left out at a time, so that its neighbours stay in the context.
const FOLDS: usize = 16;
/// A reading this many standard deviations out would make its neighbours look faulty, and widen their bands.
const SUSPECT: f64 = 3.5;

/// Returns the predictions for all the question's rows, which must be the observed ones, or `None` if there are no
/// rows.
///
/// A first pass leaves likely outliers out of every context. If its errors point to other outliers, a second pass
/// leaves those out instead.
pub fn predict(job: &mut Job, estimator: &mut Estimator, question: &Question) -> Result<Option<Predicted>> {
    let (Question { observed, schema, .. }, rows) = (question, question.rows());
    let (context, columns) = (&*schema.context(rows), schema.x.len());
    let (mut folds, mut random) = (vec![Vec::new(); FOLDS], Random::new(0, 0));
    let series: Vec<Vec<usize>> =
        rows.in_order().into_iter().map(|members| in_spatial_order(rows, members, columns)).collect();
    for members in &series {
        // The folds shift at random from block to block, so that a fold does not take the same phase of every cycle.
        let mut shift = 0;
        for block in members.chunks(FOLDS) {
            block.iter().enumerate().for_each(|(position, &row)| folds[(position + shift) % FOLDS].push(row));
            shift += random.integer(0, FOLDS / 2);
        }
    }
    // Stray rows are in no context, so any fold can predict them.
    folds[0].extend(rows.strays.iter().map(|&row| row as usize));
    // Two outliers in a row would each make the other look normal, so likely ones are screened out first.
    let mut screened = context.clone();
    for (members, output) in
        series.iter().flat_map(|members| (0..rows.y_dim).map(move |output| (members, output)))
    {
        let is_number = estimator.config().y.get(output).is_none_or(|y| !y.is_class());
        let read = Vec::from_iter(members.iter().copied().filter(|&row| !rows.y(row)[output].is_nan()));
        let outliers = suspects(&Vec::from_iter(read.iter().map(|&row| rows.y(row)[output])));
        for (point, _) in outliers.into_iter().filter(|_| columns == 1 && is_number) {
            screened.y[read[point] * rows.y_dim + output] = f64::NAN;
        }
    }
    let Some(first_pass) = predict_folds(job, estimator, observed, &screened, rows, &folds)? else {
        return Ok(None);
    };

    // Of neighbouring readings that are far out, only the furthest is blamed, along with any that were screened out.
    let mut trusted = context.clone();
    for (members, output) in
        series.iter().flat_map(|members| (0..rows.y_dim).map(move |output| (members, output)))
    {
        let z_scores: Vec<f64> =
            members.iter().map(|&row| z(&first_pass, row, output, rows.y(row)[output]).abs()).collect();
        for (index, &z_score) in z_scores.iter().enumerate().filter(|(_, z_score)| **z_score > SUSPECT) {
            if screened.y(members[index])[output].is_nan()
                || !z_scores[index.saturating_sub(1)..].iter().take(3).any(|&other| other > z_score)
            {
                trusted.y[members[index] * rows.y_dim + output] = f64::NAN;
            }
        }
    }
    let is_same = trusted.y.iter().zip(&screened.y).all(|(a, b)| a.is_nan() == b.is_nan());
    if is_same {
        Ok(Some(first_pass))
    } else {
        predict_folds(job, estimator, observed, &trusted, rows, &folds)
    }
}

/// Returns how many standard deviations a reading is above its prediction. It is NaN for a class or a missing reading.
pub fn z(predicted: &Predicted, row: usize, output: usize, reading: f64) -> f64 {
    predicted.number(row, output).map_or(f64::NAN, |distribution| {
        let error = distribution.near(reading) - distribution.mean();
        if error == 0.0 { 0.0 } else { (error / distribution.sd()).clamp(-1e9, 1e9) }
    })
}

/// Returns the `members` in an order in which consecutive rows are near each other.
fn in_spatial_order(rows: &Rows, members: Vec<usize>, columns: usize) -> Vec<usize> {
    let x: Vec<f64> = members.iter().flat_map(|&row| &rows.x(row)[..columns]).copied().collect();
    Nearest::spatial_order(&x, columns).into_iter().map(|index| members[index]).collect()
}

/// Predicts the `rows` of each fold from the `context` without that fold, and joins the predictions.
fn predict_folds(
    job: &mut Job,
    estimator: &mut Estimator,
    observed: &Observed,
    context: &Rows,
    rows: &Rows,
    folds: &[Vec<usize>],
) -> Result<Option<Predicted>> {
    let mut parts = Vec::new();
    for fold in folds.iter().filter(|fold| !fold.is_empty()) {
        let mut others = context.clone();
        fold.iter().for_each(|row| others.y[row * rows.y_dim..][..rows.y_dim].fill(f64::NAN));
        parts.push((
            fold.clone(),
            observed.with(&others).predict(job, estimator, &rows.select(fold), 0..fold.len())?,
        ));
    }
    Ok(Predicted::joined(parts))
}
