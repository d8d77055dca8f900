//! The pictures of `train` and `eval`.

use cnp_wgpu::{Axis, Calibration, Report};

use super::canvas::Point;
use super::figure::{COLOURS, Figure, GREY, INK, Mark, Panel, Shape};
use super::scale::Scale;

const MOST_PANELS: usize = 12;

/// Returns the figure of a run's training and validation losses.
pub fn losses(history: &[Report]) -> Figure {
    let curve = |loss: fn(&Report) -> Option<f64>| -> Vec<Point> {
        history.iter().filter_map(|report| Some((report.step as f64, loss(report)?))).collect()
    };
    let (training, validation) = (curve(|report| Some(report.loss)), curve(|report| report.validation));
    let x = Scale::new("step", Axis::Number, training.iter().map(|point| point.0).chain([0.0]), 0.01);
    let values = training.iter().chain(&validation).map(|point| point.1);
    let y = Scale::new("negative log-likelihood, standardised", Axis::Number, values, 0.05);
    let shape = |points: Vec<Point>| if points.len() > 1 { Shape::Line(points) } else { Shape::Dots(points) };
    let mut marks = vec![Mark::new(shape(training), COLOURS[0], "training")];
    if let Some(&best) = validation.iter().min_by(|a, b| a.1.total_cmp(&b.1)) {
        marks.push(Mark::new(shape(validation), COLOURS[1], "validation"));
        marks.push(Mark::new(Shape::Dots(vec![best]), INK, "weights kept"));
    }
    let panels = vec![Panel { title: "Loss".into(), x, y, marks, aspect: None }];
    Figure { panels, columns: 1, panel_size: [760.0, 420.0], footnote: String::new() }
}

/// Returns a figure with a panel for each output, which plots each method's stated probabilities against the observed
/// shares.
pub fn calibration(outputs: &[Calibration]) -> Figure {
    let panel = |Calibration { output, is_class, curves, .. }: &Calibration| {
        let (stated, found) = match is_class {
            true => ("probability of the likeliest label (%)", "correct (%)"),
            false => ("central band (%)", "values inside it (%)"),
        };
        let mut marks = vec![Mark::new(Shape::ThinLine(vec![(0.0, 0.0), (100.0, 100.0)]), GREY, "ideal")];
        for (index, (name, curve)) in curves.iter().enumerate().rev() {
            let points: Vec<Point> = curve.iter().map(|(x, y)| (100.0 * x, 100.0 * y)).collect();
            marks.push(Mark::new(Shape::Line(points.clone()), COLOURS[index], *name));
            marks.extend(is_class.then(|| Mark::new(Shape::Dots(points), COLOURS[index], "")));
        }
        let scale = |title| Scale::new(title, Axis::Number, [0.0, 100.0], 0.0);
        Panel { title: output.clone(), x: scale(stated), y: scale(found), marks, aspect: None }
    };
    let mut footnote = String::from("Below the diagonal, a method is too sure of itself.");
    if outputs.len() > MOST_PANELS {
        footnote += &format!(" The first {MOST_PANELS} of {} outputs are shown.", outputs.len());
    }
    let panels: Vec<Panel> = outputs.iter().take(MOST_PANELS).map(panel).collect();
    let columns = if panels.len() == 4 { 2 } else { panels.len().clamp(1, 3) };
    Figure { panels, columns, panel_size: [450.0, 440.0], footnote }
}
