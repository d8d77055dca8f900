//! Where results go: a descriptor, a device, or a file that is none of the command's other files.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use same_file::Handle;

use super::replace::{Successor, folder};
use super::{format, messages};

/// A destination known to be writable. Make it before long work, and write to it after.
pub struct Output {
    /// As it was typed.
    name: String,
    kind: Kind,
}

enum Kind {
    StandardOutput,
    StandardError,
    /// A device, a pipe or another descriptor: written in place, since renaming over it would destroy it.
    Stream(PathBuf),
    /// Behind any symbolic links, so that a link stays a link.
    File(PathBuf),
}

/// The files that a command uses, so that none of its outputs replaces another of them.
pub struct Files(Vec<PathBuf>);

impl Files {
    /// `-` is standard input, and a folder stands for the pictures or Parquet parts in it.
    pub fn reading<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        Self(inputs.into_iter().cloned().collect())
    }

    pub fn also_reading<'a>(&mut self, inputs: impl IntoIterator<Item = &'a PathBuf>) {
        self.0.extend(inputs.into_iter().cloned());
    }

    /// The file at `path`; standard output for `None` or `-`.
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

/// Under any spelling: through links of either kind, in other letter case, or as standard input.
fn is_among(file: &Path, other: &Path) -> bool {
    if other.is_dir() {
        let is_picture = image::ImageFormat::from_path(file).is_ok() && file.is_file();
        let entries = || fs::read_dir(other).into_iter().flatten().flatten();
        let is_inside = fs::canonicalize(other).is_ok_and(|folder| file.starts_with(folder));
        let is_linked = || entries().any(|entry| entry.path().is_file() && is_among(file, &entry.path()));
        // A new Parquet file in the folder would be read as one of its parts from then on.
        return (is_picture || format::is_parquet(file)) && (is_inside || is_linked());
    }
    let theirs = || {
        if other == Path::new("-") {
            Handle::stdin().ok()
        } else {
            other.is_file().then(|| Handle::from_path(other).ok())?
        }
    };
    matches!(Kind::of(other), Kind::File(own) if own == file)
        || Handle::from_path(file).is_ok_and(|own| Some(own) == theirs())
}

impl Kind {
    /// Follows links one by one, since a descriptor's leads on to a file that is not ours to replace, and the last may dangle.
    fn of(path: &Path) -> Self {
        let mut path = path.to_owned();
        for _ in 0..40 {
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
        if fs::metadata(&path).is_ok_and(|own| !own.is_file() && !own.is_dir()) {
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

    /// The path, if this is a regular file.
    pub fn file(&self) -> Option<&Path> {
        if let Kind::File(path) = &self.kind { Some(path) } else { None }
    }

    pub fn write_bytes(&self, bytes: &[u8]) -> Result<()> {
        self.write(|out| Ok(out.write_all(bytes)?))
    }

    /// The same for a file that is written again and again, so that one which cannot take its place is not kept.
    pub fn refresh(&self, bytes: &[u8]) -> Result<()> {
        self.write_as(false, |out| Ok(out.write_all(bytes)?))
    }

    /// Runs `fill` on a buffered writer. A file takes its place only once `fill` has succeeded.
    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        self.write_as(true, fill)
    }

    fn write_as(&self, precious: bool, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let result = match &self.kind {
            Kind::StandardOutput => buffered(io::stdout().is_terminal(), io::stdout().lock(), fill),
            Kind::StandardError => buffered(io::stderr().is_terminal(), io::stderr(), fill),
            Kind::Stream(path) => File::options()
                .append(true)
                .open(path)
                .map_err(Into::into)
                .and_then(|file| buffered(file.is_terminal(), file, fill)),
            Kind::File(path) => {
                let mut successor = Successor::of(path);
                buffered(false, &mut successor, fill).and_then(|()| successor.finish(precious))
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
    // One byte finds a disk that is full already.
    Ok(Successor::of(path).write_all(b"0")?)
}

fn buffered(
    is_terminal: bool,
    sink: impl Write,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, Guarded { sink, is_terminal, held: false });
    fill(&mut out)?;
    Ok(out.flush()?)
}

/// Writes nothing once `--strict` has failed. To a terminal, it shows the control characters of a table's cells, which
/// the terminal would obey.
struct Guarded<W> {
    sink: W,
    is_terminal: bool,
    /// Whether the last byte, which is not yet written, may start a control character of two.
    held: bool,
}

impl<W: Write> Write for Guarded<W> {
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
        let mut out = Guarded { sink: Vec::new(), is_terminal: true, held: false };
        "\x1b[31m°C\t\u{9b}\r\n".bytes().for_each(|byte| out.write_all(&[byte]).unwrap());
        assert_eq!(String::from_utf8(out.sink).unwrap(), "\\u{1b}[31m°C\t\\u{9b}\\r\n");
    }
}
