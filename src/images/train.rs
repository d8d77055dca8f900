//! Trains a model of images, with the configuration and the length of run that suit them.

use super::sampler::Sampler;
use super::{Images, X_NAMES, format_of};
use crate::error::require;
use crate::train::recipe::hold_out;
use crate::verbs::train::Run;
use crate::{Aggregate, Column, Config, Episode, Job, Random, Result, TrainOptions, TrainSettings, Trained};

/// The largest context drawn by default.
const MOST_CONTEXT: usize = 1024;
/// The smallest context drawn by default, apart from an empty one. Little is learned from one or two pixels.
const LEAST_CONTEXT: usize = 3;
const VALIDATION_EPISODES: usize = 1000;
/// The most validation episodes from one held-out image. More would add little information.
const EPISODES_PER_IMAGE: usize = 16;
/// The number of pixels that are sampled to estimate a channel's centre and spread.
const SCALING_PIXELS: usize = 100_000;

impl Job<'_> {
    /// Trains a model to complete images like these, and scores it on some that are held out.
    pub fn train_on_images(&mut self, images: &Images, settings: &TrainSettings) -> Result<Trained> {
        settings.refuse_columns()?;
        let format = settings.init.as_ref().map_or(Ok(images.format), |init| format_of(init.config()))?;
        let images = images.in_format(format)?;
        require!(
            images.count() > 1,
            Input,
            "{} is one image, and training needs many: give a folder",
            images.name
        );
        let run = Run::new(settings, config(&images), options(&images), describe(&images))?;

        let seed = run.options.seed;
        let [least, most] = run.model.config().context_sizes.unwrap_or([0, MOST_CONTEXT]);
        let context = [if least == 0 { LEAST_CONTEXT.min(most) } else { least }, most];
        let sampler = |chosen| Sampler { images: &images, chosen, context };
        let (training, held_out) = hold_out(images.count(), seed);
        let (training, held_out) = (sampler(training), sampler(held_out));
        let validation =
            held_out.episodes(VALIDATION_EPISODES.min(EPISODES_PER_IMAGE * held_out.chosen.len()), seed);
        let trained = run.fit(self, &training, &validation)?;
        let unknown: Vec<Episode> =
            validation.iter().map(|episode| without_known_targets(episode, images.format.channels)).collect();
        Ok(trained.scored(self, &training, &unknown, held_out.chosen.len()))
    }
}

/// Returns the episode without the targets that are also in its context. A baseline is exact on those, which says
/// nothing of how it completes an image.
fn without_known_targets(episode: &Episode, channels: usize) -> Episode {
    let (context, targets, mut kept) = (episode.context(), episode.targets(), Episode::default());
    kept.push_context(context.x, context.y);
    for (x, y) in targets.x.chunks(X_NAMES.len()).zip(targets.y.chunks(channels)) {
        if !context.x.chunks(X_NAMES.len()).any(|known| known == x) {
            kept.push_target(x, y);
        }
    }
    kept
}

/// Returns the default configuration for these images. Its scaling is fixed, so that an encoded context can grow.
fn config(images: &Images) -> Config {
    let size = images.format.size;
    let axis = |(name, side): (&str, usize)| Column::new(name).fitted((0..side).map(|place| place as f64));
    let x = X_NAMES.into_iter().zip([size.height, size.width]).map(axis).collect();
    let mut config = Config::new(x, channels(images));
    (config.aggregate, config.slots, config.presence) = (Aggregate::Local, 64, false);
    (config.encoder, config.decoder) = (vec![128, 128, 192], vec![192; 3]);
    // With a low floor on the standard deviation, the likelihood is won on flat background and shapes are neglected.
    config.floor = 0.4;
    config.context_sizes = Some([0, size.pixels().min(MOST_CONTEXT)]);
    config.series = vec!["image".into()];
    config
}

/// Returns an output column for each channel, scaled by a sample of the pixels.
fn channels(images: &Images) -> Vec<Column> {
    let names: &[&str] = if images.format.channels == 1 { &["value"] } else { &["red", "green", "blue"] };
    let sample = Random::new(0, 0).choose(SCALING_PIXELS, images.bytes.len() / names.len());
    let column = |(channel, &name): (usize, &&str)| {
        let values =
            sample.iter().map(|pixel| f64::from(images.bytes[pixel * names.len() + channel]) / 255.0);
        let mut column = Column::new(name).fitted(values);
        column.range = Some([0.0, 1.0]);
        column
    };
    names.iter().enumerate().map(column).collect()
}

/// Returns the default training options. The number of steps grows with the square root of the number of images.
fn options(images: &Images) -> TrainOptions {
    let steps = ((40.0 * (images.count() as f64).sqrt()) as u64).clamp(1000, 10_000).next_multiple_of(100);
    TrainOptions { steps, rate: 5e-3, ..TrainOptions::default() }
}

fn describe(images: &Images) -> String {
    format!("{} images of {}, checksum {:08x}", images.count(), images.format, crc32fast::hash(&images.bytes))
}
