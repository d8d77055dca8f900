//! The GPU back end, in two layers.
//!
//! [`Kernels`], [`Workspace`] and [`Optimiser`] work on a device that they are given and record into a pass that they
//! are given; they never submit or wait. [`Gpu`] and [`GpuBackend`] own a device, feed it batches and read results
//! back.

mod adam;
mod adapter;
mod arena;
mod backend;
mod cache;
mod carry;
pub mod examples;
mod kernels;
mod launch;
mod linear;
mod pace;
mod replay;
pub mod search;
pub mod shaders;
mod slots;
mod stages;
mod submitter;
mod tiles;
pub mod uniforms;
mod weight_gradient;
mod workspace;

pub use adam::Optimiser;
pub(crate) use adapter::used_limits;
pub use adapter::{Gpu, REMEDY, adapters, describe, is_hardware};
pub use arena::capacity_limit;
pub use backend::GpuBackend;
pub use cache::{Cache, tuned_tiles};
pub use carry::{Carrier, Carry, Endpoint};
pub use kernels::{Call, Counts, Kernels, filled};
pub use replay::Replay;
pub use tiles::{Operands, Tile, Tiles};
pub use workspace::Workspace;
