//! The `cnp` binary, run as a user runs it.
#![cfg(feature = "cli")]

mod bench;
mod classes;
mod company;
mod counters;
mod cycles;
mod eval;
mod families;
mod far_values;
mod faults;
mod files;
mod fill;
mod fill_choice;
mod formats;
mod general;
mod horizon;
mod image_files;
mod images;
mod layouts;
mod maps;
mod outputs;
mod plots;
mod predict;
mod questions;
mod reading;
mod records;
mod samples;
mod selftest;
mod shell;
mod strays;
mod support;
mod times;
mod totals;
mod train;
mod tutorial;
