//! Whether a series has more detail than a summary of fixed size holds: then straight lines fill it better.

use super::observed::Observed;
use crate::baselines::{Known, interpolate};
use crate::{Points, Predictor, Query, Result};

/// The most series that are tried, longest first, and the most outputs of each.
const MOST_TRIED: usize = 8;
/// Fewer points tell too little. More are thinned, which only helps the model.
const POINTS: [usize; 2] = [20, 2000];
const FOLDS: usize = 5;
/// The ratio of errors that is more than chance, at 100 points. Its excess falls with the root of their number.
const RATIO: f64 = 1.2;

pub struct LostDetail {
    pub series: usize,
    pub output: usize,
    /// Of the model's RMSE to that of straight lines.
    pub ratio: f64,
}

/// The first such series that is found, for a model of one x column and one number.
pub fn lost(predictor: &mut Predictor, observed: &Observed, series: &[usize]) -> Result<Option<LostDetail>> {
    let config = predictor.model().config();
    if config.x.len() > 1 || !matches!(&config.y[..], [y] if !y.is_class()) {
        return Ok(None);
    }
    let mut series = series.to_vec();
    series.sort_by_key(|&series| std::cmp::Reverse(observed.series(series).x.len()));
    for &series in series.iter().take(MOST_TRIED) {
        for output in 0..observed.dataset.outputs.min(MOST_TRIED) {
            let known = Known::of(observed.series(series), 1, output);
            if known.len() >= POINTS[0] {
                let ratio = error_ratio(predictor, &known)?;
                if ratio > 1.0 + (RATIO - 1.0) * (100.0 / known.len().min(POINTS[1]) as f64).sqrt() {
                    return Ok(Some(LostDetail { series, output, ratio }));
                }
            }
        }
    }
    Ok(None)
}

/// On each fifth of the inner points in turn, given the others. 0 where both are all but exact.
fn error_ratio(predictor: &mut Predictor, known: &Known) -> Result<f64> {
    let (mut squares, count) = ([0.0; 2], known.len());
    let stride = count.div_ceil(POINTS[1]);
    for fold in 0..FOLDS {
        let (hidden, shown): (Vec<usize>, Vec<usize>) =
            (0..count).partition(|point| point % FOLDS == fold && (1..count - 1).contains(point));
        let some = |points: &[usize]| known.select(&Vec::from_iter(points.iter().copied().step_by(stride)));
        let (truth, context) = (some(&hidden), some(&shown));
        let query = Query { context: Points { x: &context.x, y: &context.y }, at: &truth.x };
        let (model, lines) = (predictor.predict_many([query])?, interpolate(&known.select(&shown), &truth.x));
        for ((found, line), y) in model.numbers(0).zip(lines).zip(truth.y) {
            squares = [squares[0] + (found.mean() - y).powi(2), squares[1] + (line - y).powi(2)];
        }
    }
    // An error of a fiftieth of the spread is no loss of detail, even where lines are exact.
    let slight =
        crate::model::Moments::of(known.y.iter().copied()).map_or(0.0, |moments| (0.02 * moments.sd).powi(2));
    Ok(if squares[0] > slight * count.min(POINTS[1]) as f64 {
        (squares[0] / squares[1]).sqrt().min(999.0)
    } else {
        0.0
    })
}
