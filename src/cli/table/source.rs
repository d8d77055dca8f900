//! A table's bytes, readable any number of times and from several places at once.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow, ensure};

use super::MAX_ROW_BYTES;

pub struct Source {
    /// What messages call it.
    pub name: String,
    /// The size when opened: rows that a logger appends later are left out of every pass alike.
    pub len: u64,
    file: File,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        static STDIN_TAKEN: AtomicBool = AtomicBool::new(false);
        let (name, file) = if path == Path::new("-") {
            ensure!(!STDIN_TAKEN.swap(true, Ordering::Relaxed), "only one file can be standard input (-)");
            ("standard input".to_owned(), spool(io::stdin().lock()))
        } else {
            (path.display().to_string(), open_seekable(path))
        };
        let file = file.with_context(|| format!("cannot read {name}"))?;
        Ok(Self { name, len: file.metadata()?.len(), file })
    }

    pub fn bytes_from(&self, offset: u64) -> Bytes<'_> {
        Bytes { source: self, offset }
    }

    /// An error in the row that starts at `offset`, or after blank lines there.
    pub fn error_at(&self, offset: u64, message: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("{}: {message}", self.place(offset))
    }

    /// The file and line of a row. Lines are counted only now, since LF, CRLF and CR all end one.
    pub fn place(&self, offset: u64) -> String {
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
        format!("{}, line {line}", self.name)
    }
}

pub struct Bytes<'a> {
    source: &'a Source,
    offset: u64,
}

impl Read for Bytes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = &self.source.file;
        file.seek(SeekFrom::Start(self.offset))?;
        let count = file.take(self.source.len.saturating_sub(self.offset)).read(buffer)?;
        self.offset += count as u64;
        Ok(count)
    }
}

fn open_seekable(path: &Path) -> Result<File> {
    ensure!(!path.is_dir(), "it is a folder");
    let file = File::open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { spool(BufReader::new(file)) }
}

/// Copies a pipe to a nameless file. It stops in a line past the limit, which reading will then report.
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
