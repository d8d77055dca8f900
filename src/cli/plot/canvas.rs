//! Shapes and text at fractions of a pixel, on either of plotters' back ends.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use cnp_wgpu::printable;
use plotters::prelude::{Color, DrawingBackend, FontTransform, IntoFont, RGBColor, TextStyle, WHITE};
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// Back ends take whole coordinates, so everything is drawn this many times larger.
pub const FINE: u32 = 4;
pub const FONT: &str = "sans-serif";
/// The width of a character as a share of the text's size: enough for the wider fonts that a viewer of SVG may take.
const CHARACTER: f64 = 0.47;

/// In pixels from the top left.
pub type Point = (f64, f64);

#[derive(Clone, Copy)]
pub struct Text {
    pub size: f64,
    pub colour: RGBColor,
    pub anchor: HPos,
    /// Whether it reads upwards.
    pub turned: bool,
}

impl Text {
    pub fn width(self, text: &str) -> f64 {
        text.chars().count() as f64 * CHARACTER * self.size
    }

    /// A user's text on one line, cut to fit. XML has no place for control characters or U+FFFE and U+FFFF.
    pub fn fitted(self, text: &str, width: f64) -> String {
        let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
        let room = (width / self.width("x")) as usize;
        if text.chars().count() <= room {
            text
        } else {
            text.chars().take(room.saturating_sub(1)).chain(['…']).collect()
        }
    }
}

pub struct Canvas<B> {
    backend: B,
    vector: bool,
}

fn fine((x, y): Point) -> (i32, i32) {
    ((x * f64::from(FINE)).round() as i32, (y * f64::from(FINE)).round() as i32)
}

fn drawn(result: Result<(), impl std::fmt::Display>) -> Result<()> {
    result.map_err(|error| anyhow!("cannot draw the plot: {error}"))
}

impl<B: DrawingBackend> Canvas<B> {
    pub fn new(backend: B, vector: bool) -> Self {
        Self { backend, vector }
    }

    pub fn line(&mut self, points: &[Point], width: f64, colour: RGBColor) -> Result<()> {
        let style = colour.stroke_width(fine((width, 0.0)).0 as u32);
        let mut points: Vec<_> = points.iter().copied().map(fine).collect();
        points.dedup();
        if self.vector {
            return drawn(self.backend.draw_path(points, &style));
        }
        // The bitmap back end puts spikes on sharp corners, so it gets one piece at a time.
        points.windows(2).try_for_each(|piece| {
            drawn(self.backend.draw_path(piece.to_vec(), &style))?;
            drawn(self.backend.draw_circle(piece[1], style.stroke_width / 2, &colour, true))
        })
    }

    pub fn polygon(&mut self, points: &[Point], colour: RGBColor) -> Result<()> {
        drawn(self.backend.fill_polygon(points.iter().copied().map(fine), &colour))
    }

    pub fn rectangle(&mut self, from: Point, to: Point, colour: RGBColor) -> Result<()> {
        drawn(self.backend.draw_rect(fine(from), fine(to), &colour, true))
    }

    /// Dots within a pixel of each other are drawn once, which bounds the file's size.
    pub fn dots(&mut self, points: &[Point], radius: f64, colour: RGBColor) -> Result<()> {
        let mut taken = BTreeSet::new();
        for &point in points.iter().filter(|(x, y)| taken.insert((*x as i32, *y as i32))) {
            let (radius, rim) = fine((radius, radius + 0.75));
            if points.len() < 200 {
                drawn(self.backend.draw_circle(fine(point), rim as u32, &WHITE, true))?;
            }
            drawn(self.backend.draw_circle(fine(point), radius as u32, &colour, true))?;
        }
        Ok(())
    }

    /// `at` is half way up the text.
    pub fn text(&mut self, text: &str, at: Point, style: Text) -> Result<()> {
        let turn = if style.turned { FontTransform::Rotate270 } else { FontTransform::None };
        let font = (FONT, style.size * f64::from(FINE)).into_font().transform(turn);
        let font = TextStyle::from(font).color(&style.colour).pos(Pos::new(style.anchor, VPos::Center));
        let (x, y) = fine(at);
        // The bitmap back end sets text too high.
        let drop = if self.vector { 0 } else { fine((0.15 * style.size, 0.0)).0 };
        let (x, y) = if style.turned { (x + drop, y) } else { (x, y + drop) };
        // The built-in font is a light one; struck twice, it has the usual weight.
        (0..if self.vector { 1 } else { 2 })
            .try_for_each(|shift| drawn(self.backend.draw_text(text, &font, (x + shift, y))))
    }

    pub fn finish(mut self) -> Result<()> {
        drawn(self.backend.present())
    }
}
