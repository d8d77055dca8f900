//! The picture of predictions: a panel for each series and output.

use cnp_wgpu::{Axis, Distribution, Overview, Random, View};
use plotters::prelude::{RGBColor, WHITE};

use super::canvas::Point;
use super::figure::{COLOURS, Figure, GREY, INK, Mark, Panel, Shape, blend};
use super::scale::{Scale, Tick};

/// Each band's name, the share of values below it, and how deep its colour is.
const BANDS: [(&str, f64, f64); 2] = [("90% band", 0.05, 0.17), ("50% band", 0.25, 0.33)];
/// From low to high values on a map.
const RAMP: [RGBColor; 4] =
    [RGBColor(255, 247, 200), RGBColor(140, 210, 180), RGBColor(45, 150, 195), RGBColor(40, 70, 155)];
/// More points would hide a map.
const MAP_DOTS: usize = 1500;

pub fn predictions(overview: &Overview) -> Figure {
    let mapped = overview.x.len() > 1;
    let each = if mapped { 2 } else { 1 };
    let ([shown_series, series], [shown_outputs, outputs]) = (overview.series, overview.outputs);
    let mut panels = Vec::new();
    for view in &overview.views {
        let drawing = Drawing { overview, view };
        match &view.y.labels[..] {
            _ if mapped => panels.extend(drawing.maps()),
            [] => panels.push(drawing.curve()),
            labels => panels.push(drawing.classes(labels)),
        }
    }
    let long = overview.windowed || shown_series == 1;
    let columns = match each * shown_outputs {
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
    let dense = mapped && overview.views.iter().any(|view| view.observed_y.len() > MAP_DOTS);
    let dense = dense.then(|| format!("The dots are a sample of {MAP_DOTS} observed points."));
    Figure {
        panels,
        columns,
        panel_size,
        footnote: notes.chain(held).chain(crowded).chain(dense).collect::<Vec<_>>().join(" "),
    }
}

struct Drawing<'a> {
    overview: &'a Overview,
    view: &'a View,
}

impl Drawing<'_> {
    fn name(&self) -> &str {
        &self.view.y.name
    }

    fn scale(&self, column: usize, margin: f64) -> Scale {
        let x = &self.overview.x[column];
        Scale::new(&x.name, x.axis, self.view.ranges[column], margin)
    }

    fn context(&self) -> impl Iterator<Item = (&[f64], f64)> {
        self.view.observed_x.chunks(self.overview.x.len()).zip(self.view.observed_y.iter().copied())
    }

    fn probabilities(&self) -> impl Iterator<Item = &[f64]> {
        self.view.probabilities.chunks(self.view.y.labels.len())
    }

    fn line(&self, values: impl Iterator<Item = f64>) -> Vec<Point> {
        self.view.at.iter().copied().zip(values).collect()
    }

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
        marks.push(Mark::new(Shape::Dots(dots), INK, "observed"));
        Panel { title: self.view.series.clone(), x: self.scale(0, 0.01), y, marks, aspect: None }
    }

    /// The labels that get a colour of their own, in order: those likeliest overall.
    fn main_labels(&self, labels: &[String]) -> Vec<usize> {
        let totals: Vec<f64> =
            (0..labels.len()).map(|label| self.probabilities().map(|p| p[label]).sum()).collect();
        let mut main: Vec<usize> = (0..labels.len()).collect();
        main.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]));
        main.truncate(COLOURS.len());
        main.sort_unstable();
        main
    }

    /// Probabilities stacked up to 1, and the observed labels as dots above them.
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

    /// Over the first two x columns: the mean and its sd, or the likeliest label and its probability.
    fn maps(&self) -> [Panel; 2] {
        let labels @ [_, ..] = &self.view.y.labels[..] else {
            let (means, sds) = self.view.numbers.iter().map(|number| (number.mean(), number.sd())).unzip();
            return [self.heat_map("mean", means), self.heat_map("standard deviation", sds)];
        };
        let top =
            |p: &[f64]| p.iter().copied().enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        let ((likeliest, chances), main): ((Vec<usize>, _), _) =
            (self.probabilities().map(top).unzip(), self.main_labels(labels));
        let colour = |label: &usize| {
            blend(WHITE, main.iter().position(|own| own == label).map_or(GREY, |i| COLOURS[i]), 0.75)
        };
        let key = main.iter().map(|label| Mark::new(Shape::Swatch, colour(label), &labels[*label])).collect();
        [
            self.map("likeliest label", likeliest.iter().map(colour), key),
            self.heat_map("its probability", chances),
        ]
    }

    fn heat_map(&self, what: &str, values: Vec<f64>) -> Panel {
        let scale = Scale::new("", Axis::Number, values.iter().copied(), 0.0);
        let colour = |value: f64| {
            let along = scale.share(value).clamp(0.0, 0.9999) * (RAMP.len() - 1) as f64;
            blend(RAMP[along as usize], RAMP[along as usize + 1], along.fract())
        };
        let ticks = scale.ticks(1.0, |_| 0.16).into_iter();
        let key = ticks
            .filter(|_| !values.is_empty())
            .map(|Tick { value, label }| Mark::new(Shape::Swatch, colour(value), label))
            .collect();
        self.map(what, values.iter().copied().map(colour), key)
    }

    fn map(&self, what: &str, colours: impl Iterator<Item = RGBColor>, mut marks: Vec<Mark>) -> Panel {
        let [dx, dy] = [0, 1].map(|column| {
            (self.view.ranges[column][1] - self.view.ranges[column][0]) / (2 * self.view.cells[column]) as f64
        });
        let cell = |(x, colour): (&[f64], _)| {
            Mark::new(Shape::Cell((x[0] - dx, x[1] - dy), (x[0] + dx, x[1] + dy)), colour, "")
        };
        marks.extend(self.view.at.chunks(self.view.ranges.len()).zip(colours).map(cell));
        let all: Vec<Point> = self.context().map(|(x, _)| (x[0], x[1])).collect();
        let dots = Random::new(0, 0).choose(MAP_DOTS, all.len()).into_iter().map(|point| all[point]);
        marks.push(Mark::new(Shape::Dots(if all.len() > MAP_DOTS { dots.collect() } else { all }), INK, ""));
        let series = &self.view.series;
        let title = format!("{series}{}{}: {what}", if series.is_empty() { "" } else { ", " }, self.name());
        Panel { title, x: self.scale(0, 0.0), y: self.scale(1, 0.0), marks, aspect: self.view.aspect }
    }
}
