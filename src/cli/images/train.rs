//! `cnp train --images`: the recipe for images.

use std::path::Path;

use anyhow::{Result, ensure};
use cnp_wgpu::internal::train::recipe::hold_out;
use cnp_wgpu::{Aggregate, Column, Config, Episode, Random, TrainOptions};

use super::pixels::{Images, Size};
use super::sampler::Sampler;
use super::{X_NAMES, format_of, read, read_as};
use crate::cli::eval;
use crate::cli::model::TableNote;
use crate::cli::train::Run;

/// The largest context drawn by default.
const MOST_CONTEXT: usize = 1024;
/// One or two pixels say so little that draws spent on them teach little.
const LEAST_CONTEXT: usize = 3;
const VALIDATION_EPISODES: usize = 1000;
/// More episodes than this from one held-out image say little that is new.
const EPISODES_OF_ONE: usize = 16;
/// The pixels that a channel's centre and spread are taken from.
const SCALING_PIXELS: usize = 100_000;

pub fn train(run: &Run, path: &Path, size: Option<Size>) -> Result<()> {
    let images = match &run.init {
        Some(init) => read_as(path, format_of(init.config())?)?,
        None => read::read(path, size)?.0,
    };
    ensure!(images.len() > 1, "{} is one image, and training needs many: give a folder", path.display());
    let start = run.start(config(&images), options(&images), describe(&images))?;

    let seed = start.options.seed;
    let [least, most] = start.model.config().context_sizes.unwrap_or([0, MOST_CONTEXT]);
    let context = [if least == 0 { LEAST_CONTEXT.min(most) } else { least }, most];
    let sampler = |chosen| Sampler { images: &images, chosen, context };
    let (training, held_out) = hold_out(images.len(), seed);
    let (training, held_out) = (sampler(training), sampler(held_out));
    let validation =
        held_out.episodes(VALIDATION_EPISODES.min(EPISODES_OF_ONE * held_out.chosen.len()), seed);
    let model = run.fit(start, &training, &validation)?;
    let unknown: Vec<Episode> =
        validation.iter().map(|episode| without_known_targets(episode, images.format.channels)).collect();
    eval::summarise(&run.device, &model, &training, &unknown, held_out.chosen.len())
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
    TableNote { series: vec!["image".into()], ..TableNote::default() }.store(&mut config);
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
    let mut options = TrainOptions::default();
    options.steps = ((40.0 * (images.len() as f64).sqrt()) as u64).clamp(1000, 10_000).next_multiple_of(100);
    options.rate = 5e-3;
    options
}

fn describe(images: &Images) -> String {
    let mut checksum = flate2::Crc::new();
    checksum.update(&images.bytes);
    format!("{} images of {}, checksum {:08x}", images.len(), images.format, checksum.sum())
}
