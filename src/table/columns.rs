//! Matching a table's columns to a model's.

use super::{DateOrder, Decimal, Names, Schema, XColumn, YColumn, YKind};
use crate::error::bail;
use crate::text::listed;
use crate::{Column, Config, Result, Scaling};

/// Which columns of a table to use, and what its text leaves open. A trained model has its own names for its columns,
/// which hold where a list is empty. Names match whatever their letter case and spaces.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Columns {
    /// The columns that tell one series from another. A table that lacks the model's own is one series.
    pub series: Vec<String>,
    /// The inputs: numbers, dates, times of day or timestamps.
    pub x: Vec<String>,
    /// The outputs, whose values may be missing.
    pub y: Vec<String>,
    /// Further markers of a missing output, such as `-9999`.
    pub na: Vec<String>,
    /// The decimal mark, where text such as 1,234 leaves it open.
    pub decimal: Option<Decimal>,
    /// The order of day, month and year, where text such as 03/04/2020 leaves it open.
    pub dates: Option<DateOrder>,
}

impl Columns {
    /// These inputs and outputs.
    pub fn new(x: &[&str], y: &[&str]) -> Self {
        Self { x: trimmed(x), y: trimmed(y), ..Self::default() }
    }

    /// The same, with these series columns.
    #[must_use]
    pub fn by(self, series: &[&str]) -> Self {
        Self { series: trimmed(series), ..self }
    }

    /// How to read tables for a trained model.
    pub(crate) fn schema(&self, config: &Config) -> Result<Schema> {
        config.check_table_note()?;
        // A model that takes its scale from the context takes any kind of x.
        let bound = config.scaling != Scaling::Context || config.window.is_some();
        let x = renamed("--x", &self.x, &config.x)?.zip(&config.x);
        let y = renamed("--y", &self.y, &config.y)?.zip(&config.y).map(|(name, column)| {
            let kind = match column {
                _ if column.is_class() => YKind::Class(column.labels.iter().collect()),
                _ if column.log => YKind::Positive,
                _ => YKind::Number,
            };
            YColumn { name, kind }
        });
        Ok(Schema {
            series: if self.series.is_empty() { config.series.clone() } else { trimmed(&self.series) },
            x: x.map(|(name, column)| XColumn { name, axis: bound.then_some(column.axis) }).collect(),
            y: y.collect(),
            names: Names::default(),
            trained: true,
            series_optional: self.series.is_empty(),
            options: Self { na: [&config.na[..], &self.na].concat(), ..self.clone() },
        })
    }

    /// The same, but a model of one output takes several y columns, each on its own.
    pub(crate) fn schema_for_each_y(&self, config: &Config) -> Result<Schema> {
        if config.y.len() > 1 || self.y.len() < 2 {
            return self.schema(config);
        }
        let mut schema = Self { y: Vec::new(), ..self.clone() }.schema(config)?;
        let kind = schema.y.remove(0).kind;
        schema.y.extend(trimmed(&self.y).into_iter().map(|name| YColumn { name, kind: kind.clone() }));
        Ok(schema)
    }
}

pub fn trimmed(names: &[impl AsRef<str>]) -> Vec<String> {
    names.iter().map(|name| name.as_ref().trim().to_owned()).collect()
}

fn renamed(flag: &str, names: &[String], columns: &[Column]) -> Result<impl Iterator<Item = String> + use<>> {
    let own: Vec<String> = columns.iter().map(|column| column.name.clone()).collect();
    if !names.is_empty() && names.len() != own.len() {
        bail!(
            Usage,
            "{flag} names {} columns, but the model has {}: {}",
            names.len(),
            own.len(),
            listed(own)
        );
    }
    Ok(if names.is_empty() { own } else { trimmed(names) }.into_iter())
}
