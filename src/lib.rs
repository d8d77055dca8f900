//! Conditional Neural Processes on hand-written WGSL kernels, with a fast CPU back end.
//!
//! A CNP learns from many related series how to predict a new one from a few of its points, with a standard
//! deviation, at a cost of O(n + m) for n context points and m targets.
//!
//! - A [`Model`] is weights and a [`Config`]: new, [built in](Model::built_in) or [from a file](Model::from_bytes).
//! - A [`Predictor`] runs one on a [`Device`], from slices.
//! - A [`Trainer`] trains one on any [`Source`] of series.
//! - [`embed`] does both inside a wgpu app, on its device, its encoder and its buffers.
//!
//! ```
//! use cnp_wgpu::{Device, Model, Points, Predictor};
//!
//! let mut predictor = Predictor::new(&Device::select("auto")?, &Model::built_in("curves")?)?;
//! let observed = Points { x: &[0.0, 6.0, 9.0, 12.0], y: &[11.2, 10.5, 14.9, 18.6] };
//! let found: Vec<_> = predictor.predict(observed, &[7.5, 20.0])?.numbers(0).collect();
//! assert!((10.5..14.9).contains(&found[0].mean()));
//! assert!(found[1].sd() > found[0].sd(), "the band is wider beyond the points");
//! # Ok::<(), cnp_wgpu::Error>(())
//! ```

mod backend;
mod batch;
mod cpu;
mod data;
mod device;
pub mod embed;
mod error;
mod gpu;
mod model;
mod plan;
mod points;
mod predict;
mod random;
mod reference;
mod train;

pub use device::Device;
pub use error::{Error, Result};
pub use model::{Aggregate, Column, Config, Model, Scaling};
pub use points::{Episode, Points, Query, Source};
pub use predict::{Context, Normal, Predictions, Predictor};
pub use random::Random;
pub use train::{Checkpoint, Report, TrainOptions, Trainer};
/// The version of wgpu whose types appear in this crate's API.
pub use wgpu;

/// What the `cnp` binary, the tests and the benchmarks share with the library. Not part of the API: any release may
/// change it.
#[doc(hidden)]
pub mod internal {
    macro_rules! share {
        ($($module:ident),*) => {
            $(pub mod $module {
                pub use crate::$module::*;
            })*
        };
    }
    share!(backend, batch, cpu, data, device, gpu, model, plan, reference, train);
}
