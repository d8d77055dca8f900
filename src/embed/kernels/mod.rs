//! The model's building blocks alone, forward and backward, on the app's buffers.
//!
//! Each is prepared for one size, of up to 65,536 rows and as much as one binding holds. Matrices are dense f32, row by
//! row, of any width, in slices as [`embed`](super#buffers) describes them. They run the same kernels as a model does.
//!
//! ```
//! use cnp_wgpu::embed::{Readback, kernels::Linear};
//! # use cnp_wgpu::internal::gpu::examples;
//! # let (device, queue) = examples::open()?;
//! # let buffer = |floats: &[f32]| examples::buffer(&device, floats);
//! let (weight, bias) = (buffer(&[1.0, -1.0]), buffer(&[0.5]));
//! let (input, output) = (buffer(&[3.0, 1.0, 1.0, 3.0]), buffer(&[0.0; 2]));
//! let layer = Linear::new(&device, 2, [2, 1], true)?;
//!
//! let mut encoder = device.create_command_encoder(&Default::default());
//! layer.set_weights(&mut encoder, weight.slice(..), bias.slice(..))?;
//! layer.forward(&mut encoder, input.slice(..), output.slice(..))?;
//! let mut readback = Readback::new(&device, 2);
//! readback.request(&mut encoder, output.slice(..))?;
//! queue.submit([encoder.finish()]);
//! # device.poll(cnp_wgpu::wgpu::PollType::wait_indefinitely()).unwrap();
//! assert_eq!(readback.take()?, Some(vec![2.5, 0.0]));
//! # Ok::<(), cnp_wgpu::Error>(())
//! ```

mod gaussian;
mod kernel_runner;
mod linear;
mod mean;

pub use gaussian::Gaussian;
pub use linear::Linear;
pub use mean::Mean;

use crate::gpu::Tiles;
use crate::gpu::shaders::Shader;

/// The WGSL behind these kernels, for an app that builds its own pipelines.
///
/// Every module has the same bindings, in group 0. Its text documents each field of the structs.
///
/// | binding | type | holds |
/// |---|---|---|
/// | 0 | uniform `Visit` | how many rows there are |
/// | 1 | uniform `Stage`, or an array of `Layer` or `Job` | where each matrix lies in the arena, in vec4s |
/// | 2 | storage, read and write | the arena: all inputs and outputs, each row padded with zeros to whole vec4s |
/// | 3 | storage, read | weights as `[inputs, outputs]`, padded both ways, then the bias |
/// | 4 | storage, read | each series' first row, and the total, as `vec2u` |
/// | 5 | storage, read and write | weight gradients, added to: one copy for each split of the rows |
///
/// ```
/// assert!(cnp_wgpu::embed::kernels::Module::Gaussian.source().contains("fn gaussian("));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Module {
    /// The entry point `linear` takes a workgroup for each `TILE_ROWS` rows. For more than one layer in a dispatch,
    /// mark the arena `@coherent`.
    Linear,
    /// The entry point `linear` gives the input's gradient here, and is dispatched in the same way.
    LinearBack,
    /// The entry point `weight_gradient` takes a workgroup for each tile of the weights, and splits of the rows along
    /// z.
    WeightGradient,
    /// The entry points `sum_blocks` and then `sum_series` take 8 threads for each vec4 that they write.
    Sum,
    /// The entry points `average`, `average_back` and `spread` take a thread for each vec4 that they write.
    Mean,
    /// The entry point `gaussian` gives the loss and its gradient together, and takes a thread for each row.
    Gaussian,
}

impl Module {
    /// Returns a whole WGSL module, with the tiles for a hardware GPU. Outside the tiled kernels a workgroup has 256
    /// threads.
    pub fn source(self) -> String {
        let Tiles { many: tile, gradient, .. } = Tiles::HARDWARE;
        let shader = match self {
            Self::Linear => Shader::Linear { tile, backward: false, coherent: false },
            Self::LinearBack => Shader::Linear { tile, backward: true, coherent: false },
            Self::WeightGradient => Shader::WeightGradient(gradient),
            Self::Sum => Shader::Sum,
            Self::Mean => Shader::Mean,
            Self::Gaussian => Shader::Gaussian,
        };
        shader.source()
    }
}
