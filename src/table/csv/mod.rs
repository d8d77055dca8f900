//! Opens CSV files. A file's bytes can be read any number of times, and from several offsets at once.

mod header;
mod headerless;
mod records;
mod write;
#[cfg(feature = "xlsx")]
mod xlsx;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

pub use self::header::Layout;
pub use self::records::Records;
pub use self::write::CsvWriter;
use super::Declared;
use super::pass::Place;
use crate::error::{bail, require};
use crate::text::quoted;
use crate::{Error, Result};

/// The most bytes in a row.
const MAX_ROW_BYTES: usize = 4 << 20;
/// The most rows above the header.
const MAX_TITLE_ROWS: usize = 200;

/// A CSV or TSV file, as spreadsheets, R, pandas and loggers save them. A verb holds only the columns that it uses in
/// memory, and reads the file again to copy its cells. Needs the feature `csv`.
///
/// It ends where the file did when it was opened. Open it again to see rows added since.
#[derive(Debug)]
pub struct Csv {
    /// The name that messages use for the file.
    pub(super) name: String,
    /// The file's size in bytes when it was opened. Every pass stops there, so all passes see the same rows even if a
    /// logger appends more.
    len: u64,
    file: Mutex<File>,
    /// A note for the user, such as which sheet was chosen. Each verb that reads the file reports it.
    note: Option<String>,
    /// The type that a workbook declares for each column. The list is empty for other files.
    pub(super) declared: Vec<Option<Declared>>,
}

impl Csv {
    /// Opens a file. Its separator and header are found once a verb says which columns it wants.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::of(path.as_ref().display().to_string(), open_seekable(path.as_ref()))
    }

    /// Reads a stream by saving it to a temporary file. Messages call it `name`.
    pub fn from_reader(name: impl Into<String>, reader: impl Read) -> Result<Self> {
        Self::of(name.into(), spool(BufReader::new(reader)))
    }

    /// Opens a `.gz` file by unpacking it to a temporary file.
    pub fn from_gzip(path: impl AsRef<Path>) -> Result<Self> {
        let unpack = || {
            let file = File::open(&path)?;
            let limit = UnpackLimit::of(&file)?;
            let text = spool(BufReader::new(flate2::read::MultiGzDecoder::new(file).take(limit.bytes + 1)))?;
            limit.check(text.metadata()?.len())?;
            Ok(text)
        };
        Self::of(path.as_ref().display().to_string(), unpack())
    }

    /// Converts a file in another encoding to UTF-8. `encoding` is a label of the web's Encoding Standard, such as
    /// `windows-1252`, `latin1`, `utf-16` or `shift_jis`. A byte-order mark overrules it.
    pub fn decoded(self, encoding: &str) -> Result<Self> {
        let Some(known) = encoding_rs::Encoding::for_label_no_replacement(encoding.as_bytes()) else {
            bail!(
                Usage,
                "`encoding` does not know {}; it takes names such as windows-1252, latin1, utf-16 or shift_jis",
                quoted(encoding)
            )
        };
        let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
        Self::from_reader(
            &self.name,
            decoder.encoding(Some(known)).bom_override(true).build(self.bytes_from(0)),
        )
    }

    fn of(name: String, file: Result<File>) -> Result<Self> {
        let file = file.map_err(|error| error.during(format_args!("cannot read {name}")))?;
        Ok(Self {
            name,
            len: file.metadata()?.len(),
            file: Mutex::new(file),
            note: None,
            declared: Vec::new(),
        })
    }

    fn bytes_from(&self, offset: u64) -> Bytes<'_> {
        Bytes { source: self, offset }
    }

    /// Returns an error that names the line of the first row at or after the byte `offset`.
    pub(super) fn error_at(&self, offset: u64, message: impl std::fmt::Display) -> Error {
        self.place(offset).error(None, message)
    }

    /// Returns the file name and line number of the first row at or after the byte `offset`. The lines are counted
    /// here, on demand, because LF, CRLF and CR all end one.
    pub(super) fn place(&self, offset: u64) -> Place {
        let (mut line, mut previous) = (1u64, 0);
        for (at, byte) in (0..).zip(BufReader::new(self.bytes_from(0)).bytes().map_while(Result::ok)) {
            match byte {
                b'\n' if previous == b'\r' => {}
                b'\n' | b'\r' => line += 1,
                _ if at >= offset => break,
                _ => {}
            }
            previous = byte;
        }
        Place { words: format!("{}, line {line}", self.name), row: line }
    }
}

/// The most bytes that a compressed file may unpack to. Real tables compress far less than this allows.
#[derive(Clone, Copy)]
struct UnpackLimit {
    bytes: u64,
}

impl UnpackLimit {
    const RATIO: u64 = 200;
    const LEAST_MIB: u64 = 256;

    /// Returns the limit for a file. A pipe has no size, so it has in effect no limit.
    fn of(file: &File) -> Result<Self> {
        let size = Some(file.metadata()?).filter(|file| file.is_file()).map_or(1 << 48, |file| file.len());
        Ok(Self { bytes: size.saturating_mul(Self::RATIO).max(Self::LEAST_MIB << 20) })
    }

    fn check(self, bytes: u64) -> Result<()> {
        if bytes <= self.bytes {
            return Ok(());
        }
        let message = format!(
            "it unpacks to more than the limit of {} MiB or {} times its size; if that is meant, give it as plain CSV",
            Self::LEAST_MIB,
            Self::RATIO
        );
        Err(Error::Limit { limit: self.bytes as usize, message })
    }
}

/// A reader with a position of its own in the shared file.
struct Bytes<'a> {
    source: &'a Csv,
    offset: u64,
}

impl Read for Bytes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let locked = self.source.file.lock().unwrap_or_else(PoisonError::into_inner);
        let mut file = &*locked;
        file.seek(SeekFrom::Start(self.offset))?;
        let count = file.take(self.source.len.saturating_sub(self.offset)).read(buffer)?;
        self.offset += count as u64;
        Ok(count)
    }
}

/// Opens a file so that it can be read many times. A pipe is first copied to a temporary file.
fn open_seekable(path: &Path) -> Result<File> {
    require!(!path.is_dir(), Input, "it is a folder");
    let file = File::open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { spool(BufReader::new(file)) }
}

/// Copies a stream to a temporary file. It stops within a line that is far longer than [`MAX_ROW_BYTES`], and the
/// reader of the copy then reports that line.
fn spool(mut pipe: impl BufRead) -> Result<File> {
    let mut file = tempfile::tempfile()?;
    let mut line_bytes = 0;
    while line_bytes <= 2 * MAX_ROW_BYTES {
        let chunk = pipe.fill_buf()?;
        let count = chunk.len();
        if count == 0 {
            break;
        }
        line_bytes =
            chunk.iter().rev().position(|b| matches!(b, b'\n' | b'\r')).unwrap_or(line_bytes + count);
        file.write_all(chunk)?;
        pipe.consume(count);
    }
    Ok(file)
}
