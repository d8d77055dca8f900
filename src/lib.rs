//! Conditional Neural Processes on hand-written WGSL kernels, with a fast CPU back end.
//!
//! A CNP learns from many related series how to predict a new one from a few of its points, with a standard
//! deviation, at a cost of O(n + m) for n context points and m targets.
//!
//! - A [`Model`] is weights and a [`Config`]: new, [built in](Model::built_in) or [from a file](Model::from_bytes).
//! - A [`Job`] fills, trains, predicts, adds up, scores, samples and suggests on a [`Table`] of named columns, as the commands do.
//! - A [`Predictor`] runs a model on a [`Device`], from slices.
//! - A [`Trainer`] trains one on any [`Source`] of series.
//! - [`embed`] does both inside a wgpu app, on its device, its encoder and its buffers.
//!
//! ```
//! use cnp_wgpu::{Device, Model, Points, Predictor};
//!
//! let mut predictor = Predictor::new(&Device::select("auto")?, &Model::built_in("general")?)?;
//! let observed = Points { x: &[0.0, 6.0, 9.0, 12.0], y: &[11.2, 10.5, 14.9, 18.6] };
//! let found: Vec<_> = predictor.predict(observed, &[7.5, 20.0])?.numbers(0).collect();
//! assert!((10.5..14.9).contains(&found[0].mean()));
//! assert!(found[1].sd() > found[0].sd(), "the band is wider beyond the points");
//! # Ok::<(), cnp_wgpu::Error>(())
//! ```
//!
//! The features `csv`, `parquet` and `xlsx` are for those files, `gis` for GeoTIFF and GeoJSON, `zones` for time zones, `images` adds the module of that
//! name, and `backends` Vulkan, Metal and DX12. All are on by default, along with `cli`, which only the binary needs.

mod backend;
mod baselines;
mod batch;
mod cpu;
mod data;
mod device;
pub mod embed;
mod error;
mod estimator;
mod gis;
mod gpu;
#[cfg(feature = "images")]
pub mod images;
mod job;
mod model;
mod neighbours;
mod plan;
mod points;
mod predict;
mod random;
mod reference;
mod score;
mod spacing;
mod statistics;
mod table;
mod text;
mod train;
mod verbs;

pub use data::Protocol;
pub use device::Device;
pub use error::{Error, Result};
pub use gis::{Crs, Raster, Zones};
pub use job::{Event, Job, Warning, WarningKind};
pub use model::{Aggregate, Axis, Column, Config, Model, Scaling};
pub use points::{Episode, Points, Query, Source};
pub use predict::{Context, Distribution, Normal, Predictions, Predictor};
pub use random::Random;
pub use score::{Calibration, Scores};
#[cfg(feature = "csv")]
pub use table::Csv;
#[cfg(feature = "parquet")]
pub use table::Parquet;
pub use table::{Columns, DateOrder, Decimal, Grid, Length, Table, Tabular};
pub use text::printable;
pub use train::{Checkpoint, Report, TrainOptions, Trainer};
pub use verbs::eval::EvalOptions;
pub use verbs::fill::FillOptions;
pub use verbs::fitted::Fitted;
pub use verbs::hints::Hints;
pub use verbs::overview::{Overview, View};
pub use verbs::predict::PredictOptions;
pub use verbs::region::Region;
pub use verbs::sample::SampleOptions;
pub use verbs::suggest::{Goal, SuggestOptions};
pub use verbs::targets::Targets;
pub use verbs::total::{Per, TotalOptions};
pub use verbs::train::{TrainSettings, Trained};
/// The version of wgpu whose types appear in this crate's API.
pub use wgpu;

/// What `cnp bench`, `cnp selftest`, the Python package, the tests and the benchmarks share with the library. Not part of
/// the API: any release may change it.
#[doc(hidden)]
pub mod internal {
    pub use crate::verbs::fill::special_columns;
    pub mod backend {
        pub use crate::backend::{Backend, Request, State, Step, Ticket};
    }
    pub mod batch {
        pub use crate::batch::{Batch, Packer};
    }
    pub mod data {
        pub use crate::data::{Dataset, Sampler, Sampling, gp};
    }
    pub mod device {
        pub use crate::cpu::simd::instruction_set;
        pub use crate::device::{backend, falling_back, gpu_of, on_demand_among, standing_in};
    }
    pub mod gpu {
        pub use crate::gpu::{
            Cache, Counts, Gpu, GpuBackend, Replay, Tile, Tiles, adapters, capacity_limit, examples,
            is_hardware, shaders, tuned_tiles, uniforms,
        };
    }
    pub mod model {
        pub use crate::model::{Layout, Tensor, file, parameters};
    }
    pub mod plan {
        pub use crate::plan::{Capacity, Plan};
    }
    pub mod reference {
        pub use crate::reference::{
            Reference, SD_TOLERANCE, cases, error_in_sds, gaussian, recorded, relative_error, selftest,
            sigma, widen,
        };
    }
    pub mod train {
        pub use crate::train::recipe;
    }
}

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryGuide;
