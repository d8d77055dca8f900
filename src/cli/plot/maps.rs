//! Predictions over the first two x columns, as panels of coloured cells.

use cnp_wgpu::{Axis, Distribution, Overview, Random};
use plotters::prelude::{RGBColor, WHITE};

use super::canvas::Point;
use super::figure::{COLOURS, GREY, INK, Mark, Panel, Shape, blend};
use super::scale::{Scale, Tick};
use super::series::Drawing;

type Ramp = [RGBColor; 4];

/// The colours from low to high values.
const VALUES: Ramp =
    [RGBColor(255, 247, 200), RGBColor(140, 210, 180), RGBColor(45, 150, 195), RGBColor(40, 70, 155)];
/// The colours from low to high probabilities.
const CHANCES: Ramp =
    [RGBColor(255, 245, 225), RGBColor(253, 190, 120), RGBColor(235, 100, 60), RGBColor(150, 20, 30)];
/// The most observed points that are drawn on any panel, and on a panel of results. More would hide the cells.
const MOST_DOTS: [usize; 2] = [1500, 300];
/// The share of the cells at each end whose values lie beyond the colour scale. Outliers would flatten the rest.
const CLIPPED: f64 = 0.02;

/// Returns the sentences that explain a map's colours and dots.
pub fn footnotes(overview: &Overview) -> Vec<String> {
    let views = || overview.views.iter();
    let clipped = views().any(|view| !view.numbers.is_empty()).then(|| {
        let kind = if views().any(|view| view.y.log) { ", on a logarithmic scale" } else { "" };
        format!("The colours span the middle {:.0}% of the cells{kind}.", 100.0 - 200.0 * CLIPPED)
    });
    let dots = match views().map(|view| view.observed_y.len()).max() {
        Some(count) if count > MOST_DOTS[0] => format!("The dots are a sample of {} readings.", MOST_DOTS[0]),
        _ => "The dots are the readings.".into(),
    };
    clipped.into_iter().chain([dots]).collect()
}

/// How values become colours.
struct Colours {
    /// The scale of the values, or of their logarithms to base 10.
    scale: Scale,
    is_log: bool,
    ramp: Ramp,
}

impl Colours {
    fn of_values(values: &[f64], is_log: bool) -> Self {
        let warped = values.iter().map(|&value| if is_log { value.log10() } else { value });
        let mut sorted = Vec::from_iter(warped.filter(|value| value.is_finite()));
        sorted.sort_by(f64::total_cmp);
        let cut = (CLIPPED * sorted.len() as f64) as usize;
        // If the middle values are all equal, only the extremes carry information, so nothing is clipped.
        let middle = Some(&sorted[cut..sorted.len() - cut]).filter(|middle| middle.first() != middle.last());
        Self {
            scale: Scale::new("", Axis::Number, middle.unwrap_or(&sorted).iter().copied(), 0.0),
            is_log,
            ramp: VALUES,
        }
    }

    fn of_chances() -> Self {
        Self { scale: Scale::new("", Axis::Number, [0.0, 1.0], 0.0), is_log: false, ramp: CHANCES }
    }

    fn of(&self, value: f64) -> RGBColor {
        let share = self.scale.share(if self.is_log { value.log10() } else { value });
        let along = share.clamp(0.0, 0.9999) * (self.ramp.len() - 1) as f64;
        blend(self.ramp[along as usize], self.ramp[along as usize + 1], along.fract())
    }

    /// Returns the legend: some round values with their colours.
    fn key(&self) -> Vec<Mark> {
        let ticks =
            if self.is_log { self.scale.logarithmic_ticks() } else { self.scale.ticks(1.0, |_| 0.16) };
        ticks
            .into_iter()
            .map(|Tick { value, label }| Mark::new(Shape::Swatch, self.of(value), label))
            .collect()
    }
}

impl Drawing<'_> {
    /// Returns the maps of one output. A number has its mean, its sd and the chance of exceeding each threshold. A
    /// class has the likeliest label and its probability.
    pub fn maps(&self) -> Vec<Panel> {
        if !self.view.y.labels.is_empty() {
            return self.class_maps().into();
        }
        let each = |of: &dyn Fn(&Distribution) -> f64| Vec::from_iter(self.view.numbers.iter().map(of));
        let mut panels = Vec::new();
        for (what, values, is_result) in [
            ("mean", each(&Distribution::mean), true),
            ("standard deviation", each(&Distribution::sd), false),
        ] {
            panels.push(self.heat_map(
                what,
                &values,
                &Colours::of_values(&values, self.view.y.log),
                is_result,
            ));
        }
        for &value in &self.overview.above {
            let chances = each(&|number| number.chance_above(value));
            panels.push(self.heat_map(
                &format!("chance above {value}"),
                &chances,
                &Colours::of_chances(),
                true,
            ));
        }
        panels
    }

    fn class_maps(&self) -> [Panel; 2] {
        let labels = &self.view.y.labels;
        let top =
            |p: &[f64]| p.iter().copied().enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        let (likeliest, chances): (Vec<usize>, Vec<f64>) = self.probabilities().map(top).unzip();
        let main = self.main_labels(labels);
        let colour = |label: &usize| {
            blend(
                WHITE,
                main.iter().position(|other| other == label).map_or(GREY, |rank| COLOURS[rank]),
                0.75,
            )
        };
        let mut key =
            Vec::from_iter(main.iter().map(|label| Mark::new(Shape::Swatch, colour(label), &labels[*label])));
        key.extend(
            (main.len() < labels.len()).then(|| Mark::new(Shape::Swatch, colour(&usize::MAX), "(others)")),
        );
        [
            self.map("likeliest label", likeliest.iter().map(colour), key, true),
            self.heat_map(
                "its probability",
                &chances,
                &Colours { ramp: VALUES, ..Colours::of_chances() },
                false,
            ),
        ]
    }

    fn heat_map(&self, what: &str, values: &[f64], colours: &Colours, is_result: bool) -> Panel {
        let key = if values.is_empty() { Vec::new() } else { colours.key() };
        self.map(what, values.iter().map(|&value| colours.of(value)), key, is_result)
    }

    /// Returns a panel with one colour for each cell. A panel that `is_result` shows the observed points only if they
    /// are few.
    fn map(
        &self,
        what: &str,
        colours: impl Iterator<Item = RGBColor>,
        mut marks: Vec<Mark>,
        is_result: bool,
    ) -> Panel {
        let [dx, dy] = [0, 1].map(|column| {
            (self.view.ranges[column][1] - self.view.ranges[column][0]) / (2 * self.view.cells[column]) as f64
        });
        let cell = |(x, colour): (&[f64], _)| {
            Mark::new(Shape::Cell((x[0] - dx, x[1] - dy), (x[0] + dx, x[1] + dy)), colour, "")
        };
        marks.extend(self.view.at.chunks(self.view.ranges.len()).zip(colours).map(cell));
        let mut dots: Vec<Point> = self.context().map(|(x, _)| (x[0], x[1])).collect();
        if !is_result || dots.len() <= MOST_DOTS[1] {
            if dots.len() > MOST_DOTS[0] {
                dots = Random::new(0, 0)
                    .choose(MOST_DOTS[0], dots.len())
                    .into_iter()
                    .map(|point| dots[point])
                    .collect();
            }
            marks.push(Mark::new(Shape::SmallDots(dots), INK, ""));
        }
        let series = &self.view.series;
        let title = format!("{series}{}{}: {what}", if series.is_empty() { "" } else { ", " }, self.name());
        Panel { title, x: self.scale(0, 0.0), y: self.scale(1, 0.0), marks, aspect: self.view.aspect }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_does_not_flatten_the_colours() {
        let values = Vec::from_iter((0..99).map(f64::from).chain([1e6]));
        assert_eq!(Colours::of_values(&values, false).scale.range, [2.0, 97.0]);
    }

    #[test]
    fn logarithmic_colours_have_round_labels() {
        let labels = |low: f64, high: f64| {
            Vec::from_iter(Colours::of_values(&[low, high], true).key().into_iter().map(|mark| mark.label))
                .join(" ")
        };
        assert_eq!(labels(15.0, 600.0), "20 50 100 200 500");
        assert_eq!(labels(0.005, 2000.0), "0.01 0.1 1 10 100 1000");
        assert_eq!(labels(29.0, 46.0), "30 35 40 45");
    }
}
