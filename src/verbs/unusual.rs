//! Warnings of inputs unlike those that the model was trained on. Each kind is said once.

use super::observed::Observed;
use crate::table::{Rows, Schema};
use crate::text::quoted;
use crate::{Axis, Column, Config, Job, Scaling, WarningKind};

/// How far beyond the training range is far, as a share of that range. A model follows y further than x.
const X_SLACK: f64 = 0.25;
const Y_SLACK: f64 = 0.5;
/// With no range on record, the standardised size that is far.
const FAR: f64 = 10.0;
/// How many times the largest context in training is far larger.
const CONTEXT_SLACK: usize = 3;

pub fn warn_of(job: &mut Job, config: &Config, schema: &Schema, observed: &Observed, targets: &Rows) {
    let dataset = &observed.dataset;
    if config.scaling != Scaling::Context {
        // Within a window, the first x cannot leave its range.
        let mut columns = config.x.iter().zip(&schema.x).enumerate().skip(observed.window.is_some().into());
        let far_x = columns.find_map(|(index, (trained, x))| {
            let values = dataset.x_values(index).chain(targets.x_values(index));
            far_value(trained, X_SLACK, values, &x.name, x.axis.unwrap_or(Axis::Number))
        });
        let mut columns = config.y.iter().cycle().zip(&schema.y).enumerate();
        let far_y = columns.find_map(|(index, (trained, y))| {
            far_value(trained, Y_SLACK, dataset.y_values(index), &y.name, Axis::Number)
        });
        far_x.into_iter().chain(far_y).for_each(|message| job.warn(WarningKind::Unfamiliar, message));
    }

    let wanted = targets.present_series();
    let series = || wanted.iter().copied();
    let points = |series: usize| observed.series(series).x.len() / dataset.x_columns;
    if let (Some([_, most]), Some(largest), None) =
        (config.context_sizes, series().map(points).max(), observed.window)
        && largest > most.saturating_mul(CONTEXT_SLACK)
    {
        job.warn(WarningKind::Unfamiliar, format_args!(
            "a context of {largest} points is far larger than the {most} of training, so detail may be lost; \
             a long record needs a model trained with --window"
        ));
    }

    let mut unobserved = series().filter(|&series| points(series) == 0);
    if let Some(first) = unobserved.next() {
        let name = schema.name(first);
        let which =
            if name.is_empty() { "the series has".into() } else { format!("series {} has", quoted(&name)) };
        let others =
            Some(unobserved.count()).filter(|&count| count > 0).map(|count| format!(" (so do {count} more)"));
        job.warn(
            WarningKind::NoContext,
            format_args!("{which} no observed point and gets the prior{}", others.unwrap_or_default()),
        );
    }
}

fn far_value(
    trained: &Column,
    slack: f64,
    mut values: impl Iterator<Item = f64>,
    name: &str,
    axis: Axis,
) -> Option<String> {
    let warp = |value: f64| trained.warp(value);
    let (low, high) = match trained.range.map(|range| range.map(warp)) {
        _ if trained.is_class() => return None,
        Some([low, high]) => {
            let room = slack * (high - low).max(trained.spread);
            (low - room, high + room)
        }
        None => (trained.centre - FAR * trained.spread, trained.centre + FAR * trained.spread),
    };
    let far = values.find(|&value| warp(value) < low || warp(value) > high)?;
    let range = trained.range.map(|range| format!(" ({})", axis.format_range(range))).unwrap_or_default();
    let (name, far) = (quoted(name), axis.format(far, Axis::whole_days([far])));
    Some(format!(
        "{name} has {far}, far outside the range of the training data{range}; do not trust the band"
    ))
}
