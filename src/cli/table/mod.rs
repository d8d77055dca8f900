//! Tables as people save them, read into numbers and written back. `docs/files.md` lists the forms.
//!
//! A [`Schema`] names the columns wanted. It opens a [`Table`], which finds its own separator and header,
//! and reads it into [`Rows`]. Files read through one schema share series numbers, labels and kinds of x.

mod axis;
mod cell;
mod convention;
mod file;
mod grid;
mod header;
mod names;
mod number;
mod rows;
mod schema;
mod source;
mod time;
mod write;

pub use axis::Axis;
pub use file::Table;
pub use grid::{Grid, Length, tidy};
pub use names::{Names, same_name};
pub use rows::Rows;
pub use schema::{Schema, XColumn, YColumn, YKind};
pub use write::CsvWriter;

/// The most bytes in a row.
const MAX_ROW_BYTES: usize = 4 << 20;
/// The most rows in a file: they are numbered in 32 bits.
const MAX_ROWS: usize = 4_000_000_000;
/// The most columns in a file.
const MAX_COLUMNS: usize = 20_000;
/// The most rows above the header.
const MAX_TITLE_ROWS: usize = 200;
/// The most labels in a class column.
const MAX_CLASSES: usize = 4096;
/// The largest size of a number: sums of squares must stay finite.
const MAX_MAGNITUDE: f64 = 1e100;
/// The most rows that `--grid` or `--every` may make.
pub const MAX_MADE_ROWS: usize = 10_000_000;

/// Flags that settle what a file leaves open.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Reading files")]
pub struct ReadOptions {
    /// A further marker of a missing output, such as -9999; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub na: Vec<String>,
    /// The decimal mark, where numbers such as 1,234 leave it open
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<number::Decimal>,
    /// The order of day, month and year, where dates such as 03/04/2020 leave it open
    #[arg(long, value_name = "ORDER")]
    pub dates: Option<time::DateOrder>,
}
