//! Drawing a context and targets from an image.

use std::ops::Range;

use crate::{Episode, Random, Source};

use super::pixels::{Image, Images, Size};

/// Neighbouring pixels teach much the same, so more images with fewer targets each learn faster.
const TARGETS: usize = 32;
/// The share of draws with no context, which train the prior.
const EMPTY: f64 = 0.005;
/// The share of draws that hide a whole region, as a mask does.
const MASKED: f64 = 0.1;
/// The share of draws whose context may reach the greatest size. The rest stop at a sixth of it: small contexts are
/// both cheaper and harder.
const LARGE: f64 = 0.15;

/// Some images of a set as a [`Source`], each as likely as another.
pub struct Sampler<'a> {
    pub images: &'a Images,
    /// At least one, to draw from.
    pub chosen: Vec<usize>,
    /// The least and greatest context size.
    pub context: [usize; 2],
}

impl Sampler<'_> {
    /// Fixed episodes for validation: `count` of them, taking the images in turn.
    pub fn episodes(&self, count: usize, seed: u64) -> Vec<Episode> {
        let mut random = Random::new(seed, u64::MAX - 1);
        let images = self.chosen.iter().cycle().take(count);
        images.map(|&index| self.split(self.images.get(index), &mut random)).collect()
    }

    /// Any pixel may be a target, one in the context too: a completed image should keep what was known.
    fn split(&self, image: Image, random: &mut Random) -> Episode {
        let mut episode = Episode::default();
        let (x, y) = image.points(&self.draw_context(image.format.size, random));
        episode.push_context(&x, &y);
        let (x, y) = image.points(&random.choose(TARGETS, image.format.size.pixels()));
        episode.push_target(&x, &y);
        episode
    }

    fn draw_context(&self, size: Size, random: &mut Random) -> Vec<usize> {
        if random.chance(EMPTY) {
            return Vec::new();
        }
        let [least, most] = self.context;
        let top = if random.chance(LARGE) { most } else { (most / 6).max(least) };
        let count = random.log_integer(least, top);
        if !random.chance(MASKED) {
            return random.choose(count, size.pixels());
        }
        // Under a mask, every other pixel is usually there.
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

struct Block {
    rows: Range<usize>,
    cols: Range<usize>,
}

impl Block {
    /// One of the four halves, the bottom most often, or any rectangle.
    fn draw(Size { width, height }: Size, random: &mut Random) -> Self {
        let stretch = |side: usize, random: &mut Random| {
            let length = random.integer(side.div_ceil(5), side);
            let start = random.integer(0, side - length);
            start..start + length
        };
        let (rows, cols) = match random.integer(0, 9) {
            0..=2 => (height / 2..height, 0..width),
            3 => (0..height / 2, 0..width),
            4 => (0..height, width / 2..width),
            5 => (0..height, 0..width / 2),
            _ => (stretch(height, random), stretch(width, random)),
        };
        Self { rows, cols }
    }

    fn holds(&self, size: Size, pixel: usize) -> bool {
        self.rows.contains(&(pixel / size.width)) && self.cols.contains(&(pixel % size.width))
    }
}
