//! `cnp eval --images`: how well images are completed, by context size and beside baselines.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use cnp_wgpu::{Config, Device, Model, Normal, Points, Predictor, Random};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;

use super::choose::{self, Choice};
use super::pixels::{Image, Images};
use super::{format_of, read_as};
use crate::cli::baselines::{Gp, Known, nearest_mean};
use crate::cli::device::announce;
use crate::cli::eval::tally::{Mean, Score};
use crate::cli::eval::{TABLE_FLAGS, aligned};
use crate::cli::messages::progress_bar;
use crate::cli::output::print;

const USUAL_COUNTS: [usize; 3] = [10, 30, 100];
/// The pixels scored in one image; in a larger one, a random few.
const MOST_TARGETS: usize = 4096;
const NEIGHBOURS: usize = 4;
/// The images that the Gaussian process is fitted to.
const LESSONS: usize = 256;

#[derive(clap::Args)]
#[command(next_help_heading = "Images")]
#[group(skip)]
pub struct Args {
    /// Score images instead: an IDX file, or a folder of PNG or JPEG
    #[arg(long, value_name = "PATH", group = "source", conflicts_with_all = TABLE_FLAGS, conflicts_with_all = ["draws", "joint", "plot"])]
    pub images: Option<PathBuf>,
    /// The context sizes to score [default: 10,30,100]
    #[arg(long, value_name = "N,..", value_delimiter = ',', conflicts_with_all = ["data", "gp"])]
    pixels: Vec<usize>,
    /// With variance, also score the model on pixels that it chooses itself, at one prediction for each
    #[arg(long, value_name = "HOW", default_value = "random", conflicts_with_all = ["data", "gp"])]
    choose: Choice,
    /// The most images to score, drawn at random
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..), conflicts_with_all = ["data", "gp"])]
    limit: u32,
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

/// Each image is a group of its own, for the standard errors.
#[derive(Default)]
struct Scores {
    /// Over all pixels, the context's too.
    mse: Mean,
    /// Over the pixels outside the context.
    log_likelihood: Mean,
}

/// By context size and method.
type Card = BTreeMap<usize, BTreeMap<Method, Scores>>;

pub fn run(args: &Args, path: &Path, model: &Model, device: &Device, seed: u64, json: bool) -> Result<()> {
    let format = format_of(model.config())?;
    let mut counts = args.pixels.clone();
    if counts.is_empty() {
        counts.extend(USUAL_COUNTS.map(|count| count.min(format.size.pixels() / 2)));
    }
    counts.sort_unstable();
    counts.dedup();
    let most = choose::greatest(&counts, format)?;
    let images = read_as(path, format)?;
    let chosen = Random::new(seed, u64::MAX).choose(args.limit as usize, images.len());
    announce(device);

    let (mut predictor, processes) = (Predictor::new(device, model)?, fit(model.config(), &images, &chosen));
    let (mut card, mut overall, bar) = (Card::new(), Mean::default(), progress_bar(chosen.len() as u64));
    for &index in &chosen {
        let (image, mut random) = (images.get(index), Random::new(seed, index as u64));
        let at_random = Choice::Random.pixels(&mut predictor, image, most, &mut random)?;
        let trial = Trial::new(image, &mut random);
        let by_variance = (args.choose == Choice::Variance)
            .then(|| args.choose.pixels(&mut predictor, image, most, &mut random))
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
        bar.inc(1);
    }
    bar.finish_and_clear();
    print(if json { as_json(&card, overall, chosen.len()) } else { as_text(&card, chosen.len()) })
}

/// A Gaussian process for each channel.
fn fit(config: &Config, images: &Images, chosen: &[usize]) -> Vec<Gp> {
    let mut random = Random::new(0, 0);
    let trials: Vec<Trial> =
        chosen.iter().take(LESSONS).map(|&index| Trial::new(images.get(index), &mut random)).collect();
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

    fn model(&self, predictor: &mut Predictor, context: &[usize]) -> Result<Vec<Score>> {
        let predictions = choose::predict(predictor, self.image, context, &self.at)?;
        Ok(self.score(context, Score::of_normal, |channel| {
            predictions.numbers(channel).collect::<Vec<Normal>>()
        }))
    }

    fn baselines(&self, processes: &[Gp], context: &[usize]) -> [(Method, Vec<Score>); 2] {
        let (x, y) = self.image.points(context);
        let known = |channel| Known::of(Points { x: &x, y: &y }, 2, channel);
        let nearest = |channel| nearest_mean(&known(channel), &self.at, NEIGHBOURS, &[1.0, 1.0]);
        let process = |channel: usize| processes[channel].predict(&known(channel), &self.at);
        [
            (Method::NearestNeighbours, self.score(context, Score::of_value, nearest)),
            (Method::FittedGp, self.score(context, Score::of_normal, process)),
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

fn as_json(card: &Card, overall: Mean, images: usize) -> String {
    let metrics = |scores: &Scores| -> BTreeMap<_, _> {
        let means = [("mse", scores.mse), ("log_likelihood", scores.log_likelihood)];
        means.into_iter().filter_map(|(key, mean)| Some((key, mean.estimate()?))).collect()
    };
    let size = |(count, methods): (&usize, &BTreeMap<Method, Scores>)| {
        let methods: BTreeMap<_, _> =
            methods.iter().map(|(method, scores)| (method, metrics(scores))).collect();
        json!({ "context": [count, count], "methods": methods })
    };
    let overall = overall.estimate();
    let object = json!({
        "log_likelihood": overall.map(|overall| overall.value),
        "standard_error": overall.and_then(|overall| overall.standard_error),
        "images": images,
        "by_context_size": card.iter().map(size).collect::<Vec<_>>(),
    });
    format!("{object:#}")
}
