//! Predicts each reading without itself.

use super::observed::{Observed, Predicted};
use super::question::Question;
use crate::estimator::{Estimator, suspects};
use crate::neighbours::Nearest;
use crate::table::Rows;
use crate::{Job, Random, Result};

/// One reading in so many is left out at a time, so that those near it stay.
const FOLDS: usize = 16;
/// A reading this many standard deviations out would make its neighbours look faulty, and widen their bands.
const SUSPECT: f64 = 3.5;

/// For all the question's rows, which are the observed ones.
pub fn predict(job: &mut Job, estimator: &mut Estimator, question: &Question) -> Result<Option<Predicted>> {
    let (Question { observed, schema, .. }, rows) = (question, question.rows());
    let (context, columns) = (&*schema.context(rows), schema.x.len());
    let (mut folds, mut random) = (vec![Vec::new(); FOLDS], Random::new(0, 0));
    let series: Vec<Vec<usize>> =
        rows.in_order().into_iter().map(|members| side_by_side(rows, members, columns)).collect();
    for members in &series {
        // The turns shift at random, so that a fold does not take the same phase of every cycle.
        let mut shift = 0;
        for block in members.chunks(FOLDS) {
            block.iter().enumerate().for_each(|(turn, &row)| folds[(turn + shift) % FOLDS].push(row));
            shift += random.integer(0, FOLDS / 2);
        }
    }
    // No context has the strays, so any fold leaves them out.
    folds[0].extend(rows.strays.iter().map(|&row| row as usize));
    // Two wild readings in a row would vouch for each other.
    let mut tame = context.clone();
    for (members, output) in
        series.iter().flat_map(|members| (0..rows.y_dim).map(move |output| (members, output)))
    {
        let is_number = estimator.config().y.get(output).is_none_or(|y| !y.is_class());
        let read = Vec::from_iter(members.iter().copied().filter(|&row| !rows.y(row)[output].is_nan()));
        let wild = suspects(&Vec::from_iter(read.iter().map(|&row| rows.y(row)[output])));
        for (point, _) in wild.into_iter().filter(|_| columns == 1 && is_number) {
            tame.y[read[point] * rows.y_dim + output] = f64::NAN;
        }
    }
    let Some(first) = in_turn(job, estimator, observed, &tame, rows, &folds)? else { return Ok(None) };

    let mut trusted = context.clone();
    for (members, output) in
        series.iter().flat_map(|members| (0..rows.y_dim).map(move |output| (members, output)))
    {
        let sizes: Vec<f64> =
            members.iter().map(|&row| z(&first, row, output, rows.y(row)[output]).abs()).collect();
        for (index, &size) in sizes.iter().enumerate().filter(|(_, size)| **size > SUSPECT) {
            if tame.y(members[index])[output].is_nan()
                || !sizes[index.saturating_sub(1)..].iter().take(3).any(|&other| other > size)
            {
                trusted.y[members[index] * rows.y_dim + output] = f64::NAN;
            }
        }
    }
    let is_same = trusted.y.iter().zip(&tame.y).all(|(a, b)| a.is_nan() == b.is_nan());
    if is_same { Ok(Some(first)) } else { in_turn(job, estimator, observed, &trusted, rows, &folds) }
}

/// How many standard deviations a reading is above its prediction; NaN for a class, or with no reading.
pub fn z(predicted: &Predicted, row: usize, output: usize, reading: f64) -> f64 {
    predicted.number(row, output).map_or(f64::NAN, |found| {
        let error = found.near(reading) - found.mean();
        if error == 0.0 { 0.0 } else { (error / found.sd()).clamp(-1e9, 1e9) }
    })
}

/// In an order where rows that follow each other are near each other.
fn side_by_side(rows: &Rows, members: Vec<usize>, columns: usize) -> Vec<usize> {
    let x: Vec<f64> = members.iter().flat_map(|&row| &rows.x(row)[..columns]).copied().collect();
    Nearest::side_by_side(&x, columns).into_iter().map(|index| members[index]).collect()
}

fn in_turn(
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
