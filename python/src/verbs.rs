//! The verbs. Their keywords arrive as a command's flags, so both have one meaning, default and check.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Parser;
use cnp_wgpu::{Raster, Scores, Tabular};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::Call;
use crate::cli::output::Files;
use crate::cli::{self, Cli, Command, plot};
use crate::table::Table;
use crate::{Model, exception};

/// The table, the report, the JSON and the residuals.
type Report = (Table, String, String, Table);

#[derive(FromPyObject)]
pub enum Source {
    Table(Py<Table>),
    GeoTiff(PathBuf),
}

impl Source {
    fn open(&self) -> cnp_wgpu::Result<Arc<dyn Tabular>> {
        Ok(match self {
            Self::Table(table) => table.get().0.clone(),
            Self::GeoTiff(path) => Arc::new(Raster::open(path)?),
        })
    }

    fn path(&self) -> Option<&PathBuf> {
        if let Self::GeoTiff(path) = self { Some(path) } else { None }
    }
}

fn command(call: &Call) -> PyResult<Command> {
    let parsed = Cli::try_parse_from(["cnp"].into_iter().chain(call.arguments.iter().map(String::as_str)));
    parsed.map(|cli| cli.command).map_err(|error| {
        let text = error.to_string();
        let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        PyValueError::new_err(Vec::from_iter(cause.lines().map(str::trim)).join(" "))
    })
}

fn shared(table: Option<&Table>) -> Option<Arc<cnp_wgpu::Table>> {
    table.map(|table| Arc::clone(&table.0))
}

fn report(scores: &Scores) -> PyResult<Report> {
    let residuals = scores.residuals().map_err(exception)?;
    Ok((scores.table().clone().into(), scores.to_string(), scores.to_json(), residuals.into()))
}

/// `fill`, `predict`, `total`, `sample` or `suggest`.
#[pyfunction]
pub fn run(call: Call, model: &Model, observed: Source, at: Option<Source>) -> PyResult<Table> {
    let (command, model) = (command(&call)?, model.0.clone());
    let result = call.run(move |job| {
        let (observed, at) = (observed.open()?, at.as_ref().map(Source::open).transpose()?);
        let (observed, at) = (&*observed, at.as_deref());
        match command {
            Command::Fill(args) => job.fill(observed, &args.options()?),
            Command::Predict(args) => {
                job.predict(&args.inputs.neighbours.apply(model)?, observed, &args.options(at)?)
            }
            Command::Total(args) => {
                job.total(&args.inputs.neighbours.apply(model)?, observed, &args.options(at)?)
            }
            Command::Sample(args) => {
                job.sample(&args.inputs.neighbours.apply(model)?, observed, &args.options(at)?)
            }
            Command::Suggest(args) => {
                job.suggest(&args.inputs.neighbours.apply(model)?, observed, &args.options(at)?)
            }
            _ => unreachable!("the package asks for no other verb here"),
        }
    });
    result.map(Table::from)
}

/// `fill` or `predict`, into a file that replaces another whole or not at all.
#[pyfunction]
pub fn write_geotiff(
    call: Call,
    model: &Model,
    observed: Source,
    at: Option<Source>,
    path: PathBuf,
) -> PyResult<()> {
    let (command, model) = (command(&call)?, model.0.clone());
    let mut files = Files::reading(at.iter().chain([&observed]).filter_map(Source::path));
    let output = files.output(Some(&path)).map_err(exception)?;
    let bytes = call.run(move |job| {
        let (observed, at, mut bytes) =
            (observed.open()?, at.as_ref().map(Source::open).transpose()?, Vec::new());
        match command {
            Command::Fill(args) => job.fill_geotiff(&*observed, &args.options()?, &mut bytes)?,
            Command::Predict(args) => {
                let (model, options) = (args.inputs.neighbours.apply(model)?, args.options(at.as_deref())?);
                job.predict_geotiff(&model, &*observed, &options, &mut bytes)?
            }
            _ => unreachable!("the package asks for no other verb here"),
        }
        Ok(bytes)
    })?;
    output.write_bytes(&bytes).map_err(exception)
}

/// The columns that `fill` takes for flags, IDs or codes, and those that it has filled before.
#[pyfunction]
pub fn special_columns(call: Call, table: &Table) -> PyResult<[Vec<String>; 2]> {
    let Command::Fill(args) = command(&call)? else { unreachable!("the package asks about fill") };
    let table = Arc::clone(&table.0);
    call.run(move |job| cnp_wgpu::internal::special_columns(job, &*table, &args.options()?.columns))
}

#[pyfunction]
pub fn score(call: Call, model: &Model, data: &Table, observed: Option<&Table>) -> PyResult<Report> {
    let Command::Eval(args) = command(&call)? else { unreachable!("the package asks for eval") };
    let (model, data, observed) =
        (args.neighbours.apply(model.0.clone()).map_err(exception)?, Arc::clone(&data.0), shared(observed));
    let scores = call.run(move |job| {
        job.eval(&model, &*data, &args.options(observed.as_deref().map(|own| own as &dyn Tabular)))
    })?;
    if let Some(plot) = call.plot()? {
        plot.write(&plot::calibration(scores.calibrations())).map_err(exception)?;
    }
    report(&scores)
}

/// The model, its losses and its held-out scores.
#[pyfunction]
pub fn train(call: Call, data: &Table, init: Option<&Model>) -> PyResult<(Model, Table, Option<Report>)> {
    let Command::Train(args) = command(&call)? else { unreachable!("the package asks for train") };
    let (settings, data) = (args.settings(init.map(|model| model.0.clone())), Arc::clone(&data.0));
    let trained = call.run(move |job| job.train(&*data, &settings))?;
    if let Some(plot) = call.plot()? {
        plot.write(&plot::losses(&trained.history)).map_err(exception)?;
    }
    let history = cli::train::history_table(&trained.history).map_err(exception)?;
    Ok((Model(trained.model), history.into(), trained.scores.as_ref().map(report).transpose()?))
}

#[pyclass(frozen)]
pub struct Fitted(Arc<cnp_wgpu::Fitted>);

#[pyfunction]
pub fn fit(call: Call, model: &Model, observed: &Table) -> PyResult<Fitted> {
    let Command::Predict(args) = command(&call)? else { unreachable!("the package asks for predict") };
    let (model, observed) = (model.0.clone(), Arc::clone(&observed.0));
    let fitted = call
        .run(move |job| job.fit(&args.inputs.neighbours.apply(model)?, &*observed, &args.options(None)?))?;
    Ok(Fitted(Arc::new(fitted)))
}

#[pymethods]
impl Fitted {
    fn predict(&self, call: Call, at: &Table) -> PyResult<Table> {
        let Command::Predict(args) = command(&call)? else { unreachable!("the package asks for predict") };
        let (fitted, at) = (Arc::clone(&self.0), Arc::clone(&at.0));
        call.run(move |job| job.predict_from(&fitted, &*at, &args.options(None)?.quantiles)).map(Table::from)
    }
}
