//! The map on the GPU. `general` draws its means and standard deviations into a texture, and a shader colours that.
//!
//! GPUs differ a thousandfold in speed. So a change is drawn at the finest level of detail that has proved quick, and then
//! again at finer ones while nothing else changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cnp_wgpu::embed::{Canvas, Context, Network};
use cnp_wgpu::wgpu::{self, TextureFormat, TextureUsages};
use cnp_wgpu::{Model, Points, Result};
use eframe::egui::{Rect, TextureId};
use eframe::egui_wgpu::RenderState;

/// The cells along a side of each level of detail. Each has four times the cells of the one before.
const SIDES: [u32; 6] = [32, 64, 128, 256, 512, 1024];
/// A change should show within this time, and a finer level is drawn if it should take less than the second.
const QUICK_SECONDS: f64 = 0.08;
const PATIENT_SECONDS: f64 = 1.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    Mean,
    Sd,
}

impl Shown {
    /// Returns the value that gets the lightest colour. `colour.wgsl` has these too.
    pub fn top(self) -> f32 {
        if self == Self::Mean { 100.0 } else { 25.0 }
    }
}

/// The textures of one level of detail.
struct Level {
    canvas: Canvas,
    bindings: wgpu::BindGroup,
    /// The coloured means and standard deviations.
    images: [TextureId; 2],
}

/// The last drawing that was submitted.
struct Drawing {
    x: Vec<f64>,
    y: Vec<f64>,
    area: Rect,
    level: usize,
    start: f64,
    is_done: Arc<AtomicBool>,
    /// Its time, once it is known.
    seconds: Option<f64>,
}

pub struct Map {
    gpu: RenderState,
    network: Network,
    context: Context,
    colouring: wgpu::ComputePipeline,
    levels: Vec<Level>,
    quick_level: usize,
    last: Option<Drawing>,
}

pub fn network(device: &wgpu::Device) -> Result<Network> {
    Network::new(device, &Model::general().with_columns(&["east", "south"], &["value"])?)
}

pub fn texture(
    device: &wgpu::Device,
    side: u32,
    format: TextureFormat,
    usage: TextureUsages,
) -> wgpu::Texture {
    device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: usage | TextureUsages::TEXTURE_BINDING,
        view_formats: &[],
    })
}

impl Level {
    fn new(
        gpu: &RenderState,
        network: &Network,
        colouring: &wgpu::ComputePipeline,
        side: u32,
    ) -> Result<Self> {
        let results = texture(&gpu.device, side, TextureFormat::Rg32Float, TextureUsages::COPY_DST);
        let image = || texture(&gpu.device, side, TextureFormat::Rgba8Unorm, TextureUsages::STORAGE_BINDING);
        let views = [&results, &image(), &image()].map(|texture| texture.create_view(&Default::default()));
        let entry = |binding: u32| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::BindingResource::TextureView(&views[binding as usize]),
        };
        let bindings = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &colouring.get_bind_group_layout(0),
            entries: &[0, 1, 2].map(entry),
        });
        let register =
            |view| gpu.renderer.write().register_native_texture(&gpu.device, view, wgpu::FilterMode::Linear);
        Ok(Self { canvas: network.canvas(&results)?, bindings, images: [&views[1], &views[2]].map(register) })
    }
}

impl Map {
    pub fn new(gpu: &RenderState) -> Result<Self> {
        let network = network(&gpu.device)?;
        let colouring = gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &gpu.device.create_shader_module(wgpu::include_wgsl!("colour.wgsl")),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let levels =
            SIDES.iter().map(|&side| Level::new(gpu, &network, &colouring, side)).collect::<Result<_>>()?;
        Ok(Self {
            gpu: gpu.clone(),
            context: network.context(),
            network,
            colouring,
            levels,
            quick_level: 0,
            last: None,
        })
    }

    /// Returns the latest image, and the area of the map that it covers.
    pub fn image(&self, shown: Shown) -> Option<(TextureId, Rect)> {
        self.last.as_ref().map(|last| (self.levels[last.level].images[shown as usize], last.area))
    }

    /// Starts the next drawing of an `area` of the map, if one is needed and the last has ended. Returns whether the GPU is still at work.
    pub fn advance(&mut self, points: Points, area: Rect, now: f64) -> Result<bool> {
        let mut level = self.quick_level;
        if let Some(last) = &mut self.last {
            if !last.is_done.load(Ordering::Relaxed) {
                return Ok(true);
            }
            let seconds = *last.seconds.get_or_insert(now - last.start);
            let quick_level = if seconds < QUICK_SECONDS {
                last.level.max(level)
            } else {
                last.level.saturating_sub(1).min(level)
            };
            (self.quick_level, level) = (quick_level, quick_level);
            if last.area == area && last.x == points.x && last.y == points.y {
                level = last.level + 1;
                if level == SIDES.len() || 4.0 * seconds > PATIENT_SECONDS {
                    return Ok(false);
                }
            }
        }
        let is_done = self.draw(points, area, level)?;
        self.last = Some(Drawing {
            x: points.x.into(),
            y: points.y.into(),
            area,
            level,
            start: now,
            is_done,
            seconds: None,
        });
        Ok(true)
    }

    /// Submits one drawing, and returns a flag that is set when it ends.
    fn draw(&mut self, points: Points, area: Rect, level: usize) -> Result<Arc<AtomicBool>> {
        let (Level { canvas, bindings, .. }, side) = (&self.levels[level], SIDES[level]);
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        // This context keeps the default metric, since east and south are in one unit.
        self.network.update(&mut encoder, &mut self.context, points)?;
        self.network.draw(
            &mut encoder,
            &self.context,
            canvas,
            area.min.into(),
            (area.size() / side as f32).into(),
        )?;

        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.colouring);
        pass.set_bind_group(0, bindings, &[]);
        pass.dispatch_workgroups(side / 8, side / 8, 1);
        drop(pass);
        Ok(submit(&self.gpu.queue, encoder))
    }
}

/// Returns a flag that is set when the work ends. wgpu sets it during a later submit or poll, and eframe submits in each frame.
pub fn submit(queue: &wgpu::Queue, encoder: wgpu::CommandEncoder) -> Arc<AtomicBool> {
    let is_done = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_done);
    queue.submit([encoder.finish()]);
    queue.on_submitted_work_done(move || flag.store(true, Ordering::Relaxed));
    is_done
}
