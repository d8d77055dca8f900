//! Ctrl-C: it ends the program with no file half written, or first lets training stop by itself.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::INTERRUPTED_STATUS;

static DEFERRED: AtomicBool = AtomicBool::new(false);
static ASKED: AtomicBool = AtomicBool::new(false);
static TEMPORARY: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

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

/// From now on, the first Ctrl-C only makes [`is_asked`] true.
pub fn defer() {
    DEFERRED.store(true, Ordering::Relaxed);
}

pub fn is_asked() -> bool {
    ASKED.load(Ordering::Relaxed)
}

/// Those that Ctrl-C removes. It waits while this is held, so hold it while making one.
pub fn temporary_files() -> MutexGuard<'static, Vec<PathBuf>> {
    TEMPORARY.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn forget(file: &Path) {
    temporary_files().retain(|own| own != file);
}

/// For a program that must end now. It does not wait for the list, which this thread may hold.
pub fn remove_temporary_files() {
    if let Ok(files) = TEMPORARY.try_lock() {
        files.iter().for_each(|file| drop(std::fs::remove_file(file)));
    }
}
