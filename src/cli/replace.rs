//! Replacing a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Result, anyhow};
use tempfile::NamedTempFile;

use super::interrupt;

/// The prefix of a temporary file's name.
const HIDDEN: &str = ".cnp-";

/// A temporary file that will replace another. The first write creates it, so that work cut short leaves nothing
/// behind.
pub struct Replacement<'a> {
    path: &'a Path,
    temporary: Option<NamedTempFile>,
}

/// Returns the folder that holds `path`, which is `.` for a bare name.
pub fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl<'a> Replacement<'a> {
    pub fn of(path: &'a Path) -> Self {
        Self { path, temporary: None }
    }

    /// Takes the temporary file out of `self`, creating it if there is none yet.
    fn take(&mut self) -> io::Result<NamedTempFile> {
        if let Some(temporary) = self.temporary.take() {
            return Ok(temporary);
        }
        let mut files = interrupt::temporary_files();
        // `create_new` gives the permissions of any new file, where tempfile's own are private.
        let temporary = tempfile::Builder::new()
            .prefix(HIDDEN)
            .make_in(folder(self.path), |name| File::create_new(name))?;
        files.push(temporary.path().into());
        if let Ok(old) = fs::metadata(self.path) {
            // Some file systems have no permissions to set.
            let _ = temporary.as_file().set_permissions(old.permissions());
        }
        Ok(temporary)
    }

    /// Renames the temporary file over the destination. If that fails and `keep_on_failure` is set, the file is kept
    /// under a name that the error gives.
    pub fn finish(mut self, keep_on_failure: bool) -> Result<()> {
        let temporary = self.take()?;
        temporary
            .as_file()
            .sync_all()
            .or_else(|error| if loses_data(&error) { Err(error) } else { Ok(()) })?;
        let hidden = temporary.path().to_owned();
        let outcome = temporary.persist(self.path).map(drop).or_else(|failure| {
            if !keep_on_failure {
                return Err(failure.error.into());
            }
            let mark = hidden.file_name().unwrap_or_default().to_string_lossy().replace(HIDDEN, "");
            let mut name = self.path.file_stem().unwrap_or_default().to_owned();
            name.push(format!("-{mark}"));
            self.path.extension().into_iter().for_each(|ending| name.extend([".".as_ref(), ending]));
            let (_, kept) = failure.file.keep()?;
            let visible =
                Some(self.path.with_file_name(name)).filter(|visible| fs::rename(&kept, visible).is_ok());
            Err(anyhow!(
                "{} cannot be replaced ({}), so the result is in {}",
                self.path.display(),
                failure.error,
                visible.unwrap_or(kept).display()
            ))
        });
        interrupt::forget(&hidden);
        outcome
    }
}

/// Returns whether a failure to sync means that data was lost. Any other failure means that the file system cannot
/// sync, as on some network shares.
fn loses_data(error: &io::Error) -> bool {
    const EIO: i32 = 5;
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
        || (cfg!(unix) && error.raw_os_error() == Some(EIO))
}

impl Write for Replacement<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let temporary = self.take()?;
        self.temporary.insert(temporary).as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_that_cannot_take_its_place_is_kept_and_named() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.csv");
        let mut replacement = Replacement::of(&path);
        replacement.write_all(b"result").unwrap();
        fs::create_dir(&path).unwrap();
        let message = replacement.finish(true).unwrap_err().to_string();
        let kept = message.rsplit_once("is in ").unwrap().1;
        assert!(kept.contains("out-") && kept.ends_with(".csv"), "{message}");
        assert_eq!((fs::read(kept).unwrap(), fs::read_dir(&folder).unwrap().count()), (b"result".into(), 2));
    }

    #[test]
    fn only_a_sync_that_loses_data_fails() {
        assert!(loses_data(&ErrorKind::StorageFull.into()));
        assert!(
            !loses_data(&ErrorKind::Unsupported.into()) && !loses_data(&io::Error::from_raw_os_error(45))
        );
    }
}
