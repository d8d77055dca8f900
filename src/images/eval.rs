//! Scores how well images are completed, by context size and beside baselines.

use std::collections::{BTreeMap, HashSet};

use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::choose::{self, Choice};
use super::format_of;
use super::pixels::{Image, Images};
use crate::baselines::{Gp, Known, nearest_mean};
use crate::error::require;
use crate::score::report::{aligned, key, with_estimates};
use crate::score::tally::{Mean, Score};
use crate::{Config, Distribution, Job, Model, Points, Predictor, Random, Result, Scores, Table};

const DEFAULT_CONTEXT_SIZES: [usize; 3] = [10, 30, 100];
/// The most pixels that are scored in one image. In a larger image they are a random sample.
const MOST_TARGETS: usize = 4096;
/// The number of pixels that the nearest-pixels baseline averages.
const NEIGHBOURS: usize = 4;
/// The most images that the Gaussian process is fitted to.
const GP_IMAGES: usize = 256;

/// The options of [`Job::eval_on_images`]. Start from the default and set what differs.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ImageEvalOptions {
    /// The context sizes to score. The default is 10, 30 and 100.
    pub pixels: Vec<usize>,
    /// With [`Choice::Variance`], the model is also scored on pixels that it chooses itself.
    pub choose: Choice,
    /// The most images to score, drawn at random. The default is 500.
    pub limit: usize,
    /// The seed for the random choice of images and pixels.
    pub seed: u64,
}

impl Default for ImageEvalOptions {
    fn default() -> Self {
        Self { pixels: Vec::new(), choose: Choice::Random, limit: 500, seed: 0 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Method {
    Model,
    ModelByVariance,
    NearestNeighbours,
    FittedGp,
}

impl Method {
    fn name(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::ModelByVariance => "model, choosing by variance",
            Self::NearestNeighbours => "nearest pixels",
            Self::FittedGp => "fitted GP",
        }
    }
}

/// One method's mean scores at one context size. The standard errors treat each image as one group.
#[derive(Default)]
struct Means {
    /// The mean squared error over all scored pixels, including those of the context.
    mse: Mean,
    /// The mean log-likelihood over the pixels outside the context.
    log_likelihood: Mean,
}

/// The mean scores for each context size and method.
type Card = BTreeMap<usize, BTreeMap<Method, Means>>;

impl Job<'_> {
    /// Scores how well images are completed, by context size and beside baselines.
    pub fn eval_on_images(
        &mut self,
        model: &Model,
        images: &Images,
        options: &ImageEvalOptions,
    ) -> Result<Scores> {
        let ImageEvalOptions { limit, seed, .. } = *options;
        require!(limit > 0, Usage, "`limit` must be at least 1");
        let format = format_of(model.config())?;
        let mut counts = options.pixels.clone();
        if counts.is_empty() {
            counts.extend(DEFAULT_CONTEXT_SIZES.map(|count| count.min(format.size.pixels() / 2)));
        }
        counts.sort_unstable();
        counts.dedup();
        let most = choose::largest_count(&counts, format)?;
        let images = images.in_format(format)?;
        let chosen = Random::new(seed, u64::MAX).choose(limit, images.count());

        let rows =
            [counts.iter().sum(), counts.len() * format.size.pixels()].map(|rows: usize| rows * chosen.len());
        let (mut predictor, processes) =
            (self.start(model, rows)?, fit_gps(model.config(), &images, &chosen));
        let (mut card, mut overall) = (Card::new(), Mean::default());
        for (done, &index) in chosen.iter().enumerate() {
            let (image, mut random) = (images.get(index), Random::new(seed, index as u64));
            let at_random = Choice::Random.pixels(&mut predictor, image, most, &mut random)?;
            let trial = Trial::new(image, &mut random);
            let by_variance = (options.choose == Choice::Variance)
                .then(|| options.choose.pixels(&mut predictor, image, most, &mut random))
                .transpose()?;
            let baselines: Vec<_> =
                counts.par_iter().map(|&count| trial.baselines(&processes, &at_random[..count])).collect();
            for (&count, baselines) in counts.iter().zip(baselines) {
                let mut results = Vec::from(baselines);
                results.push((Method::Model, trial.model(&mut predictor, &at_random[..count])?));
                if let Some(pixels) = &by_variance {
                    results.push((Method::ModelByVariance, trial.model(&mut predictor, &pixels[..count])?));
                }
                for (method, values) in results {
                    let scores = card.entry(count).or_default().entry(method).or_default();
                    for score in values {
                        scores.mse.add(index, 1.0, score.squared_error);
                        scores.log_likelihood.add(index, 1.0, score.log_likelihood);
                        if method == Method::Model {
                            overall.add(index, 1.0, score.log_likelihood);
                        }
                    }
                }
            }
            self.progress("scoring", done + 1, chosen.len())?;
        }
        let (text, json) = (as_text(&card, chosen.len()), as_json(&card, overall, chosen.len()));
        Ok(Scores { text, json, table: as_table(&card)?, calibrations: Vec::new(), residuals: Vec::new() })
    }
}

/// Fits a Gaussian process to each channel of the first chosen images.
fn fit_gps(config: &Config, images: &Images, chosen: &[usize]) -> Vec<Gp> {
    let mut random = Random::new(0, 0);
    let trials: Vec<Trial> =
        chosen.iter().take(GP_IMAGES).map(|&index| Trial::new(images.get(index), &mut random)).collect();
    let process = |(channel, column)| {
        let known = |trial: &Trial| Known::of(Points { x: &trial.at, y: &trial.truth }, 2, channel);
        Gp::fit(&trials.iter().map(known).collect::<Vec<_>>(), column, 2, 1.0)
    };
    config.y.par_iter().enumerate().map(process).collect()
}

/// One image, and the pixels that every method is scored on.
struct Trial<'a> {
    image: Image<'a>,
    targets: Vec<usize>,
    at: Vec<f64>,
    truth: Vec<f64>,
}

impl<'a> Trial<'a> {
    fn new(image: Image<'a>, random: &mut Random) -> Self {
        let targets = random.choose(MOST_TARGETS, image.format.size.pixels());
        let (at, truth) = image.points(&targets);
        Self { image, targets, at, truth }
    }

    /// Scores the model's predictions from these context pixels.
    fn model(&self, predictor: &mut Predictor, context: &[usize]) -> Result<Vec<Score>> {
        let predictions = choose::predict(predictor, self.image, context, &self.at)?;
        Ok(self.score(context, of_number, |channel| {
            (0..predictions.len()).filter_map(|target| predictions.distribution(target, channel)).collect()
        }))
    }

    /// Scores each baseline's predictions from these context pixels.
    fn baselines(&self, processes: &[Gp], context: &[usize]) -> [(Method, Vec<Score>); 2] {
        let (x, y) = self.image.points(context);
        let known = |channel| Known::of(Points { x: &x, y: &y }, 2, channel);
        let nearest = |channel| nearest_mean(&known(channel), &self.at, NEIGHBOURS, &[1.0, 1.0]);
        let process = |channel: usize| processes[channel].predict(&known(channel), &self.at);
        [
            (Method::NearestNeighbours, self.score(context, Score::of_value, nearest)),
            (Method::FittedGp, self.score(context, of_number, process)),
        ]
    }

    /// Scores what `guesses` gives for each channel. A pixel of the context has no log-likelihood.
    fn score<G>(
        &self,
        context: &[usize],
        score: fn(G, f64) -> Score,
        guesses: impl Fn(usize) -> Vec<G>,
    ) -> Vec<Score> {
        let (channels, context): (_, HashSet<_>) = (self.image.format.channels, context.iter().collect());
        let mut scores = Vec::new();
        for channel in 0..channels {
            for (target, guess) in guesses(channel).into_iter().enumerate() {
                let mut score = score(guess, self.truth[target * channels + channel]);
                if context.contains(&self.targets[target]) {
                    score.log_likelihood = f64::NAN;
                }
                scores.push(score);
            }
        }
        scores
    }
}

fn of_number(number: impl Into<Distribution>, truth: f64) -> Score {
    Score::of_number(&number.into(), truth)
}

fn as_table(card: &Card) -> Result<Table> {
    let rows = card
        .iter()
        .flat_map(|(&count, methods)| methods.iter().map(move |(method, means)| (count, method, means)));
    let table = Table::new()
        .with_numbers("context", rows.clone().map(|(count, ..)| count as f64))?
        .with_text("method", rows.clone().map(|(_, method, _)| key(method)))?;
    let table = with_estimates(table, "mse", rows.clone().map(|(.., means)| means.mse.estimate()))?;
    with_estimates(table, "log_likelihood", rows.map(|(.., means)| means.log_likelihood.estimate()))
}

fn as_text(card: &Card, images: usize) -> String {
    let cell = |mean: Mean, digits: usize| {
        let Some(estimate) = mean.estimate() else { return String::new() };
        let error = estimate.standard_error.map(|error| format!(" ± {error:.digits$}"));
        format!("{:.digits$}{}", estimate.value, error.unwrap_or_default())
    };
    let mut rows = Vec::new();
    for (count, methods) in card {
        rows.push(vec![format!("context of {count}"), "MSE".into(), "log-likelihood".into()]);
        for (method, scores) in methods {
            rows.push(vec![
                format!("  {}", method.name()),
                cell(scores.mse, 4),
                cell(scores.log_likelihood, 3),
            ]);
        }
    }
    format!(
        "{}\n\nImages scored: {images}. MSE is over all pixels, from 0 to 1, and log-likelihood over those outside the \
         context.\n± is one standard error. The GP was fitted to these images.",
        aligned(&rows)
    )
}

fn as_json(card: &Card, overall: Mean, images: usize) -> Value {
    let metrics = |scores: &Means| -> BTreeMap<_, _> {
        let means = [("mse", scores.mse), ("log_likelihood", scores.log_likelihood)];
        means.into_iter().filter_map(|(key, mean)| Some((key, mean.estimate()?))).collect()
    };
    let size = |(count, methods): (&usize, &BTreeMap<Method, Means>)| {
        let methods: BTreeMap<_, _> =
            methods.iter().map(|(method, scores)| (method, metrics(scores))).collect();
        json!({ "context": [count, count], "methods": methods })
    };
    let overall = overall.estimate();
    json!({
        "log_likelihood": overall.map(|overall| overall.value),
        "standard_error": overall.and_then(|overall| overall.standard_error),
        "images": images,
        "by_context_size": card.iter().map(size).collect::<Vec<_>>(),
    })
}
