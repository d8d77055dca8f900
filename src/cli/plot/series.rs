//! The picture of predictions: a panel for each series and output, from a fine grid of its own.

use anyhow::Result;
use cnp_wgpu::{Config, Normal, Predictor};
use plotters::prelude::{RGBColor, WHITE};

use super::canvas::Point;
use super::figure::{COLOURS, Figure, GREY, INK, Mark, Panel, Shape, blend};
use super::scale::{Scale, extent};
use crate::cli::observed::{Observed, Predicted};
use crate::cli::table::{Axis, Names, Rows, Schema, YKind};

const MOST_PANELS: usize = 12;
/// The least and most places along a curve, and the cells along each side of a map.
const CURVE_PLACES: [usize; 2] = [400, 4000];
const MAP_CELLS: usize = 60;
/// A series with more points is shown only where its targets are.
const LONG_SERIES: usize = 1000;
/// Each band's name, its half-width in standard deviations, and how deep its colour is.
const BANDS: [(&str, f64, f64); 2] =
    [("90% band", 1.644_853_626_951_472_7, 0.17), ("50% band", 0.674_489_750_196_081_7, 0.33)];
/// From low to high values on a map.
const RAMP: [RGBColor; 4] =
    [RGBColor(255, 247, 200), RGBColor(140, 210, 180), RGBColor(45, 150, 195), RGBColor(40, 70, 155)];

/// What a command was given.
pub struct Scene<'a> {
    pub schema: &'a Schema,
    pub observed: &'a Observed,
    pub targets: &'a Rows,
}

/// One output of one series, predicted on a grid.
struct View<'a> {
    scene: &'a Scene<'a>,
    series: usize,
    output: usize,
    ranges: &'a [[f64; 2]],
    grid: &'a Rows,
    predicted: &'a Predicted,
}

impl Scene<'_> {
    /// `curves(series, output)` gives any further lines to draw, where there is one x column.
    pub fn figure(
        &self,
        predictor: &mut Predictor,
        curves: &dyn Fn(usize, usize) -> Vec<Vec<Point>>,
    ) -> Result<Figure> {
        let (mapped, outputs) = (self.schema.x.len() > 1, self.schema.y.len());
        let each = if mapped { 2 } else { 1 };
        let mut is_target = vec![false; self.schema.names.len()];
        self.targets.series.iter().for_each(|&series| is_target[series as usize] = true);
        let all: Vec<usize> = (0..is_target.len()).filter(|&series| is_target[series]).collect();
        let shown_outputs = outputs.min(MOST_PANELS / each);
        let shown = &all[..all.len().min(MOST_PANELS / each / shown_outputs)];

        let (mut panels, mut crowded) = (Vec::new(), false);
        for &series in shown {
            let ranges = self.ranges(predictor.model().config(), series);
            let grid = self.grid(series, &ranges);
            crowded |= grid.len() > CURVE_PLACES[1];
            let predicted = self.observed.predict(predictor, &grid, 0..grid.len())?;
            for output in 0..shown_outputs {
                let view =
                    View { scene: self, series, output, ranges: &ranges, grid: &grid, predicted: &predicted };
                match &self.schema.y[output].kind {
                    _ if mapped => panels.extend(view.maps()),
                    YKind::Class(labels) => panels.push(view.classes(labels)),
                    _ => panels.push(view.curve(curves(series, output))),
                }
            }
        }
        let long = self.observed.window.is_some() || shown.len() == 1;
        let columns = match each * shown_outputs {
            _ if mapped => 2,
            _ if long && panels.len() <= 4 => 1,
            row @ 2..=4 if !long => row,
            _ if long || panels.len() <= 4 => 2,
            _ => 3,
        };
        let panel_size = match columns {
            _ if mapped => [470.0, 430.0],
            1 => [900.0, if panels.len() > 1 { 290.0 } else { 400.0 }],
            2 => [540.0, 300.0],
            _ => [430.0, 290.0],
        };
        let cut = [(shown.len(), all.len(), "series"), (shown_outputs, outputs, "outputs")].into_iter();
        let notes = cut
            .filter(|(some, all, _)| some < all)
            .map(|(some, all, what)| format!("The first {some} of {all} {what}."));
        let held = (self.schema.x.len() > 2)
            .then(|| "Further x columns are held at the middle of their range.".into());
        let crowded = crowded.then(|| "For a closer look, give a shorter range with --grid.".into());
        Ok(Figure {
            panels,
            columns,
            panel_size,
            footnote: notes.chain(held).chain(crowded).collect::<Vec<_>>().join(" "),
        })
    }

    /// For each x column, that of the series' targets and context; where that is one place, that of training too.
    fn ranges(&self, config: &Config, series: usize) -> Vec<[f64; 2]> {
        let (context, columns) = (self.observed.series(series).x, self.targets.x_dim);
        let long = self.observed.window.is_some() || context.len() / columns > LONG_SERIES;
        let range = |column: usize| {
            let rows = (0..self.targets.len()).filter(|&row| self.targets.series[row] as usize == series);
            let own = extent(rows.map(|row| self.targets.x(row)[column])).unwrap_or_default();
            let with = |range: [f64; 2], more: &mut dyn Iterator<Item = f64>| {
                extent(more.chain(range)).unwrap_or(range)
            };
            let both = with(own, &mut context.iter().copied().skip(column).step_by(columns));
            let trained = with(both, &mut config.x[column].range.into_iter().flatten().filter(|_| !long));
            let wide =
                [own, both, trained].into_iter().skip(usize::from(!long)).find(|[low, high]| low < high);
            wide.unwrap_or([own[0] - config.x[column].spread, own[0] + config.x[column].spread])
        };
        (0..columns).map(range).collect()
    }

    /// Even places along one x column, or the middles of a map's cells.
    fn grid(&self, series: usize, ranges: &[[f64; 2]]) -> Rows {
        let along =
            |column: usize, share: f64| ranges[column][0] + share * (ranges[column][1] - ranges[column][0]);
        let mut grid = Rows::new(ranges.len(), 0);
        if let [[low, high]] = ranges {
            let inside = self.observed.series(series).x.iter().filter(|x| (low..=high).contains(x)).count();
            let places = (2 * inside).clamp(CURVE_PLACES[0], CURVE_PLACES[1]);
            grid.x.extend((0..=places).map(|place| along(0, place as f64 / places as f64)));
        } else {
            for cell in 0..MAP_CELLS * MAP_CELLS {
                let shares =
                    [cell % MAP_CELLS, cell / MAP_CELLS].map(|i| (i as f64 + 0.5) / MAP_CELLS as f64);
                grid.x.extend(
                    (0..ranges.len()).map(|column| along(column, *shares.get(column).unwrap_or(&0.5))),
                );
            }
        }
        grid.series = vec![series as u32; grid.x.len() / ranges.len()];
        grid
    }
}

impl View<'_> {
    fn name(&self) -> &str {
        &self.scene.schema.y[self.output].name
    }

    fn scale(&self, column: usize, margin: f64) -> Scale {
        let x = &self.scene.schema.x[column];
        Scale::new(&x.name, x.axis.unwrap_or(Axis::Number), self.ranges[column], margin)
    }

    /// The observed points that are in view.
    fn context(&self) -> impl Iterator<Item = (&[f64], f64)> {
        let points = self.scene.observed.series(self.series);
        let values = points.y.chunks(self.scene.schema.y.len()).map(|y| y[self.output]);
        let in_view = |x: &[f64]| x.iter().zip(self.ranges).all(|(x, [low, high])| (low..=high).contains(&x));
        points.x.chunks(self.ranges.len()).zip(values).filter(move |(x, y)| !y.is_nan() && in_view(x))
    }

    fn normals(&self) -> impl Iterator<Item = Normal> {
        (0..self.grid.len()).filter_map(|row| self.predicted.number(row, self.output))
    }

    fn probabilities(&self) -> impl Iterator<Item = &[f64]> {
        (0..self.grid.len()).filter_map(|row| self.predicted.probabilities(row, self.output))
    }

    fn line(&self, values: impl Iterator<Item = f64>) -> Vec<Point> {
        self.grid.x.iter().copied().zip(values).collect()
    }

    fn curve(&self, further: Vec<Vec<Point>>) -> Panel {
        let at = |z: f64| self.line(self.normals().map(|normal| normal.at(z)));
        let (mean, dots) =
            (self.line(self.normals().map(Normal::mean)), self.context().map(|(x, y)| (x[0], y)).collect());
        let lines = [&at(-BANDS[0].1), &at(BANDS[0].1), &mean, &dots];
        let y = Scale::new(
            self.name(),
            Axis::Number,
            lines.into_iter().chain(&further).flatten().map(|point| point.1),
            0.05,
        );
        let band = |(label, z, depth): (&str, f64, f64)| {
            Mark::new(Shape::Band(at(-z), at(z)), blend(WHITE, COLOURS[0], depth), label)
        };
        let mut marks = Vec::from(BANDS.map(band));
        marks.push(Mark::new(Shape::Line(mean), COLOURS[0], "mean"));
        for (index, line) in further.into_iter().enumerate() {
            marks.push(Mark::new(
                Shape::ThinLine(line),
                COLOURS[1 + index % 4],
                if index == 0 { "samples" } else { "" },
            ));
        }
        marks.push(Mark::new(Shape::Dots(dots), INK, "observed"));
        Panel { title: self.scene.schema.name(self.series), x: self.scale(0, 0.01), y, marks }
    }

    /// The labels that get a colour of their own, in order: those likeliest overall.
    fn main_labels(&self, labels: &Names) -> Vec<usize> {
        let totals: Vec<f64> =
            (0..labels.len()).map(|label| self.probabilities().map(|p| p[label]).sum()).collect();
        let mut main: Vec<usize> = (0..labels.len()).collect();
        main.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]));
        main.truncate(COLOURS.len());
        main.sort_unstable();
        main
    }

    /// Probabilities stacked up to 1, and the observed labels as dots above them.
    fn classes(&self, labels: &Names) -> Panel {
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
                Mark::new(band, blend(WHITE, colour, 0.75), labels.get(label)),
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
        Panel { title: self.scene.schema.name(self.series), x: self.scale(0, 0.01), y, marks }
    }

    /// Over the first two x columns: the mean and its sd, or the likeliest label and its probability.
    fn maps(&self) -> [Panel; 2] {
        let YKind::Class(labels) = &self.scene.schema.y[self.output].kind else {
            let (means, sds) = self.normals().map(|normal| (normal.mean(), normal.sd())).unzip();
            return [self.heat_map("mean", means), self.heat_map("standard deviation", sds)];
        };
        let top =
            |p: &[f64]| p.iter().copied().enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        let ((likeliest, chances), main): ((Vec<usize>, _), _) =
            (self.probabilities().map(top).unzip(), self.main_labels(labels));
        let colour = |label: &usize| {
            blend(WHITE, main.iter().position(|own| own == label).map_or(GREY, |i| COLOURS[i]), 0.75)
        };
        let key =
            main.iter().map(|label| Mark::new(Shape::Swatch, colour(label), labels.get(*label))).collect();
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
        let key = ticks.map(|(value, label)| Mark::new(Shape::Swatch, colour(value), label)).collect();
        self.map(what, values.iter().copied().map(colour), key)
    }

    fn map(&self, what: &str, colours: impl Iterator<Item = RGBColor>, mut marks: Vec<Mark>) -> Panel {
        let [dx, dy] =
            [0, 1].map(|column| (self.ranges[column][1] - self.ranges[column][0]) / (2 * MAP_CELLS) as f64);
        let cell = |(x, colour): (&[f64], _)| {
            Mark::new(Shape::Cell((x[0] - dx, x[1] - dy), (x[0] + dx, x[1] + dy)), colour, "")
        };
        marks.extend(self.grid.x.chunks(self.ranges.len()).zip(colours).map(cell));
        marks.push(Mark::new(Shape::Dots(self.context().map(|(x, _)| (x[0], x[1])).collect()), INK, ""));
        let series = self.scene.schema.name(self.series);
        let title = format!("{series}{}{}: {what}", if series.is_empty() { "" } else { ", " }, self.name());
        Panel { title, x: self.scale(0, 0.0), y: self.scale(1, 0.0), marks }
    }
}
