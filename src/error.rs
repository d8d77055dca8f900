//! The crate's one error type.

use crate::text::{listed, quoted};

/// `Result` with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each message is one line that says what to do. It names an option in backticks: see
/// [`respell`](crate::respell).
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A [`Config`](crate::Config) or [`TrainOptions`](crate::TrainOptions) value is out of range.
    #[error("{0}")]
    Config(String),
    /// The bytes are not a model or a checkpoint, or are damaged.
    #[error("{0}")]
    File(String),
    /// The file was written by a later release.
    #[error("the file has format version {found} and this cnp-wgpu reads up to {known}: upgrade it")]
    NewerFormat {
        /// The file's version.
        found: u64,
        /// The newest version that this release reads.
        known: u64,
    },
    /// The data does not fit the model or the task: a wrong length, an x that is not finite, too few series.
    #[error("{0}")]
    Input(String),
    /// The model scales by its context or has neighbours, so a context cannot be extended or merged.
    #[error(
        "this model scales by its context or searches it, so a context cannot grow: encode all its points again"
    )]
    CannotGrow,
    /// A buffer slice holds less than the call reads or writes.
    #[error("the slice for {name} has {found} bytes and needs {needed}")]
    BufferTooSmall {
        /// The name of the argument.
        name: &'static str,
        /// The number of bytes that the slice must have.
        needed: u64,
        /// The number of bytes that the slice has.
        found: u64,
    },
    /// A buffer slice does not start on a float, or does not hold whole rows.
    #[error(
        "the slice for {name} has {size} bytes at offset {offset}: it must start at a multiple of 4 and hold whole rows of {row} bytes"
    )]
    BufferMisaligned {
        /// The name of the argument.
        name: &'static str,
        /// The byte at which the slice starts in its buffer.
        offset: u64,
        /// The slice's length in bytes.
        size: u64,
        /// The number of bytes in one row.
        row: u64,
    },
    /// A buffer was made without a usage that the call needs.
    #[error("the buffer for {name} must be made with {needed:?}")]
    BufferUsage {
        /// The name of the argument.
        name: &'static str,
        /// The usage that the buffer lacks.
        needed: wgpu::BufferUsages,
    },
    /// No device matches the name that was asked for.
    #[error("{0}")]
    NoDevice(String),
    /// The GPU refused the work, or the model does not fit its limits.
    #[error("the GPU failed: {0}")]
    Gpu(String),
    /// The GPU was reset or removed.
    #[error("the GPU was lost ({0}): try again, or use the CPU")]
    DeviceLost(String),
    /// Training diverged.
    #[error("the loss is not finite at step {step}: lower the learning rate, or raise the sigma floor")]
    Diverged {
        /// The first step whose loss or weights were not finite, counted from 1.
        step: u64,
    },
    /// A row or a cell of a table cannot be read.
    #[error("{place}{}: {problem}", column.as_ref().map(|name| format!(", column {}", quoted(name))).unwrap_or_default())]
    #[non_exhaustive]
    Cell {
        /// The table and the row, in words.
        place: String,
        /// The row's line in a file, counted from 1, or its index in a [`Table`](crate::Table).
        row: u64,
        /// The cell's column, unless the whole row is at fault.
        column: Option<String>,
        /// What is wrong, and what to do.
        problem: String,
    },
    /// A table lacks a column that the model or the options name.
    #[error(
        "{table} has no column {}{}; its columns are {}{}",
        quoted(name),
        nearest.as_ref().map(|near| format!(" (the nearest is {})", quoted(near))).unwrap_or_default(),
        if columns.is_empty() { "none".into() } else { listed(columns) },
        advice_on_column(name, columns)
    )]
    #[non_exhaustive]
    NoColumn {
        /// The table's name.
        table: String,
        /// The column asked for.
        name: String,
        /// The column with the most similar name, if any is similar.
        nearest: Option<String>,
        /// The columns that the table has.
        columns: Vec<String>,
    },
    /// The options contradict each other or the model, whatever the data holds.
    #[error("{0}")]
    Usage(String),
    /// The work asked for is past a stated limit, and was not started. Smaller parts of it may fit.
    #[error("{message}")]
    #[non_exhaustive]
    Limit {
        /// The greatest number of rows or values that is allowed.
        limit: usize,
        /// What was too large.
        message: String,
    },
    /// Reading or writing failed.
    #[error("{message}")]
    #[non_exhaustive]
    Io {
        /// The system's reason.
        kind: std::io::ErrorKind,
        /// The reason in words, with the file's name where it is known.
        message: String,
    },
    /// The checkpoint belongs to a run on other data, or with other settings.
    #[error("{0}")]
    CannotResume(String),
    /// The call makes no sense for the model's aggregate.
    #[error("{call} does not work with this model's aggregate: {instead}")]
    #[non_exhaustive]
    Unsupported {
        /// The name of the method that was called.
        call: &'static str,
        /// What to do instead.
        instead: &'static str,
    },
    /// The caller [cancelled](crate::Job::cancel_when) the work.
    #[error("cancelled")]
    Cancelled,
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Io { kind: error.kind(), message: error.to_string() }
    }
}

impl Error {
    /// Returns the names of the options that the message refers to, such as `max_gap`.
    pub fn options(&self) -> Vec<&'static str> {
        crate::mention::options(&self.to_string())
    }

    /// Returns this error with `what` was being read put before its message.
    #[cfg(any(feature = "csv", feature = "gis", feature = "images", feature = "parquet"))]
    pub(crate) fn during(self, what: impl std::fmt::Display) -> Self {
        match self {
            Self::Io { kind, message } => Self::Io { kind, message: format!("{what}: {message}") },
            Self::Limit { limit, message } => Self::Limit { limit, message: format!("{what}: {message}") },
            other => Self::Input(format!("{what}: {other}")),
        }
    }

    /// Fails if `count` is over `limit`.
    pub(crate) fn limit(count: usize, limit: usize, message: impl FnOnce() -> String) -> Result<()> {
        if count <= limit { Ok(()) } else { Err(Self::Limit { limit, message: message() }) }
    }
}

/// Returns `Err(Error::$kind(format!(...)))`.
macro_rules! bail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::Error::$kind(format!($($message)+)))
    };
}

/// Returns `Err(Error::$kind(format!(...)))` unless the condition holds.
macro_rules! require {
    ($condition:expr, $kind:ident, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::error::bail!($kind, $($message)+);
        }
    }};
}
pub(crate) use {bail, require};

/// Returns the end of the message for a column that was not found.
fn advice_on_column(name: &str, columns: &[String]) -> &'static str {
    let numbered = columns.iter().filter(|name| name.starts_with(|c: char| c.is_ascii_digit())).count();
    match name {
        _ if numbered * 2 > columns.len().max(4) => {
            "; if each row is a series with its x in the header, give `wide`"
        }
        // These are the default names, so the user has probably named no column.
        "x" => "; name the inputs with `x`",
        "y" => "; name the outputs with `y`",
        _ => "",
    }
}
