//! The options of a network on the caller's device.

/// How a [`Network`](super::Network) meets the app's buffers. Start from the default and set what differs.
///
/// ```
/// # use cnp_wgpu::embed::{Network, Options};
/// # let (device, _) = cnp_wgpu::internal::gpu::examples::open()?;
/// // An f32 holds today's epoch seconds to two minutes, so buffers count from the start of 2025.
/// let options = Options::default().origin([1_735_689_600.0, 0.0]);
/// let network = Network::with_options(&device, &cnp_wgpu::Model::built_in("curves")?, &options)?;
/// # Ok::<(), cnp_wgpu::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// The value that a 0 in a buffer stands for, in each x column and then each output. Predicted means are measured
    /// from it too. It must be 0 for classes and on a log scale. The default is empty, which means all zeros.
    pub origin: Vec<f64>,
    /// The number of rows that are worked on at a time, which is lowered to what the device holds. Longer slices go in
    /// chunks, so it only trades memory for dispatches. The default is 16,384.
    pub chunk_rows: usize,
    /// The app's cache of compiled pipelines, from the same device. By default there is none.
    pub pipeline_cache: Option<wgpu::PipelineCache>,
}

impl Default for Options {
    fn default() -> Self {
        Self { origin: Vec::new(), chunk_rows: 16_384, pipeline_cache: None }
    }
}
