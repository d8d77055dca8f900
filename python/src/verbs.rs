//! The verbs. Each reads its keywords on the caller's thread, and then runs as a job.

use std::path::PathBuf;
use std::sync::Arc;

use cnp_wgpu::cli::output::Files;
use cnp_wgpu::cli::{history_table, plot};
use cnp_wgpu::{Job, Raster, Result, Scores, Tabular, Targets};
use pyo3::prelude::*;

use crate::call::Call;
use crate::table::Table;
use crate::{Model, exception};

/// The scores as a table, as a report and as JSON, and then the residuals.
type Report = (Table, String, String, Table);

#[derive(FromPyObject)]
pub enum Source {
    Table(Py<Table>),
    GeoTiff(PathBuf),
}

impl Source {
    fn open(&self) -> Result<Arc<dyn Tabular>> {
        Ok(match self {
            Self::Table(table) => table.get().0.clone(),
            Self::GeoTiff(path) => Arc::new(Raster::open(path)?),
        })
    }

    fn path(&self) -> Option<&PathBuf> {
        if let Self::GeoTiff(path) = self { Some(path) } else { None }
    }
}

/// Runs a verb that predicts. It is given the model, the observed rows, and the targets: those of `at`, or else the `usual` ones.
fn ask<T: Send + 'static>(
    call: &Call,
    (model, observed, at): (&Model, Source, Option<Source>),
    usual: Targets<'static>,
    verb: impl FnOnce(&mut Job, &cnp_wgpu::Model, &dyn Tabular, Targets) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let model = call.keywords.adapt(&model.0)?;
    call.run(move |job| {
        let (observed, at) = (observed.open()?, at.as_ref().map(Source::open).transpose()?);
        verb(job, &model, &*observed, at.as_deref().map_or(usual, Targets::At))
    })
}

/// Defines the function for a verb that takes targets and returns a table.
macro_rules! table_verbs {
    ($($verb:ident),*) => {$(
        #[pyfunction]
        pub fn $verb(call: Call, model: &Model, observed: Source, at: Option<Source>) -> PyResult<Table> {
            let options = call.keywords.$verb()?;
            ask(&call, (model, observed, at), options.targets.clone(), |job, model, observed, targets| {
                job.$verb(model, observed, &options.targets(targets)).map(Table::from)
            })
        }
    )*};
}
table_verbs!(predict, total, sample, suggest);

#[pyfunction]
pub fn fill(call: Call, table: Source) -> PyResult<Table> {
    let options = call.keywords.fill()?;
    call.run(move |job| job.fill(&*table.open()?, &options).map(Table::from))
}

/// Writes a file that replaces another whole or not at all. So does [`fill_geotiff`].
#[pyfunction]
pub fn predict_geotiff(
    call: Call,
    model: &Model,
    observed: Source,
    at: Option<Source>,
    path: PathBuf,
) -> PyResult<()> {
    let output = Files::reading(at.iter().filter_map(Source::path)).output(Some(&path)).map_err(exception)?;
    let (options, mut bytes) = (call.keywords.predict()?, Vec::new());
    let bytes =
        ask(&call, (model, observed, at), options.targets.clone(), |job, model, observed, targets| {
            job.predict_geotiff(model, observed, &options.targets(targets), &mut bytes).map(|()| bytes)
        })?;
    output.write_bytes(&bytes).map_err(exception)
}

#[pyfunction]
pub fn fill_geotiff(call: Call, scene: PathBuf, path: PathBuf) -> PyResult<()> {
    let output = Files::reading([&scene]).output(Some(&path)).map_err(exception)?;
    let (options, mut bytes) = (call.keywords.fill()?, Vec::new());
    let bytes =
        call.run(move |job| job.fill_geotiff(&Raster::open(scene)?, &options, &mut bytes).map(|()| bytes))?;
    output.write_bytes(&bytes).map_err(exception)
}

/// Returns the columns that `fill` takes for flags, IDs or codes, and those that it has filled before.
#[pyfunction]
pub fn special_columns(call: Call, table: &Table) -> PyResult<[Vec<String>; 2]> {
    let (table, columns) = (Arc::clone(&table.0), call.keywords.columns()?);
    call.run(move |job| cnp_wgpu::internal::special_columns(job, &*table, &columns))
}

/// Returns the columns that a forecast takes as `x`, `time` and `y`.
#[pyfunction]
pub fn forecast_columns(call: Call, table: &Table) -> PyResult<[Vec<String>; 3]> {
    let (table, columns, hints) = (Arc::clone(&table.0), call.keywords.columns()?, call.keywords.hints()?);
    let found = call.run(move |job| cnp_wgpu::internal::forecast_columns(job, &*table, &columns, &hints))?;
    Ok([found.x, found.time, found.y])
}

fn report(scores: &Scores) -> PyResult<Report> {
    let residuals = scores.residuals().map_err(exception)?;
    Ok((scores.table().clone().into(), scores.to_string(), scores.to_json(), residuals.into()))
}

#[pyfunction]
pub fn score(call: Call, model: &Model, data: &Table, observed: Option<&Table>) -> PyResult<Report> {
    let (model, options) = (call.keywords.adapt(&model.0)?, call.keywords.eval()?);
    let (data, observed) = (Arc::clone(&data.0), observed.map(|table| Arc::clone(&table.0)));
    let scores = call.run(move |job| match &observed {
        Some(observed) => job.eval(&model, &*data, &options.observed(&**observed)),
        None => job.eval(&model, &*data, &options),
    })?;
    if let Some(plot) = call.plot()? {
        plot.write(&plot::calibration(scores.calibrations())).map_err(exception)?;
    }
    report(&scores)
}

/// Returns the model, its losses and its held-out scores.
#[pyfunction]
pub fn train(call: Call, data: &Table, init: Option<&Model>) -> PyResult<(Model, Table, Option<Report>)> {
    let (mut settings, data) = (call.keywords.train()?, Arc::clone(&data.0));
    settings.init = init.map(|model| model.0.clone());
    let trained = call.run(move |job| job.train(&*data, &settings))?;
    if let Some(plot) = call.plot()? {
        plot.write(&plot::losses(&trained.history)).map_err(exception)?;
    }
    let history = history_table(&trained.history).map_err(exception)?;
    Ok((Model(trained.model), history.into(), trained.scores.as_ref().map(report).transpose()?))
}

#[pyclass(frozen)]
pub struct Fitted(Arc<cnp_wgpu::Fitted>);

#[pyfunction]
pub fn fit(call: Call, model: &Model, observed: &Table) -> PyResult<Fitted> {
    let (model, options) = (call.keywords.adapt(&model.0)?, call.keywords.predict()?);
    let observed = Arc::clone(&observed.0);
    call.run(move |job| Ok(Fitted(Arc::new(job.fit(&model, &*observed, &options)?))))
}

#[pymethods]
impl Fitted {
    fn predict(&self, call: Call, at: &Table) -> PyResult<Table> {
        let (fitted, at, quantiles) = (Arc::clone(&self.0), Arc::clone(&at.0), call.keywords.quantiles()?);
        call.run(move |job| job.predict_from(&fitted, &*at, &quantiles).map(Table::from))
    }
}
