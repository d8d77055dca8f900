//! Fill, forecast and map a table with Conditional Neural Processes, on any GPU or none.
//!
//! A Conditional Neural Process (CNP) predicts a series or a field from its observed points, with a distribution at each target. The
//! built-in model [`general`](Model::general) does that for any table of numbers, with no training.
//!
//! # From a table to a result
//!
//! Put the readings in a [`Table`], and give that to a [`Job`]. The result is another table.
//!
//! ```
//! use cnp_wgpu::{Columns, Device, FillOptions, Job, Model, PredictOptions, Table, Targets};
//!
//! // NaN is a missing reading. Text is read as the cells of a file are, so these are times of day.
//! let log = Table::new()
//!     .with_text("time", ["06:00", "07:00", "08:00", "09:00", "10:00"])?
//!     .with_numbers("level", [10.5, 11.8, f64::NAN, 14.9, 15.2])?;
//! let mut job = Job::new(&Device::on_demand());
//!
//! // `fill` finds the time and the gaps. It adds `level_sd`, the standard deviation of each fill.
//! let filled = job.fill(&log, &FillOptions::default())?;
//! assert!((11.8..14.9).contains(&filled.numbers("level").unwrap()[2]));
//!
//! // `predict` gives `level_mean` and `level_sd` at any targets: here, for the next three hours.
//! let options = PredictOptions::default()
//!     .columns(Columns::new(&["time"], &["level"]))
//!     .targets(Targets::Horizon("3h".parse()?))
//!     .quantiles([0.05, 0.95]);
//! let forecast = job.predict(&Model::general(), &log, &options)?;
//! assert_eq!(forecast.numbers("level_mean").unwrap().len(), 3);
//!
//! // The library never prints. It keeps whatever may be wrong as warnings.
//! job.warnings().iter().for_each(|warning| eprintln!("{warning}"));
//! # Ok::<(), cnp_wgpu::Error>(())
//! ```
//!
//! # Where to go next
//!
//! | to | use |
//! |---|---|
//! | read a file | `Csv`, `Parquet` or [`Raster`] in place of a [`Table`] |
//! | make a map | [`Job::predict`] with two x columns and [`Targets::Cell`] |
//! | see how large the errors are | [`Job::eval`] |
//! | add up, draw curves, or choose where to measure | [`Job::total`], [`Job::sample`] and [`Job::suggest`] |
//! | train a model on many series | [`Job::train`], or a [`Trainer`] on any [`Source`] |
//! | run the network alone, on slices of numbers | a [`Predictor`] |
//! | run it in a wgpu app's own frame | [`embed`] |
//!
//! # Features
//!
//! All are on by default.
//!
//! | feature | adds |
//! |---|---|
//! | `backends` | Vulkan, Metal and DX12 |
//! | `csv`, `parquet`, `xlsx` | those files |
//! | `gis` | GeoTIFF and GeoJSON |
//! | `zones` | named time zones |
//! | `images` | the module of that name |
//! | `cli` | the `cnp` command |

// The command line uses the library by its public names, as any other program would.
#[cfg(feature = "cli")]
extern crate self as cnp_wgpu;

mod backend;
mod baselines;
mod batch;
mod builders;
/// The `cnp` command, which the binary and the Python package share. It is no part of the API.
#[cfg(feature = "cli")]
#[doc(hidden)]
// Its doc comments are the text of `--help`, in which <y> stands for a column.
#[allow(rustdoc::invalid_html_tags)]
pub mod cli;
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
mod mention;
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
pub use mention::{Mention, respell};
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
    pub use crate::verbs::columns::forecast_columns;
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
