//! A plan of a few stages on a workspace of its own, and the copies of the caller's dense matrices in and out.

use wgpu::{BindGroup, Buffer, BufferSlice, BufferUsages, CommandEncoder, ComputePipeline};

use crate::embed::borrowed_device::kernels_on;
use crate::embed::prepared_visits::PreparedVisits;
use crate::embed::slices::Rows;
use crate::embed::training::batch_of;
use crate::error::require;
use crate::gpu::shaders::{Shader, THREADS};
use crate::gpu::uniforms::{Repack, Visit};
use crate::gpu::{Workspace, capacity_limit};
use crate::model::config::MAX_WIDTH;
use crate::model::padded;
use crate::plan::{self, Capacity, Matrix, Op, Part, Plan, READ_BACK, Stage, WRITE};
use crate::{Column, Config, Result};

/// A kernel's forward or backward pass.
#[derive(Clone, Copy)]
pub struct Direction {
    /// The phase of the plan that holds its stages.
    pub phase: usize,
    /// The part of a visit that runs that phase alone.
    part: Part,
}

pub const FORWARD: Direction = Direction { phase: WRITE, part: Part::Write };
pub const BACKWARD: Direction = Direction { phase: READ_BACK, part: Part::Read };

/// Returns a plan with no buffers or stages, for a head of `numbers` numbers.
pub fn blank_plan(numbers: usize, floor: f64) -> Result<Plan> {
    let columns = Config::new(vec![Column::new("x")], vec![Column::new("y"); numbers]);
    let config = Config { encoder: vec![1], decoder: Vec::new(), floor, ..columns };
    config.check()?;
    Ok(Plan { buffers: Vec::new(), keeps_buffers: true, phases: Default::default(), ..Plan::new(&config) })
}

/// Refuses a row of no floats, or of more than a model's layer may have.
pub fn check_width(columns: usize) -> Result<()> {
    require!(
        (1..=MAX_WIDTH).contains(&columns),
        Config,
        "a row takes 1 to {MAX_WIDTH} floats, not {columns}"
    );
    Ok(())
}

impl Plan {
    /// Adds a buffer whose columns are padded to whole vec4s, and returns it.
    pub(super) fn add_buffer(&mut self, rows: plan::Rows, columns: usize) -> Matrix {
        let columns = padded(columns);
        self.buffers.push(Matrix { buffer: self.buffers.len(), rows, column: 0, columns, stride: columns });
        self.buffers[self.buffers.len() - 1]
    }

    /// Appends a stage to the forward or the backward pass.
    pub(super) fn add_stage(&mut self, direction: Direction, op: Op, inputs: &[Matrix], output: Matrix) {
        self.phases[direction.phase].stages.push(Stage { op, inputs: inputs.to_vec(), output });
    }
}

/// Where the values of a matrix lie in one of our buffers, in floats.
#[derive(Clone, Copy)]
pub struct MatrixView<'a> {
    pub buffer: &'a Buffer,
    pub first: usize,
    /// The strides from one row to the next, and from one column to the next.
    pub steps: [usize; 2],
}

/// One input or output of a kernel, with what copies it between the caller's layout and ours.
#[derive(Debug)]
pub struct Argument {
    name: &'static str,
    shape: [usize; 2],
    is_input: bool,
    dense: Buffer,
    bindings: BindGroup,
}

/// An argument and the slice that it has accepted.
pub struct Checked<'a> {
    argument: &'a Argument,
    slice: Rows<'a>,
}

impl Argument {
    /// Checks that a slice has the usage and the size that this argument needs.
    pub fn with<'a>(&'a self, slice: BufferSlice<'a>) -> Result<Checked<'a>> {
        let check = if self.is_input { Rows::input } else { Rows::output };
        let slice = check(self.name, slice, self.shape[1])?.holding(self.shape[0])?;
        Ok(Checked { argument: self, slice })
    }
}

/// Runs one standalone kernel.
pub struct KernelRunner {
    pub workspace: Workspace,
    pub parameters: Buffer,
    prepared_visits: PreparedVisits,
    repack: ComputePipeline,
}

impl KernelRunner {
    /// Puts a plan on the device, and returns the runner with the plan as it was laid out. `lengths` are the rows of
    /// each series, which the plan counts as its context.
    pub fn new(device: &wgpu::Device, mut plan: Plan, lengths: &[usize]) -> Result<(Self, Plan)> {
        let kernels = kernels_on(device, None)?;
        let batch = batch_of(&lengths.iter().map(|&rows| [rows, 0]).collect::<Vec<_>>())?;
        let ([rows, _], series) = (batch.rows(), batch.series());
        // `capacity_limit` divides by the floats of a series, so there must be some.
        plan.add_buffer(plan::Rows::Series, 1);
        let limit = capacity_limit(kernels.binding_floats(), &plan, true);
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
        let (prepared_visits, repack) = (
            PreparedVisits::new(&kernels, [(visit, batch.starts)]),
            kernels.pipeline(Shader::Repack, "repack"),
        );
        Ok((Self { workspace, parameters, prepared_visits, repack }, plan))
    }

    /// Returns where a matrix of the plan lies in the arena.
    pub fn view(&self, matrix: Matrix) -> MatrixView<'_> {
        MatrixView {
            buffer: &self.workspace.arena,
            first: self.workspace.layout.offset(matrix),
            steps: [matrix.stride, 1],
        }
    }

    /// Prepares an argument that is copied from the caller to `view`. Given a `mask` of the view's shape, values become
    /// zeros where the mask is not positive.
    pub fn input(
        &self,
        name: &'static str,
        shape: [usize; 2],
        view: MatrixView,
        mask: Option<Matrix>,
    ) -> Argument {
        self.argument(name, shape, view, true, mask)
    }

    /// Prepares an argument that is copied from `view` to the caller.
    pub fn output(&self, name: &'static str, shape: [usize; 2], view: MatrixView) -> Argument {
        self.argument(name, shape, view, false, None)
    }

    fn argument(
        &self,
        name: &'static str,
        shape: [usize; 2],
        view: MatrixView,
        is_input: bool,
        mask: Option<Matrix>,
    ) -> Argument {
        let Workspace { kernels, visit, starts, partials, .. } = &self.workspace;
        let dense = kernels.storage(name, shape[0] * shape[1]);
        let packed = MatrixView { buffer: &dense, first: 0, steps: [shape[1], 1] };
        let (from, to) = if is_input { (packed, view) } else { (view, packed) };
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
            mask: mask.map_or(0, |mask| self.view(mask).first as u32),
            padding: [0; 2],
        };
        let job = kernels.filled(name, bytemuck::bytes_of(&job), BufferUsages::UNIFORM);
        let bindings = kernels.bind(Shader::Repack, &[visit, &job, to.buffer, from.buffer, starts, partials]);
        Argument { name, shape, is_input, dense, bindings }
    }

    /// Records an argument's copy from or to the caller's slice, with the change of layout.
    pub fn transfer(&self, encoder: &mut CommandEncoder, Checked { argument, slice }: Checked) {
        let (rows, groups) =
            (0..argument.shape[0], (argument.shape[0] * argument.shape[1]).div_ceil(THREADS));
        if argument.is_input {
            slice.read(encoder, &rows, &argument.dense, 0);
        }
        self.workspace.kernels.dispatch(
            &mut self.workspace.kernels.begin(encoder),
            &self.repack,
            &argument.bindings,
            [groups, 1],
        );
        if !argument.is_input {
            slice.write(encoder, &rows, &argument.dense, 0);
        }
    }

    /// Records the stages of the forward or the backward pass.
    pub fn run(&self, encoder: &mut CommandEncoder, direction: Direction) {
        let visit = self.prepared_visits.select(encoder, &self.workspace, 0);
        self.workspace.record(&mut self.workspace.kernels.begin(encoder), direction.part, visit);
    }
}

impl std::fmt::Debug for KernelRunner {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.workspace.capacity.fmt(formatter)
    }
}
