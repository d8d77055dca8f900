//! Settles targets one after another, each given those before: p(y₁) p(y₂ | y₁) ... in place of p(y₁) p(y₂) ...
//!
//! The context is encoded afresh at each step, so this serves models whose contexts cannot grow. With the estimator, an output is
//! settled in what its cycles leave, and each value is then shifted and scaled to that target's whole prediction.

use std::sync::Arc;

use super::Watch;
use crate::model::extent;
use crate::neighbours::{Nearest, Survey};
use crate::{Aggregate, Config, Points, Predictions, Predictor, Query, Random, Result};

/// The least and most points that join a context. Any further targets are settled together, given those.
const FED_POINTS: [usize; 2] = [32, 512];
/// A context grows by one point at a time, and by one more for each this many that it has.
const POINTS_PER_STRIDE: usize = 256;
/// A step settles one more for each this many settled: those are far enough apart to tell little of each other. A model
/// without neighbours sees the whole series, so its first points go singly all the same.
const SETTLED_PER_STRIDE: usize = 8;

/// What all chains through some targets have in common.
#[derive(Clone)]
pub struct Start {
    x: Vec<f64>,
    y: Vec<f64>,
    at: Vec<f64>,
    /// `[targets, outputs]`: the shift and scale of each value, if there is a whole prediction.
    maps: Vec<[f64; 2]>,
    /// `[targets, outputs]`, likewise: see [`Step::plausible`].
    plausible: Vec<[f64; 2]>,
}

pub struct Chain {
    x: Vec<f64>,
    y: Vec<f64>,
    /// The targets' numbers in the order that they are settled, and their x.
    order: Vec<usize>,
    at: Vec<f64>,
    settled: usize,
    /// How many of them join the context, if not all.
    fed: Option<usize>,
    maps: Vec<[f64; 2]>,
    plausible: Vec<[f64; 2]>,
}

impl Start {
    /// From what the network sees. If that is not all, `whole` has the readings and what they predict.
    pub fn new(
        [x, y, at]: [Vec<f64>; 3],
        whole: Option<(Points, &Predictions)>,
        predictor: &mut Predictor,
    ) -> Result<Self> {
        let Some((context, whole)) = whole else {
            return Ok(Self { x, y, at, maps: Vec::new(), plausible: Vec::new() });
        };
        let (rest, config) = (predictor.predict(Points { x: &x, y: &y }, &at)?, predictor.model().config());
        let map = |index: usize| {
            let (target, output) = (index / config.y.len(), index % config.y.len());
            let [whole, rest] = [whole, &rest].map(|all| Some(all.distribution(target, output)?.warped()));
            let (whole, rest) = whole.zip(rest)?;
            let scale = Some(whole.sd() / rest.sd()).filter(|scale| scale.is_normal())?;
            Some([whole.mean() - scale * rest.mean(), scale])
        };
        let maps = (0..whole.len() * config.y.len()).map(|index| map(index).unwrap_or([0.0, 1.0])).collect();
        Ok(Self { x, y, at, maps, plausible: plausible(config, context, whole) })
    }
}

impl Chain {
    pub fn new(Start { x, y, at, maps, plausible }: Start, config: &Config, random: &mut Random) -> Self {
        let columns = config.x.len();
        let order = coarse_to_fine(&at, columns, random);
        let at = order.iter().flat_map(|target| &at[target * columns..][..columns]).copied().collect();
        // A model knows nothing of contexts far larger than those of training.
        let fed = config.context_sizes.map_or(usize::MAX, |sizes| sizes[1].saturating_mul(2));
        let fed =
            (config.aggregate != Aggregate::Neighbours).then(|| fed.clamp(FED_POINTS[0], FED_POINTS[1]));
        Self { x, y, order, at, settled: 0, fed, maps, plausible }
    }

    fn context(&self) -> Points<'_> {
        Points { x: &self.x, y: &self.y }
    }

    /// The places in `order` that the next step settles.
    fn next(&self, columns: usize) -> std::ops::Range<usize> {
        let (apart, dense) = (self.settled / SETTLED_PER_STRIDE, self.x.len() / columns / POINTS_PER_STRIDE);
        let end = match self.fed {
            None => self.settled + 1 + apart,
            Some(_) if self.settled < FED_POINTS[0] => self.settled + 1 + dense,
            Some(fed) if self.settled < fed => fed.min(self.settled + 1 + apart.max(dense)),
            Some(_) => usize::MAX,
        };
        self.settled..end.min(self.order.len())
    }
}

/// For each target and output, the values near the readings' range or near what they `alone` predict there.
fn plausible(config: &Config, context: Points, alone: &Predictions) -> Vec<[f64; 2]> {
    let ranges = config.y.iter().enumerate().map(|(output, column)| {
        let values = context.y.iter().skip(output).step_by(config.y.len()).filter(|y| !y.is_nan());
        let [low, high] = extent(values.clone().map(|&y| column.warp(y))).unwrap_or_default();
        // A few readings show little of the range.
        let room = 0.4 * (high - low) * (1.0 + 30.0 / values.count().max(1) as f64);
        [low - room, high + room]
    });
    let ranges = Vec::from_iter(ranges);
    let both = |index: usize| {
        let (target, output) = (index / ranges.len(), index % ranges.len());
        let Some(found) = alone.distribution(target, output).map(|found| found.warped()) else {
            return ranges[output];
        };
        let (mean, reach) = (found.mean(), 4.0 * found.width());
        let ends = [ranges[output][0].min(mean - reach), ranges[output][1].max(mean + reach)];
        if config.y[output].log { ends.map(f64::exp) } else { ends }
    };
    (0..alone.len() * ranges.len()).map(both).collect()
}

/// An order of the targets whose every beginning is spread over them all: neighbours in a row, by reversed bits.
fn coarse_to_fine(at: &[f64], columns: usize, random: &mut Random) -> Vec<usize> {
    let row = Nearest::side_by_side(at, columns);
    let (mut places, shift) = (Vec::from_iter(0..row.len()), random.integer(0, row.len()));
    places.sort_by_key(|place| place.reverse_bits());
    places.into_iter().map(|place| row[(place + shift) % row.len()]).collect()
}

/// One output of one target, to be settled.
pub struct Step<'a> {
    pub chain: usize,
    pub target: usize,
    pub output: usize,
    pub predictions: &'a Predictions,
    /// The target's row in `predictions`.
    pub row: usize,
    /// The least and greatest value to draw. Each draw sets the scale of those around it, so without these one from a far
    /// tail would make the next ones wilder.
    pub plausible: [f64; 2],
}

/// Runs all chains side by side. `settle` gives the value that joins the context, or NaN for none.
pub fn run(
    predictor: &mut Predictor,
    chains: &mut [Chain],
    watch: Watch,
    mut settle: impl FnMut(Step) -> f64,
) -> Result<()> {
    let config = predictor.model().config().clone();
    let (columns, outputs) = (config.x.len(), config.y.len());
    let surveys = chains
        .iter()
        .map(|chain| predictor.surveys(chain.context()))
        .collect::<Result<Vec<Vec<Arc<Survey>>>>>()?;
    while chains.iter().any(|chain| chain.settled < chain.order.len()) {
        watch(0)?;
        let open = chains.iter().zip(&surveys).filter(|(chain, _)| chain.settled < chain.order.len());
        let queries = open.map(|(chain, surveys)| {
            let next = chain.next(columns);
            (
                Query { context: chain.context(), at: &chain.at[next.start * columns..next.end * columns] },
                &surveys[..],
            )
        });
        let predictions = &mut predictor.predict_watched(queries, watch)?;
        let mut row = 0;
        for (number, chain) in chains.iter_mut().enumerate() {
            let next = chain.next(columns);
            for place in next {
                let target = chain.order[place];
                chain.x.extend(&chain.at[place * columns..][..columns]);
                for (output, column) in config.y.iter().enumerate() {
                    let map = chain.maps.get(target * outputs + output);
                    if let Some([shift, scale]) = map {
                        predictions.adjust(row, output, |[mean, sd]| [shift + scale * mean, scale * sd]);
                    }
                    let plausible =
                        *chain.plausible.get(target * outputs + output).unwrap_or(&[f64::MIN, f64::MAX]);
                    let value = settle(Step { chain: number, target, output, predictions, row, plausible });
                    let rest = map.map(|[shift, scale]| (column.warp(value) - shift) / scale);
                    chain.y.push(rest.map_or(value, |rest| if column.log { rest.exp() } else { rest }));
                }
                (chain.settled, row) = (place + 1, row + 1);
            }
        }
    }
    Ok(())
}
