//! What `predict`, `sample` and `suggest` start from.

use super::observed::Observed;
use super::targets::{Places, Targets};
use super::unusual;
use crate::table::{Rows, Schema};
use crate::{Job, Model, Predictor, Result, Tabular};

/// Observed rows as a model's contexts, and the places that it is asked about.
pub struct Question<'a> {
    /// Adapted to the columns.
    pub model: Model,
    pub schema: Schema,
    pub observed: Observed,
    pub targets: Places<'a>,
}

impl<'a> Question<'a> {
    /// The targets are the observed rows themselves.
    pub fn read(job: &mut Job, model: Model, mut schema: Schema, table: &'a dyn Tabular) -> Result<Self> {
        let (table, rows) = schema.read(job, table)?;
        let observed = Observed::new(job, model.config(), &schema, &table, &rows);
        Ok(Self { model, schema, observed, targets: Places::of_table(table, rows) })
    }

    /// Takes other targets than the observed rows.
    pub fn at(mut self, job: &mut Job, targets: &Targets<'a>) -> Result<Self> {
        self.targets = self.targets.replaced(job, targets, self.model.config(), &mut self.schema)?;
        Ok(self)
    }

    pub fn rows(&self) -> &Rows {
        &self.targets.rows
    }

    /// Call it once the input has proved good.
    pub fn start(&self, job: &mut Job) -> Result<Predictor> {
        let mut predictor = job.start(&self.model)?;
        unusual::warn_of(job, &mut predictor, &self.schema, &self.observed, self.rows())?;
        Ok(predictor)
    }
}
