//! Joint prediction by the chain rule: p(y₁) p(y₂ | y₁) ... in place of p(y₁) p(y₂) ...
//!
//! To *settle* a target is to choose its value and add it to the context of the targets that follow. The context is
//! encoded afresh at each step, so this also serves models whose contexts cannot grow. With the estimator, the chain
//! runs on the residuals that an output's cycles leave, and each prediction is shifted and scaled to match the
//! estimator's full prediction at that target.

use std::sync::Arc;

use super::Watch;
use crate::model::extent;
use crate::neighbours::{Nearest, Survey};
use crate::{Aggregate, Config, Points, Predictions, Predictor, Query, Random, Result};

/// The bounds on how many targets a pooling model settles in turn. Any further ones are settled in one last step.
const FEEDBACK_POINTS: [usize; 2] = [32, 512];
/// A step settles one target, and one more for each this many points in the context.
const POINTS_PER_STRIDE: usize = 256;
/// A step settles one more target for each this many already settled, since they are then far enough apart to be nearly
/// independent. A pooling model sees the whole series, so this does not apply to its first targets.
const SETTLED_PER_STRIDE: usize = 8;
/// A plausible value lies within this many standard deviations of its marginal prediction, or near the readings' range.
const PLAUSIBLE_SDS: f64 = 4.0;

/// The context and the targets that all chains through one series start from.
#[derive(Clone)]
pub struct Start {
    x: Vec<f64>,
    y: Vec<f64>,
    at: Vec<f64>,
    /// `[targets, outputs]`: the shift and scale from the network's prediction to the estimator's. It is empty without
    /// an estimator.
    rescalings: Vec<[f64; 2]>,
    /// `[targets, outputs]`: each value's [plausible range](Step::plausible). It is empty without an estimator.
    plausible: Vec<[f64; 2]>,
}

/// One pass through a series' targets, with the context that it has built so far.
pub struct Chain {
    x: Vec<f64>,
    y: Vec<f64>,
    /// The targets' indices, in the order in which they are settled.
    order: Vec<usize>,
    /// The targets' x, in that order.
    at: Vec<f64>,
    /// The number of targets settled so far.
    settled: usize,
    /// The number of targets that are settled in turn before the rest are settled together. `None` means no limit.
    feedback_limit: Option<usize>,
    rescalings: Vec<[f64; 2]>,
    plausible: Vec<[f64; 2]>,
}

impl Start {
    /// Prepares chains from the context `x`, `y` and the targets `at` as the network sees them. If the network sees
    /// only residuals, `whole` holds the original readings and the estimator's predictions from them.
    pub fn new(
        [x, y, at]: [Vec<f64>; 3],
        whole: Option<(Points, &Predictions)>,
        predictor: &mut Predictor,
    ) -> Result<Self> {
        let Some((context, whole)) = whole else {
            return Ok(Self { x, y, at, rescalings: Vec::new(), plausible: Vec::new() });
        };
        let (rest, config) = (predictor.predict(Points { x: &x, y: &y }, &at)?, predictor.model().config());
        let map = |index: usize| {
            let (target, output) = (index / config.y.len(), index % config.y.len());
            let [whole, rest] = [whole, &rest].map(|all| Some(all.distribution(target, output)?.warped()));
            let (whole, rest) = whole.zip(rest)?;
            let scale = Some(whole.sd() / rest.sd()).filter(|scale| scale.is_normal())?;
            Some([whole.mean() - scale * rest.mean(), scale])
        };
        let rescalings =
            (0..whole.len() * config.y.len()).map(|index| map(index).unwrap_or([0.0, 1.0])).collect();
        Ok(Self { x, y, at, rescalings, plausible: plausible(config, context, whole) })
    }
}

impl Chain {
    /// Returns a chain with no target settled yet. `random` varies the order of the targets.
    pub fn new(
        Start { x, y, at, rescalings, plausible }: Start,
        config: &Config,
        random: &mut Random,
    ) -> Self {
        let columns = config.x.len();
        let order = coarse_to_fine(&at, columns, random);
        let at = order.iter().flat_map(|target| &at[target * columns..][..columns]).copied().collect();
        // A model is unreliable on contexts far larger than those that it was trained on.
        let feedback_limit = config.context_sizes.map_or(usize::MAX, |sizes| sizes[1].saturating_mul(2));
        let feedback_limit = (config.aggregate != Aggregate::Neighbours)
            .then(|| feedback_limit.clamp(FEEDBACK_POINTS[0], FEEDBACK_POINTS[1]));
        Self { x, y, order, at, settled: 0, feedback_limit, rescalings, plausible }
    }

    fn context(&self) -> Points<'_> {
        Points { x: &self.x, y: &self.y }
    }

    /// Returns the positions in `order` that the next step settles.
    fn next(&self, columns: usize) -> std::ops::Range<usize> {
        let (apart, dense) = (self.settled / SETTLED_PER_STRIDE, self.x.len() / columns / POINTS_PER_STRIDE);
        let end = match self.feedback_limit {
            None => self.settled + 1 + apart,
            Some(_) if self.settled < FEEDBACK_POINTS[0] => self.settled + 1 + dense,
            Some(feedback_limit) if self.settled < feedback_limit => {
                feedback_limit.min(self.settled + 1 + apart.max(dense))
            }
            Some(_) => usize::MAX,
        };
        self.settled..end.min(self.order.len())
    }
}

/// Returns for each target and output an interval that covers the readings' range and the marginal prediction there,
/// each with a margin.
fn plausible(config: &Config, context: Points, marginals: &Predictions) -> Vec<[f64; 2]> {
    let ranges = config.y.iter().enumerate().map(|(output, column)| {
        let values = context.y.iter().skip(output).step_by(config.y.len()).filter(|y| !y.is_nan());
        let [low, high] = extent(values.clone().map(|&y| column.warp(y))).unwrap_or_default();
        // The margin is wider for a few readings, since they show little of the true range.
        let room = 0.4 * (high - low) * (1.0 + 30.0 / values.count().max(1) as f64);
        [low - room, high + room]
    });
    let ranges = Vec::from_iter(ranges);
    let interval = |index: usize| {
        let (target, output) = (index / ranges.len(), index % ranges.len());
        let Some(found) = marginals.distribution(target, output).map(|found| found.warped()) else {
            return ranges[output];
        };
        let (mean, reach) = (found.mean(), PLAUSIBLE_SDS * found.width());
        let ends = [ranges[output][0].min(mean - reach), ranges[output][1].max(mean + reach)];
        if config.y[output].log { ends.map(f64::exp) } else { ends }
    };
    (0..marginals.len() * ranges.len()).map(interval).collect()
}

/// Returns an order of the targets in which every prefix is spread over all of them. It lines up near targets, and
/// visits that line in bit-reversed order from a random offset.
fn coarse_to_fine(at: &[f64], columns: usize, random: &mut Random) -> Vec<usize> {
    let row = Nearest::spatial_order(at, columns);
    let (mut places, shift) = (Vec::from_iter(0..row.len()), random.integer(0, row.len()));
    places.sort_by_key(|place| place.reverse_bits());
    places.into_iter().map(|place| row[(place + shift) % row.len()]).collect()
}

/// One output of one target, to be settled.
pub struct Step<'a> {
    /// The index of the chain among those given to [`run`].
    pub chain: usize,
    pub target: usize,
    pub output: usize,
    pub predictions: &'a Predictions,
    /// The target's row in `predictions`.
    pub row: usize,
    /// The least and greatest value to draw. Each draw sets the scale of those around it, so an unbounded draw from a
    /// far tail would make the next ones more extreme still.
    pub plausible: [f64; 2],
}

/// Runs all chains to their ends, batching their steps. `settle` returns the value that joins the context, or NaN for
/// none.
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
                    let map = chain.rescalings.get(target * outputs + output);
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
