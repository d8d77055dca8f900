//! Training on the windows of a record, with the gaps that records have: runs of missing readings.

use super::{Sampler, Window, thinned};
use crate::{Episode, Random, Source};

/// The share of draws that are left to the plain [`Sampler`], to train sparse contexts and the prior.
const SPARSE: f64 = 0.15;
/// The share of masks that hide one end of the window, as in a forecast.
const FORECASTS: f64 = 0.1;

/// A [`Source`] that hides runs of readings in a record's windows, and makes them the targets.
pub struct GapSampler<'a> {
    pub sampler: Sampler<'a>,
    pub window: Window,
}

impl GapSampler<'_> {
    /// Returns `count` repeatable episodes for validation, taking the windows in turn.
    pub fn episodes(&self, count: usize, seed: u64) -> Vec<Episode> {
        let mut random = Random::new(seed, u64::MAX - 1);
        self.sampler
            .series
            .iter()
            .cycle()
            .take(count)
            .map(|&series| self.split(series, &mut random))
            .collect()
    }

    /// Returns a random split of one window. The targets are hidden values in the window itself, and the margins serve
    /// only as context.
    fn split(&self, series: usize, random: &mut Random) -> Episode {
        let Sampler { dataset, sampling, .. } = &self.sampler;
        let (points, x_dim, y_dim) = (dataset.series(series), dataset.x_columns, dataset.outputs);
        if random.uniform(0.0, 1.0) < SPARSE {
            return sampling.split(points, x_dim, random);
        }
        let rows = thinned(dataset.rows(series), sampling.context[1], random);
        let masks = masks(rows.len(), y_dim, random);
        let x = |index: usize| &points.x[rows[index] * x_dim..][..x_dim];
        let y = |index: usize, hidden: bool| -> Option<Vec<f64>> {
            let values = points.y[rows[index] * y_dim..][..y_dim].iter().zip(&masks);
            let values: Vec<f64> =
                values.map(|(&y, mask)| if mask[index] == hidden { y } else { f64::NAN }).collect();
            values.iter().any(|y| !y.is_nan()).then_some(values)
        };
        let (mut episode, mut targets) = (Episode::default(), Vec::new());
        for index in 0..rows.len() {
            if let Some(shown) = y(index, false) {
                episode.push_context(x(index), &shown);
            }
            if self.window.holds(x(index)[0]) {
                targets.extend(y(index, true).map(|hidden| (index, hidden)));
            }
        }
        for chosen in thinned(targets.len(), sampling.targets, random) {
            let (index, hidden) = &targets[chosen];
            episode.push_target(x(*index), hidden);
        }
        episode
    }
}

impl Source for GapSampler<'_> {
    fn draw(&self, random: &mut Random) -> Episode {
        let series = &self.sampler.series;
        self.split(series[random.integer(0, series.len() - 1)], random)
    }
}

/// Returns for each output which rows are hidden. Either all outputs share one mask, as when a logger stops, or some
/// have separate masks, as when sensors fail.
fn masks(rows: usize, outputs: usize, random: &mut Random) -> Vec<Vec<bool>> {
    if outputs == 1 || random.integer(0, 2) == 0 {
        return vec![mask(rows, random); outputs];
    }
    let (always_masked, share) = (random.integer(0, outputs - 1), random.uniform(0.0, 1.0));
    let output_mask = |output| {
        if output == always_masked || random.uniform(0.0, 1.0) < share {
            mask(rows, random)
        } else {
            vec![false; rows]
        }
    };
    (0..outputs).map(output_mask).collect()
}

/// Returns which rows of one output are hidden: either one end, or gaps of about one random length with readings
/// between them.
fn mask(rows: usize, random: &mut Random) -> Vec<bool> {
    if random.uniform(0.0, 1.0) < FORECASTS {
        let (cut, forward) = (random.integer(0, rows), random.integer(0, 3) > 0);
        return (0..rows).map(|row| (row >= cut) == forward).collect();
    }
    let longest = random.uniform(2f64.ln(), (rows as f64 + 2.0).ln()).exp() as usize;
    let mut hidden = Vec::new();
    while hidden.len() < 2 * rows {
        let gap = random.integer(longest.div_ceil(4), longest);
        hidden.resize(hidden.len() + gap, true);
        hidden.resize(hidden.len() + random.integer(1, rows / 8 + longest), false);
    }
    hidden.drain(..random.integer(0, rows));
    hidden.truncate(rows);
    hidden
}
