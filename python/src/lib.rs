//! The extension module `cnp_wgpu._native`. `cnp_wgpu/_native.pyi` describes it.

mod call;
mod keywords;
mod table;
mod verbs;

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::PathBuf;

use cnp_wgpu::{Error, cli, respell};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: cli::Allocator = cli::Allocator;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        Model, main,
        table::Table,
        verbs::{
            Fitted, fill, fill_geotiff, fit, forecast_columns, predict, predict_geotiff, sample, score,
            special_columns, suggest, total, train,
        },
    };
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// The `cnp` command.
#[pyfunction]
fn main(arguments: Vec<OsString>) -> u8 {
    // SAFETY: only `__main__.py` calls it, having imported nothing that starts a thread.
    unsafe { cli::main(arguments) }
}

#[pyclass(frozen)]
struct Model(cnp_wgpu::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        cnp_wgpu::Model::from_bytes(bytes).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        cli::model::load(&path).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn built_in(name: &str) -> PyResult<Self> {
        cnp_wgpu::Model::built_in(name).map(Self).map_err(exception)
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        let output = cli::output::Files::reading([]).output(Some(&path));
        output.and_then(|output| output.write_bytes(&self.0.to_bytes())).map_err(exception)
    }

    /// The names of its `x`, `y` and `series` columns. A time that is split over columns also has theirs.
    fn columns(&self) -> HashMap<&'static str, Vec<String>> {
        let config = self.0.config();
        let x = config.x.iter().flat_map(|column| [&column.name].into_iter().chain(&column.parts));
        let y = config.y.iter().map(|column| &column.name);
        HashMap::from([
            ("x", x.cloned().collect()),
            ("y", y.cloned().collect()),
            ("series", config.series.clone()),
        ])
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}

/// Returns a message of the library with its options spelled as keywords.
fn spelled(message: &str) -> String {
    respell(message, keywords::as_keyword)
}

/// Returns the Python exception that suits an error.
fn exception(error: impl Into<anyhow::Error>) -> PyErr {
    let error = error.into();
    let (message, io) = (spelled(&format!("{error:#}")), error.downcast_ref().map(std::io::Error::kind));
    let os = |kind: ErrorKind, message: String| PyErr::from(std::io::Error::new(kind, message));
    match (error.downcast_ref(), io) {
        (Some(&Error::Io { kind, .. }), _) | (_, Some(kind)) => os(kind, message),
        (Some(Error::Gpu(_) | Error::DeviceLost(_)), _) => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}
