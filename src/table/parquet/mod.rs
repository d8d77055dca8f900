//! Reads and writes Parquet tables. A table is one file, or a folder of files that are called its *parts*.
//!
//! A pass decodes only the columns that it asks for, a batch at a time. A result takes its unchanged cells from the
//! file as they are stored there, so they keep their type and value whether or not a [`Table`](crate::Table) could
//! hold them.

mod chunk;
mod column;
mod cursor;
mod files;
mod footer;
mod infer;
mod kind;
mod leaf;
mod nested;
mod pandas;
mod period;
mod result;
mod write;

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::path::Path;

use jiff::tz::TimeZone;

use self::column::{Column, Source};
pub use self::cursor::Cursor;
use self::files::Part;
use self::footer::Footer;
use super::open::{Body, Open, Wanted};
use super::{MAX_COLUMNS, OpenTable, Tabular};
use crate::{Error, Job, Result};

/// The most rows in a table. A few bytes of Parquet can stand for any number of rows, so its limits are tighter than
/// those of text.
const MAX_ROWS: usize = 100_000_000;
/// The most rows times columns that a verb may read.
const MAX_CELLS: usize = 2_000_000_000;
/// A column that takes more bytes per row than this holds documents or shapes, rather than names or numbers.
const BULKY_BYTES: usize = 256;

/// A Parquet file, or a folder of them as Spark and Dask write. Needs the feature `parquet`.
pub struct Parquet {
    /// The name that messages use for the table.
    name: String,
    parts: Vec<Part>,
    /// The row groups of all parts, in order, without the empty ones.
    groups: Vec<RowGroup>,
    /// The columns in the order that a verb sees: pandas' index, the other stored columns, and then the partition keys.
    columns: Vec<Column>,
    /// The footer of the first part.
    footer: Footer,
    /// Whether the files stay on disk instead of being read into memory.
    is_lazy: bool,
}

struct RowGroup {
    part: usize,
    /// The group's number within its part.
    index: usize,
    /// The group's rows, numbered through the whole table.
    rows: std::ops::Range<usize>,
}

impl Parquet {
    /// Reads a file, or a folder of parts, into memory. It stays compressed there.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(path.as_ref(), false)
    }

    /// Opens a file or a folder that stays on disk, and must not change while it is in use.
    ///
    /// Only the columns that a verb uses are read. In its result the others have names but no values:
    /// [`write_result`](Self::write_result) copies them from the file.
    pub fn open_lazy(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(path.as_ref(), true)
    }

    fn new(path: &Path, is_lazy: bool) -> Result<Self> {
        let name = path.display().to_string();
        let read = || {
            let parts = files::parts(path, is_lazy)?;
            let groups = row_groups(&parts)?;
            let footer = Footer::of(parts[0].metadata.file_metadata());
            let mut columns = Column::stored(&parts, &footer)?;
            pandas::put_index_first(&mut columns, &footer, groups.last().map_or(0, |last| last.rows.end))?;
            files::add_partition_keys(&mut columns, &parts)?;
            Error::limit(columns.len(), MAX_COLUMNS, || {
                format!("it has more columns than the limit of {MAX_COLUMNS}")
            })?;
            Ok(Self { name: name.clone(), parts, groups, columns, footer, is_lazy })
        };
        read().map_err(|error: Error| error.during(format_args!("cannot read {name}")))
    }

    pub(super) fn len(&self) -> usize {
        self.groups.last().map_or(0, |last| last.rows.end)
    }

    pub(super) fn is_lazy(&self) -> bool {
        self.is_lazy
    }

    /// Returns a column's time zone, if it holds instants.
    pub(super) fn zone(&self, column: usize) -> Option<&TimeZone> {
        self.columns[column].zone.as_ref()
    }

    /// Returns whether a column is nested, binary or so large that it is not worth reading unless it is asked for.
    pub(super) fn is_bulky(&self, column: usize) -> bool {
        let column = &self.columns[column];
        let Source::Stored { first_leaves, .. } = &column.source else { return false };
        let size = |group: &RowGroup| {
            let chunks = self.parts[group.part].metadata.row_group(group.index);
            chunks.column(first_leaves[group.part]).uncompressed_size().max(0) as usize
        };
        let bytes = self.groups.iter().map(size).fold(0, usize::saturating_add);
        column.is_opaque() || bytes > (BULKY_BYTES * self.len()).max(1 << 20)
    }

    /// Fails if reading all rows of this many columns would pass [`MAX_CELLS`].
    pub(super) fn check_size(&self, columns: usize) -> Result<()> {
        Error::limit(self.len().saturating_mul(columns), MAX_CELLS, || {
            format!(
                "{} has {} rows of {columns} columns to read, more than the limit of {MAX_CELLS} cells; split it",
                self.name,
                self.len()
            )
        })
    }

    fn table(&self) -> OpenTable<'_> {
        let header = self.columns.iter().map(|column| pandas::label(column, &self.columns).into());
        OpenTable::new(&self.name, header.collect(), Body::Parquet(self))
    }
}

fn row_groups(parts: &[Part]) -> Result<Vec<RowGroup>> {
    let (mut groups, mut end) = (Vec::new(), 0usize);
    for (part, Part { metadata, .. }) in parts.iter().enumerate() {
        for (index, group) in metadata.row_groups().iter().enumerate() {
            let count = usize::try_from(group.num_rows()).map_err(damaged)?;
            let rows = end..end.saturating_add(count);
            end = rows.end;
            groups.extend((count > 0).then_some(RowGroup { part, index, rows }));
        }
    }
    Error::limit(end, MAX_ROWS, || {
        format!("it has {end} rows, more than the limit of {MAX_ROWS} for Parquet; split it, or use Dask")
    })?;
    Ok(groups)
}

/// Runs a call into the Parquet reader, which panics on some kinds of damage.
fn decode<T>(read: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    match std::panic::catch_unwind(AssertUnwindSafe(read)) {
        Ok(result) => result.map_err(damaged),
        Err(_) => Err(damaged("its pages do not add up")),
    }
}

fn damaged(cause: impl fmt::Display) -> Error {
    Error::Input(format!("it is no Parquet file, or is damaged ({cause})"))
}

fn failure(cause: impl fmt::Display) -> Error {
    Error::Input(format!("cannot make the Parquet file: {cause}"))
}

impl Tabular for Parquet {}

impl Open for Parquet {
    fn open_for(&self, _: Wanted, _: &mut Job) -> Result<OpenTable<'_>> {
        Ok(self.table())
    }
}

impl fmt::Debug for Parquet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Parquet").field("name", &self.name).field("rows", &self.len()).finish()
    }
}
