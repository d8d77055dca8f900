//! Draws a context and targets from an image, for training.

use std::ops::Range;

use crate::{Episode, Random, Source};

use super::pixels::{Image, Images, Size};

/// The number of targets in an episode. Neighbouring pixels carry much the same information, so training is faster on
/// more images with fewer targets each.
const TARGETS: usize = 32;
/// The share of draws with no context, which train the prior.
const EMPTY_SHARE: f64 = 0.005;
/// The share of draws that hide a whole region, as a mask does.
const MASKED_SHARE: f64 = 0.1;
/// The share of draws whose context may reach the greatest size. The rest stop at a sixth of it: small contexts are
/// both cheaper and harder.
const LARGE_SHARE: f64 = 0.15;

/// A [`Source`] that draws uniformly from some images of a set.
pub struct Sampler<'a> {
    pub images: &'a Images,
    /// The indices of the images to draw from. There must be at least one.
    pub chosen: Vec<usize>,
    /// The least and greatest context size.
    pub context: [usize; 2],
}

impl Sampler<'_> {
    /// Returns `count` fixed episodes for validation, taking the images in turn.
    pub fn episodes(&self, count: usize, seed: u64) -> Vec<Episode> {
        let mut random = Random::new(seed, u64::MAX - 1);
        let images = self.chosen.iter().cycle().take(count);
        images.map(|&index| self.split(self.images.get(index), &mut random)).collect()
    }

    /// Draws one episode from an image. A pixel of the context may also be a target, because a completed image should
    /// keep what was known.
    fn split(&self, image: Image, random: &mut Random) -> Episode {
        let mut episode = Episode::default();
        let (x, y) = image.points(&self.draw_context(image.format.size, random));
        episode.push_context(&x, &y);
        let (x, y) = image.points(&random.choose(TARGETS, image.format.size.pixels()));
        episode.push_target(&x, &y);
        episode
    }

    /// Returns the pixels of a random context, whose size is log-uniform unless it is empty or masked.
    fn draw_context(&self, size: Size, random: &mut Random) -> Vec<usize> {
        if random.chance(EMPTY_SHARE) {
            return Vec::new();
        }
        let [least, most] = self.context;
        let top = if random.chance(LARGE_SHARE) { most } else { (most / 6).max(least) };
        let count = random.log_integer(least, top);
        if !random.chance(MASKED_SHARE) {
            return random.choose(count, size.pixels());
        }
        // A user's mask usually keeps all the remaining pixels, so most masked draws take the greatest context.
        let (hidden, count) = (Block::draw(size, random), if random.chance(0.6) { most } else { count });
        let candidates = random.choose(count.saturating_mul(4), size.pixels());
        candidates.into_iter().filter(|&pixel| !hidden.holds(size, pixel)).take(count).collect()
    }
}

impl Source for Sampler<'_> {
    fn draw(&self, random: &mut Random) -> Episode {
        self.split(self.images.get(self.chosen[random.integer(0, self.chosen.len() - 1)]), random)
    }
}

/// A rectangle of pixels that is hidden from the context.
struct Block {
    rows: Range<usize>,
    cols: Range<usize>,
}

impl Block {
    /// Draws one of the image's four halves, most often the bottom one, or else a random rectangle.
    fn draw(Size { width, height }: Size, random: &mut Random) -> Self {
        let interval = |side: usize, random: &mut Random| {
            let length = random.integer(side.div_ceil(5), side);
            let start = random.integer(0, side - length);
            start..start + length
        };
        let (rows, cols) = match random.integer(0, 9) {
            0..=2 => (height / 2..height, 0..width),
            3 => (0..height / 2, 0..width),
            4 => (0..height, width / 2..width),
            5 => (0..height, 0..width / 2),
            _ => (interval(height, random), interval(width, random)),
        };
        Self { rows, cols }
    }

    fn holds(&self, size: Size, pixel: usize) -> bool {
        self.rows.contains(&(pixel / size.width)) && self.cols.contains(&(pixel % size.width))
    }
}
