//! The table verbs of a [`Job`](crate::Job), and what they share: reading observed rows and targets, and writing results.

mod blocks;
mod builders;
mod cells;
mod detail;
pub mod eval;
mod every;
pub mod fill;
pub mod fitted;
mod grid;
pub mod hints;
mod horizon;
mod leave_out;
mod methods;
mod observed;
pub mod overview;
pub mod predict;
mod question;
pub mod region;
mod results;
pub mod sample;
mod stretches;
pub mod suggest;
pub mod targets;
pub mod total;
pub mod train;
mod unusual;
