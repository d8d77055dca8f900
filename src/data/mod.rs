//! Sources of series to train on: tables, and curves drawn from Gaussian processes.

mod curves;
mod dataset;
pub mod fields;
mod gaps;
pub mod gp;
mod sampler;
mod window;

pub use dataset::Dataset;
pub use gaps::GapSampler;
pub use gp::Protocol;
pub use sampler::{Sampler, Sampling};
pub use window::{Cut, Window, thinned};
