//! What a context cannot tell a model that has no scale of its own, and the predictions that follow from that. It serves
//! pooling models. The neighbour aggregate has `neighbours/extent.rs`.

use super::Predictions;
use crate::model::{Moments, extent};
use crate::neighbours::{extent::FAR, lift, tamed};
use crate::{Config, Points};

/// From the first of these distances beyond the data, in its spans, to the second, the mean of a pooling model goes to
/// the data's centre: its network runs off.
const LOST: [f64; 2] = [2.0, 4.0];

/// With no value there is no prediction (NaN). One value throughout gives that value. Far from the data, no band is
/// narrower than the data's own spread.
#[derive(Debug, Clone)]
pub struct Guard {
    sphere: Option<[usize; 2]>,
    columns: usize,
    /// For each output that is a number.
    outputs: Vec<(usize, Option<Seen>)>,
}

#[derive(Debug, Clone)]
struct Seen {
    count: usize,
    /// On the model's own scale.
    values: Moments,
    /// Without wild values.
    tame: Moments,
    /// Of each dimension.
    ranges: Vec<[f64; 2]>,
}

impl Guard {
    pub fn new(config: &Config, context: Points) -> Self {
        let seen = |output: usize| {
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
            Some(Seen {
                count: values.clone().count(),
                values: Moments::of(values.clone())?,
                tame: tamed(values)?,
                ranges,
            })
        };
        let numbers = (0..config.y.len()).filter(|&output| !config.y[output].is_class());
        let outputs = numbers.map(|output| (output, seen(output))).collect();
        Self { sphere: config.sphere, columns: config.x.len(), outputs }
    }

    /// Corrects the predictions for `at`, which start at row `first`.
    pub fn apply(&self, at: &[f64], first: usize, predictions: &mut Predictions) {
        let mut place = Vec::new();
        for (target, x) in (first..).zip(at.chunks(self.columns)) {
            place.clear();
            lift(x, self.sphere, &mut place);
            for (output, seen) in &self.outputs {
                match seen {
                    Some(seen) => self.correct(seen, &place, predictions, target, *output),
                    None => predictions.adjust(target, *output, |_| [f64::NAN; 2]),
                }
            }
        }
    }

    fn correct(
        &self,
        seen: &Seen,
        place: &[f64],
        predictions: &mut Predictions,
        target: usize,
        output: usize,
    ) {
        let spans = self.spans_beyond(seen, place);
        let ramp = |[start, end]: [f64; 2]| ((spans - start) / (end - start)).clamp(0.0, 1.0);
        let far = ramp(FAR.map(f64::from));
        if seen.values.sd == 0.0 {
            // Nothing shows how it could vary. Each reading that agrees makes a change among them less likely.
            let doubt = (1.0 / seen.count as f64).max(far);
            return predictions
                .adjust(target, output, |_| [seen.values.mean, seen.values.spread_or(1.0) * doubt]);
        }
        if far > 0.0 {
            let (lost, centre) = (ramp(LOST), seen.tame.mean);
            predictions.adjust(target, output, |[mean, sd]| {
                let mean = (1.0 - lost) * mean + lost * centre;
                [
                    mean,
                    ((1.0 - lost) * sd + lost * 2.0 * seen.values.sd)
                        .max(far * seen.values.sd.hypot(mean - centre)),
                ]
            });
        }
    }

    /// How far a place lies outside the data, in spans of the dimension where that is most.
    fn spans_beyond(&self, seen: &Seen, place: &[f64]) -> f64 {
        let on_sphere =
            |index: usize| self.sphere.is_some_and(|both| index == self.columns || both.contains(&index));
        let span = |index: usize| seen.ranges[index][1] - seen.ranges[index][0];
        let beyond = place.iter().zip(&seen.ranges).enumerate().filter_map(|(index, (&x, [low, high]))| {
            let outside = (low - x).max(x - high);
            let shared = || {
                extent((0..place.len()).filter(|&other| on_sphere(other)).map(span)).unwrap_or_default()[1]
            };
            (outside > 0.0).then(|| outside / if on_sphere(index) { shared() } else { span(index) })
        });
        beyond.fold(0.0, f64::max)
    }
}
