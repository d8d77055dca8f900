//! Where results go: a descriptor, a device, or a file that is none of the command's other files.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use same_file::Handle;

use super::replace::{Replacement, folder};
use super::{format, messages};

/// The most symbolic links that are followed from one path, as on Linux. It ends a loop of links.
const MOST_LINKS: usize = 40;

/// A destination known to be writable. Make it before long work, and write to it after.
pub struct Output {
    /// The name for messages, as the user typed it.
    name: String,
    kind: Kind,
}

enum Kind {
    StandardOutput,
    StandardError,
    /// A device, a pipe or another descriptor: written in place, since renaming over it would destroy it.
    Stream(PathBuf),
    /// A regular file. The path has any symbolic links resolved, so that a link stays a link.
    File(PathBuf),
}

/// The files that a command uses, so that none of its outputs replaces another of them.
pub struct Files(Vec<PathBuf>);

impl Files {
    /// Returns the list of a command's inputs. `-` is standard input, and a folder stands for the pictures or Parquet
    /// parts in it.
    pub fn reading<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        Self(inputs.into_iter().cloned().collect())
    }

    /// Adds more inputs to the list.
    pub fn also_reading<'a>(&mut self, inputs: impl IntoIterator<Item = &'a PathBuf>) {
        self.0.extend(inputs.into_iter().cloned());
    }

    /// Returns the destination at `path`, or standard output for `None` or `-`. It fails if the file cannot be written,
    /// or if the command uses it already.
    pub fn output(&mut self, path: Option<&Path>) -> Result<Output> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else { return Ok(Output::standard()) };
        let output = Output { name: path.display().to_string(), kind: Kind::of(path) };
        if let Some(file) = output.file() {
            check(path, file).with_context(|| output.failure())?;
            let is_used = self.0.iter().any(|other| is_among(file, other));
            ensure!(
                !is_used,
                "{}: this command also uses it as another file; choose another name",
                output.failure()
            );
            self.0.push(file.into());
        }
        Ok(output)
    }
}

/// Returns whether `file` is `other`, or an input in the folder `other`. It sees through symbolic and hard links,
/// letter case, and redirection to standard input.
fn is_among(file: &Path, other: &Path) -> bool {
    if other.is_dir() {
        let is_picture = image::ImageFormat::from_path(file).is_ok() && file.is_file();
        let entries = || fs::read_dir(other).into_iter().flatten().flatten();
        let is_inside = fs::canonicalize(other).is_ok_and(|folder| file.starts_with(folder));
        let is_linked = || entries().any(|entry| entry.path().is_file() && is_among(file, &entry.path()));
        // A new Parquet file in the folder would be read as one of its parts from then on.
        return (is_picture || format::is_parquet(file)) && (is_inside || is_linked());
    }
    let other_handle = || {
        if other == Path::new("-") {
            Handle::stdin().ok()
        } else {
            other.is_file().then(|| Handle::from_path(other).ok())?
        }
    };
    matches!(Kind::of(other), Kind::File(resolved) if resolved == file)
        || Handle::from_path(file).is_ok_and(|handle| Some(handle) == other_handle())
}

impl Kind {
    /// Returns what kind of destination a path is. It follows links one by one, because a descriptor's link leads to a
    /// file that must not be replaced, and because the last link may dangle.
    fn of(path: &Path) -> Self {
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            if let (Ok(folder), Some(name)) = (fs::canonicalize(folder(&path)), path.file_name()) {
                let is_descriptor =
                    folder.ends_with("fd") && (folder.starts_with("/proc") || folder.starts_with("/dev"));
                match name.to_str() {
                    Some("1") if is_descriptor => return Self::StandardOutput,
                    Some("2") if is_descriptor => return Self::StandardError,
                    _ if is_descriptor => return Self::Stream(path),
                    _ => path = folder.join(name),
                }
            }
            let Ok(target) = fs::read_link(&path) else { break };
            path = folder(&path).join(target);
        }
        if fs::metadata(&path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
            Self::Stream(path)
        } else {
            Self::File(path)
        }
    }
}

impl Output {
    fn standard() -> Self {
        Self { name: "to standard output".into(), kind: Kind::StandardOutput }
    }

    /// Returns the path, if this is a regular file.
    pub fn file(&self) -> Option<&Path> {
        if let Kind::File(path) = &self.kind { Some(path) } else { None }
    }

    /// Writes the bytes as the whole result.
    pub fn write_bytes(&self, bytes: &[u8]) -> Result<()> {
        self.write(|out| Ok(out.write_all(bytes)?))
    }

    /// Writes a file that is replaced again and again, such as a checkpoint. If it cannot be replaced, the new bytes
    /// are dropped instead of being kept under another name.
    pub fn refresh(&self, bytes: &[u8]) -> Result<()> {
        self.write_as(false, |out| Ok(out.write_all(bytes)?))
    }

    /// Runs `fill` on a buffered writer. A file is replaced only once `fill` has succeeded.
    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        self.write_as(true, fill)
    }

    fn write_as(&self, keep_on_failure: bool, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let result = match &self.kind {
            Kind::StandardOutput => buffered(io::stdout().is_terminal(), io::stdout().lock(), fill),
            Kind::StandardError => buffered(io::stderr().is_terminal(), io::stderr(), fill),
            Kind::Stream(path) => File::options()
                .append(true)
                .open(path)
                .map_err(Into::into)
                .and_then(|file| buffered(file.is_terminal(), file, fill)),
            Kind::File(path) => {
                let mut replacement = Replacement::of(path);
                buffered(false, &mut replacement, fill).and_then(|()| replacement.finish(keep_on_failure))
            }
        };
        let is_io = |error: &anyhow::Error| {
            error.is::<io::Error>() || matches!(error.downcast_ref(), Some(cnp_wgpu::Error::Io { .. }))
        };
        result.map_err(|error| if is_io(&error) { error.context(self.failure()) } else { error })
    }

    fn failure(&self) -> String {
        format!("cannot write {}", self.name)
    }
}

/// Prints a result and a line end. Unlike `println!`, it does not panic on a closed pipe.
pub fn print(text: impl std::fmt::Display) -> Result<()> {
    Output::standard().write(|out| Ok(writeln!(out, "{text}")?))
}

/// Fails unless a file can be written at `path`, which is the `typed` path with its links resolved.
fn check(typed: &Path, path: &Path) -> Result<()> {
    ensure!(
        !path.is_dir() && !typed.to_string_lossy().ends_with(std::path::is_separator),
        io::Error::new(io::ErrorKind::IsADirectory, "it is a folder")
    );
    match fs::metadata(path) {
        Ok(file) => ensure!(
            !file.permissions().readonly(),
            io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only")
        ),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error.into()),
    }
    let absent = format!("there is no folder {}", folder(path).display());
    ensure!(folder(path).is_dir(), io::Error::new(io::ErrorKind::NotFound, absent));
    // Writing one byte detects a disk that is full already.
    Ok(Replacement::of(path).write_all(b"0")?)
}

fn buffered(
    is_terminal: bool,
    sink: impl Write,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, GuardedWriter { sink, is_terminal, held: false });
    fill(&mut out)?;
    Ok(out.flush()?)
}

/// A writer that writes nothing once `--strict` has failed. For a terminal it escapes control characters, which a
/// table's cells may hold and the terminal would obey.
struct GuardedWriter<W> {
    sink: W,
    is_terminal: bool,
    /// Whether the last byte was 0xc2, which is held back because it may start a two-byte control character.
    held: bool,
}

impl<W: Write> Write for GuardedWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if messages::has_failed() {
            return Err(io::Error::other("--strict"));
        }
        if !self.is_terminal {
            return self.sink.write(bytes);
        }
        let mut shown = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            match (std::mem::replace(&mut self.held, byte == 0xc2), byte) {
                (false, 0xc2) => {}
                (false, b'\n' | b'\t') => shown.push(byte),
                (false, ..0x20 | 0x7f) | (true, 0x80..0xa0) => {
                    shown.extend(char::from(byte).escape_default().map(|c| c as u8))
                }
                (true, _) => shown.extend([0xc2, byte]),
                (false, _) => shown.push(byte),
            }
        }
        self.sink.write_all(&shown).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if messages::has_failed() { Err(io::Error::other("--strict")) } else { self.sink.flush() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_is_shown_escape_codes() {
        let mut out = GuardedWriter { sink: Vec::new(), is_terminal: true, held: false };
        "\x1b[31m°C\t\u{9b}\r\n".bytes().for_each(|byte| out.write_all(&[byte]).unwrap());
        assert_eq!(String::from_utf8(out.sink).unwrap(), "\\u{1b}[31m°C\t\\u{9b}\\r\n");
    }
}
