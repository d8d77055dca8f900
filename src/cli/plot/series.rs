//! The picture of predictions: a panel for each series and output.

use cnp_wgpu::{Axis, Distribution, Overview, View};
use plotters::prelude::{RGBColor, WHITE};

use super::canvas::Point;
use super::figure::{COLOURS, Figure, GREY, INK, Mark, Panel, Shape, blend};
use super::maps;
use super::scale::Scale;

/// Each band's name, the share of values below it, and how deep its colour is.
const BANDS: [(&str, f64, f64); 2] = [("90% band", 0.05, 0.17), ("50% band", 0.25, 0.33)];

/// Returns the figure of a verb's overview: curves for one x column, and maps for more.
pub fn predictions(overview: &Overview) -> Figure {
    let mapped = overview.x.len() > 1;
    let each = if mapped || !overview.above.is_empty() { 2 } else { 1 };
    let ([shown_series, series], [shown_outputs, outputs]) = (overview.series, overview.outputs);
    let mut panels = Vec::new();
    for view in &overview.views {
        let drawing = Drawing { overview, view };
        match &view.y.labels[..] {
            _ if mapped => panels.extend(drawing.maps()),
            [] => panels.extend([drawing.curve()].into_iter().chain(drawing.chances())),
            labels => panels.push(drawing.classes(labels)),
        }
    }
    let long = overview.windowed || shown_series == 1;
    let columns = match each * shown_outputs {
        _ if mapped && overview.above.len() == 1 => 3,
        _ if mapped => 2,
        _ if long && panels.len() <= 4 => 1,
        row @ 2..=4 if !long => row,
        _ if long || panels.len() <= 4 => 2,
        _ => 3,
    };
    let panel_size = match columns {
        _ if mapped => overview
            .views
            .first()
            .and_then(|view| view.aspect)
            .map_or([470.0, 430.0], |aspect| [580.0, 130.0 + (480.0 * aspect).min(560.0)]),
        1 => [900.0, if panels.len() > 1 { 290.0 } else { 400.0 }],
        2 => [540.0, 300.0],
        _ => [430.0, 290.0],
    };
    let cut = [(shown_series, series, "series"), (shown_outputs, outputs, "outputs")].into_iter();
    let notes = cut
        .filter(|(some, all, _)| some < all)
        .map(|(some, all, what)| format!("The first {some} of {all} {what}."));
    let held =
        (overview.x.len() > 2).then(|| "Further x columns are held at the middle of their range.".into());
    let crowded = match overview.excerpt {
        true => Some("The stretch around the longest gap.".into()),
        false => overview
            .crowded
            .then(|| "For a closer look, give `cnp predict` a shorter range with --grid.".into()),
    };
    let of_maps = if mapped { maps::footnotes(overview) } else { Vec::new() };
    Figure {
        panels,
        columns,
        panel_size,
        footnote: notes.chain(held).chain(crowded).chain(of_maps).collect::<Vec<_>>().join(" "),
    }
}

/// One output of one series, to be drawn.
pub(super) struct Drawing<'a> {
    pub overview: &'a Overview,
    pub view: &'a View,
}

impl Drawing<'_> {
    pub fn name(&self) -> &str {
        &self.view.y.name
    }

    /// Returns the scale of one x column.
    pub fn scale(&self, column: usize, margin: f64) -> Scale {
        let x = &self.overview.x[column];
        Scale::new(&x.name, x.axis, self.view.ranges[column], margin)
    }

    /// Returns the x and the value of each observed point.
    pub fn context(&self) -> impl Iterator<Item = (&[f64], f64)> {
        self.view.observed_x.chunks(self.overview.x.len()).zip(self.view.observed_y.iter().copied())
    }

    /// Returns the probability of each label at each target.
    pub fn probabilities(&self) -> impl Iterator<Item = &[f64]> {
        self.view.probabilities.chunks(self.view.y.labels.len())
    }

    fn line(&self, values: impl Iterator<Item = f64>) -> Vec<Point> {
        self.view.at.iter().copied().zip(values).collect()
    }

    /// Returns the panel of a number: its bands, its mean, any samples and thresholds, and the observed points.
    fn curve(&self) -> Panel {
        let View { numbers, samples, .. } = self.view;
        let quantile = |share: f64| self.line(numbers.iter().map(|number| number.quantile(share)));
        let bands = BANDS.map(|(_, below, _)| [quantile(below), quantile(1.0 - below)]);
        let (mean, dots) = (
            self.line(numbers.iter().map(Distribution::mean)),
            self.context().map(|(x, y)| (x[0], y)).collect(),
        );
        let points = bands[0].iter().chain([&mean, &dots]).chain(samples).flatten();
        let y = Scale::new(self.name(), Axis::Number, points.map(|&(_, y)| y).filter(|y| !y.is_nan()), 0.05);
        // Where there is no number, the picture has a gap.
        let (mut marks, mut end) = (Vec::new(), 0);
        for run in mean.chunk_by(|a, b| a.1.is_nan() == b.1.is_nan()) {
            end += run.len();
            if !run[0].1.is_nan() {
                let (places, is_first) = (end - run.len()..end, marks.is_empty());
                let named = |label| if is_first { label } else { "" };
                for ((label, _, depth), [lower, upper]) in BANDS.into_iter().zip(&bands) {
                    let band = Shape::Band(lower[places.clone()].into(), upper[places.clone()].into());
                    marks.push(Mark::new(band, blend(WHITE, COLOURS[0], depth), named(label)));
                }
                marks.push(Mark::new(Shape::Line(run.into()), COLOURS[0], named("mean")));
            }
        }
        for (index, line) in samples.iter().enumerate() {
            let label = if index == 0 { "samples" } else { "" };
            marks.push(Mark::new(Shape::ThinLine(line.clone()), COLOURS[1 + index % 4], label));
        }
        for (&value, &colour) in
            self.thresholds().filter(|(value, _)| (0.0..=1.0).contains(&y.share(**value)))
        {
            marks.push(Mark::new(
                Shape::ThinLine(self.view.ranges[0].map(|x| (x, value)).into()),
                colour,
                "",
            ));
        }
        marks.push(Mark::new(Shape::Dots(dots), INK, "observed"));
        Panel { title: self.view.series.clone(), x: self.scale(0, 0.01), y, marks, aspect: None }
    }

    fn thresholds(&self) -> impl Iterator<Item = (&f64, &RGBColor)> {
        self.overview.above.iter().zip(COLOURS[1..].iter().cycle())
    }

    /// Returns the panel of the chance of exceeding each threshold, or `None` if there is no threshold.
    fn chances(&self) -> Option<Panel> {
        let line = |(&value, &colour): (&f64, _)| {
            let chances = self.line(self.view.numbers.iter().map(|number| number.chance_above(value)));
            Mark::new(Shape::Line(chances), colour, format!("above {value}"))
        };
        let marks = Some(Vec::from_iter(self.thresholds().map(line))).filter(|marks| !marks.is_empty())?;
        let y = Scale::new(&format!("chance for {}", self.name()), Axis::Number, [0.0, 1.0], 0.02);
        Some(Panel { title: self.view.series.clone(), x: self.scale(0, 0.01), y, marks, aspect: None })
    }

    /// Returns the indices, in ascending order, of the labels that get a colour: those that are likeliest overall.
    pub fn main_labels(&self, labels: &[String]) -> Vec<usize> {
        let totals: Vec<f64> =
            (0..labels.len()).map(|label| self.probabilities().map(|p| p[label]).sum()).collect();
        let mut main: Vec<usize> = (0..labels.len()).collect();
        main.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]));
        main.truncate(COLOURS.len());
        main.sort_unstable();
        main
    }

    /// Returns the panel of a class: its probabilities stacked up to 1, and the observed labels as dots above them.
    fn classes(&self, labels: &[String]) -> Panel {
        const DOT_HEIGHT: f64 = 1.06;
        let (main, mut marks) = (self.main_labels(labels), Vec::new());
        let dots = |wanted: &dyn Fn(usize) -> bool, colour| {
            let points = self.context().filter(|(_, y)| wanted(*y as usize)).map(|(x, _)| (x[0], DOT_HEIGHT));
            Mark::new(Shape::Dots(points.collect()), colour, "")
        };
        let mut lower = self.line(std::iter::repeat(0.0));
        for (&label, colour) in main.iter().zip(COLOURS) {
            let upper =
                self.line(lower.iter().zip(self.probabilities()).map(|(below, p)| below.1 + p[label]));
            let band = Shape::Band(std::mem::replace(&mut lower, upper.clone()), upper);
            marks.extend([
                Mark::new(band, blend(WHITE, colour, 0.75), &labels[label]),
                dots(&|y| y == label, colour),
            ]);
        }
        if main.len() < labels.len() {
            let band = Shape::Band(lower, self.line(std::iter::repeat(1.0)));
            marks.extend([
                Mark::new(band, blend(WHITE, GREY, 0.5), "(others)"),
                dots(&|y| !main.contains(&y), GREY),
            ]);
        }
        let y = Scale::new(
            &format!("probability of {}", self.name()),
            Axis::Number,
            [0.0, DOT_HEIGHT + 0.04],
            0.0,
        );
        Panel { title: self.view.series.clone(), x: self.scale(0, 0.01), y, marks, aspect: None }
    }
}
