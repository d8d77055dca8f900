//! The blocking back end, which cuts batches into visits and sends them through a workspace.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use wgpu::{BindGroup, Buffer};

use super::submitter::{Download, Pending, Submitter};
use super::{Gpu, Optimiser, Workspace, capacity_limit, search, uniforms};
use crate::Result;
use crate::backend::{Backend, Request, Search, State, Step, Ticket, search_on_host};
use crate::batch::Batch;
use crate::neighbours::Index;
use crate::plan::{Capacity, Part, Plan, Visit, schedule};

/// The number of steps whose losses the device holds before they must be read back.
const LOSS_SLOTS: usize = 4096;
/// Workspaces start at this many rows, so that small batches of varying size share one.
const LEAST_ROWS: usize = 2048;
/// About this many links to an anchor cost as much as its factorisation.
const LINKS_PER_FACTORISATION: f64 = 24.0;

/// Runs one model's plan on a [`Gpu`], and waits for the results.
pub struct GpuBackend {
    gpu: Gpu,
    plan: Plan,
    /// The largest visit for prediction, and the largest for training.
    pub limits: [Capacity; 2],
    parameters: Buffer,
    submitter: Submitter,
    /// The workspaces for prediction and for training. Each is made at first use, and again when it is too small.
    workspaces: [Option<Workspace>; 2],
    optimiser: Option<Optimiser>,
    optimiser_bindings: Option<BindGroup>,
    /// The number of steps whose losses are still on the device.
    unread_losses: usize,
    losses: Vec<f32>,
    /// The index that was last searched for each output, with its tree on the device.
    trees: HashMap<usize, (Weak<Index>, Buffer)>,
}

/// What a run of visits is for.
enum Purpose<'a> {
    Encode,
    /// Prediction takes the sums to start from, if the visits do not make them, and the download for the outputs.
    Predict(Option<&'a [f32]>, &'a mut Download),
    /// Training takes the step of Adam to apply, or `None` if only the gradient is wanted.
    Train(Option<&'a Step>),
}

impl GpuBackend {
    /// Uploads a model's parameters. Workspaces and pipelines are made when they are first needed.
    pub fn new(gpu: &Gpu, plan: Plan, parameters: &[f32]) -> Result<Self> {
        let mut backend = gpu.guarded(|| {
            Ok(Self {
                gpu: gpu.clone(),
                limits: [false, true]
                    .map(|training| capacity_limit(gpu.kernels.binding_floats(), &plan, training)),
                plan,
                parameters: gpu.kernels.storage("cnp parameters", parameters.len()),
                submitter: Submitter::new(gpu),
                workspaces: [None, None],
                optimiser: None,
                optimiser_bindings: None,
                unread_losses: 0,
                losses: Vec::new(),
                trees: HashMap::new(),
            })
        })?;
        backend.set_parameters(parameters)?;
        Ok(backend)
    }

    /// Fills the arena with NaN and takes the gradient of a batch that fits one visit, to check for stray reads and
    /// writes. Returns the gradient, and the number of floats that were written outside the batch's rows.
    pub fn gradient_in_poisoned_arena(&mut self, batch: &Batch) -> Result<(Vec<f32>, usize)> {
        self.guarded(|this| {
            let workspace = this.workspace(&schedule(batch, this.limits[1], usize::MAX, true), true);
            let (arena, layout) = (workspace.arena.clone(), workspace.layout.clone());
            this.submitter.upload(&arena, 0, &vec![f32::NAN; layout.floats])?;
            let gradient = this.gradient(batch)?;
            let mut cells = this.read(&arena, 0, layout.floats)?;
            let rows = [batch.rows()[0], batch.rows()[1], batch.series()];
            for &buffer in this.plan.buffers.iter().filter(|matrix| layout.offsets[matrix.buffer].is_some()) {
                cells[layout.offset(buffer)..][..rows[buffer.rows as usize] * buffer.stride].fill(f32::NAN);
            }
            cells[layout.blocks].fill(f32::NAN);
            Ok((gradient, cells.iter().filter(|cell| !cell.is_nan()).count()))
        })
    }

    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.gpu.clone().guarded(|| work(self))
    }

    /// Reads floats back from the byte `offset` of a buffer, and waits for them.
    fn read(&mut self, buffer: &Buffer, offset: u64, floats: usize) -> Result<Vec<f32>> {
        let pending = self.start_read(buffer, offset, floats)?;
        self.submitter.collect(pending)
    }

    /// Starts to read floats back from the byte `offset` of a buffer, without waiting.
    fn start_read(&mut self, buffer: &Buffer, offset: u64, floats: usize) -> Result<Pending> {
        let mut download = self.submitter.download(floats);
        self.submitter.append(&mut download, buffer, offset, floats);
        self.submitter.send(download)
    }

    fn optimiser(&mut self) -> &Optimiser {
        self.optimiser.get_or_insert_with(|| {
            Optimiser::new(&self.gpu.kernels, &self.plan, &self.parameters, LOSS_SLOTS)
        })
    }

    /// Returns a workspace that can hold each of these visits. It replaces one that is too small.
    fn workspace(&mut self, visits: &[Visit], training: bool) -> &Workspace {
        let counts = |capacity: Capacity| [capacity.context, capacity.targets, capacity.series];
        let (limit, slot) =
            (counts(self.limits[usize::from(training)]), &mut self.workspaces[usize::from(training)]);
        let held = slot.as_ref().map_or([0; 3], |workspace| counts(workspace.capacity));
        let needed = [0, 1, 2]
            .map(|rows| visits.iter().map(|visit| visit.counts()[rows]).fold(held[rows], usize::max));
        if needed != held {
            *slot = None;
        }
        slot.get_or_insert_with(|| {
            let least = [LEAST_ROWS, LEAST_ROWS, 1];
            let [context, targets, series] =
                [0, 1, 2].map(|rows| needed[rows].max(least[rows]).next_power_of_two().min(limit[rows]));
            self.optimiser_bindings.take_if(|_| training);
            Workspace::new(
                &self.gpu.kernels,
                &self.plan,
                &self.parameters,
                Capacity { context, targets, series },
                training,
            )
        })
    }

    /// Records the visits. In prediction each one's outputs join the download, and in training the optimiser follows
    /// the last.
    fn run(&mut self, batch: &Batch, visits: &[Visit], mut purpose: Purpose) -> Result<()> {
        let training = matches!(purpose, Purpose::Train(_));
        self.workspace(visits, training);
        if training {
            self.optimiser();
        }
        let Self { plan, submitter, workspaces, optimiser, optimiser_bindings, .. } = self;
        let workspace = workspaces[usize::from(training)].as_ref().expect("made above");
        let most_rows = visits.iter().map(|visit| visit.context.len().max(visit.targets.len())).max();
        let (splits, operations) =
            (workspace.splits(most_rows.unwrap_or(0)), plan.operations_per_row(training));
        for (index, visit) in visits.iter().enumerate() {
            let mut uniform = uniforms::Visit {
                splits,
                ..uniforms::Visit::new(visit.part, visit.counts(), visit.continues)
            };
            if let Purpose::Train(Some(step)) = purpose {
                (uniform.rate, uniform.clip) = (step.rate, step.clip.unwrap_or(0.0));
                uniform.step = self.unread_losses as u32 + 1;
            }
            let starts: Vec<[u32; 2]> =
                visit.starts(batch).map(|start| start.map(|row| row as u32)).collect();
            uniform.longest = [0, 1]
                .map(|rows| starts.windows(2).map(|pair| pair[1][rows] - pair[0][rows]).fold(0, u32::max));
            let rows = visit.inputs(plan, batch);
            let rows = rows.iter().filter(|(matrix, _)| training || *matrix != plan.truth);
            let mut inputs = Vec::from_iter(rows.map(|(matrix, values)| (*matrix, &values[..])));
            if let (0, Purpose::Predict(Some(sums), _)) = (index, &purpose) {
                inputs.push((plan.sums, sums));
            }
            submitter.load(workspace, &uniform, &starts, &inputs)?;
            let work =
                visit.counts().iter().zip(operations).map(|(&rows, each)| rows as u64 * each as u64).sum();
            submitter.compute(work, &workspace.visit, workspace.calls(visit.part, &uniform))?;
            if let Some(optimiser) = optimiser.as_ref().filter(|_| training && index + 1 == visits.len()) {
                let bindings = optimiser_bindings.get_or_insert_with(|| optimiser.bind(workspace));
                optimiser.record(&workspace.kernels, submitter.pass(), bindings, uniform.step != 0);
            }
            if let Purpose::Predict(_, download) = &mut purpose {
                let floats = visit.targets.len() * plan.outputs.stride;
                submitter.append(download, &workspace.arena, workspace.offset(plan.outputs), floats);
            }
        }
        Ok(())
    }

    /// Records the gradient of a batch and, given a `step`, the update of the parameters.
    fn differentiate(&mut self, batch: &Batch, step: Option<&Step>) -> Result<()> {
        let mut visits = schedule(batch, self.limits[1], usize::MAX, true);
        if visits.is_empty() {
            // A batch of no series is still a step, with a gradient of zero.
            visits.push(Visit {
                part: Part::Whole,
                series: 0..0,
                context: 0..0,
                targets: 0..0,
                continues: false,
            });
        }
        self.run(batch, &visits, Purpose::Train(step))
    }

    /// Submits the visits of a prediction, and returns the pending download of the decoder's outputs.
    fn start_outputs(&mut self, batch: &Batch, visits: &[Visit], sums: Option<&[f32]>) -> Result<Pending> {
        let mut download = self.submitter.download(batch.rows()[1] * self.plan.outputs.stride);
        self.run(batch, visits, Purpose::Predict(sums, &mut download))?;
        self.submitter.send(download)
    }

    /// Encodes a batch of one series, and leaves its sums in the arena.
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.run(batch, &Part::Write.visits(batch, 0, self.limits[0]), Purpose::Encode)
    }

    /// Returns an index's tree on the device, which is uploaded unless it is there already, or `None` if it does not
    /// fit.
    fn tree(&mut self, index: &Arc<Index>) -> Option<Buffer> {
        let known =
            self.trees.remove(&index.output).filter(|(cached, _)| cached.as_ptr() == Arc::as_ptr(index));
        let tree = known.map(|(_, tree)| tree).or_else(|| search::upload(&self.gpu.kernels, index).ok())?;
        self.trees.insert(index.output, (Arc::downgrade(index), tree.clone()));
        Some(tree)
    }

    /// Submits the search and the prediction at each place, and returns the pending download of the outputs.
    fn search(&mut self, Search { index, sums, places }: &Search, tree: &Buffer) -> Result<Pending> {
        let (dimensions, mut probes) = (index.shape.dimensions, Batch::empty(&self.plan.shape));
        let most = self.limits[0].targets.min(places.len() / dimensions).max(1);
        self.workspace(
            &[Visit { part: Part::Read, series: 0..1, context: 0..0, targets: 0..most, continues: false }],
            false,
        );
        if sums.is_none() {
            index.push(&mut probes, true, &[]);
            self.write(&probes)?;
        }
        let Self { plan, submitter, parameters, workspaces, gpu: Gpu { kernels, .. }, .. } = self;
        let workspace = workspaces[0].as_ref().expect("made above");
        let finder = search::Finder::new(kernels, plan, most, 0);
        let bound = search::BoundIndex::new(
            workspace,
            parameters,
            &search::uniform(workspace, plan, index),
            tree,
            &finder,
        );
        let mut download = submitter.download(places.len() / dimensions * plan.outputs.stride);
        // The work is estimated from the anchors and links of a target. There are at most about two anchors for each
        // point.
        let links = index.shape.links() as f64;
        let anchors = links.min(2.0 * index.tree.len() as f64 / (places.len() / dimensions) as f64);
        let per_target =
            (anchors + links / LINKS_PER_FACTORISATION) * plan.operations_per_row(false)[1] as f64;
        for places in places.chunks(most * dimensions) {
            let rows = places.len() / dimensions;
            let visit = uniforms::Visit::new(Part::Read, [0, rows, 1], false);
            submitter.upload(&finder.staged, 0, places)?;
            submitter.load(
                workspace,
                &visit,
                &[[0, 0], [0, rows as u32]],
                &[(plan.sums, sums.as_deref().unwrap_or_default())],
            )?;
            let calls =
                finder.calls(kernels, &bound, rows).into_iter().chain(workspace.calls(Part::Read, &visit));
            submitter.compute((rows as f64 * per_target) as u64, &workspace.visit, calls)?;
            submitter.append(
                &mut download,
                &workspace.arena,
                workspace.offset(plan.outputs),
                rows * plan.outputs.stride,
            );
        }
        submitter.send(download)
    }

    /// Moves the unread losses from the device to `losses`. A step whose gradient was not finite gets a loss of NaN.
    fn read_losses(&mut self) -> Result<()> {
        let (buffer, count) = (self.optimiser().losses.clone(), std::mem::take(&mut self.unread_losses));
        let pairs = self.read(&buffer, 0, 2 * count)?;
        self.losses.extend(
            pairs.as_chunks().0.iter().map(|&[loss, norm]| if norm.is_finite() { loss } else { f32::NAN }),
        );
        Ok(())
    }

    /// Returns the buffers of a [`State`], in the order of its fields.
    fn state_buffers(&mut self) -> [Buffer; 4] {
        let parameters = self.parameters.clone();
        let Optimiser { moments: [first, second], corrections, .. } = self.optimiser();
        [parameters, first.clone(), second.clone(), corrections.clone()]
    }
}

impl Backend for GpuBackend {
    fn set_parameters(&mut self, parameters: &[f32]) -> Result<()> {
        self.guarded(|this| this.submitter.upload(&this.parameters, 0, parameters))
    }

    fn start(&mut self, request: &Request) -> Result<Option<Ticket>> {
        let pending = self.guarded(|this| match request {
            Request::Predict(batch) => {
                this.start_outputs(batch, &schedule(batch, this.limits[0], usize::MAX, false), None).map(Some)
            }
            Request::Decode(sums, batch) => {
                this.start_outputs(batch, &Part::Read.visits(batch, 0, this.limits[0]), Some(sums)).map(Some)
            }
            Request::Encode(batch) => {
                this.write(batch)?;
                let sums = this.plan.sums;
                let workspace = this.workspace(&[], false);
                let (arena, offset) = (workspace.arena.clone(), workspace.offset(sums));
                this.start_read(&arena, offset, sums.stride).map(Some)
            }
            Request::Search(search) => {
                this.tree(&search.index).map(|tree| this.search(search, &tree)).transpose()
            }
        })?;
        Ok(pending.map(|pending| Ticket(Box::new(pending))))
    }

    fn finish(&mut self, request: &Request, ticket: Option<Ticket>) -> Result<Vec<f32>> {
        let ticket = ticket.map_or_else(|| self.start(request), |ticket| Ok(Some(ticket)))?;
        let pending = ticket.map(|Ticket(ticket)| *ticket.downcast().expect("this back end made the ticket"));
        let outputs =
            pending.map(|pending| self.guarded(|this| this.submitter.collect(pending))).transpose()?;
        let Request::Search(search) = request else {
            return Ok(outputs.expect("only a tree can be too large to start"));
        };
        match outputs.filter(|outputs| !search::was_cut_short(outputs, self.plan.outputs.stride)) {
            Some(outputs) => Ok(outputs),
            None => search_on_host(Batch::empty(&self.plan.shape), self, search),
        }
    }

    fn gradient(&mut self, batch: &Batch) -> Result<Vec<f32>> {
        self.guarded(|this| {
            this.differentiate(batch, None)?;
            let gradient = this.optimiser().gradient.clone();
            this.read(&gradient, 0, this.plan.gradient_len())
        })
    }

    fn train(&mut self, steps: &[Step]) -> Result<()> {
        self.guarded(|this| {
            for step in steps {
                if this.unread_losses == LOSS_SLOTS {
                    this.read_losses()?;
                }
                this.differentiate(&step.batch, Some(step))?;
                this.unread_losses += 1;
            }
            this.submitter.submit()
        })
    }

    fn losses(&mut self) -> Result<Vec<f32>> {
        self.guarded(Self::read_losses)?;
        Ok(std::mem::take(&mut self.losses))
    }

    fn state(&mut self) -> Result<State> {
        let len = self.plan.layout.len;
        self.guarded(|this| {
            let (buffers, mut floats) = (this.state_buffers(), [len, len, len, 2].into_iter());
            let tickets = buffers.map(|buffer| this.start_read(&buffer, 0, floats.next().unwrap_or(0)));
            let [parameters, first, second, corrections] =
                tickets.map(|ticket| this.submitter.collect(ticket?));
            let corrections = corrections?;
            Ok(State {
                parameters: parameters?,
                moments: [first?, second?],
                corrections: [corrections[0], corrections[1]],
            })
        })
    }

    fn restore(&mut self, State { parameters, moments: [first, second], corrections }: &State) -> Result<()> {
        self.guarded(|this| {
            let mut pairs =
                this.state_buffers().into_iter().zip([parameters, first, second, &corrections[..]]);
            pairs.try_for_each(|(buffer, values)| this.submitter.upload(&buffer, 0, values))
        })
    }
}
