//! Running out of memory, as under `ulimit -v`: a message and exit status 1, where Rust would abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;

use super::interrupt;

/// The system's allocator, which ends the program with a message where it fails.
pub struct Allocator;

/// Returns the pointer, or ends the program if the allocation failed.
fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        interrupt::remove_temporary_files();
        let advice = b"error: there is not enough memory; use fewer rows, columns or targets at a time\n";
        // Nothing more can be done if this fails too.
        let _ = std::io::stderr().write_all(advice);
        // SAFETY: it ends the process at once. `exit` would run handlers, which may need memory or a held lock.
        unsafe { libc::_exit(1) }
    }
    memory
}

// SAFETY: each call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        checked(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}
