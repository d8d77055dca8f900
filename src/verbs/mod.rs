//! The table verbs of a [`Job`](crate::Job), and what they share: reading observed rows and targets, and writing results.

mod backtest;
mod detail;
pub mod eval;
mod every;
pub mod fill;
pub mod fitted;
mod folds;
mod grid;
pub mod hints;
mod horizon;
mod leave_out;
mod observed;
pub mod overview;
pub mod predict;
mod question;
mod results;
pub mod sample;
mod splits;
pub mod suggest;
pub mod targets;
pub mod train;
mod unusual;
