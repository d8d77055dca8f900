//! Recorded steps of Adam on a network's own weights.

use std::mem::offset_of;

use wgpu::{BindGroup, Buffer, BufferSlice, BufferUsages, CommandEncoder};

use super::Network;
use super::model_runner::{Bound, DeviceModel, Entry, ModelRunner, PreparedVisits, begin};
use super::slices::Rows;
use crate::Result;
use crate::batch::Batch;
use crate::error::require;
use crate::gpu::{Optimiser, capacity_limit, uniforms};
use crate::plan::{Capacity, Part, Visit, schedule};

/// Rows of either kind in one step.
const MOST_ROWS: usize = 1 << 30;

/// Trains a [`Network`] in place, one recorded step at a time. Whatever is recorded after a step sees the new weights.
/// A context keeps the sums that the old weights made, so encode it again.
///
/// ```
/// # use cnp_wgpu::embed::{Network, Readback};
/// # use cnp_wgpu::{Column, Config, Model, internal::gpu::examples};
/// # let (device, queue) = examples::open()?;
/// # let context = examples::buffer(&device, &[0.0, 1.0, 0.0, -1.0]);
/// # let targets = examples::buffer(&device, &[0.5, 1.0, 1.0, 1.0, 0.5, -1.0, 1.0, -1.0]);
/// let model = Model::new(Config::new(vec![Column::new("x")], vec![Column::new("y")]), 0)?;
/// let network = Network::new(&device, &model)?;
/// // Each step has two series, of one context point and two targets.
/// let training = network.training(&[[1, 2]; 2], Some(1.0))?;
///
/// let mut encoder = device.create_command_encoder(&Default::default());
/// training.step(&mut encoder, context.slice(..), targets.slice(..), 1e-3)?;
/// let mut readback = Readback::new(&device, network.weights().size() as usize / 4);
/// readback.request(&mut encoder, network.weights())?;
/// queue.submit([encoder.finish()]);
/// # device.poll(cnp_wgpu::wgpu::PollType::wait_indefinitely()).unwrap();
/// let trained = network.model_with(&readback.take()?.expect("the GPU has finished"))?;
/// assert_ne!(trained, model);
/// # Ok::<(), cnp_wgpu::Error>(())
/// ```
pub struct Training {
    runner: ModelRunner,
    /// Only its moments are used.
    context: Bound,
    optimiser: Optimiser,
    optimiser_bindings: BindGroup,
    rows: [usize; 2],
    visits: Vec<Visit>,
    prepared_visits: PreparedVisits,
    /// Every 16-bit number. Two copies from it put any rate on the GPU, in order with the other commands.
    halves: Buffer,
}

impl Network {
    /// Prepares steps of Adam on series of these sizes, each `[context points, targets]`. A step with fewer points
    /// fills its spare rows with [`MISSING`](super::MISSING). A gradient whose norm exceeds `clip` is scaled down to it.
    pub fn training(&self, sizes: &[[usize; 2]], clip: Option<f32>) -> Result<Training> {
        self.check_pools("training", "use a Trainer")?;
        let batch = batch_of(sizes)?;
        check_positive("clipping norm", clip.unwrap_or(1.0))?;
        let DeviceModel { kernels, plan, parameters, .. } = &*self.runner.device_model;
        let visits = schedule(&batch, capacity_limit(kernels, plan, true), usize::MAX, true);
        let most = |rows: usize| visits.iter().map(|visit| visit.counts()[rows]).fold(1, usize::max);
        let capacity = Capacity { context: most(0), targets: most(1), series: most(2) };
        let runner = ModelRunner::new(&self.runner.device_model, capacity, true);

        let splits = runner.workspace.splits(capacity.context.max(capacity.targets));
        let entries = visits.iter().map(|visit| {
            let uniform = uniforms::Visit::new(visit.part, visit.counts(), visit.continues);
            (
                uniforms::Visit { splits, clip: clip.unwrap_or(0.0), updates: 1, ..uniform },
                visit.starts(&batch),
            )
        });
        let optimiser = Optimiser::new(kernels, plan, parameters, 1);
        let halves: Vec<u32> = (0..1 << 16).collect();
        Ok(Training {
            prepared_visits: PreparedVisits::new(kernels, entries),
            halves: kernels.filled("cnp halves", bytemuck::cast_slice(&halves), BufferUsages::COPY_SRC),
            context: runner.context(0),
            optimiser_bindings: optimiser.bind(&runner.workspace),
            rows: batch.rows(),
            optimiser,
            runner,
            visits,
        })
    }
}

impl Training {
    /// Records one step at this learning rate. Both slices hold points, one series after another, in the sizes that
    /// were prepared.
    pub fn step(
        &self,
        encoder: &mut CommandEncoder,
        context: BufferSlice,
        targets: BufferSlice,
        rate: f32,
    ) -> Result<()> {
        check_positive("learning rate", rate)?;
        let (runner, workspace) = (&self.runner, &self.runner.workspace);
        let context =
            Rows::input("context", context, runner.device_model.columns())?.holding(self.rows[0])?;
        let targets =
            Rows::input("targets", targets, runner.device_model.columns())?.holding(self.rows[1])?;
        for (index, visit) in self.visits.iter().enumerate() {
            if runner.device_model.scaled
                && matches!(visit.part, Part::Whole | Part::Write)
                && !visit.continues
            {
                self.measure(encoder, &context, index);
            }
            let uniform = self.prepared_visits.select(encoder, workspace, index);
            runner.stage_context(encoder, &context, &visit.context);
            runner.stage_targets(encoder, &targets, &visit.targets);
            let pass = &mut begin(encoder);
            runner.run(pass, Entry::ImportContext, &self.context, uniform);
            runner.run(pass, Entry::ImportTargets, &self.context, uniform);
            workspace.record(pass, visit.part, uniform);
        }
        self.set_rate(encoder, rate);
        self.optimiser.record(&workspace.kernels, &mut begin(encoder), &self.optimiser_bindings, true);
        Ok(())
    }

    /// The last step's loss, as one f32 to copy from: the mean negative log-likelihood of a target value, in
    /// standardised units. Once it is not finite, neither are the weights.
    pub fn loss(&self) -> BufferSlice<'_> {
        self.optimiser.losses.slice(..4)
    }

    /// Finds the moments of the series that begin at a visit. A long one's context spans several.
    fn measure(&self, encoder: &mut CommandEncoder, context: &Rows, first: usize) {
        encoder.clear_buffer(&self.context.buffer, 0, None);
        let following = self.visits[first + 1..].iter().take_while(|visit| visit.continues).count();
        for index in first..=first + following {
            let uniform = self.prepared_visits.select(encoder, &self.runner.workspace, index);
            self.runner.stage_context(encoder, context, &self.visits[index].context);
            self.runner.run(&mut begin(encoder), Entry::Moments, &self.context, uniform);
        }
    }

    fn set_rate(&self, encoder: &mut CommandEncoder, rate: f32) {
        let ModelRunner { staged, places, workspace, .. } = &self.runner;
        let (bits, scratch) = (u64::from(rate.to_bits()), 4 * u64::from(places.staged_results));
        encoder.copy_buffer_to_buffer(&self.halves, 4 * (bits & 0xffff), staged, scratch, 4);
        encoder.copy_buffer_to_buffer(&self.halves, 4 * (bits >> 16), staged, scratch + 4, 4);
        self.runner.run(&mut begin(encoder), Entry::JoinRate, &self.context, &uniforms::Visit::default());
        encoder.copy_buffer_to_buffer(
            staged,
            scratch,
            &workspace.visit,
            offset_of!(uniforms::Visit, rate) as u64,
            4,
        );
    }
}

/// A batch with these sizes and no rows, which is all that scheduling looks at.
pub(super) fn batch_of(sizes: &[[usize; 2]]) -> Result<Batch> {
    require!(!sizes.is_empty(), Config, "at least one series is needed");
    let mut starts = vec![[0usize; 2]];
    for (series, size) in sizes.iter().enumerate() {
        let next = [0, 1].map(|rows| starts[series][rows].saturating_add(size[rows]));
        require!(next[0].max(next[1]) <= MOST_ROWS, Config, "the series have over {MOST_ROWS} rows in all");
        starts.push(next);
    }
    Ok(Batch { starts, ..Batch::default() })
}

fn check_positive(name: &str, value: f32) -> Result<()> {
    require!(value > 0.0 && value.is_finite(), Config, "the {name} must be positive, not {value}");
    Ok(())
}

impl std::fmt::Debug for Training {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Training").field("rows", &self.rows).finish_non_exhaustive()
    }
}
