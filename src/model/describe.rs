//! What a model takes and gives, in words.

use std::fmt;

use super::{Aggregate, Axis, Column, DATA_NOTE, Model, Scaling};
use crate::text::{listed, printable, quoted};

impl fmt::Display for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let config = self.config();
        let mut facts =
            vec![("series", if config.series.is_empty() { "none".into() } else { listed(&config.series) })];
        for (index, inputs) in config.x.chunk_by(Column::same_category).enumerate() {
            let (column, axis) = (&inputs[0], inputs[0].axis);
            facts.push(match config.window {
                Some(window) if index == 0 => {
                    let length = axis.format_length(window);
                    ("x", format!("{}: {}, in windows of {length}", quoted(&column.name), axis.plural()))
                }
                _ if column.level.is_some() => {
                    let labels = listed(inputs.iter().flat_map(|input| &input.level));
                    ("x", format!("{}: categories {labels}", quoted(&column.name)))
                }
                _ => ("x", describe(column, axis)),
            });
        }
        facts.extend(config.y.iter().map(|column| ("y", describe(column, Axis::Number))));
        facts.extend(config.sphere.map(|both| ("sphere", listed(both.map(|column| &config.x[column].name)))));
        if !config.na.is_empty() {
            facts.push(("missing", listed(&config.na)));
        }
        let aggregate = match config.aggregate {
            Aggregate::Local => format!("local mean, {} slots in a group", config.slots),
            Aggregate::Mean => "mean".into(),
            Aggregate::Neighbours => format!("neighbours, up to {}", config.neighbours),
        };
        let scaling = match config.scaling {
            Scaling::Fixed if config.aggregate == Aggregate::Neighbours => {
                "fixed, but a context cannot grow, and is encoded again"
            }
            _ if config.takes_any_columns() => {
                "from the context, so any units and 1 to 16 x columns work: a context cannot grow, and is encoded again"
            }
            Scaling::Fixed => "fixed: a context can grow and merge",
            Scaling::Centred => "centred on the context: a context cannot grow, and is encoded again",
            Scaling::Context => {
                "from the context, so any units work: a context cannot grow, and is encoded again"
            }
        };
        facts.extend([
            ("aggregate", aggregate),
            ("scaling", scaling.into()),
            ("encoder", format!("{:?}", config.encoder)),
            ("decoder", format!("{:?} and the head", config.decoder)),
            ("parameters", self.parameter_count().to_string()),
            ("floor", config.floor.to_string()),
        ]);
        facts.extend(
            config
                .context_sizes
                .map(|[least, most]| ("context", format!("{least} to {most} points in training"))),
        );
        facts.extend(config.notes.get(DATA_NOTE).map(|data| ("trained on", printable(data))));
        facts.retain(|(label, _)| *label != "encoder" || !config.encoder.is_empty());
        facts.extend(
            (config.mixture > 1).then(|| ("head", format!("a mixture of {} Gaussians", config.mixture))),
        );
        let lines: Vec<String> = facts.iter().map(|(label, fact)| format!("{label:<11} {fact}")).collect();
        formatter.write_str(&lines.join("\n"))
    }
}

fn describe(column: &Column, axis: Axis) -> String {
    let name = quoted(&column.name);
    if column.is_class() {
        return format!("{name}: classes {}", listed(&column.labels));
    }
    let range = column.range.map(|range| format!(" from {}", axis.format_range(range))).unwrap_or_default();
    format!("{name}: {}{range}{}", axis.plural(), if column.log { ", modelled as logarithms" } else { "" })
}
