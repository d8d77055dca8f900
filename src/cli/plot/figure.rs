//! Panels of marks in the data's units, and their layout.

use anyhow::Result;
use plotters::prelude::{DrawingBackend, RGBColor, WHITE};
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, Point, Text};
use super::scale::{Scale, Tick};

pub const INK: RGBColor = RGBColor(33, 37, 41);
pub const GREY: RGBColor = RGBColor(150, 155, 160);
/// Okabe and Ito's palette, whose colours can be told apart with any colour vision.
pub const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(213, 94, 0),
    RGBColor(86, 180, 233),
    RGBColor(240, 228, 66),
];
const GRID: RGBColor = RGBColor(232, 234, 237);
const TITLE: Text = Text { size: 17.0, colour: INK, anchor: HPos::Left, is_rotated: false };
const LABEL: Text = Text { size: 14.5, colour: RGBColor(70, 75, 80), ..TITLE };
const CENTRED: Text = Text { anchor: HPos::Center, ..LABEL };
/// The height of the footnote, in pixels.
const FOOT: f64 = 26.0;

/// Returns the colour that lies `share` of the way from one colour to another.
pub fn blend(from: RGBColor, to: RGBColor, share: f64) -> RGBColor {
    let mix = |a: u8, b: u8| (f64::from(a) + share * (f64::from(b) - f64::from(a))).round() as u8;
    RGBColor(mix(from.0, to.0), mix(from.1, to.1), mix(from.2, to.2))
}

/// The geometry of a mark, in the data's units.
pub enum Shape {
    Line(Vec<Point>),
    ThinLine(Vec<Point>),
    Dots(Vec<Point>),
    /// Dots that are small enough to leave a map visible.
    SmallDots(Vec<Point>),
    /// The region between a lower and an upper line.
    Band(Vec<Point>, Vec<Point>),
    /// A rectangle by two corners.
    Cell(Point, Point),
    /// Only an entry in the legend.
    Swatch,
}

/// One coloured shape in a panel.
pub struct Mark {
    pub shape: Shape,
    pub colour: RGBColor,
    /// The mark's entry in the legend. An empty label gives no entry.
    pub label: String,
}

impl Mark {
    pub fn new(shape: Shape, colour: RGBColor, label: impl Into<String>) -> Self {
        Self { shape, colour, label: label.into() }
    }
}

/// One pair of axes with its marks.
pub struct Panel {
    pub title: String,
    pub x: Scale,
    pub y: Scale,
    /// The marks, from back to front.
    pub marks: Vec<Mark>,
    /// The plotting area's height over its width, if that matters.
    pub aspect: Option<f64>,
}

/// A grid of panels, filled row by row.
pub struct Figure {
    pub panels: Vec<Panel>,
    pub columns: usize,
    /// The width and height of each panel, in pixels.
    pub panel_size: [f64; 2],
    /// A line of text below the panels, which may be empty.
    pub footnote: String,
}

impl Figure {
    /// Returns the width and height of the whole figure, in pixels.
    pub fn size(&self) -> [u32; 2] {
        let ([width, height], rows) = (self.panel_size, self.panels.len().div_ceil(self.columns).max(1));
        let foot = if self.footnote.is_empty() { 0.0 } else { FOOT };
        [width * self.columns as f64, height * rows as f64 + foot].map(|side| side as u32)
    }

    pub(super) fn draw<B: DrawingBackend>(&self, mut canvas: Canvas<B>) -> Result<()> {
        let ([width, height], [all_width, all_height]) = (self.panel_size, self.size().map(f64::from));
        canvas.rectangle((0.0, 0.0), (all_width, all_height), WHITE)?;
        for (index, panel) in self.panels.iter().enumerate() {
            let corner = (width * (index % self.columns) as f64, height * (index / self.columns) as f64);
            panel.draw(&mut canvas, corner, self.panel_size)?;
        }
        if !self.footnote.is_empty() {
            canvas.text(
                &LABEL.fitted(&self.footnote, all_width - 28.0),
                (14.0, all_height - FOOT / 2.0 - 2.0),
                LABEL,
            )?;
        }
        canvas.finish()
    }
}

/// The plotting area of a panel, in pixels.
#[derive(Clone, Copy)]
struct Area {
    left: f64,
    top: f64,
    right: f64,
    bottom: f64,
}

impl Panel {
    fn draw<B: DrawingBackend>(
        &self,
        canvas: &mut Canvas<B>,
        (left, top): Point,
        [width, height]: [f64; 2],
    ) -> Result<()> {
        let y_ticks = self.y.ticks(height - 110.0, |_| 30.0);
        let widest =
            y_ticks.iter().map(|tick| LABEL.width(&tick.label)).fold(24.0, f64::max).min(width / 3.0);
        let mut area = Area {
            left: left + widest + 40.0,
            top: top + 12.0,
            right: left + width - 22.0,
            bottom: top + height - 50.0,
        };
        if !self.title.is_empty() {
            canvas.text(
                &TITLE.fitted(&self.title, area.right - area.left),
                (area.left, area.top + 8.0),
                TITLE,
            )?;
            area.top += 21.0;
        }
        area.top = self.draw_legend(canvas, area)?;
        if let Some(aspect) = self.aspect {
            let across = (area.right - area.left).min((area.bottom - area.top) / aspect);
            (area.right, area.top) = (area.left + across, area.bottom - across * aspect);
        }
        let Area { left: x0, top: y1, right: x1, bottom: y0 } = area;

        for Tick { value, label } in y_ticks {
            let y = self.place(area, (0.0, value)).1;
            canvas.line(&[(x0, y), (x1, y)], 1.0, GRID)?;
            canvas.text(&label, (x0 - 7.0, y), Text { anchor: HPos::Right, ..LABEL })?;
        }
        for Tick { value, label } in self.x.ticks(x1 - x0, |label| LABEL.width(label) + 28.0) {
            let (x, half) = (self.place(area, (value, 0.0)).0, LABEL.width(&label) / 2.0);
            canvas.line(&[(x, y1), (x, y0)], 1.0, GRID)?;
            canvas.line(&[(x, y0), (x, y0 + 4.0)], 1.0, GREY)?;
            canvas.text(&label, (x.min(left + width - half), y0 + 15.0), CENTRED)?;
        }
        self.marks.iter().try_for_each(|mark| self.draw_mark(canvas, area, mark))?;
        canvas.line(&[(x0, y1), (x0, y0), (x1, y0)], 1.0, GREY)?;
        canvas.text(&LABEL.fitted(&self.x.caption(), x1 - x0), (x0.midpoint(x1), y0 + 35.0), CENTRED)?;
        let rotated = Text { is_rotated: true, ..CENTRED };
        canvas.text(&LABEL.fitted(&self.y.caption(), y0 - y1), (left + 18.0, y0.midpoint(y1)), rotated)
    }

    /// Returns the pixel of a point in the data's units. A point outside the scales is clamped to their ends.
    fn place(&self, area: Area, (x, y): Point) -> Point {
        let (x, y) = (self.x.share(x).clamp(0.0, 1.0), self.y.share(y).clamp(0.0, 1.0));
        (area.left + x * (area.right - area.left), area.bottom - y * (area.bottom - area.top))
    }

    fn draw_mark<B: DrawingBackend>(&self, canvas: &mut Canvas<B>, area: Area, mark: &Mark) -> Result<()> {
        let placed =
            |points: &[Point]| points.iter().map(|&point| self.place(area, point)).collect::<Vec<_>>();
        match &mark.shape {
            Shape::Line(points) => {
                canvas.line(&placed(points), if points.len() > 1000 { 1.0 } else { 2.0 }, mark.colour)
            }
            Shape::ThinLine(points) => canvas.line(&placed(points), 1.0, mark.colour),
            Shape::Dots(points) => {
                let radius = (30.0 / (points.len() as f64).sqrt()).clamp(1.0, 3.5);
                canvas.dots(&placed(points), radius, mark.colour)
            }
            Shape::SmallDots(points) => canvas.dots(
                &placed(points),
                (18.0 / (points.len() as f64).sqrt()).clamp(0.7, 2.2),
                mark.colour,
            ),
            Shape::Band(lower, upper) => {
                let outline: Vec<Point> = lower.iter().chain(upper.iter().rev()).copied().collect();
                canvas.polygon(&placed(&outline), mark.colour)
            }
            Shape::Cell(lower, upper) => {
                let ((left, bottom), (right, top)) = (self.place(area, *lower), self.place(area, *upper));
                // Cells overlap their neighbours slightly, so that no seams show.
                canvas.rectangle((left, top - 0.75), (right + 0.75, bottom), mark.colour)
            }
            Shape::Swatch => Ok(()),
        }
    }

    /// Draws the legend at the top of the area, and returns the y at which the room below it starts.
    fn draw_legend<B: DrawingBackend>(&self, canvas: &mut Canvas<B>, area: Area) -> Result<f64> {
        let (mut x, mut y) = (area.right, area.top - 10.0);
        for Mark { shape, colour, label } in self.marks.iter().filter(|mark| !mark.label.is_empty()) {
            let label = LABEL.fitted(label, 130.0);
            let width = 22.0 + LABEL.width(&label);
            if x + width > area.right {
                (x, y) = (area.left, y + 18.0);
            }
            match shape {
                Shape::Line(_) => canvas.line(&[(x, y), (x + 16.0, y)], 2.0, *colour)?,
                Shape::ThinLine(_) => canvas.line(&[(x, y), (x + 16.0, y)], 1.0, *colour)?,
                Shape::Dots(_) => canvas.dots(&[(x + 10.0, y)], 3.5, *colour)?,
                _ => canvas.rectangle((x, y - 5.0), (x + 16.0, y + 5.0), *colour)?,
            }
            canvas.text(&label, (x + 21.0, y), LABEL)?;
            x += width + 10.0;
        }
        Ok(y + 15.0)
    }
}
