//! The crate's one error type.

/// `Result` with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each message is one line that says what to do.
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
    /// Points do not fit the model: a wrong length, an x that is not finite, an unknown class.
    #[error("{0}")]
    Input(String),
    /// The model scales by its context, so a context cannot be extended or merged.
    #[error("this model scales by its context, so a context cannot grow: encode all its points again")]
    CannotGrow,
    /// A buffer slice holds less than the call reads or writes.
    #[error("the slice for {name} has {found} bytes and needs {needed}")]
    BufferTooSmall {
        /// The argument.
        name: &'static str,
        /// Bytes that it must have.
        needed: u64,
        /// Bytes that it has.
        found: u64,
    },
    /// A buffer slice does not start on a float, or does not hold whole rows.
    #[error(
        "the slice for {name} has {size} bytes at offset {offset}: it must start at a multiple of 4 and hold whole rows of {row} bytes"
    )]
    BufferMisaligned {
        /// The argument.
        name: &'static str,
        /// Where the slice starts in its buffer.
        offset: u64,
        /// Its length in bytes.
        size: u64,
        /// Bytes in one row.
        row: u64,
    },
    /// A buffer was made without a usage that the call needs.
    #[error("the buffer for {name} must be made with {needed:?}")]
    BufferUsage {
        /// The argument.
        name: &'static str,
        /// The usage that it lacks.
        needed: wgpu::BufferUsages,
    },
    /// No device answers to the name asked for.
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
        /// The first such step, counted from 1.
        step: u64,
    },
}

/// Returns `Err(Error::$kind(format!(...)))` unless the condition holds.
macro_rules! require {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::$kind(format!($($message)+)));
        }
    };
}
pub(crate) use require;
