//! The table verbs of a [`Job`](crate::Job), and what they share: reading observed rows and targets, and writing
//! results.

mod blocks;
pub mod columns;
mod detail;
pub mod eval;
pub mod fill;
pub mod fitted;
pub mod hints;
mod leave_out;
mod observed;
pub mod overview;
pub mod predict;
mod predicted;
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
