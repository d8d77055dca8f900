//! The verbs. Their keywords arrive as a command's flags, so both have one meaning, default and check.

use std::sync::Arc;

use clap::Parser;
use cnp_wgpu::{Scores, Tabular};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::Call;
use crate::cli::{self, Cli, Command, plot};
use crate::table::Table;
use crate::{Model, exception};

/// The table, the report and the JSON.
type Report = (Table, String, String);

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

fn report(scores: &Scores) -> Report {
    (scores.table().clone().into(), scores.to_string(), scores.to_json())
}

/// `fill`, `predict`, `sample` or `suggest`.
#[pyfunction]
pub fn run(call: Call, model: &Model, observed: &Table, at: Option<&Table>) -> PyResult<Table> {
    let (command, model, observed, at) =
        (command(&call)?, model.0.clone(), Arc::clone(&observed.0), shared(at));
    let result = call.run(move |job| {
        let (observed, at) = (&*observed, at.as_deref().map(|at| at as &dyn Tabular));
        match command {
            Command::Fill(args) => job.fill(observed, &args.options()),
            Command::Predict(args) => {
                job.predict(&args.inputs.neighbours.apply(model)?, observed, &args.options(at))
            }
            Command::Sample(args) => {
                job.sample(&args.inputs.neighbours.apply(model)?, observed, &args.options(at))
            }
            Command::Suggest(args) => {
                job.suggest(&args.inputs.neighbours.apply(model)?, observed, &args.options(at))
            }
            _ => unreachable!("the package asks for no other verb here"),
        }
    });
    result.map(Table::from)
}

/// The columns that `fill` takes for flags, IDs or codes, and those that it has filled before.
#[pyfunction]
pub fn special_columns(call: Call, table: &Table) -> PyResult<[Vec<String>; 2]> {
    let Command::Fill(args) = command(&call)? else { unreachable!("the package asks about fill") };
    let table = Arc::clone(&table.0);
    call.run(move |job| cnp_wgpu::internal::special_columns(job, &*table, &args.options().columns))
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
    Ok(report(&scores))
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
    Ok((Model(trained.model), history.into(), trained.scores.as_ref().map(report)))
}

#[pyclass(frozen)]
pub struct Fitted(Arc<cnp_wgpu::Fitted>);

#[pyfunction]
pub fn fit(call: Call, model: &Model, observed: &Table) -> PyResult<Fitted> {
    let Command::Predict(args) = command(&call)? else { unreachable!("the package asks for predict") };
    let (model, observed) = (model.0.clone(), Arc::clone(&observed.0));
    let fitted =
        call.run(move |job| job.fit(&args.inputs.neighbours.apply(model)?, &*observed, &args.options(None)))?;
    Ok(Fitted(Arc::new(fitted)))
}

#[pymethods]
impl Fitted {
    fn predict(&self, call: Call, at: &Table) -> PyResult<Table> {
        let Command::Predict(args) = command(&call)? else { unreachable!("the package asks for predict") };
        let (fitted, at) = (Arc::clone(&self.0), Arc::clone(&at.0));
        call.run(move |job| job.predict_from(&fitted, &*at, &args.options(None).quantiles)).map(Table::from)
    }
}
