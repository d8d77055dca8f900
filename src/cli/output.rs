//! Where results go: standard output, or a file that is replaced whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// A destination known to be writable. Make it before long work, and write to it after.
pub struct Output {
    /// `None` for standard output.
    path: Option<PathBuf>,
}

/// The files that a command uses, so that none of its outputs replaces another of them.
pub struct Files(Vec<PathBuf>);

impl Files {
    pub fn reading<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let mut files = Self(Vec::new());
        files.also_reading(inputs);
        files
    }

    pub fn also_reading<'a>(&mut self, inputs: impl IntoIterator<Item = &'a PathBuf>) {
        self.0.extend(inputs.into_iter().map(|path| resolve(path)));
    }

    /// The file at `path`; standard output for `None` or `-`.
    pub fn output(&mut self, path: Option<&Path>) -> Result<Output> {
        let output = Output { path: path.filter(|path| *path != Path::new("-")).map(Path::to_owned) };
        if let Some(path) = &output.path {
            check(path).with_context(|| output.failure())?;
        }
        if let Some(path) = output.file().map(resolve) {
            ensure!(
                !self.0.contains(&path),
                "{}: this command also uses it as another file; choose another name",
                output.failure()
            );
            self.0.push(path);
        }
        Ok(output)
    }
}

impl Output {
    /// The path, if this is a regular file.
    pub fn file(&self) -> Option<&Path> {
        self.path.as_deref().filter(|path| !is_stream(path))
    }

    pub fn write_bytes(&self, bytes: &[u8]) -> Result<()> {
        self.write(|out| Ok(out.write_all(bytes)?))
    }

    /// Runs `fill` on a buffered writer. A file takes its place only once `fill` has succeeded.
    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let result = match &self.path {
            None => buffered(io::stdout().lock(), fill),
            Some(path) if is_stream(path) => File::options()
                .append(true)
                .open(path)
                .map_err(Into::into)
                .and_then(|file| buffered(file, fill)),
            Some(path) => replace(&resolve(path), fill),
        };
        let is_io = |error: &anyhow::Error| {
            error.is::<io::Error>() || matches!(error.downcast_ref(), Some(cnp_wgpu::Error::Io { .. }))
        };
        result.map_err(|error| if is_io(&error) { error.context(self.failure()) } else { error })
    }

    fn failure(&self) -> String {
        match &self.path {
            Some(path) => format!("cannot write {}", path.display()),
            None => "cannot write to standard output".into(),
        }
    }
}

/// Prints a result and a line end. Unlike `println!`, it does not panic on a closed pipe.
pub fn print(text: impl std::fmt::Display) -> Result<()> {
    Output { path: None }.write(|out| Ok(writeln!(out, "{text}")?))
}

fn check(path: &Path) -> Result<()> {
    let names_folder = path.to_string_lossy().ends_with(std::path::is_separator);
    ensure!(!path.is_dir() && !names_folder, "it is a folder");
    match fs::metadata(path) {
        Ok(file) if !file.is_file() => return Ok(()),
        Ok(file) => ensure!(!file.permissions().readonly(), "it is read-only"),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error.into()),
    }
    ensure!(folder(path).is_dir(), "there is no folder {}", folder(path).display());
    // One byte finds a disk that is full already.
    Ok(temporary_beside(&resolve(path))?.as_file().write_all(b"0")?)
}

/// A device or a pipe, such as `/dev/null`: written in place, since renaming over it would destroy it.
fn is_stream(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| !file.is_file())
}

/// The file behind any symbolic links, so that a link stays a link.
fn resolve(path: &Path) -> PathBuf {
    let by_folder = || Some(fs::canonicalize(folder(path)).ok()?.join(path.file_name()?));
    fs::canonicalize(path).ok().or_else(by_folder).unwrap_or_else(|| path.to_owned())
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    // `create_new` gives the permissions of any new file, where tempfile's own are private.
    tempfile::Builder::new().prefix(".cnp-").make_in(folder(path), |name| File::create_new(name))
}

fn buffered(sink: impl Write, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, sink);
    fill(&mut out)?;
    Ok(out.flush()?)
}

fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut successor = Successor { path, temporary: None };
    buffered(&mut successor, fill)?;
    let temporary = successor.take()?;
    temporary.as_file().sync_all()?;
    temporary.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}

/// The file that will replace another. It is made by the first write, so that work cut short leaves nothing behind.
struct Successor<'a> {
    path: &'a Path,
    temporary: Option<NamedTempFile>,
}

impl Successor<'_> {
    fn take(&mut self) -> io::Result<NamedTempFile> {
        if let Some(temporary) = self.temporary.take() {
            return Ok(temporary);
        }
        let temporary = temporary_beside(self.path)?;
        if let Ok(old) = fs::metadata(self.path) {
            temporary.as_file().set_permissions(old.permissions())?;
        }
        Ok(temporary)
    }
}

impl Write for Successor<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let temporary = self.take()?;
        self.temporary.insert(temporary).as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
