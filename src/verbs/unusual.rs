//! Warnings about inputs unlike those that the model was trained on. Each kind of warning is given once.

use super::detail::{self, LostDetail};
use super::observed::Observed;
use crate::table::{Rows, Schema};
use crate::text::quoted;
use crate::{Aggregate, Axis, Column, Job, Predictor, Result, Scaling, WarningKind};

/// An x is far if it lies beyond the training range by this share of that range.
const X_SLACK: f64 = 0.25;
/// A y is far if it lies beyond the training range by this share of that range. A model follows y further than x.
const Y_SLACK: f64 = 0.5;
/// If the model records no range, a value is far at this many spreads from the centre.
const FAR: f64 = 10.0;
/// A context is far larger than those of training at this many times the largest of them.
const CONTEXT_SLACK: usize = 3;
/// The greatest number of stretches without context that are named in warnings.
const MAX_STRETCHES: usize = 5;

/// Warns of values far outside the training range, of more detail than the model can follow, and of targets that have
/// no context.
pub fn warn_of(
    job: &mut Job,
    predictor: &mut Predictor,
    schema: &Schema,
    observed: &Observed,
    targets: &Rows,
) -> Result<()> {
    let (config, dataset) = (&predictor.model().config().clone(), &observed.dataset);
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
    let adapts = config.scaling == Scaling::Context;
    if config.aggregate != Aggregate::Neighbours && observed.window.is_none() {
        let largest = wanted
            .iter()
            .map(|&series| observed.series(series).x.len() / dataset.x_columns)
            .max()
            .unwrap_or(0);
        let remedy = if adapts {
            "use the model `general`"
        } else {
            "a long record needs a model trained with `window`"
        };
        if adapts
            && let Some(LostDetail { series, output, ratio }) = detail::lost(predictor, observed, &wanted)?
        {
            let subject = subject(schema, series, Some(output));
            job.warn(WarningKind::Unfamiliar, format_args!(
                "{subject} has more detail than this model can follow (its errors are {ratio:.1} times those of straight lines); {remedy}"
            ));
        } else if let Some([_, most]) =
            config.context_sizes.filter(|sizes| largest > sizes[1].saturating_mul(CONTEXT_SLACK))
        {
            job.warn(WarningKind::Unfamiliar, format_args!(
                "a context of {largest} points is far larger than the {most} of training, so detail may be lost; {remedy}"
            ));
        }
    }
    warn_of_no_context(job, adapts, schema, observed, &wanted);
    warn_of_empty_windows(job, adapts, schema, observed, targets);
    Ok(())
}

/// Warns of the first of the `wanted` series, or of their outputs, that has no observed point. A model that `adapts` to
/// its context has no prior in the data's units, so it then gives no prediction.
fn warn_of_no_context(job: &mut Job, adapts: bool, schema: &Schema, observed: &Observed, wanted: &[usize]) {
    let lacking = |&series: &usize| -> Vec<(usize, Option<usize>)> {
        let rows = observed.series(series).y.chunks(schema.y.len());
        let is_empty = |output: &usize| adapts && rows.clone().all(|y| y[*output].is_nan());
        let empty: Vec<_> =
            (0..schema.y.len()).filter(is_empty).map(|output| (series, Some(output))).collect();
        if rows.clone().flatten().all(|y| y.is_nan()) && (empty.len() != 1 || !schema.name(series).is_empty())
        {
            vec![(series, None)]
        } else {
            empty
        }
    };
    let mut all = wanted.iter().flat_map(lacking);
    if let Some((series, output)) = all.next() {
        let (subject, outcome) =
            (subject(schema, series, output), if adapts { "gets no prediction" } else { "gets the prior" });
        let others =
            Some(all.count()).filter(|&count| count > 0).map(|count| format!(" (so do {count} more)"));
        job.warn(
            WarningKind::NoContext,
            format_args!("{subject} has no observed point and {outcome}{}", others.unwrap_or_default()),
        );
    }
}

/// Warns of targets whose window has no reading of an output, though their series has points elsewhere.
fn warn_of_empty_windows(job: &mut Job, adapts: bool, schema: &Schema, observed: &Observed, targets: &Rows) {
    let Some(window) = observed.window else { return };
    let (axis, width, outputs) = (schema.x[0].axis.unwrap_or_default(), targets.x_dim, schema.y.len());
    let mut stretches = Vec::new();
    for members in targets.in_order() {
        let (series, x) = (targets.series[members[0]] as usize, |row: &usize| targets.x(*row)[0]);
        let points = observed.series(series);
        for output in 0..outputs {
            let values = points.x.iter().step_by(width).zip(points.y.chunks(outputs));
            let known: Vec<f64> = values.filter(|(_, y)| !y[output].is_nan()).map(|(&x, _)| x).collect();
            let lacks_context = |row: &usize| {
                let span = window.span(window.start(x(row)));
                !known
                    .get(known.partition_point(|&reading_x| reading_x < span.start))
                    .is_some_and(|reading_x| span.contains(reading_x))
            };
            let runs = members.chunk_by(|a, b| lacks_context(a) == lacks_context(b));
            let lacking = runs.filter(|run| lacks_context(&run[0]) && !points.x.is_empty());
            stretches.extend(lacking.map(|run| (series, output, [x(&run[0]), x(&run[run.len() - 1])])));
        }
    }
    let outcome = if adapts { "gets no prediction" } else { "gets only the prior" };
    for (index, &(series, output, range)) in stretches.iter().enumerate().take(MAX_STRETCHES) {
        let more = stretches.len() - MAX_STRETCHES.min(stretches.len());
        let more = if index + 1 == MAX_STRETCHES && more > 0 {
            format!(" (so do {more} more stretches)")
        } else {
            String::new()
        };
        let (subject, range) = (subject(schema, series, Some(output)), axis.format_range(range));
        job.warn(WarningKind::NoContext, format_args!(
            "from {range}, {subject} has no reading within reach of its window, and {outcome}{more}; `general` reaches further"
        ));
    }
}

/// Returns the words for a series, or for one of its outputs, as the subject of a sentence.
pub fn subject(schema: &Schema, series: usize, output: Option<usize>) -> String {
    let name = Some(schema.name(series))
        .filter(|name| !name.is_empty())
        .map(|name| format!("series {}", quoted(&name)));
    match (output.map(|output| quoted(&schema.y[output].name)), name) {
        (Some(column), Some(series)) => format!("{column} of {series}"),
        (Some(column), None) => column.to_string(),
        (None, series) => series.unwrap_or("the series".into()),
    }
}

/// Returns a warning about the first of the `values` that lies far outside a column's training range, if one does.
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
