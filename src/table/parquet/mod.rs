//! Parquet files. Their columns become a [`Table`]'s, and a result goes back in the types that they had.

mod infer;
mod pandas;
mod types;
mod write;

use std::fs::File;
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_select::concat::concat_batches;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use self::pandas::Period;
use super::open::Open;
use super::{MAX_COLUMNS, MAX_ROWS, OpenTable, Table, Tabular};
use crate::error::require;
use crate::{Axis, Error, Job, Result};

/// A Parquet file, held in memory. Needs the feature `parquet`.
#[derive(Debug)]
pub struct Parquet {
    table: Table,
    typed: RecordBatch,
}

impl Parquet {
    /// Reads a file whole.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        // The reader panics on some kinds of damage.
        let typed = std::panic::catch_unwind(|| read(path))
            .unwrap_or_else(|_| Err(damaged("its pages do not add up")));
        let whole = typed.and_then(|typed| {
            let mut columns = typed.schema_ref().fields().iter().zip(typed.columns());
            let table = columns.try_fold(Table::new(), |table, (field, array)| {
                let name = pandas::name(field, typed.schema_ref());
                match Period::of(field).and_then(|period| Some((period, types::numbers(array).ok()??))) {
                    Some((period, numbers)) => {
                        let starts = numbers.into_iter().map(|number| period.start(number));
                        table.with_times(name, starts, Axis::Date { offset: None })
                    }
                    _ => types::append(table, name, array),
                }
            })?;
            Ok(Self { table: table.named(path.display().to_string()), typed })
        });
        whole.map_err(|error| error.during(format_args!("cannot read {}", path.display())))
    }
}

fn read(path: &Path) -> Result<RecordBatch> {
    require!(!path.is_dir(), Input, "it is a folder; name one of its files, or read them all from Python");
    let file = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?).map_err(damaged)?;
    let (rows, schema) = (file.metadata().file_metadata().num_rows(), file.schema().clone());
    Error::limit(rows as usize, MAX_ROWS, || format!("it has more rows than the limit of {MAX_ROWS}"))?;
    Error::limit(schema.fields().len(), MAX_COLUMNS, || {
        format!("it has more columns than the limit of {MAX_COLUMNS}")
    })?;
    let reader = file.with_batch_size(1 << 20).build().map_err(damaged)?;
    let batches = reader.collect::<Result<Vec<_>, _>>().map_err(damaged)?;
    pandas::arranged(concat_batches(&schema, &batches).map_err(failure)?)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("it is no Parquet file, or is damaged ({cause})"))
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("Parquet: {cause}"))
}

impl Tabular for Parquet {}

impl Open for Parquet {
    fn open_for(&self, wanted: &[&str], job: &mut Job) -> Result<OpenTable<'_>> {
        self.table.open_for(wanted, job)
    }
}
