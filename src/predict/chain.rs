//! Settles targets one after another, each given those before: p(y₁) p(y₂ | y₁) ... in place of p(y₁) p(y₂) ...
//!
//! The context is encoded afresh at each step, so this serves models whose contexts cannot grow.

use std::sync::Arc;

use crate::baselines::Tree;
use crate::neighbours::Survey;
use crate::{Aggregate, Config, Job, Points, Predictions, Predictor, Query, Random, Result};

/// The least and most points that join a context. Any further targets are settled together, given those.
const FED_POINTS: [usize; 2] = [32, 512];
/// A context grows by one point at a time, and by one more for each this many that it has.
const POINTS_PER_STRIDE: usize = 256;
/// With neighbours all points join, and a step settles one more for each this many settled. Those are far enough apart
/// to tell little of each other.
const SETTLED_PER_STRIDE: usize = 8;

pub struct Chain {
    x: Vec<f64>,
    y: Vec<f64>,
    /// The targets' numbers in the order that they are settled, and their x.
    order: Vec<usize>,
    at: Vec<f64>,
    settled: usize,
    /// How many of them join the context, if not all.
    fed: Option<usize>,
}

impl Chain {
    pub fn new(config: &Config, Query { context, at }: Query, random: &mut Random) -> Self {
        let columns = config.x.len();
        let order = coarse_to_fine(at, columns, random);
        let at = order.iter().flat_map(|target| &at[target * columns..][..columns]).copied().collect();
        // A model knows nothing of contexts far larger than those of training.
        let fed = config.context_sizes.map_or(usize::MAX, |sizes| sizes[1].saturating_mul(2));
        let fed =
            (config.aggregate != Aggregate::Neighbours).then(|| fed.clamp(FED_POINTS[0], FED_POINTS[1]));
        Self { x: context.x.to_vec(), y: context.y.to_vec(), order, at, settled: 0, fed }
    }

    fn context(&self) -> Points<'_> {
        Points { x: &self.x, y: &self.y }
    }

    /// The places in `order` that the next step settles.
    fn next(&self, columns: usize) -> std::ops::Range<usize> {
        let end = match self.fed {
            None => self.settled + 1 + self.settled / SETTLED_PER_STRIDE,
            Some(fed) if self.settled < fed => self.settled + 1 + self.x.len() / columns / POINTS_PER_STRIDE,
            Some(_) => usize::MAX,
        };
        self.settled..end.min(self.order.len())
    }
}

/// An order of the targets whose every beginning is spread over them all: neighbours in a row, by reversed bits.
fn coarse_to_fine(at: &[f64], columns: usize, random: &mut Random) -> Vec<usize> {
    let row = Tree::new(at, columns).order;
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
}

/// Runs all chains side by side. `settle` gives the value that joins the context, or NaN for none.
pub fn run(
    job: &mut Job,
    predictor: &mut Predictor,
    chains: &mut [Chain],
    mut settle: impl FnMut(Step) -> f64,
) -> Result<()> {
    let (columns, outputs) = (predictor.model().config().x.len(), predictor.model().config().y.len());
    let surveys = chains
        .iter()
        .map(|chain| predictor.surveys(chain.context()))
        .collect::<Result<Vec<Vec<Arc<Survey>>>>>()?;
    while chains.iter().any(|chain| chain.settled < chain.order.len()) {
        job.go_on()?;
        let open = chains.iter().zip(&surveys).filter(|(chain, _)| chain.settled < chain.order.len());
        let queries = open.map(|(chain, surveys)| {
            let next = chain.next(columns);
            (
                Query { context: chain.context(), at: &chain.at[next.start * columns..next.end * columns] },
                &surveys[..],
            )
        });
        let predictions = &predictor.predict_watched(queries, &mut |_| job.go_on())?;
        let mut row = 0;
        for (number, chain) in chains.iter_mut().enumerate() {
            for place in chain.next(columns) {
                let target = chain.order[place];
                chain.x.extend(&chain.at[place * columns..][..columns]);
                chain.y.extend(
                    (0..outputs)
                        .map(|output| settle(Step { chain: number, target, output, predictions, row })),
                );
                (chain.settled, row) = (place + 1, row + 1);
            }
        }
    }
    Ok(())
}
