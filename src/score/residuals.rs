//! Keeps each value that was scored beside the model's prediction of it, and makes a table of them.

use std::sync::Arc;

use super::provenance::DistanceUnit;
use crate::predict::Limits;
use crate::table::{Schema, same_name};
use crate::{Axis, Column, Predictions, Result, Table};

/// The bound on a z-score, which keeps it finite where the standard deviation is 0. Leave-out predictions use the same
/// bound.
const MOST_Z: f64 = 1e9;
/// The names of the columns that follow the input's. An input column of such a name gains `_input`.
const NAMES: [&str; 13] = [
    "output",
    "draw",
    "distance",
    "origin",
    "lead",
    "truth",
    "mean",
    "sd",
    "z",
    "true_class",
    "class",
    "probability",
    "log_likelihood",
];

/// Some columns that name a series or a group, and the cells of each name.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Keys {
    pub columns: Vec<String>,
    pub cells: Vec<Vec<String>>,
}

/// What the numbers in a report and in its residuals stand for.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Legend {
    pub series: Keys,
    pub groups: Keys,
    /// The x columns, each with the name of its time zone if it has one.
    x: Vec<(Column, Option<String>)>,
    pub distance_unit: Option<DistanceUnit>,
    /// The names of the columns that distances are measured over.
    pub distance_columns: Vec<String>,
}

impl Legend {
    /// Returns a legend of the schema's series and x columns, with no groups or distances.
    pub fn of(schema: &Schema, has_series: bool) -> Self {
        let cells =
            (0..schema.names.len()).map(|series| schema.name_cells(series).map(String::from).collect());
        let columns = if has_series { schema.series.clone() } else { Vec::new() };
        let x = schema
            .x
            .iter()
            .map(|x| (x.column(), x.zone.as_ref().and_then(|zone| zone.iana_name()).map(String::from)));
        Self { series: Keys { columns, cells: cells.collect() }, x: x.collect(), ..Self::default() }
    }

    /// Returns the cells that name a series, joined by commas.
    pub fn series_name(&self, series: usize) -> String {
        self.series.cells[series].join(", ")
    }
}

/// A true value beside a summary of the model's prediction of it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outcome {
    Number {
        truth: f64,
        mean: f64,
        sd: f64,
        z: f64,
    },
    /// The true label, the likeliest one, and the probability of that.
    Class {
        truth: usize,
        likeliest: usize,
        probability: f64,
    },
}

impl Outcome {
    /// Compares the prediction of one output at one target with the truth. A distribution is first held to `limits`.
    pub fn of(predictions: &Predictions, target: usize, output: usize, truth: f64, limits: Limits) -> Self {
        if let Some(found) = predictions.distribution(target, output).map(|found| found.within(limits)) {
            // The sd is 0 where a whole distribution lies on a bound.
            let error = found.near(truth) - found.mean();
            let z = if error == 0.0 { 0.0 } else { (error / found.sd()).clamp(-MOST_Z, MOST_Z) };
            return Self::Number { truth, mean: found.mean(), sd: found.sd(), z };
        }
        let probabilities =
            predictions.probabilities(target, output).unwrap_or_default().iter().copied().enumerate();
        let (likeliest, probability) =
            probabilities.min_by(|(_, a), (_, b)| b.total_cmp(a)).unwrap_or_default();
        Self::Class { truth: truth as usize, likeliest, probability }
    }
}

/// One scored value, and where it comes from. [`Provenance`](super::provenance::Provenance) explains the fields.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Residual {
    pub series: usize,
    pub group: Option<usize>,
    pub draw: usize,
    pub distance: Option<f64>,
    pub origin_and_lead: Option<(f64, usize)>,
    pub outcome: Outcome,
    pub log_likelihood: f64,
}

/// The residuals of one output.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Residuals {
    pub legend: Arc<Legend>,
    pub output: String,
    /// The output's labels if it is a class. A number has none.
    pub labels: Vec<String>,
    pub rows: Vec<Residual>,
    /// The x of each residual, as `[rows, x columns]`.
    pub x: Vec<f64>,
}

/// One row of the table: its output, its x and its residual.
type Row<'a> = (&'a Residuals, &'a [f64], &'a Residual);

/// Returns a table with a row for each residual of these outputs. It has no columns if there are no residuals.
pub fn table(outputs: &[&Residuals]) -> Result<Table> {
    let Some(Residuals { legend, .. }) = outputs.iter().find(|output| !output.rows.is_empty()) else {
        return Ok(Table::new());
    };
    let rows = Vec::from_iter(outputs.iter().flat_map(|&output| {
        output.x.chunks(legend.x.len()).zip(&output.rows).map(move |(x, residual)| (output, x, residual))
    }));
    let residuals = || rows.iter().map(|&(.., residual)| residual);
    let mut table =
        inputs(legend, &rows)?.with_text("output", rows.iter().map(|(output, ..)| &output.output))?;

    let forecasts = Vec::from_iter(residuals().filter_map(|residual| residual.origin_and_lead));
    table = if forecasts.is_empty() {
        table
            .with_numbers("draw", residuals().map(|residual| (residual.draw + 1) as f64))?
            .with_numbers("distance", residuals().map(|residual| residual.distance.unwrap_or(f64::NAN)))?
    } else {
        with_x(table, "origin", &legend.x[0], forecasts.iter().map(|&(origin, _)| origin))?
            .with_numbers("lead", forecasts.iter().map(|&(_, lead)| lead as f64))?
    };
    if outputs.iter().any(|output| output.labels.is_empty()) {
        let numbers = residuals().map(|residual| match residual.outcome {
            Outcome::Number { truth, mean, sd, z } => [truth, mean, sd, z],
            Outcome::Class { .. } => [f64::NAN; 4],
        });
        for (index, name) in ["truth", "mean", "sd", "z"].into_iter().enumerate() {
            table = table.with_numbers(name, numbers.clone().map(|numbers| numbers[index]))?;
        }
    }
    if outputs.iter().any(|output| !output.labels.is_empty()) {
        let classes = rows.iter().map(|(Residuals { labels, .. }, _, residual)| match residual.outcome {
            Outcome::Class { truth, likeliest, probability } => {
                (&*labels[truth], &*labels[likeliest], probability)
            }
            Outcome::Number { .. } => ("", "", f64::NAN),
        });
        table = table
            .with_text("true_class", classes.clone().map(|(truth, ..)| truth))?
            .with_text("class", classes.clone().map(|(_, likeliest, _)| likeliest))?
            .with_numbers("probability", classes.map(|(.., probability)| probability))?;
    }
    table.with_numbers("log_likelihood", residuals().map(|residual| residual.log_likelihood))
}

/// Returns the columns of the series, the groups and x, each once.
fn inputs(legend: &Legend, rows: &[Row]) -> Result<Table> {
    let unreserved = |name: &str| if NAMES.contains(&name) { format!("{name}_input") } else { name.into() };
    let mut table = Table::new();
    for (index, name) in legend.series.columns.iter().enumerate() {
        // A file of observed points may lack the series columns, and its one name then has a single cell.
        let cell =
            |(.., residual): &Row| legend.series.cells[residual.series].get(index).map_or("", String::as_str);
        table = table.with_text(unreserved(name), rows.iter().map(cell))?;
    }
    for (index, name) in legend.groups.columns.iter().enumerate() {
        let others = legend.series.columns.iter().chain(&legend.groups.columns[..index]);
        if !others.chain(legend.x.iter().map(|(x, _)| &x.name)).any(|other| same_name(other, name)) {
            let cell =
                |(.., residual): &Row| residual.group.map_or("", |group| &legend.groups.cells[group][index]);
            table = table.with_text(unreserved(name), rows.iter().map(cell))?;
        }
    }
    let mut first = 0;
    for levels in legend.x.chunk_by(|(a, _), (b, _)| a.same_category(b)) {
        let (name, cells) = (unreserved(&levels[0].0.name), rows.iter().map(|(_, x, _)| &x[first..]));
        table = if levels[0].0.level.is_some() {
            let label = |x: &[f64]| levels.iter().zip(x).find(|(_, x)| **x == 1.0)?.0.0.level.clone();
            table.with_text(name, cells.map(|x| label(x).unwrap_or_default()))?
        } else {
            with_x(table, &name, &levels[0], cells.map(|x| x[0]))?
        };
        first += levels.len();
    }
    Ok(table)
}

/// Appends values of an x column, as numbers or as times in its zone.
fn with_x(
    table: Table,
    name: &str,
    (column, zone): &(Column, Option<String>),
    values: impl Iterator<Item = f64>,
) -> Result<Table> {
    match (column.axis, zone) {
        #[cfg(feature = "zones")]
        (Axis::Date { .. }, Some(zone)) => table.with_zoned_times(name, values, zone),
        (Axis::Number, _) => table.with_numbers(name, values),
        (axis, _) => table.with_times(name, values, axis),
    }
}
