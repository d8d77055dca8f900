//! Matching a table's columns to a model's.

use super::{DateOrder, Decimal, Names, Schema, Tabular, XColumn, YColumn, YKind, categories, same_name};
use crate::error::{bail, require};
use crate::text::{listed, quoted};
use crate::{Column, Config, Job, Model, Result, Scaling};

/// Which columns of a table to use, and what its text leaves open. A trained model has its own names for its columns,
/// which hold where a list is empty. Names match whatever their letter case and spaces.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Columns {
    /// The columns that tell one series from another. A table that lacks the model's own is one series.
    pub series: Vec<String>,
    /// The inputs: numbers, dates, times of day or timestamps; beside one of those, also text, as a category.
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

    /// The names of the inputs, those of the sphere included.
    pub(crate) fn input_names(&self) -> Vec<String> {
        let x = trimmed(&self.x);
        let sphere = self.sphere.iter().flat_map(|both| trimmed(both));
        sphere.filter(|name| !x.iter().any(|own| same_name(own, name))).chain(x.clone()).collect()
    }

    /// Where the columns of the sphere stand among these inputs.
    pub(crate) fn sphere_among(&self, x: &[Column]) -> Option<[usize; 2]> {
        let place = |name: &String| x.iter().position(|own| same_name(&own.name, name)).unwrap_or_default();
        self.sphere.as_ref().map(|both| both.each_ref().map(place))
    }

    /// The model for these columns of `table`: one that takes any is set to as many as are named.
    pub(crate) fn adapt(&self, job: &Job, model: &Model, table: &dyn Tabular) -> Result<Model> {
        let (names, mut config) = (self.input_names(), model.config().clone());
        if !config.takes_any_columns() {
            require!(
                self.sphere.is_none()
                    || (config.sphere.is_some()
                        && self.sphere_among(&renamed("--x", &names, &config.x)?) == config.sphere),
                Usage,
                "--sphere needs `general`, or a model that was trained with it"
            );
            return Ok(model.clone());
        }
        if let Some(twice) =
            (1..names.len()).find(|&last| names[..last].iter().any(|name| same_name(name, &names[last])))
        {
            bail!(Usage, "--x names {} twice", quoted(&names[twice]));
        }
        if !names.is_empty() {
            let x = categories::inputs(job, table, self)?;
            let same = config.sphere.filter(|_| x.len() == config.x.len());
            (config.sphere, config.x) = (self.sphere_among(&x).or(same), x);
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
        let x = renamed("--x", &self.input_names(), &config.x)?;
        let y = renamed("--y", &self.y, &config.y)?.into_iter().map(|column| {
            let kind = match column {
                _ if column.is_class() => YKind::Class(column.labels.iter().collect()),
                _ if column.log => YKind::Positive,
                _ => YKind::Number,
            };
            YColumn { name: column.name, kind }
        });
        Ok(Schema {
            series: if self.series.is_empty() { config.series.clone() } else { trimmed(&self.series) },
            x: x.iter().map(|column| XColumn::of(column, bound)).collect(),
            helpers: Vec::new(),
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

/// The columns under these names, if there are any. A category takes one name.
fn renamed(flag: &str, names: &[String], columns: &[Column]) -> Result<Vec<Column>> {
    let groups: Vec<&[Column]> = columns.chunk_by(Column::same_category).collect();
    if names.is_empty() {
        return Ok(columns.into());
    }
    let (given, own) = (names.len(), groups.len());
    let listed = listed(groups.iter().map(|group| &group[0].name));
    require!(given == own, Usage, "{flag} names {given} columns, but the model has {own}: {listed}");
    let rename = |(group, name): (&&[Column], &String)| {
        Vec::from_iter(group.iter().map(|column| Column { name: name.trim().into(), ..column.clone() }))
    };
    Ok(groups.iter().zip(names).flat_map(rename).collect())
}
