//! The pipelines of one device, and the only place that creates wgpu objects, so that creations can be counted.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use wgpu::{BindGroup, BindGroupLayout, Buffer, BufferBindingType, BufferUsages, ComputePipeline};

use super::Tiles;
use super::shaders::{GRID_WIDTH, Shader};

const UNIFORM: BufferBindingType = BufferBindingType::Uniform;
const READ: BufferBindingType = BufferBindingType::Storage { read_only: true };
const WRITE: BufferBindingType = BufferBindingType::Storage { read_only: false };

/// Past a gigabyte, larger visits gain nothing.
const MOST_BINDING_BYTES: u64 = 1 << 30;

/// Counts of the requests to the device so far, of the kinds that decide the speed on hardware.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    /// The buffers, bind groups and pipelines that were created.
    pub created: usize,
    pub dispatches: usize,
    /// The copy commands that the blocking back end recorded.
    pub copies: usize,
    pub passes: usize,
    pub submits: usize,
    pub readbacks: usize,
    /// The readbacks after which the device had nothing left to do.
    pub round_trips: usize,
    /// The time of the longest submit that the host waited for, not counting each back end's first.
    pub longest_submit: std::time::Duration,
}

/// A dispatch that is ready to be recorded. Its kernel numbers its workgroups by `group_index`, so it can run in
/// slices.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub pipeline: &'a ComputePipeline,
    pub bindings: &'a BindGroup,
    /// The number of workgroups in each layer, and the number of layers along z.
    pub grid: [usize; 2],
}

impl Call<'_> {
    /// Records the whole dispatch, without slicing it.
    pub fn record(self, kernels: &Kernels, pass: &mut wgpu::ComputePass) {
        kernels.dispatch(pass, self.pipeline, self.bindings, self.grid);
    }
}

/// The compiled pipelines and the bind group layouts of one device.
#[derive(Debug)]
pub struct Kernels {
    pub device: wgpu::Device,
    pub tiles: Tiles,
    /// The app's cache of compiled pipelines, if it has given one.
    pub cache: Option<wgpu::PipelineCache>,
    /// The query set and its unused indices, while passes are being timed.
    timestamps: Mutex<Option<(wgpu::QuerySet, Range<u32>)>>,
    /// The bindings of `shared/arena.wgsl`, which most kernels use.
    stage_layout: BindGroupLayout,
    adam_layout: BindGroupLayout,
    /// The bindings of `embed/bindings.wgsl`, which `search.wgsl` has too.
    embed_layout: BindGroupLayout,
    load_layout: BindGroupLayout,
    pipelines: Mutex<HashMap<(Shader, &'static str), ComputePipeline>>,
    counts: Mutex<Counts>,
}

impl Kernels {
    /// Creates the bind group layouts. A pipeline is compiled only when it is first needed.
    pub fn new(device: &wgpu::Device, tiles: Tiles) -> Self {
        let layout_with = |kinds: &[BufferBindingType], dynamic: Option<u32>| {
            let entries = kinds.iter().zip(0..).map(|(&ty, binding)| wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer {
                    ty,
                    has_dynamic_offset: dynamic == Some(binding),
                    min_binding_size: None,
                },
                count: None,
            });
            let entries: Vec<_> = entries.collect();
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: Some("cnp"),
                entries: &entries,
            })
        };
        let layout = |kinds: &[BufferBindingType]| layout_with(kinds, None);
        Self {
            device: device.clone(),
            tiles,
            cache: None,
            timestamps: Mutex::default(),
            stage_layout: layout(&[UNIFORM, UNIFORM, WRITE, READ, READ, WRITE]),
            adam_layout: layout(&[UNIFORM, WRITE, WRITE, WRITE, WRITE, WRITE, WRITE, WRITE]),
            embed_layout: layout(&[UNIFORM, UNIFORM, WRITE, READ, READ, WRITE, READ, WRITE, WRITE]),
            load_layout: layout_with(&[UNIFORM, READ, WRITE, WRITE, WRITE], Some(0)),
            pipelines: Mutex::default(),
            counts: Mutex::default(),
        }
    }

    /// Locks the counts, to read them or to add to them.
    pub fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the most floats that one binding may hold.
    pub fn binding_floats(&self) -> usize {
        let limits = self.device.limits();
        (limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(MOST_BINDING_BYTES) / 4)
            as usize
    }

    /// Returns the pipeline of a shader's entry point, which is compiled on the first call.
    pub fn pipeline(&self, shader: Shader, entry: &'static str) -> ComputePipeline {
        let mut pipelines = self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        pipelines.entry((shader, entry)).or_insert_with(|| self.compile(shader, entry)).clone()
    }

    fn compile(&self, shader: Shader, entry: &'static str) -> ComputePipeline {
        self.counts().created += 1;
        let (label, source) = (Some(entry), wgpu::ShaderSource::Wgsl(shader.source().into()));
        let checks = wgpu::ShaderRuntimeChecks {
            force_loop_bounding: false,
            bounds_checks: !shader.is_unclamped(),
            ..wgpu::ShaderRuntimeChecks::checked()
        };
        // SAFETY: every loop in `shaders/` counts to a size, halves a range or spends a budget. The counter that wgpu
        // would add to each one stops drivers from unrolling it. An unclamped shader's indices come from our own
        // uniforms and starts, or from a count that it clamps itself, and never from the caller's data.
        let module = unsafe {
            self.device.create_shader_module_trusted(wgpu::ShaderModuleDescriptor { label, source }, checks)
        };
        let layout = self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(self.layout(shader))],
            immediate_size: 0,
        });
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&layout),
            module: &module,
            entry_point: Some(entry),
            // Every kernel writes workgroup memory before reading it.
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: self.cache.as_ref(),
        })
    }

    fn layout(&self, shader: Shader) -> &BindGroupLayout {
        match shader {
            Shader::Adam => &self.adam_layout,
            Shader::Rows | Shader::Context | Shader::Search(_) => &self.embed_layout,
            Shader::Load => &self.load_layout,
            _ => &self.stage_layout,
        }
    }

    /// Binds whole buffers, in the order of the shader's bindings.
    pub fn bind(&self, shader: Shader, buffers: &[&Buffer]) -> BindGroup {
        self.bind_parts(shader, buffers.iter().map(|buffer| buffer.as_entire_binding()))
    }

    /// Binds parts of buffers, in the order of the shader's bindings.
    pub fn bind_parts<'a>(
        &self,
        shader: Shader,
        parts: impl Iterator<Item = wgpu::BindingResource<'a>>,
    ) -> BindGroup {
        self.counts().created += 1;
        let entries = parts.zip(0..).map(|(resource, binding)| wgpu::BindGroupEntry { binding, resource });
        let entries: Vec<_> = entries.collect();
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some("cnp"),
            layout: self.layout(shader),
            entries: &entries,
        })
    }

    /// Creates a buffer of zeros.
    pub fn buffer(&self, label: &str, bytes: usize, usage: BufferUsages) -> Buffer {
        self.counts().created += 1;
        let size = bytes.max(16) as u64;
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some(label),
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    /// Creates a buffer that is mapped for writing.
    pub fn mapped(&self, label: &str, bytes: usize, usage: BufferUsages) -> Buffer {
        self.counts().created += 1;
        let (label, size) = (Some(label), bytes as u64);
        self.device.create_buffer(&wgpu::BufferDescriptor { label, size, usage, mapped_at_creation: true })
    }

    /// Creates a storage buffer of zeros that can be copied to and from.
    pub fn storage(&self, label: &str, floats: usize) -> Buffer {
        self.buffer(
            label,
            4 * floats,
            BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
        )
    }

    /// Creates a buffer with `contents`, which must be whole words, and needs no queue. Unlike `create_buffer_init`, it
    /// does not panic if the device is lost or full: the guard around the call reports that.
    pub fn filled(&self, label: &str, contents: &[u8], usage: BufferUsages) -> Buffer {
        self.counts().created += 1;
        filled(&self.device, label, contents, usage).0
    }

    /// Begins a compute pass, which writes timestamps if any queries are left.
    pub fn begin<'a>(&self, encoder: &'a mut wgpu::CommandEncoder) -> wgpu::ComputePass<'a> {
        self.counts().passes += 1;
        let mut timestamps = self.timestamps.lock().unwrap_or_else(PoisonError::into_inner);
        let timestamp_writes =
            timestamps.as_mut().filter(|(_, left)| left.len() > 1).map(|(query_set, left)| {
                wgpu::ComputePassTimestampWrites {
                    query_set,
                    beginning_of_pass_write_index: left.next(),
                    end_of_pass_write_index: left.next(),
                }
            });
        encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: Some("cnp"), timestamp_writes })
    }

    /// Makes each later pass take two of these queries, or none. Returns what is left of the previous queries.
    pub fn set_timestamps(
        &self,
        queries: Option<(wgpu::QuerySet, Range<u32>)>,
    ) -> Option<(wgpu::QuerySet, Range<u32>)> {
        std::mem::replace(&mut self.timestamps.lock().unwrap_or_else(PoisonError::into_inner), queries)
    }

    /// Records a dispatch of `grid[0]` workgroups in each of `grid[1]` layers along z. Workgroups are laid out in lines
    /// of [`GRID_WIDTH`], and the last line may overshoot, so kernels check their index.
    pub fn dispatch(
        &self,
        pass: &mut wgpu::ComputePass,
        pipeline: &ComputePipeline,
        bindings: &BindGroup,
        grid: [usize; 2],
    ) {
        self.dispatch_at(pass, pipeline, (bindings, &[]), grid);
    }

    /// Records a dispatch as [`dispatch`](Self::dispatch) does, with dynamic offsets for the bindings.
    pub fn dispatch_at(
        &self,
        pass: &mut wgpu::ComputePass,
        pipeline: &ComputePipeline,
        (bindings, offsets): (&BindGroup, &[u32]),
        [groups, layers]: [usize; 2],
    ) {
        if groups > 0 {
            self.counts().dispatches += 1;
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, bindings, offsets);
            pass.dispatch_workgroups(
                groups.min(GRID_WIDTH) as u32,
                groups.div_ceil(GRID_WIDTH) as u32,
                layers as u32,
            );
        }
    }
}

/// Creates a buffer with `contents`. Also returns whether they were written, which fails on a lost or full device.
pub fn filled(device: &wgpu::Device, label: &str, contents: &[u8], usage: BufferUsages) -> (Buffer, bool) {
    let (label, size) = (Some(label), contents.len().max(4) as u64);
    let buffer =
        device.create_buffer(&wgpu::BufferDescriptor { label, size, usage, mapped_at_creation: true });
    let written = buffer
        .get_mapped_range_mut(..)
        .map(|mut view| view.slice(..contents.len()).copy_from_slice(contents));
    if written.is_ok() {
        buffer.unmap();
    }
    (buffer, written.is_ok())
}
