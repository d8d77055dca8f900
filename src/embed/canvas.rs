//! Predicting a grid straight into the app's texture, a tile at a time.

use wgpu::{
    BindGroup, Buffer, BufferUsages, CommandEncoder, ComputePipeline, Texture, TextureFormat, TextureUsages,
};

use super::borrowed_device::guarded;
use super::uploads::Uploads;
use super::{Context, Network};
use crate::Result;
use crate::error::require;
use crate::gpu::shaders::{Shader, THREADS};
use crate::gpu::{Carrier, uniforms};

/// A tile's width is a multiple of this, so that its lines can be copied to a texture.
const TILE_STEP: usize = wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as usize / 8;

/// A texture of the app's that [`Network::draw`] fills. It belongs to the [`Network`] that made it.
///
/// ```
/// # use cnp_wgpu::embed::Network;
/// # use cnp_wgpu::{Model, Points, wgpu};
/// # let (device, queue) = cnp_wgpu::internal::gpu::examples::open()?;
/// let texture = device.create_texture(&wgpu::TextureDescriptor {
///     label: None,
///     size: wgpu::Extent3d { width: 64, height: 32, depth_or_array_layers: 1 },
///     mip_level_count: 1,
///     sample_count: 1,
///     dimension: wgpu::TextureDimension::D2,
///     format: wgpu::TextureFormat::Rg32Float,
///     usage: wgpu::TextureUsages::COPY_DST | wgpu::TextureUsages::TEXTURE_BINDING,
///     view_formats: &[],
/// });
/// // Once.
/// let network = Network::new(&device, &Model::general().with_columns(&["east", "north"], &["depth"])?)?;
/// let (mut context, canvas) = (network.context(), network.canvas(&texture)?);
///
/// // In each frame in which a point or the view has changed.
/// let mut encoder = device.create_command_encoder(&Default::default());
/// network.update(&mut encoder, &mut context, Points { x: &[1.0, 2.0, 5.0, 1.0], y: &[10.0, 12.0] })?;
/// network.draw(&mut encoder, &context, &canvas, [0.0, 3.2], [0.1, -0.1])?; // with north up
/// queue.submit([encoder.finish()]);
/// # Ok::<(), cnp_wgpu::Error>(())
/// ```
pub struct Canvas {
    texture: Texture,
    /// The weights of the network that made it, by which that network recognises it.
    owner: Buffer,
    /// The uniform of `embed/cells.wgsl`, without the origin and the step, which each drawing sets.
    cells: uniforms::Cells,
    uniform: Buffer,
    uploads: Uploads,
    /// Its counter tells the shader which tile is being drawn.
    carrier: Carrier,
    pipeline: ComputePipeline,
    bindings: BindGroup,
}

/// Returns the size of nearly square tiles of at most `cells` cells, which waste little beyond a texture's edges.
fn tile_size([width, height]: [usize; 2], cells: usize) -> [usize; 2] {
    let widest = (cells.isqrt() / TILE_STEP).max(1) * TILE_STEP;
    let across = width.div_ceil(width.div_ceil(widest)).next_multiple_of(TILE_STEP);
    [across, height.div_ceil(height.div_ceil(cells / across))]
}

impl Network {
    /// Prepares to [`draw`](Self::draw) into the first layer and level of a 2D texture, which needs `COPY_DST`.
    ///
    /// The model must have two x columns. A texel is a row of results: `Rg32Float` holds one output's mean and standard
    /// deviation, and `Rgba32Float` those of two.
    pub fn canvas(&self, texture: &Texture) -> Result<Canvas> {
        let (device_model, rows) = (&self.runner.device_model, self.runner.workspace.capacity.targets);
        let format = match (device_model.plan.shape.x, self.result_floats()) {
            (2, 2) => TextureFormat::Rg32Float,
            (2, 4) => TextureFormat::Rgba32Float,
            _ => crate::error::bail!(
                Config,
                "a canvas needs a model of two x columns, and two or four floats of results"
            ),
        };
        let is_plain = texture.dimension() == wgpu::TextureDimension::D2 && texture.sample_count() == 1;
        require!(
            is_plain && texture.format() == format && texture.usage().contains(TextureUsages::COPY_DST),
            Input,
            "this model draws into a 2D texture of {format:?}, with one sample and COPY_DST"
        );
        require!(rows >= TILE_STEP, Config, "a canvas needs chunk_rows of at least {TILE_STEP}");
        let (kernels, size, staged) =
            (&device_model.kernels, [texture.width(), texture.height()], self.belt.targets());
        guarded(&kernels.device, || {
            let tile = tile_size(size.map(|side| side as usize), rows).map(|side| side as u32);
            let cells = uniforms::Cells { size, tile, first: staged.first as u32, ..Default::default() };
            let uniform = kernels.buffer(
                "cnp cells",
                size_of_val(&cells),
                BufferUsages::UNIFORM | BufferUsages::COPY_DST,
            );
            let (carrier, weights) = (Carrier::new(kernels), &device_model.parameters);
            Ok(Canvas {
                // The shader leaves the first, fourth and fifth binding unused.
                bindings: kernels.bind(
                    Shader::Cells,
                    &[&uniform, &uniform, &staged.buffer, weights, weights, &carrier.counter],
                ),
                pipeline: kernels.pipeline(Shader::Cells, "place_cells"),
                uploads: Uploads::new(kernels, size_of_val(&cells)),
                texture: texture.clone(),
                owner: weights.clone(),
                cells,
                uniform,
                carrier,
            })
        })
    }

    /// Predicts at the middle of each texel of a canvas, and writes the results there.
    ///
    /// The texel in column `i` and row `j` is at `origin + [i + 0.5, j + 0.5] * cell`, in the units of the buffers. So
    /// panning and zooming only change these arguments. For north to be up, make the second step negative.
    pub fn draw(
        &self,
        encoder: &mut CommandEncoder,
        context: &Context,
        canvas: &Canvas,
        origin: [f32; 2],
        cell: [f32; 2],
    ) -> Result<()> {
        let (kernels, work) = (&self.runner.device_model.kernels, self.decoder(context)?);
        require!(
            canvas.owner == self.runner.device_model.parameters,
            Input,
            "the canvas belongs to another network"
        );
        require!(
            origin.iter().chain(&cell).all(|x| x.is_finite()),
            Input,
            "the origin and the cell must be finite"
        );
        let cells = uniforms::Cells { origin, step: cell, ..canvas.cells };
        canvas.uploads.write(kernels, encoder, &[(bytemuck::bytes_of(&cells), &canvas.uniform)])?;
        encoder.clear_buffer(&canvas.carrier.counter, 0, None);

        let ([width, height], [tile_width, tile_height]) = (cells.size, cells.tile);
        let (across, rows) = (width.div_ceil(tile_width), (tile_width * tile_height) as usize);
        let predict = |pass: &mut wgpu::ComputePass, visit: &uniforms::Visit| {
            kernels.dispatch(pass, &canvas.pipeline, &canvas.bindings, [rows.div_ceil(THREADS), 1]);
            canvas.carrier.count(pass);
            work(pass, visit);
        };
        let copy = |encoder: &mut CommandEncoder, tile: usize, buffer: &Buffer, first: usize| {
            let (x, y) = (tile as u32 % across * tile_width, tile as u32 / across * tile_height);
            let bytes_per_row = Some(4 * self.result_floats() as u32 * tile_width);
            let layout =
                wgpu::TexelCopyBufferLayout { offset: 4 * first as u64, bytes_per_row, rows_per_image: None };
            encoder.copy_buffer_to_texture(
                wgpu::TexelCopyBufferInfo { buffer, layout },
                wgpu::TexelCopyTextureInfo {
                    origin: wgpu::Origin3d { x, y, z: 0 },
                    ..canvas.texture.as_image_copy()
                },
                wgpu::Extent3d {
                    width: tile_width.min(width - x),
                    height: tile_height.min(height - y),
                    depth_or_array_layers: 1,
                },
            );
        };
        let tiles = (across * height.div_ceil(tile_height)) as usize;
        self.belt.run_generated(encoder, &self.runner.workspace, [tiles, rows], predict, copy);
        Ok(())
    }
}

impl std::fmt::Debug for Canvas {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Canvas").field("texture", &self.texture).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_fit_a_chunk_and_waste_little() {
        assert_eq!(tile_size([1920, 1080], 16_384), [128, 120]);
        assert_eq!(tile_size([130, 20], 16_384), [96, 20]);
        assert_eq!(tile_size([1, 1000], 40), [32, 1]);
    }
}
