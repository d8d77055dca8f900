//! `cnp info`: what a model takes and gives.

use std::path::Path;

use anyhow::Result;
use cnp_wgpu::{Aggregate, Column, Scaling};

use super::messages::{listed, printable, quoted};
use super::model::{self, TableNote};
use super::output::print;
use super::table::Axis;

pub fn run(path: &Path) -> Result<()> {
    let model = model::load(path)?;
    let (config, note) = (model.config(), TableNote::of(model.config())?);
    let mut facts =
        vec![("series", if note.series.is_empty() { "none".into() } else { listed(&note.series) })];
    for (index, column) in config.x.iter().enumerate() {
        let axis = note.axis(index);
        facts.push(match note.window {
            Some(window) if index == 0 => {
                let length = axis.format_length(window.length());
                ("x", format!("{}: {}, in windows of {length}", quoted(&column.name), axis.plural()))
            }
            _ => ("x", describe(column, axis)),
        });
    }
    facts.extend(config.y.iter().map(|column| ("y", describe(column, Axis::Number))));
    if !note.na.is_empty() {
        facts.push(("missing", listed(&note.na)));
    }
    let aggregate = match config.aggregate {
        Aggregate::Local => format!("local mean, {} slots in a group", config.slots),
        _ => "mean".into(),
    };
    let scaling = match config.scaling {
        Scaling::Fixed => "fixed: a context can grow and merge",
        Scaling::Centred => "centred on the context: a context cannot grow, and is encoded again",
        _ => "from the context, so any units work: a context cannot grow, and is encoded again",
    };
    facts.extend([
        ("aggregate", aggregate),
        ("scaling", scaling.into()),
        ("encoder", format!("{:?}", config.encoder)),
        ("decoder", format!("{:?} and the head", config.decoder)),
        ("parameters", model.parameter_count().to_string()),
        ("floor", config.floor.to_string()),
    ]);
    facts.extend(
        config
            .context_sizes
            .map(|[least, most]| ("context", format!("{least} to {most} points in training"))),
    );
    facts.extend(config.notes.get(super::train::DATA_NOTE).map(|data| ("trained on", printable(data))));
    let lines: Vec<String> = facts.iter().map(|(label, fact)| format!("{label:<11} {fact}")).collect();
    print(lines.join("\n"))
}

fn describe(column: &Column, axis: Axis) -> String {
    let name = quoted(&column.name);
    if column.is_class() {
        return format!("{name}: classes {}", listed(&column.labels));
    }
    let range = column.range.map(|range| format!(" from {}", axis.format_range(range))).unwrap_or_default();
    format!("{name}: {}{range}{}", axis.plural(), if column.log { ", modelled as logarithms" } else { "" })
}
