//! The picture that `cnp complete` writes: a row for each image, and three panels for each context.

use anyhow::{Result, anyhow, ensure};
use cnp_wgpu::images::{Completion, Size};
use image::imageops::{self, FilterType};
use image::{Rgb, RgbImage};
use plotters::prelude::{BitMapBackend, DrawingBackend, IntoFont, RGBColor};
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::load_font;

/// Small panels are enlarged, by a whole factor, until their longer side is at least this.
const PANEL_SIDE: u32 = 112;
/// The width and height that are kept for a caption, in pixels.
const CAPTION: [u32; 2] = [96, 26];
const GAP: u32 = 4;
const GROUP_GAP: u32 = 16;
/// The most pixels in a picture, which then takes 192 MiB.
const MAX_PIXELS: u64 = 1 << 26;
/// The colour of a pixel outside the context. No grey image has it.
const UNKNOWN: [f64; 3] = [0.2, 0.4, 0.8];
/// The standard deviation that gets the brightest colour.
const GREATEST_SD: f64 = 0.4;

/// Returns an image whose pixels, numbered row by row, have these colours from 0 to 1.
fn panel(size: Size, colour: impl Fn(usize) -> [f64; 3]) -> RgbImage {
    let [width, height] = size.sides().map(|side| side as u32);
    RgbImage::from_fn(width, height, |col, row| {
        Rgb(colour((row * width + col) as usize).map(|value| (255.0 * value).round() as u8))
    })
}

fn original(completion: &Completion, pixel: usize) -> [f64; 3] {
    completion.image[pixel].map(|byte| f64::from(byte) / 255.0)
}

/// Returns the image with only the pixels of its context shown.
pub fn context(completion: &Completion) -> RgbImage {
    let kept: std::collections::HashSet<_> = completion.kept.iter().collect();
    panel(completion.size, |pixel| if kept.contains(&pixel) { original(completion, pixel) } else { UNKNOWN })
}

/// Returns the image of the predicted means.
pub fn mean(completion: &Completion) -> RgbImage {
    panel(completion.fine, |pixel| completion.mean[pixel])
}

/// Returns a heat map of the predicted standard deviations.
pub fn sd(completion: &Completion) -> RgbImage {
    panel(completion.fine, |pixel| heat(completion.sd[pixel]))
}

/// Returns the colour of a standard deviation, from black through purple and orange to pale yellow.
fn heat(sd: f64) -> [f64; 3] {
    const STOPS: [[f64; 3]; 5] =
        [[0.0, 0.0, 0.0], [0.1, 0.04, 0.22], [0.6, 0.15, 0.45], [0.97, 0.52, 0.15], [1.0, 0.97, 0.7]];
    let along = (sd / GREATEST_SD).min(1.0) * (STOPS.len() - 1) as f64;
    let below = (along as usize).min(STOPS.len() - 2);
    [0, 1, 2].map(|i| STOPS[below][i] + (STOPS[below + 1][i] - STOPS[below][i]) * (along - below as f64))
}

/// The whole picture, into which panels are drawn one by one.
pub struct Sheet {
    pub canvas: RgbImage,
    panel: [u32; 2],
}

impl Sheet {
    /// Returns a white sheet for `rows` images with `groups` contexts each. `size` is that of the predictions.
    pub fn new(size: Size, rows: usize, groups: usize) -> Result<Self> {
        let sides = size.sides().map(|side| side as u32);
        let panel = sides.map(|side| side * PANEL_SIDE.div_ceil(sides[0].max(sides[1])));
        let [width, height] = corner(panel, rows, 1 + 3 * groups);
        let width = width - u64::from(GROUP_GAP);
        ensure!(
            width.saturating_mul(height) <= MAX_PIXELS,
            "the picture would be {width}x{height}, over the limit of {} million pixels: ask for fewer images or \
             contexts, a smaller --scale, or --only",
            MAX_PIXELS / 1_000_000
        );
        Ok(Self { canvas: RgbImage::from_pixel(width as u32, height as u32, Rgb([255; 3])), panel })
    }

    /// Draws the three panels of one context. The first group also draws the original image, and the first row the
    /// captions.
    pub fn place(&mut self, row: usize, group: usize, completion: &Completion) -> Result<()> {
        if group == 0 {
            self.draw(row, 0, "image", &panel(completion.size, |pixel| original(completion, pixel)))?;
        }
        let mut panels =
            [(&*completion.name, context(completion)), ("mean", mean(completion)), ("sd", sd(completion))]
                .into_iter()
                .zip(1 + 3 * group..);
        panels.try_for_each(|((caption, panel), column)| self.draw(row, column, caption, &panel))
    }

    fn draw(&mut self, row: usize, column: usize, caption: &str, panel: &RgbImage) -> Result<()> {
        let ([left, top], [width, height]) = (corner(self.panel, row, column), self.panel);
        let enlarged = imageops::resize(panel, width, height, FilterType::Nearest);
        imageops::replace(&mut self.canvas, &enlarged, left as i64, top as i64);
        if row > 0 {
            return Ok(());
        }

        let style =
            (load_font()?, 19).into_font().color(&RGBColor(0, 0, 0)).pos(Pos::new(HPos::Left, VPos::Top));
        let sides = self.canvas.dimensions();
        BitMapBackend::with_buffer(&mut self.canvas, sides)
            .draw_text(caption, &style, (left as i32, GAP as i32))
            .map_err(|error| anyhow!("cannot draw the caption: {error}"))
    }
}

/// Returns the top left corner of a panel, in pixels.
fn corner([width, height]: [u32; 2], row: usize, column: usize) -> [u64; 2] {
    let times = |count: usize, length: u32| count as u64 * u64::from(length);
    let left =
        times(1, GAP) + times(column, width.max(CAPTION[0]) + GAP) + times(column.div_ceil(3), GROUP_GAP);
    [left, times(1, CAPTION[1]) + times(row, height + GAP)]
}
