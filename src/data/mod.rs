//! Sources of series to train on: tables, and curves drawn from Gaussian processes.

mod curves;
mod dataset;
pub mod gp;
mod sampler;

pub use dataset::Dataset;
pub use gp::Protocol;
pub use sampler::{Sampler, Sampling};
