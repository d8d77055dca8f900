//! Matches a table's columns to a model's, and makes the schema that reads them.

use super::{Columns, Names, Schema, Tabular, XColumn, YColumn, YKind, categories, same_name, trimmed};
use crate::error::{bail, require};
use crate::text::{listed, quoted};
use crate::{Column, Config, Job, Model, Result, Scaling};

impl Columns {
    /// Returns the model for these columns of `table`, and the schema that reads tables for it. With `each_y`, a model
    /// of one output takes several y columns, and predicts each separately.
    pub(crate) fn fit(
        &self,
        job: &mut Job,
        model: &Model,
        table: &dyn Tabular,
        each_y: bool,
    ) -> Result<(Model, Schema)> {
        let mut columns = self.resolved(job, table, model.config().x.len() == 1)?;
        if let Some(raster) = table.raster().filter(|_| columns.y.is_empty()) {
            columns.y.clone_from(&raster.bands);
        }
        let model = columns.adapt(job, model, table)?;
        let schema =
            if each_y { columns.schema_for_each_y(model.config()) } else { columns.schema(model.config()) }?;
        Ok((model, schema))
    }

    /// Returns the indices of the longitude and the latitude among the inputs `x`, if `sphere` is set.
    pub(crate) fn sphere_among(&self, x: &[Column]) -> Option<[usize; 2]> {
        let place =
            |name: &String| x.iter().position(|input| same_name(&input.name, name)).unwrap_or_default();
        self.sphere.as_ref().map(|both| both.each_ref().map(place))
    }

    /// Returns the model for these columns of `table`. A model that takes any columns is set to as many as are named,
    /// and any other is returned unchanged.
    pub(crate) fn adapt(&self, job: &Job, model: &Model, table: &dyn Tabular) -> Result<Model> {
        let (names, mut config) = (self.input_names(), model.config().clone());
        if !config.takes_any_columns() {
            require!(
                self.sphere.is_none()
                    || (config.sphere.is_some()
                        && self.sphere_among(&renamed("`x`", &names, &config.x)?) == config.sphere),
                Usage,
                "`sphere` needs `general`, or a model that was trained with it"
            );
            return Ok(model.clone());
        }
        if let Some(twice) =
            (1..names.len()).find(|&last| names[..last].iter().any(|name| same_name(name, &names[last])))
        {
            bail!(Usage, "`x` names {} twice", quoted(&names[twice]));
        }
        if !names.is_empty() {
            let x = categories::inputs(job, table, self)?;
            let model_sphere = config.sphere.filter(|_| x.len() == config.x.len());
            (config.sphere, config.x) = (self.sphere_among(&x).or(model_sphere), x);
        }
        if !self.y.is_empty() && self.y.len() != config.y.len() {
            config.y =
                trimmed(&self.y).into_iter().map(|name| Column { name, ..config.y[0].clone() }).collect();
        }
        model.for_table(config)
    }

    /// Returns the schema that reads tables for a trained model, which has been [adapted](Self::adapt).
    pub(crate) fn schema(&self, config: &Config) -> Result<Schema> {
        config.check_table_note()?;
        // A model that takes its scale from the context takes any kind of x.
        let keeps_axis = config.scaling != Scaling::Context || config.window.is_some();
        let mut x = renamed("`x`", &self.input_names(), &config.x)?;
        if !self.input_names().is_empty() {
            x[0].parts = trimmed(&self.time);
        }
        let y = renamed("`y`", &self.y, &config.y)?.into_iter().map(|column| {
            let kind = match column {
                _ if column.is_class() => YKind::Class(column.labels.iter().collect()),
                _ if column.log => YKind::Positive,
                _ => YKind::Number,
            };
            YColumn { name: column.name, kind }
        });
        Ok(Schema {
            series: if self.series.is_empty() { config.series.clone() } else { trimmed(&self.series) },
            x: x.iter().map(|column| XColumn::of(column, keeps_axis)).collect(),
            sphere: config.sphere,
            helpers: Vec::new(),
            ignored: Vec::new(),
            suspects: Default::default(),
            sets_suspects_aside: config.takes_any_columns(),
            y: y.collect(),
            names: Names::default(),
            trained: true,
            series_optional: self.series.is_empty(),
            options: Self { na: [&config.na[..], &self.na].concat(), ..self.clone() },
        })
    }

    /// Returns a schema in which a model of one output reads all the y columns, each as that kind of output.
    fn schema_for_each_y(&self, config: &Config) -> Result<Schema> {
        if config.y.len() > 1 || self.y.len() < 2 {
            return self.schema(config);
        }
        let mut schema = Self { y: Vec::new(), ..self.clone() }.schema(config)?;
        let kind = schema.y.remove(0).kind;
        schema.y.extend(trimmed(&self.y).into_iter().map(|name| YColumn { name, kind: kind.clone() }));
        Ok(schema)
    }
}

/// Returns `columns` under the new `names`, or unchanged if there are none. All inputs of a category take one name.
fn renamed(option: &str, names: &[String], columns: &[Column]) -> Result<Vec<Column>> {
    let groups: Vec<&[Column]> = columns.chunk_by(Column::same_category).collect();
    if names.is_empty() {
        return Ok(columns.into());
    }
    let (given, expected) = (names.len(), groups.len());
    let listed = listed(groups.iter().map(|group| &group[0].name));
    require!(
        given == expected,
        Usage,
        "{option} names {given} columns, but the model has {expected}: {listed}"
    );
    let rename = |(group, name): (&&[Column], &String)| {
        Vec::from_iter(group.iter().map(|column| Column { name: name.trim().into(), ..column.clone() }))
    };
    Ok(groups.iter().zip(names).flat_map(rename).collect())
}
