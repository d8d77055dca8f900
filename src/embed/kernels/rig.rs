//! A plan of a few stages on a workspace of its own, and the ports through which dense matrices come and go.

use wgpu::{BindGroup, Buffer, BufferSlice, BufferUsages, CommandEncoder, ComputePipeline};

use crate::embed::slices::Rows;
use crate::embed::station::{Script, begin, kernels_on};
use crate::embed::training::batch_of;
use crate::error::require;
use crate::gpu::shaders::{Shader, THREADS};
use crate::gpu::uniforms::{Repack, Visit};
use crate::gpu::{Workspace, capacity_limit};
use crate::model::config::MAX_WIDTH;
use crate::model::padded;
use crate::plan::{self, Capacity, Matrix, Op, Part, Plan, READ_BACK, Stage, WRITE};
use crate::{Column, Config, Result};

/// The phase for the forward pass, and the part of a visit that runs it alone.
pub const FORWARD: (usize, Part) = (WRITE, Part::Write);
pub const BACKWARD: (usize, Part) = (READ_BACK, Part::Read);

/// A plan with no buffers, stages or weights, for a head of so many numbers.
pub fn blank_plan(numbers: usize, floor: f64) -> Result<Plan> {
    let columns = Config::new(vec![Column::new("x")], vec![Column::new("y"); numbers]);
    let config = Config { encoder: vec![1], decoder: Vec::new(), floor, ..columns };
    config.check()?;
    Ok(Plan { buffers: Vec::new(), phases: Default::default(), ..Plan::new(&config) })
}

pub fn check_width(columns: usize) -> Result<()> {
    require!(
        (1..=MAX_WIDTH).contains(&columns),
        Config,
        "a row takes 1 to {MAX_WIDTH} floats, not {columns}"
    );
    Ok(())
}

impl Plan {
    pub(super) fn add_buffer(&mut self, rows: plan::Rows, columns: usize) -> Matrix {
        let columns = padded(columns);
        self.buffers.push(Matrix { buffer: self.buffers.len(), rows, column: 0, columns, stride: columns });
        self.buffers[self.buffers.len() - 1]
    }

    pub(super) fn add_stage(&mut self, (phase, _): (usize, Part), op: Op, inputs: &[Matrix], output: Matrix) {
        self.phases[phase].stages.push(Stage { op, inputs: inputs.to_vec(), output });
    }
}

/// Where the values of a matrix lie in one of our buffers, in floats.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub buffer: &'a Buffer,
    pub first: usize,
    /// From one row to the next, and from one column to the next.
    pub steps: [usize; 2],
}

/// The way in or out for one argument.
#[derive(Debug)]
pub struct Port {
    name: &'static str,
    shape: [usize; 2],
    inward: bool,
    dense: Buffer,
    bindings: BindGroup,
}

/// A port and the slice that it has accepted.
pub type Checked<'a> = (&'a Port, Rows<'a>);

impl Port {
    pub fn with<'a>(&'a self, slice: BufferSlice<'a>) -> Result<Checked<'a>> {
        let check = if self.inward { Rows::input } else { Rows::output };
        Ok((self, check(self.name, slice, self.shape[1])?.holding(self.shape[0])?))
    }
}

pub struct Rig {
    pub workspace: Workspace,
    pub parameters: Buffer,
    script: Script,
    repack: ComputePipeline,
}

impl Rig {
    /// `lengths` are the rows of each series, which the plan counts as its context.
    pub fn new(device: &wgpu::Device, mut plan: Plan, lengths: &[usize]) -> Result<(Self, Plan)> {
        let kernels = kernels_on(device)?;
        let batch = batch_of(&lengths.iter().map(|&rows| [rows, 0]).collect::<Vec<_>>())?;
        let ([rows, _], series) = (batch.rows(), batch.series());
        // The limit divides by the floats of a series.
        plan.add_buffer(plan::Rows::Series, 1);
        let limit = capacity_limit(&kernels, &plan, true);
        require!(rows <= limit.context, Config, "this kernel takes up to {} rows, not {rows}", limit.context);
        require!(
            series <= limit.series,
            Config,
            "this kernel takes up to {} series, not {series}",
            limit.series
        );

        let parameters = kernels.storage("cnp parameters", plan.layout.len);
        let workspace = Workspace::new(
            &kernels,
            &plan,
            &parameters,
            Capacity { context: rows, targets: 0, series },
            true,
        );
        let visit =
            Visit { splits: workspace.splits(rows), ..Visit::new(Part::Whole, [rows, 0, series], false) };
        let (script, repack) =
            (Script::new(&kernels, [(visit, batch.starts)]), kernels.pipeline(Shader::Repack, "repack"));
        Ok((Self { workspace, parameters, script, repack }, plan))
    }

    pub fn site(&self, matrix: Matrix) -> Site<'_> {
        Site {
            buffer: &self.workspace.arena,
            first: self.workspace.layout.offset(matrix),
            steps: [matrix.stride, 1],
        }
    }

    /// With a `mask` of the same shape as the site, values come in as zeros where that is not positive.
    pub fn inlet(&self, name: &'static str, shape: [usize; 2], site: Site, mask: Option<Matrix>) -> Port {
        self.port(name, shape, site, true, mask)
    }

    pub fn outlet(&self, name: &'static str, shape: [usize; 2], site: Site) -> Port {
        self.port(name, shape, site, false, None)
    }

    fn port(
        &self,
        name: &'static str,
        shape: [usize; 2],
        site: Site,
        inward: bool,
        mask: Option<Matrix>,
    ) -> Port {
        let Workspace { kernels, visit, starts, partials, .. } = &self.workspace;
        let dense = kernels.storage(name, shape[0] * shape[1]);
        let packed = Site { buffer: &dense, first: 0, steps: [shape[1], 1] };
        let (from, to) = if inward { (packed, site) } else { (site, packed) };
        let job = Repack {
            rows: shape[0] as u32,
            columns: shape[1] as u32,
            source: from.first as u32,
            source_row: from.steps[0] as u32,
            source_column: from.steps[1] as u32,
            destination: to.first as u32,
            destination_row: to.steps[0] as u32,
            destination_column: to.steps[1] as u32,
            masked: mask.is_some().into(),
            mask: mask.map_or(0, |mask| self.site(mask).first as u32),
            padding: [0; 2],
        };
        let job = kernels.filled(name, bytemuck::bytes_of(&job), BufferUsages::UNIFORM);
        let bindings = kernels.bind(Shader::Repack, &[visit, &job, to.buffer, from.buffer, starts, partials]);
        Port { name, shape, inward, dense, bindings }
    }

    pub fn transfer(&self, encoder: &mut CommandEncoder, (port, slice): Checked) {
        let (rows, groups) = (0..port.shape[0], (port.shape[0] * port.shape[1]).div_ceil(THREADS));
        if port.inward {
            slice.read(encoder, &rows, &port.dense, 0);
        }
        self.workspace.kernels.dispatch(&mut begin(encoder), &self.repack, &port.bindings, [groups, 1]);
        if !port.inward {
            slice.write(encoder, &rows, &port.dense, 0);
        }
    }

    pub fn run(&self, encoder: &mut CommandEncoder, (_, part): (usize, Part)) {
        let visit = self.script.cue(encoder, &self.workspace, 0);
        self.workspace.record(&mut begin(encoder), part, visit);
    }
}

impl std::fmt::Debug for Rig {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.workspace.capacity.fmt(formatter)
    }
}
