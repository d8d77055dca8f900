//! Drawing a context and targets from a series of a dataset.

use super::Dataset;
use crate::{Episode, Points, Random, Source};

/// How a series is split into context and targets. A target is never in the context, since with a low floor that would
/// reward memorising the context.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sampling {
    /// The least and greatest context size. Sizes between are drawn about log-uniformly, so that each scale is trained.
    pub context: [usize; 2],
    /// The most targets from one series.
    pub targets: usize,
    /// The share of draws with no context, which train the prior.
    pub empty: f64,
    /// The share of draws whose targets are a run of rows, as in a real gap or a forecast.
    pub gaps: f64,
    /// The share of draws that hide some of the context's values, so that the model learns to do without any of them.
    /// It applies only where there are several outputs.
    pub hidden: f64,
}

impl Sampling {
    /// Returns a random split of one series, whose rows must be in order of x.
    pub fn split(&self, points: Points, x_columns: usize, random: &mut Random) -> Episode {
        let rows = points.x.len() / x_columns;
        let mut episode = Episode::default();
        let Some(outputs) = points.y.len().checked_div(rows) else { return episode };
        let (context, targets) = self.choose_rows(rows, random);
        let (x, y) =
            (|row| &points.x[row * x_columns..][..x_columns], |row| &points.y[row * outputs..][..outputs]);

        // Each output is hidden at a separate rate, which may reach 1, as when one sensor is down.
        let hiding = outputs > 1 && random.chance(self.hidden);
        let rates: Vec<f64> =
            (0..outputs).map(|_| if hiding { random.uniform(-0.7, 1.3) } else { 0.0 }).collect();
        let mut shown = Vec::new();
        for row in context {
            shown.clear();
            shown.extend(
                y(row)
                    .iter()
                    .zip(&rates)
                    .map(|(&y, &rate)| if rate > 0.0 && random.chance(rate) { f64::NAN } else { y }),
            );
            episode.push_context(x(row), &shown);
            // A hidden value is itself a target: an empty cell beside filled ones is the commonest thing to fill.
            if hiding && episode.targets().x.len() < self.targets * x_columns {
                shown
                    .iter_mut()
                    .zip(y(row))
                    .for_each(|(shown, &y)| *shown = if shown.is_nan() { y } else { f64::NAN });
                if shown.iter().any(|value| !value.is_nan()) {
                    episode.push_target(x(row), &shown);
                }
            }
        }
        targets.into_iter().for_each(|row| episode.push_target(x(row), y(row)));
        episode
    }

    /// Returns the rows of the context and the rows of the targets.
    fn choose_rows(&self, rows: usize, random: &mut Random) -> (Vec<usize>, Vec<usize>) {
        let size = |random: &mut Random, room: usize| {
            let most = self.context[1].min(room);
            random.log_integer(self.context[0].min(most), most)
        };
        if random.chance(self.empty) {
            return (Vec::new(), random.choose(self.targets, rows));
        }
        if rows < 3 || !random.chance(self.gaps) {
            let size = size(random, rows - 1);
            let mut context = random.choose(size + self.targets, rows);
            let targets = context.split_off(size);
            return (context, targets);
        }
        let length = random.log_integer(1, rows - 1);
        let start = random.integer(0, rows + length).saturating_sub(length).min(rows - length);
        // Around a real gap, every other row is usually there.
        let size = if random.chance(0.5) { self.context[1] } else { size(random, rows - length) };
        let context = random.choose(size, rows - length).into_iter();
        let context = context.map(|row| if row < start { row } else { row + length }).collect();
        (context, random.choose(self.targets, length).into_iter().map(|row| start + row).collect())
    }
}

/// A [`Source`] that draws uniformly from some series of a dataset.
#[derive(Debug, Clone)]
pub struct Sampler<'a> {
    pub dataset: &'a Dataset,
    /// The indices of the series to draw from. There must be at least one.
    pub series: Vec<usize>,
    pub sampling: Sampling,
}

impl Sampler<'_> {
    /// Returns `count` repeatable episodes for validation, taking the series in turn.
    pub fn episodes(&self, count: usize, seed: u64) -> Vec<Episode> {
        let mut random = Random::new(seed, u64::MAX - 1);
        self.series.iter().cycle().take(count).map(|&series| self.split(series, &mut random)).collect()
    }

    fn split(&self, series: usize, random: &mut Random) -> Episode {
        self.sampling.split(self.dataset.series(series), self.dataset.x_columns, random)
    }
}

impl Source for Sampler<'_> {
    fn draw(&self, random: &mut Random) -> Episode {
        self.split(self.series[random.integer(0, self.series.len() - 1)], random)
    }
}
