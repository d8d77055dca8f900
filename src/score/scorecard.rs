//! Runs a model and its baselines on the same points, and keeps their scores by output and by [`Part`].

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::case::Case;
use super::method::{Baselines, Method};
use super::residuals::{Outcome, Residual, Residuals};
use super::tally::{Mean, Score, Tally};
use crate::baselines::Known;
use crate::estimator::Estimator;
use crate::predict::Limits;
use crate::predict::chain::{self, Chain};
use crate::statistics::quantile;
use crate::{Config, Job, Points, Predictions, Query, Random, Result, Scaling};

/// The number of predicted values that are held at once, unless one case has more.
const BLOCK_VALUES: usize = 1 << 19;
/// The number of cases whose joint scores are computed side by side.
const CHAINS: usize = 256;
/// The shares of the values that lie below the edges between classes of distance.
const DISTANCE_SHARES: [f64; 5] = [0.2, 0.4, 0.6, 0.8, 0.95];

/// The tally of each method. Tallies are boxed, because a map's node has room for eleven and there may be a map for
/// each of many series.
pub type Tallies = BTreeMap<Method, Box<Tally>>;

/// A subset of an output's values that is also scored by itself.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// The values whose context has between these two numbers of readings of the output.
    Context([usize; 2]),
    /// The values in one class of distance to the nearest reading. Classes are numbered from 0.
    Distance(usize),
    /// The values that are forecast this many steps ahead.
    Lead(usize),
    /// The forecasts of one series.
    Series(usize),
}

/// The scores of every method on one output.
#[derive(Default)]
pub struct OutputScores {
    /// The scores over all the output's values.
    pub all: Tallies,
    pub parts: BTreeMap<Part, Tallies>,
    /// The greatest distance that each class but the last may hold.
    distance_edges: Vec<f64>,
    /// The least and greatest distance that each class does hold.
    pub distances: BTreeMap<usize, [f64; 2]>,
    /// The mean paired difference by which each method beats the model: in log-likelihood, and in squared error.
    pub advantages: BTreeMap<Method, [Mean; 2]>,
    pub residuals: Residuals,
}

impl OutputScores {
    fn new(config: &Config, cases: &[Case], output: usize) -> Self {
        let of_case = |case: &Case| {
            let truths = case.episode.targets().y.chunks(config.y.len()).map(|row| row[output]);
            let scored = truths.enumerate().filter(|(_, truth)| !truth.is_nan());
            Vec::from_iter(
                scored.filter_map(|(target, _)| case.provenance.as_ref()?.distance(target, output)),
            )
        };
        let distances = Vec::from_iter(cases.iter().flat_map(of_case));
        Self {
            distance_edges: DISTANCE_SHARES.map(|share| quantile(distances.clone(), share)).into(),
            residuals: Residuals { labels: config.y[output].labels.clone(), ..Residuals::default() },
            ..Self::default()
        }
    }

    /// Adds every method's score on one value, of which the model's must come first. `context` is the number of the
    /// output's readings in the context.
    fn add(&mut self, case: &Case, context: usize, residual: Option<&Residual>, scores: &[(Method, Score)]) {
        // Context sizes are binned by powers of two: 0, 1, 2 to 3, 4 to 7 and so on.
        let sizes = context.checked_ilog2().map_or([0, 0], |power| [1 << power, (2 << power) - 1]);
        let mut parts = vec![Part::Context(sizes)];
        if let Some(&Residual { distance: Some(distance), .. }) = residual {
            let class = self.distance_edges.partition_point(|&edge| edge < distance);
            let [least, greatest] = self.distances.entry(class).or_insert([distance; 2]);
            (*least, *greatest) = (least.min(distance), greatest.max(distance));
            parts.push(Part::Distance(class));
        }
        if let Some(&Residual { origin_and_lead: Some((_, lead)), series, .. }) = residual {
            parts.extend([Part::Lead(lead), Part::Series(series)]);
        }
        let add_to = |tallies: &mut Tallies| {
            for &(method, score) in scores {
                tallies.entry(method).or_default().add(case.group, case.weight, score);
            }
        };
        add_to(&mut self.all);
        parts.into_iter().for_each(|part| add_to(self.parts.entry(part).or_default()));
        let (_, model) = scores[0];
        for &(method, score) in scores {
            let [density, error] = self.advantages.entry(method).or_default();
            density.add(case.group, case.weight, score.log_likelihood - model.log_likelihood);
            error.add(case.group, case.weight, model.squared_error - score.squared_error);
        }
    }

    /// Stores a residual with its x. The first x is measured from `start`, which is added back.
    fn push_residual(&mut self, residual: Residual, x: &[f64], start: f64) {
        self.residuals.rows.push(residual);
        self.residuals.x.push(start + x[0]);
        self.residuals.x.extend(&x[1..]);
    }
}

/// The scores of a model and its baselines on all outputs.
pub struct Scorecard {
    /// The model's mean log-likelihood, over the values of all outputs.
    pub log_likelihood: Mean,
    /// The model's mean log-likelihood with each target conditioned on those before it. It is empty until
    /// [`score_jointly`](Self::score_jointly) is called.
    pub joint_log_likelihood: Mean,
    pub outputs: Vec<OutputScores>,
}

impl Scorecard {
    /// Scores the estimator and the baselines on all cases, a block at a time to bound memory.
    pub fn of(
        job: &mut Job,
        estimator: &mut Estimator,
        cases: &[Case],
        baselines: &dyn Baselines,
    ) -> Result<Self> {
        let config = estimator.config().clone();
        let outputs = (0..config.y.len()).map(|output| OutputScores::new(&config, cases, output)).collect();
        let mut card =
            Self { log_likelihood: Mean::default(), joint_log_likelihood: Mean::default(), outputs };
        let width = Predictions::width(&config);
        let (mut start, mut values) = (0, 0);
        for (index, case) in cases.iter().enumerate() {
            values += width * case.episode.targets().x.len() / config.x.len();
            if values >= BLOCK_VALUES || index + 1 == cases.len() {
                let block = &cases[start..=index];
                let runs = run_model(job, estimator, block)?;
                (0..config.y.len()).for_each(|output| {
                    card.add(
                        &config,
                        (start, block),
                        (output, estimator.settings.limits(output)),
                        &runs,
                        baselines,
                    )
                });
                (start, values) = (index + 1, 0);
                job.progress("scoring", start, cases.len())?;
            }
        }
        Ok(card)
    }

    /// Scores one output on a block of cases, whose first has the index `start`. `runs` comes from [`run_model`].
    fn add(
        &mut self,
        config: &Config,
        (start, block): (usize, &[Case]),
        (output, limits): (usize, Limits),
        runs: &[(Method, Predictions)],
        baselines: &dyn Baselines,
    ) {
        let guess = |(index, case): (usize, &Case)| {
            let context = Known::of(case.episode.context(), config.x.len(), output);
            (context.len(), baselines.guess(start + index, case, output, &context))
        };
        let guesses: Vec<_> = block.par_iter().enumerate().map(guess).collect();
        let (mut first, mut scores) = (0, Vec::new());
        for (case, (context, guesses)) in block.iter().zip(guesses) {
            let truths = case.episode.targets().y.chunks(config.y.len()).map(|row| row[output]);
            let predicts = context > 0 || config.scaling != Scaling::Context || config.y[output].is_class();
            for (target, truth) in truths.clone().enumerate().filter(|(_, truth)| predicts && !truth.is_nan())
            {
                scores.clear();
                scores.extend(runs.iter().map(
                    |(method, run)| match run.distribution(first + target, output) {
                        Some(found) => (*method, Score::of_number(&found.within(limits), truth)),
                        None => (*method, Score::of(run, first + target, output, truth)),
                    },
                ));
                scores.extend(
                    guesses.iter().map(|(method, guesses)| (*method, guesses.score(target, truth, limits))),
                );
                let (_, model) = scores[0];
                self.log_likelihood.add(case.group, case.weight, model.log_likelihood);
                let residual = case.provenance.as_ref().map(|provenance| {
                    let forecast = provenance.forecast.as_ref();
                    if let Some(forecast) = forecast {
                        scores
                            .iter_mut()
                            .for_each(|(_, score)| *score = score.of_forecast(forecast.naive_errors[output]));
                    }
                    let residual = Residual {
                        series: provenance.series,
                        group: provenance.groups.get(target).copied(),
                        draw: provenance.draw,
                        distance: provenance.distance(target, output),
                        origin_and_lead: forecast.map(|forecast| (forecast.origin, forecast.leads[target])),
                        outcome: Outcome::of(&runs[0].1, first + target, output, truth, limits),
                        log_likelihood: model.log_likelihood,
                    };
                    let x = &case.episode.targets().x[target * config.x.len()..][..config.x.len()];
                    self.outputs[output].push_residual(residual, x, provenance.start);
                    residual
                });
                self.outputs[output].add(case, context, residual.as_ref(), &scores);
            }
            first += truths.len();
        }
    }

    /// Computes the joint log-likelihood of whole curves. Each true value joins the context for the later targets, as
    /// each draw does in `sample`.
    pub fn score_jointly(
        &mut self,
        job: &mut Job,
        estimator: &mut Estimator,
        cases: &[Case],
        seed: u64,
    ) -> Result<()> {
        let (config, mut random) = (estimator.config().clone(), Random::new(seed, 1));
        for block in cases.chunks(CHAINS) {
            let chains = block.iter().map(|case| {
                let fitted = estimator.recipe().map(|recipe| recipe.fit(case.query().context)).transpose()?;
                Ok(Chain::new(estimator.start(case.query(), fitted.as_ref())?, &config, &mut random))
            });
            let mut chains = chains.collect::<Result<Vec<_>>>()?;
            let mut densities = vec![Vec::new(); block.len()];
            chain::run(&mut estimator.predictor, &mut chains, &mut |_| job.check_cancelled(), |step| {
                let truth = block[step.chain].episode.targets().y[step.target * config.y.len() + step.output];
                let centre =
                    step.predictions.number(step.row, step.output).map_or(truth, |found| found.location);
                let truth = estimator.settings.limits(step.output).near(truth, centre);
                let density = step.predictions.log_density(step.row, step.output, truth);
                densities[step.chain].extend(density.filter(|density| !density.is_nan()));
                truth
            })?;
            for (case, densities) in block.iter().zip(densities) {
                densities
                    .into_iter()
                    .for_each(|density| self.joint_log_likelihood.add(case.group, case.weight, density));
            }
        }
        Ok(())
    }

    /// Returns the number of values that the model was scored on, over all outputs.
    pub fn values(&self) -> usize {
        self.outputs
            .iter()
            .filter_map(|output| output.all.get(&Method::Model))
            .map(|tally| tally.values)
            .sum()
    }
}

/// Returns the model's predictions for the cases. Unless it takes its scaling from the context, its predictions from an
/// empty context follow, as a baseline.
fn run_model(job: &mut Job, estimator: &mut Estimator, cases: &[Case]) -> Result<Vec<(Method, Predictions)>> {
    let queries = cases.iter().map(Case::query);
    let mut runs = vec![(
        Method::Model,
        estimator.answer(&Vec::from_iter(queries.clone()), &mut |_| job.check_cancelled())?,
    )];
    if estimator.config().scaling != Scaling::Context {
        let without_context = queries.map(|query| Query { context: Points::default(), ..query });
        runs.push((Method::NoContext, estimator.predictor.predict_many(without_context)?));
    }
    Ok(runs)
}
