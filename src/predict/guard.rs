//! Corrects the predictions of a pooling model that takes its scale from the context, where the context is empty,
//! constant or far from the target. The neighbour aggregate does that in `neighbours/extent.rs`.

use super::Predictions;
use crate::model::{Moments, extent};
use crate::neighbours::{extent::FAR, lift, winsorised_moments};
use crate::{Config, Points};

/// Between these distances beyond the data, in spans of the data, the prediction reverts to the data's mean. The
/// network's extrapolation diverges there.
const REVERSION_SPANS: [f64; 2] = [2.0, 4.0];

/// The corrections that follow from one context. An output with no value gets no prediction (NaN), and a constant
/// output gets its value. Far from the data, no sd is less than the data's.
#[derive(Debug, Clone)]
pub struct Guard {
    sphere: Option<[usize; 2]>,
    columns: usize,
    /// The index of each numeric output, with its summary if the context has a value of it.
    outputs: Vec<(usize, Option<Summary>)>,
}

/// What the context holds of one output.
#[derive(Debug, Clone)]
struct Summary {
    count: usize,
    /// The moments of the values, or of their logarithms where those are modelled.
    values: Moments,
    /// The moments after outliers are clamped.
    robust: Moments,
    /// The least and greatest coordinate of the points in each dimension.
    ranges: Vec<[f64; 2]>,
}

impl Guard {
    pub fn new(config: &Config, context: Points) -> Self {
        let summary = |output: usize| {
            let values = context.y.chunks(config.y.len()).map(move |y| config.y[output].warp(y[output]));
            let points = context.x.chunks(config.x.len()).zip(values).filter(|(_, value)| !value.is_nan());
            let (mut ranges, mut place) = (Vec::new(), Vec::new());
            for (x, _) in points.clone() {
                place.clear();
                lift(x, config.sphere, &mut place);
                ranges.resize(place.len(), [f64::MAX, f64::MIN]);
                ranges
                    .iter_mut()
                    .zip(&place)
                    .for_each(|(range, &x)| *range = [range[0].min(x), range[1].max(x)]);
            }
            let values = points.map(|(_, value)| value);
            Some(Summary {
                count: values.clone().count(),
                values: Moments::of(values.clone())?,
                robust: winsorised_moments(values)?,
                ranges,
            })
        };
        let numbers = (0..config.y.len()).filter(|&output| !config.y[output].is_class());
        let outputs = numbers.map(|output| (output, summary(output))).collect();
        Self { sphere: config.sphere, columns: config.x.len(), outputs }
    }

    /// Corrects the predictions for `at`, which start at row `first`.
    pub fn apply(&self, at: &[f64], first: usize, predictions: &mut Predictions) {
        let mut place = Vec::new();
        for (target, x) in (first..).zip(at.chunks(self.columns)) {
            place.clear();
            lift(x, self.sphere, &mut place);
            for (output, summary) in &self.outputs {
                match summary {
                    Some(summary) => self.correct(summary, &place, predictions, target, *output),
                    None => predictions.adjust(target, *output, |_| [f64::NAN; 2]),
                }
            }
        }
    }

    /// Corrects one output of the target at `place`.
    fn correct(
        &self,
        summary: &Summary,
        place: &[f64],
        predictions: &mut Predictions,
        target: usize,
        output: usize,
    ) {
        let spans = self.spans_beyond(summary, place);
        let ramp = |[start, end]: [f64; 2]| ((spans - start) / (end - start)).clamp(0.0, 1.0);
        let far = ramp(FAR.map(f64::from));
        if summary.values.sd == 0.0 {
            // Constant readings give no scale. The more of them agree, the less likely is another value between them.
            let sd_share = (1.0 / summary.count as f64).max(far);
            return predictions
                .adjust(target, output, |_| [summary.values.mean, summary.values.spread_or(1.0) * sd_share]);
        }
        if far > 0.0 {
            let (reversion, centre) = (ramp(REVERSION_SPANS), summary.robust.mean);
            predictions.adjust(target, output, |[mean, sd]| {
                let mean = (1.0 - reversion) * mean + reversion * centre;
                [
                    mean,
                    ((1.0 - reversion) * sd + reversion * 2.0 * summary.values.sd)
                        .max(far * summary.values.sd.hypot(mean - centre)),
                ]
            });
        }
    }

    /// Returns how far a place lies outside the data, in spans of the dimension in which it is furthest out. The
    /// dimensions of a sphere share the largest of their spans.
    fn spans_beyond(&self, summary: &Summary, place: &[f64]) -> f64 {
        let on_sphere =
            |index: usize| self.sphere.is_some_and(|both| index == self.columns || both.contains(&index));
        let span = |index: usize| summary.ranges[index][1] - summary.ranges[index][0];
        let sphere_span =
            || extent((0..place.len()).filter(|&other| on_sphere(other)).map(span)).unwrap_or_default()[1];
        let dimensions = place.iter().zip(&summary.ranges).enumerate();
        let beyond = dimensions.filter_map(|(index, (&x, [low, high]))| {
            let outside = (low - x).max(x - high);
            (outside > 0.0).then(|| outside / if on_sphere(index) { sphere_span() } else { span(index) })
        });
        beyond.fold(0.0, f64::max)
    }
}
