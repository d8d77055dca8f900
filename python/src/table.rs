//! The library's table, to and from buffers and lists.

use std::sync::Arc;

use cnp_wgpu::Axis;
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyList};

use crate::exception;

#[pyclass(frozen)]
pub struct Table(pub Arc<cnp_wgpu::Table>);

/// A column's kind, its values and, for dates, its time zone.
type Column<'py> = (String, Bound<'py, PyAny>, Option<String>);

#[pymethods]
impl Table {
    #[new]
    fn new(title: String, columns: Vec<(String, Column)>) -> PyResult<Self> {
        let mut table = cnp_wgpu::Table::new().named(title);
        for (name, (kind, values, zone)) in columns {
            let longer = match (&kind[..], zone) {
                ("text", _) => table.with_text(name, values.extract::<Vec<String>>()?),
                (_, Some(zone)) => table.with_zoned_times(name, numbers(&values)?, &zone),
                ("date", _) => table.with_times(name, numbers(&values)?, Axis::Date { offset: None }),
                ("clock", _) => table.with_times(name, numbers(&values)?, Axis::TimeOfDay),
                _ => table.with_numbers(name, numbers(&values)?),
            };
            table = longer.map_err(exception)?;
        }
        Ok(table.into())
    }

    fn names(&self) -> Vec<String> {
        self.0.names().into()
    }

    fn column<'py>(&self, py: Python<'py>, name: &str) -> PyResult<(&'static str, Bound<'py, PyAny>)> {
        let kind = match self.0.axis(name) {
            Some(Axis::Date { .. }) => "date",
            Some(Axis::TimeOfDay) => "clock",
            _ => "number",
        };
        match (self.0.numbers(name), self.0.text(name)) {
            (Some(values), _) => Ok((kind, PyByteArray::new(py, bytemuck::cast_slice(values)).into_any())),
            (_, Some(cells)) => Ok(("text", PyList::new(py, cells)?.into_any())),
            _ => Err(PyKeyError::new_err(name.to_owned())),
        }
    }

    fn source_rows<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyByteArray>> {
        self.0.source_rows().map(|rows| PyByteArray::new(py, bytemuck::cast_slice(rows)))
    }

    fn trace<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        source: &Self,
    ) -> Option<(usize, Bound<'py, PyByteArray>)> {
        let (column, rows) = self.0.trace(name, &source.0)?;
        let rows: Vec<i64> = rows.into_iter().map(|row| row.map_or(-1, i64::from)).collect();
        Some((column, PyByteArray::new(py, bytemuck::cast_slice(&rows))))
    }
}

impl From<cnp_wgpu::Table> for Table {
    fn from(table: cnp_wgpu::Table) -> Self {
        Self(Arc::new(table))
    }
}

fn numbers(values: &Bound<PyAny>) -> PyResult<Vec<f64>> {
    match PyBuffer::<f32>::get(values) {
        // As it was typed: 0.1, and not 0.10000000149.
        Ok(short) => Ok(short
            .to_vec(values.py())?
            .iter()
            .map(|value| value.to_string().parse().unwrap_or(f64::NAN))
            .collect()),
        Err(_) => PyBuffer::<f64>::get(values)?.to_vec(values.py()),
    }
}
