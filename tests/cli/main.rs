//! The `cnp` binary, run as a user runs it.
#![cfg(feature = "cli")]

mod bench;
mod eval;
mod families;
mod files;
mod fill;
mod general;
mod guides;
mod image_files;
mod images;
mod plots;
mod predict;
mod questions;
mod records;
mod samples;
mod selftest;
mod shell;
mod support;
mod train;
mod tutorial;
