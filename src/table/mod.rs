//! Reads tables into numbers, and writes results back. `docs/files.md` lists the forms that a file may have.
//!
//! A [`Schema`] names the columns that are wanted. It opens a [`Table`] or a file as an [`OpenTable`], and reads that
//! into [`Rows`] (`read.rs`). Tables that are read through one schema share their series numbers, labels and kinds of
//! x. Results go to a [`Sink`].

mod adapt;
mod ambiguity;
mod axis;
pub mod categories;
mod cell;
mod collect;
mod columns;
mod convention;
#[cfg(feature = "csv")]
mod csv;
#[cfg(feature = "gis")]
mod geotiff;
mod grid;
mod length;
mod levels;
mod memory;
mod names;
mod number;
mod oddities;
mod open;
#[cfg(feature = "parquet")]
mod parquet;
pub mod parts;
mod pass;
mod raster;
mod read;
mod rows;
mod schema;
mod sink;
mod step;
mod strays;
pub mod survey;
mod suspect_times;
mod suspect_values;
mod suspects;
mod time;
mod timetable;
mod trace;
mod units;
mod value;
mod variables;
mod wide;

pub use columns::{Columns, trimmed};
pub use grid::Grid;
pub use length::Length;
pub use levels::Nominal;
pub use memory::Table;
pub use names::{Names, same_name};
pub use number::{Decimal, significant, tidy};
pub use open::{Declared, OpenTable, Tabular};
pub use pass::Row;
pub use raster::middle;
pub use rows::Rows;
pub use schema::Schema;
pub use sink::{Layout, Sink};
pub use step::Step;
pub use time::{DAY, DateOrder};
pub use timetable::Timetable;
pub use units::unit;
pub use value::Cell;
pub use variables::{XColumn, YColumn, YKind};
pub use wide::is_place;

#[cfg(feature = "csv")]
pub use self::csv::{Csv, CsvWriter};
#[cfg(feature = "gis")]
pub use self::geotiff::GeoTiffWriter;
#[cfg(feature = "parquet")]
pub use self::parquet::Parquet;

/// The most rows in a file. Rows are numbered in 32 bits.
const MAX_ROWS: usize = 4_000_000_000;
/// The most columns in a file.
#[cfg(any(feature = "csv", feature = "parquet"))]
const MAX_COLUMNS: usize = 20_000;
/// The length in bytes beyond which a search through all columns does not try to read a cell as a number or a time.
const LONGEST_NUMBER: usize = 400;
/// The most labels in a class column.
const MAX_CLASSES: usize = 4096;
/// The largest absolute value of a number. Sums of squares must stay finite.
const MAX_MAGNITUDE: f64 = 1e100;
/// The most rows that `grid` or `every` may make.
pub const MAX_MADE_ROWS: usize = 10_000_000;
