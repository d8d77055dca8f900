//! The `cnp` binary, run as a user runs it.
#![cfg(feature = "cli")]

mod shell;
mod support;
