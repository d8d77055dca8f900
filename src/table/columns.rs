//! Matching a table's columns to a model's.

use super::{DateOrder, Decimal, Names, Schema, XColumn, YColumn, YKind, same_name};
use crate::error::{bail, require};
use crate::text::{listed, quoted};
use crate::{Column, Config, Model, Result, Scaling};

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
    /// For a model of neighbours: the x columns that are longitude and latitude in degrees, so that distance is measured
    /// on the globe. They count as inputs even if `x` leaves them out.
    pub sphere: Option<[String; 2]>,
    /// Further markers of a missing output, such as `-9999`.
    pub na: Vec<String>,
    /// The decimal mark, where text such as 1,234 leaves it open.
    pub decimal: Option<Decimal>,
    /// The order of day, month and year, where text such as 03/04/2020 leaves it open.
    pub dates: Option<DateOrder>,
}

impl Columns {
    /// These inputs and outputs.
    pub fn new(x: &[impl AsRef<str>], y: &[impl AsRef<str>]) -> Self {
        Self { x: trimmed(x), y: trimmed(y), ..Self::default() }
    }

    /// The same, with these series columns.
    #[must_use]
    pub fn by(self, series: &[impl AsRef<str>]) -> Self {
        Self { series: trimmed(series), ..self }
    }

    /// The names of the inputs, and where those of the sphere stand among them.
    pub(crate) fn inputs(&self) -> (Vec<String>, Option<[usize; 2]>) {
        let mut x = trimmed(&self.x);
        let Some(sphere) = &self.sphere else { return (x, None) };
        let place = |x: &[String], name: &str| x.iter().position(|own| same_name(own, name));
        let unnamed: Vec<String> =
            trimmed(sphere).into_iter().filter(|name| place(&x, name).is_none()).collect();
        x.splice(..0, unnamed);
        let places = sphere.each_ref().map(|name| place(&x, name.trim()).unwrap_or_default());
        (x, Some(places))
    }

    /// The model for these columns: one that takes any is set to as many as are named.
    pub(crate) fn adapt(&self, model: &Model) -> Result<Model> {
        let ((x, sphere), mut config) = (self.inputs(), model.config().clone());
        if !config.takes_any_columns() {
            require!(
                sphere.is_none() || sphere == config.sphere,
                Usage,
                "--sphere needs `general`, or a model that was trained with it"
            );
            return Ok(model.clone());
        }
        if let Some(twice) = (1..x.len()).find(|&last| x[..last].iter().any(|name| same_name(name, &x[last])))
        {
            bail!(Usage, "--x names {} twice", quoted(&x[twice]));
        }
        if !x.is_empty() {
            let same = config.sphere.filter(|_| x.len() == config.x.len());
            (config.x, config.sphere) = (x.into_iter().map(Column::new).collect(), sphere.or(same));
        }
        if !self.y.is_empty() && self.y.len() != config.y.len() {
            config.y =
                trimmed(&self.y).into_iter().map(|name| Column { name, ..config.y[0].clone() }).collect();
        }
        model.with_config(config)
    }

    /// How to read tables for a trained model, which has been [adapted](Self::adapt).
    pub(crate) fn schema(&self, config: &Config) -> Result<Schema> {
        config.check_table_note()?;
        // A model that takes its scale from the context takes any kind of x.
        let bound = config.scaling != Scaling::Context || config.window.is_some();
        let x = renamed("--x", &self.inputs().0, &config.x)?.zip(&config.x);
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
