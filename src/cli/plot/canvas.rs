//! Shapes and text at fractions of a pixel, on either of plotters' back ends.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use cnp_wgpu::printable;
use plotters::prelude::{Color, DrawingBackend, FontTransform, IntoFont, RGBColor, TextStyle, WHITE};
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// Back ends take whole coordinates, so everything is drawn this many times larger.
pub const OVERSAMPLING: u32 = 4;
pub const FONT: &str = "sans-serif";
/// The width of a character as a share of the text's size. It allows for the wider fonts that an SVG viewer may use.
const CHARACTER: f64 = 0.47;
/// Fewer dots than this each get a white rim.
const RIMMED_DOTS: usize = 200;

/// An x and a y. On a canvas they are pixels from the top left, and in a figure the data's units.
pub type Point = (f64, f64);

/// A style of text.
#[derive(Clone, Copy)]
pub struct Text {
    pub size: f64,
    pub colour: RGBColor,
    pub anchor: HPos,
    /// Whether it reads upwards.
    pub is_rotated: bool,
}

impl Text {
    /// Returns an estimate of the text's width in pixels.
    pub fn width(self, text: &str) -> f64 {
        text.chars().count() as f64 * CHARACTER * self.size
    }

    /// Returns a user's text on one line, cut to fit the width. It replaces control characters, U+FFFE and U+FFFF,
    /// which XML does not allow.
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

/// A back end of plotters that takes fractional coordinates.
pub struct Canvas<B> {
    backend: B,
    /// Whether it writes SVG, and not a bitmap.
    vector: bool,
}

fn oversampled((x, y): Point) -> (i32, i32) {
    ((x * f64::from(OVERSAMPLING)).round() as i32, (y * f64::from(OVERSAMPLING)).round() as i32)
}

fn drawn(result: Result<(), impl std::fmt::Display>) -> Result<()> {
    result.map_err(|error| anyhow!("cannot draw the plot: {error}"))
}

impl<B: DrawingBackend> Canvas<B> {
    pub fn new(backend: B, vector: bool) -> Self {
        Self { backend, vector }
    }

    pub fn line(&mut self, points: &[Point], width: f64, colour: RGBColor) -> Result<()> {
        let style = colour.stroke_width(oversampled((width, 0.0)).0 as u32);
        let mut points: Vec<_> = points.iter().copied().map(oversampled).collect();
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
        drawn(self.backend.fill_polygon(points.iter().copied().map(oversampled), &colour))
    }

    pub fn rectangle(&mut self, from: Point, to: Point, colour: RGBColor) -> Result<()> {
        drawn(self.backend.draw_rect(oversampled(from), oversampled(to), &colour, true))
    }

    /// Draws a dot at each point. Points in the same pixel are drawn once, which bounds the file's size.
    pub fn dots(&mut self, points: &[Point], radius: f64, colour: RGBColor) -> Result<()> {
        let mut taken = BTreeSet::new();
        for &point in points.iter().filter(|(x, y)| taken.insert((*x as i32, *y as i32))) {
            let (radius, rim) = oversampled((radius, radius + 0.75));
            if points.len() < RIMMED_DOTS {
                drawn(self.backend.draw_circle(oversampled(point), rim as u32, &WHITE, true))?;
            }
            drawn(self.backend.draw_circle(oversampled(point), radius as u32, &colour, true))?;
        }
        Ok(())
    }

    /// Draws text that is vertically centred on `at`.
    pub fn text(&mut self, text: &str, at: Point, style: Text) -> Result<()> {
        let turn = if style.is_rotated { FontTransform::Rotate270 } else { FontTransform::None };
        let font = (FONT, style.size * f64::from(OVERSAMPLING)).into_font().transform(turn);
        let font = TextStyle::from(font).color(&style.colour).pos(Pos::new(style.anchor, VPos::Center));
        let (x, y) = oversampled(at);
        // The bitmap back end sets text too high.
        let drop = if self.vector { 0 } else { oversampled((0.15 * style.size, 0.0)).0 };
        let (x, y) = if style.is_rotated { (x + drop, y) } else { (x, y + drop) };
        // The built-in font is a light one, so a bitmap draws it twice to get the usual weight.
        (0..if self.vector { 1 } else { 2 })
            .try_for_each(|shift| drawn(self.backend.draw_text(text, &font, (x + shift, y))))
    }

    pub fn finish(mut self) -> Result<()> {
        drawn(self.backend.present())
    }
}
