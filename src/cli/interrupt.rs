//! Ctrl-C: it ends the program with no file half written, or first lets training stop by itself.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::INTERRUPTED_STATUS;

static DEFERRED: AtomicBool = AtomicBool::new(false);
static ASKED: AtomicBool = AtomicBool::new(false);
static TEMPORARY: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Installs the handler of Ctrl-C, which removes the temporary files and ends the program.
pub fn listen() {
    // Under `ulimit -f` this signal would end the program at once. Ignored, it makes the write fail, which is handled.
    #[cfg(unix)]
    // SAFETY: ignoring a signal installs no handler.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
    // It fails only where the signal is not ours to handle, and then stays as the shell set it.
    let _ = ctrlc::set_handler(|| {
        // A second Ctrl-C does not wait.
        if !DEFERRED.load(Ordering::Relaxed) || ASKED.swap(true, Ordering::Relaxed) {
            let files = temporary_files();
            files.iter().for_each(|file| drop(std::fs::remove_file(file)));
            std::process::exit(INTERRUPTED_STATUS.into());
        }
    });
}

/// Makes the next Ctrl-C only set [`is_asked`], so that training can stop and save its state.
pub fn defer() {
    DEFERRED.store(true, Ordering::Relaxed);
}

/// Returns whether a deferred Ctrl-C has arrived.
pub fn is_asked() -> bool {
    ASKED.load(Ordering::Relaxed)
}

/// Locks and returns the list of files that Ctrl-C removes. The handler waits for the lock, so hold it while creating
/// such a file.
pub fn temporary_files() -> MutexGuard<'static, Vec<PathBuf>> {
    TEMPORARY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes a file off the list of those that Ctrl-C removes.
pub fn forget(file: &Path) {
    temporary_files().retain(|listed| listed != file);
}

/// Removes the temporary files of a program that must end at once. It does nothing if the list is locked, since this
/// thread may hold the lock.
pub fn remove_temporary_files() {
    if let Ok(files) = TEMPORARY.try_lock() {
        files.iter().for_each(|file| drop(std::fs::remove_file(file)));
    }
}
