//! Recorded steps of Adam on a network's own weights.

use std::mem::offset_of;

use wgpu::{BindGroup, Buffer, BufferSlice, BufferUsages, CommandEncoder, ComputePass};

use super::Network;
use super::borrowed_device::guarded;
use super::model_runner::{BoundContext, DeviceModel, Entry, ModelRunner};
use super::prepared_visits::PreparedVisits;
use super::slices::Rows;
use crate::Result;
use crate::batch::Batch;
use crate::error::require;
use crate::gpu::{Carrier, Carry, Endpoint, Optimiser, capacity_limit, uniforms};
use crate::plan::{Capacity, Part, Visit, schedule};

/// The most context rows in one step, and the most target rows.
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
    /// The context that holds each series' moments. Its sums are not used.
    context: BoundContext,
    optimiser: Optimiser,
    optimiser_bindings: BindGroup,
    /// The numbers of context rows and target rows in a step.
    rows: [usize; 2],
    visits: Vec<StagedVisit>,
    carrier: Carrier,
    /// The copy of zeros over `context`.
    clear_moments: Carry,
    /// The copy of the learning rate into the visit's uniform, once its halves are joined.
    set_rate: Carry,
    /// A table of every 16-bit number. Two copies from it put any learning rate on the GPU, in order with the other
    /// commands.
    halves: Buffer,
}

/// A visit with a buffer for its own rows, so that all copies can come first and a step is one pass.
struct StagedVisit {
    visit: Visit,
    uniform: uniforms::Visit,
    /// The visit's context rows, followed by its targets.
    rows: Buffer,
    /// The copies that put its uniform, its series' starts, its context rows and its targets in their places.
    carries: [Carry; 4],
}

impl Network {
    /// Prepares steps of Adam on series of these sizes, each `[context points, targets]`. A step with fewer points
    /// fills its spare rows with [`MISSING`](super::MISSING). A gradient whose norm exceeds `clip` is scaled down to
    /// it.
    pub fn training(&self, sizes: &[[usize; 2]], clip: Option<f32>) -> Result<Training> {
        guarded(&self.runner.device_model.kernels.device, || {
            self.check_has_sums("training", "use a Trainer")?;
            let batch = batch_of(sizes)?;
            check_positive("clipping norm", clip.unwrap_or(1.0))?;
            let DeviceModel { kernels, plan, parameters, .. } = &*self.runner.device_model;
            let visits =
                schedule(&batch, capacity_limit(kernels.binding_floats(), plan, true), usize::MAX, true);
            let most = |rows: usize| visits.iter().map(|visit| visit.counts()[rows]).fold(1, usize::max);
            let capacity = Capacity { context: most(0), targets: most(1), series: most(2) };
            let runner = ModelRunner::new(&self.runner.device_model, capacity, true);

            let splits = runner.workspace.splits(capacity.context.max(capacity.targets));
            let entries = visits.iter().map(|visit| {
                let uniform = uniforms::Visit::new(visit.part, visit.counts(), visit.continues);
                (
                    uniforms::Visit { splits, clip: clip.unwrap_or(0.0), step: 1, ..uniform },
                    visit.starts(&batch),
                )
            });
            let optimiser = Optimiser::new(kernels, plan, parameters, 1);
            let halves: Vec<u32> = (0..1 << 16).collect();
            let (prepared, carrier, context) =
                (PreparedVisits::new(kernels, entries), Carrier::new(kernels), runner.context(0));
            let ModelRunner { staged, places, workspace, device_model, .. } = &runner;
            let load = |(index, visit): (usize, Visit)| {
                let [points, targets] =
                    [&visit.context, &visit.targets].map(|rows| rows.len() * device_model.columns());
                let (rows, ([set_visit, set_starts], uniform)) = (
                    kernels.storage("cnp visit's rows", points + targets),
                    prepared.carries(&carrier, workspace, index),
                );
                let targets = carrier.prepare(
                    Endpoint::at(&rows, points),
                    Endpoint::at(staged, places.staged_targets as usize),
                    targets,
                );
                let points = carrier.prepare(Endpoint::at(&rows, 0), Endpoint::at(staged, 0), points);
                StagedVisit { visit, uniform, rows, carries: [set_visit, set_starts, points, targets] }
            };
            let (words, rate) = (
                context.buffer.size() as usize / 4,
                Endpoint::at(&workspace.visit, offset_of!(uniforms::Visit, rate) / 4),
            );
            Ok(Training {
                visits: visits.into_iter().enumerate().map(load).collect(),
                clear_moments: carrier.prepare(
                    Endpoint::at(&kernels.storage("cnp zeros", words), 0),
                    Endpoint::at(&context.buffer, 0),
                    words,
                ),
                set_rate: carrier.prepare(Endpoint::at(staged, places.staged_results as usize), rate, 1),
                carrier,
                halves: kernels.filled("cnp halves", bytemuck::cast_slice(&halves), BufferUsages::COPY_SRC),
                context,
                optimiser_bindings: optimiser.bind(&runner.workspace),
                rows: batch.rows(),
                optimiser,
                runner,
            })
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
        for StagedVisit { visit, rows, .. } in &self.visits {
            context.read(encoder, &visit.context, rows, 0);
            targets.read(encoder, &visit.targets, rows, visit.context.len() * runner.device_model.columns());
        }
        let (bits, scratch) = (u64::from(rate.to_bits()), 4 * u64::from(runner.places.staged_results));
        encoder.copy_buffer_to_buffer(&self.halves, 4 * (bits & 0xffff), &runner.staged, scratch, 4);
        encoder.copy_buffer_to_buffer(&self.halves, 4 * (bits >> 16), &runner.staged, scratch + 4, 4);

        let pass = &mut workspace.kernels.begin(encoder);
        for (index, load @ StagedVisit { visit, uniform, .. }) in self.visits.iter().enumerate() {
            let measures = runner.device_model.scaled
                && matches!(visit.part, Part::Whole | Part::Write)
                && !visit.continues;
            if !measures || self.measure(pass, index) > 1 {
                self.load(pass, load);
            }
            runner.run(pass, Entry::ImportContext, &self.context, uniform);
            runner.run(pass, Entry::ImportTargets, &self.context, uniform);
            workspace.record(pass, visit.part, uniform);
        }
        runner.run(pass, Entry::JoinRate, &self.context, &uniforms::Visit::default());
        self.carrier.carry(pass, &self.set_rate);
        self.optimiser.record(&workspace.kernels, pass, &self.optimiser_bindings, true);
        Ok(())
    }

    /// Returns a slice to copy from, which holds the last step's loss as one f32: the mean negative log-likelihood of a
    /// target value, in standardised units. Once it is not finite, neither are the weights.
    pub fn loss(&self) -> BufferSlice<'_> {
        self.optimiser.losses.slice(..4)
    }

    fn load(&self, pass: &mut ComputePass, load: &StagedVisit) {
        load.carries.iter().for_each(|carry| self.carrier.carry(pass, carry));
    }

    /// Records the moments of the series that begin at the visit `first`. A long series' context spans several visits,
    /// so it returns the number of visits that it loaded.
    fn measure(&self, pass: &mut ComputePass, first: usize) -> usize {
        self.carrier.carry(pass, &self.clear_moments);
        let count = 1 + self.visits[first + 1..].iter().take_while(|load| load.visit.continues).count();
        for load in &self.visits[first..][..count] {
            self.load(pass, load);
            self.runner.run(pass, Entry::Moments, &self.context, &load.uniform);
        }
        count
    }
}

/// Returns a batch with series of these sizes and no rows, which is all that scheduling looks at.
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
