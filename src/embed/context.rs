//! An encoded context on the caller's device.

use wgpu::{BufferSlice, CommandEncoder};

use super::Metric;
use super::model_runner::BoundContext;
use super::near::Trees;

/// An encoded context on the GPU: a sum and a count of fixed size or, with neighbours, the points in a tree. It answers
/// any number of targets.
///
/// It belongs to the [`Network`](super::Network) that made it.
///
/// ```
/// # use cnp_wgpu::embed::{Network, Readback};
/// # use cnp_wgpu::internal::gpu::examples;
/// # let (device, queue) = examples::open()?;
/// # let log = examples::buffer(&device, &[-1.0, 0.5, 0.0, 0.1, 1.0, -0.4]);
/// let network = Network::new(&device, &cnp_wgpu::Model::built_in("gp-rbf")?)?;
/// let (so_far, this_frame) = (network.context(), network.context());
///
/// let mut encoder = device.create_command_encoder(&Default::default());
/// network.extend(&mut encoder, &so_far, log.slice(0..16))?; // two points of 8 bytes
/// network.extend(&mut encoder, &this_frame, log.slice(16..24))?;
/// network.merge(&mut encoder, &so_far, &this_frame)?;
/// this_frame.clear(&mut encoder);
///
/// let mut readback = Readback::new(&device, 1);
/// readback.request(&mut encoder, so_far.count())?;
/// queue.submit([encoder.finish()]);
/// # device.poll(cnp_wgpu::wgpu::PollType::wait_indefinitely()).unwrap();
/// assert_eq!(readback.take_counts()?, Some(vec![3]));
/// # Ok::<(), cnp_wgpu::Error>(())
/// ```
#[derive(Debug)]
pub struct Context {
    pub(super) bound: BoundContext,
    /// The weights of the network that made it, by which that network recognises it.
    pub(super) owner: wgpu::Buffer,
    /// The search trees of a model of neighbours, once the context has been given points.
    pub(super) trees: Option<Trees>,
    pub(super) metric: Metric,
}

impl Context {
    /// Empties the context, so that it gives the prior or, from `general`, [`MISSING`](super::MISSING).
    pub fn clear(&self, encoder: &mut CommandEncoder) {
        encoder.clear_buffer(&self.bound.buffer, 0, None);
        self.trees.iter().for_each(|trees| trees.clear(encoder));
    }

    /// Returns a slice to copy from, which holds the number of points in the context as one u32.
    pub fn count(&self) -> BufferSlice<'_> {
        self.bound.buffer.slice(..4)
    }

    /// Returns the metric that the next [`Network::update`](super::Network::update) will use.
    pub fn metric(&self) -> &Metric {
        &self.metric
    }

    /// Sets the metric that each later [`Network::update`](super::Network::update) will use.
    pub fn set_metric(&mut self, metric: Metric) {
        self.metric = metric;
    }
}
