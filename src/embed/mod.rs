//! Prediction and training inside a wgpu app: on its device, recorded into its encoder, between its buffers.
//!
//! Nothing here submits, polls, blocks or sets a callback on the device, and the device needs no features and only
//! the default limits. Constructors make every buffer, bind group and pipeline; recording makes none,
//! but for a context that outgrows its buffers. Calls take effect
//! in the order recorded, so any number of them, on any number of models, can share an encoder.
//!
//! ```
//! use cnp_wgpu::embed::{Network, Readback};
//! use cnp_wgpu::wgpu::{BufferUsages, util::BufferInitDescriptor, util::DeviceExt};
//! # let (device, queue) = cnp_wgpu::internal::gpu::examples::open()?;
//! let buffer = |floats: &[f32]| {
//!     let usage = BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
//!     device.create_buffer_init(&BufferInitDescriptor { label: None, contents: bytemuck::cast_slice(floats), usage })
//! };
//! let points = buffer(&[-1.0, 0.5, 0.0, 0.1, 1.0, -0.4]); // rows of [x, y]
//! let at = buffer(&[-0.5, 1.9]);
//! let results = buffer(&[0.0; 4]); // rows of [mean, sd]
//!
//! // Once.
//! let network = Network::new(&device, &cnp_wgpu::Model::built_in("gp-rbf")?)?;
//! let context = network.context();
//! let mut readback = Readback::new(&device, 4);
//!
//! // In each frame.
//! let mut encoder = device.create_command_encoder(&Default::default());
//! network.encode(&mut encoder, &context, points.slice(..))?;
//! network.decode(&mut encoder, &context, at.slice(..), results.slice(..))?;
//! readback.request(&mut encoder, results.slice(..))?;
//! queue.submit([encoder.finish()]);
//!
//! // In a later one.
//! # device.poll(cnp_wgpu::wgpu::PollType::wait_indefinitely()).unwrap();
//! let rows = readback.take()?.expect("the GPU has finished");
//! assert!(rows[3] > rows[1], "the band is wider away from the points");
//! # Ok::<(), cnp_wgpu::Error>(())
//! ```
//!
//! # Buffers
//!
//! Buffers hold rows of f32, packed end to end, in the data's units less the [origin](Options::origin). A slice's
//! length says how many rows a call takes, so that can change from frame to frame. A slice may start at any multiple
//! of 4 bytes. Buffers that are read need `COPY_SRC`, and those that are written `COPY_DST`.
//!
//! | row | floats |
//! |---|---|
//! | a point | each x column; then each output, as a number, the index of a class, or [`MISSING`] |
//! | a place to predict at | each x column |
//! | a result | for each output in order: a number's mean and standard deviation, or the probability of each class |
//!
//! Times are seconds. For a model with a [window](crate::Config::window), the first x is measured from the window's
//! start: cutting a record into windows is left to the app.
//!
//! A model of [neighbours](crate::Aggregate::Neighbours), such as `general`, takes its context from slices instead:
//! see [`Network::context_from`] and [`Network::update`]. A map can go straight into a texture: see [`Canvas`].

mod borrowed_device;
mod canvas;
mod context;
mod function;
pub mod kernels;
mod metric;
mod model_runner;
mod near;
mod network;
mod options;
mod prepared_visits;
mod readback;
mod slices;
mod staging_belt;
mod table;
mod training;
mod uploads;

pub use canvas::Canvas;
pub use context::Context;
pub use function::Function;
pub use metric::Metric;
pub use network::Network;
pub use options::Options;
pub use readback::Readback;
pub use training::Training;

/// Marks an output that a point lacks. A point with no output, or with this in its x, is skipped, so a shader can
/// leave rows of a buffer unused.
///
/// The GPU cannot refuse a value, so these count as missing too: anything of this size or more, NaN, a number that is
/// not positive in a [`log`](crate::Column::log) column, and a class that is not the index of a label.
pub const MISSING: f32 = crate::gpu::shaders::MISSING;
