//! The recipe for images.

use super::sampler::Sampler;
use super::{Images, X_NAMES, format_of};
use crate::error::require;
use crate::train::recipe::hold_out;
use crate::verbs::train::Run;
use crate::{Aggregate, Column, Config, Episode, Job, Random, Result, TrainOptions, TrainSettings, Trained};

/// The largest context drawn by default.
const MOST_CONTEXT: usize = 1024;
/// One or two pixels say so little that draws spent on them teach little.
const LEAST_CONTEXT: usize = 3;
const VALIDATION_EPISODES: usize = 1000;
/// More episodes than this from one held-out image say little that is new.
const EPISODES_OF_ONE: usize = 16;
/// The pixels that a channel's centre and spread are taken from.
const SCALING_PIXELS: usize = 100_000;

impl Job<'_> {
    /// Learns to complete images like these.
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
            held_out.episodes(VALIDATION_EPISODES.min(EPISODES_OF_ONE * held_out.chosen.len()), seed);
        let trained = run.fit(self, &training, &validation)?;
        let unknown: Vec<Episode> =
            validation.iter().map(|episode| without_known_targets(episode, images.format.channels)).collect();
        Ok(trained.scored(self, &training, &unknown, held_out.chosen.len()))
    }
}

/// A baseline is exact on the context's own pixels, which says nothing of how it completes an image.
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

/// Scaling stays fixed, so that a context can grow.
fn config(images: &Images) -> Config {
    let size = images.format.size;
    let axis = |(name, side): (&str, usize)| Column::new(name).fitted((0..side).map(|place| place as f64));
    let x = X_NAMES.into_iter().zip([size.height, size.width]).map(axis).collect();
    let mut config = Config::new(x, channels(images));
    (config.aggregate, config.slots, config.presence) = (Aggregate::Local, 64, false);
    (config.encoder, config.decoder) = (vec![128, 128, 192], vec![192; 3]);
    // With a low floor, the likelihood is won on flat background and the shapes are neglected.
    config.floor = 0.4;
    config.context_sizes = Some([0, size.pixels().min(MOST_CONTEXT)]);
    config.series = vec!["image".into()];
    config
}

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

fn options(images: &Images) -> TrainOptions {
    let steps = ((40.0 * (images.count() as f64).sqrt()) as u64).clamp(1000, 10_000).next_multiple_of(100);
    TrainOptions { steps, rate: 5e-3, ..TrainOptions::default() }
}

fn describe(images: &Images) -> String {
    format!("{} images of {}, checksum {:08x}", images.count(), images.format, crc32fast::hash(&images.bytes))
}
