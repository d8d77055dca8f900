//! Detects a series with more detail than a representation of fixed size can hold. Linear interpolation then fills it
//! better than the model does.

use super::observed::Observed;
use crate::baselines::{Known, interpolate};
use crate::{Points, Predictor, Query, Result};

/// The greatest number of series that are tested, longest first, and of outputs in each.
const MAX_TRIED: usize = 8;
/// The least and the greatest number of points in a test. Fewer tell too little. More are thinned, which only helps the
/// model.
const POINTS: [usize; 2] = [20, 2000];
/// The number of folds in a test's cross-validation.
const FOLDS: usize = 5;
/// The ratio of RMSEs that is significant at 100 points. Its excess over 1 falls with the square root of their number.
const RATIO: f64 = 1.2;
/// An error below this share of the values' standard deviation is no loss of detail, even where lines are exact.
const NEGLIGIBLE_ERROR: f64 = 0.02;
/// The cap on the ratio of RMSEs, which would be infinite where lines are exact.
const MAX_RATIO: f64 = 999.0;

/// An output of a series that linear interpolation predicts clearly better than the model.
pub struct LostDetail {
    pub series: usize,
    pub output: usize,
    /// The model's RMSE divided by that of linear interpolation.
    pub ratio: f64,
}

/// Returns the first output among `series` whose detail the model loses. Only a model of one x column and one numeric
/// output is tested.
pub fn lost(predictor: &mut Predictor, observed: &Observed, series: &[usize]) -> Result<Option<LostDetail>> {
    let config = predictor.model().config();
    if config.x.len() > 1 || !matches!(&config.y[..], [y] if !y.is_class()) {
        return Ok(None);
    }
    let mut series = series.to_vec();
    series.sort_by_key(|&series| std::cmp::Reverse(observed.series(series).x.len()));
    for &series in series.iter().take(MAX_TRIED) {
        for output in 0..observed.dataset.outputs.min(MAX_TRIED) {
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

/// Returns the model's RMSE divided by that of linear interpolation, in a cross-validation over the inner points.
/// Returns 0 if the model's error is negligible.
fn error_ratio(predictor: &mut Predictor, known: &Known) -> Result<f64> {
    let (mut squares, count) = ([0.0; 2], known.len());
    let stride = count.div_ceil(POINTS[1]);
    for fold in 0..FOLDS {
        let (hidden, shown): (Vec<usize>, Vec<usize>) =
            (0..count).partition(|point| point % FOLDS == fold && (1..count - 1).contains(point));
        let subsample =
            |points: &[usize]| known.select(&Vec::from_iter(points.iter().copied().step_by(stride)));
        let (truth, context) = (subsample(&hidden), subsample(&shown));
        let query = Query { context: Points { x: &context.x, y: &context.y }, at: &truth.x };
        let (model, lines) = (predictor.predict_many([query])?, interpolate(&known.select(&shown), &truth.x));
        for ((distribution, line), y) in model.numbers(0).zip(lines).zip(truth.y) {
            squares = [squares[0] + (distribution.mean() - y).powi(2), squares[1] + (line - y).powi(2)];
        }
    }
    let negligible_square = crate::model::Moments::of(known.y.iter().copied())
        .map_or(0.0, |moments| (NEGLIGIBLE_ERROR * moments.sd).powi(2));
    Ok(if squares[0] > negligible_square * count.min(POINTS[1]) as f64 {
        (squares[0] / squares[1]).sqrt().min(MAX_RATIO)
    } else {
        0.0
    })
}
