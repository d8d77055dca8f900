//! A model on the caller's device, which encodes and decodes contexts.

use std::ops::Range;
use std::sync::Arc;

use wgpu::{BufferSlice, BufferUsages, CommandEncoder, ComputePass};

use super::borrowed_device::{guarded, kernels_on};
use super::model_runner::{DeviceModel, Entry, ModelRunner, moments_start};
use super::near::{IndexData, Searcher, Trees};
use super::prepared_visits::PreparedVisits;
use super::slices::Rows;
use super::staging_belt::{Input, Place, StagingBelt};
use super::{Context, Metric, Options, table};
use crate::error::require;
use crate::gpu::{Counts, capacity_limit, uniforms};
use crate::model::parameters;
use crate::plan::{Capacity, Part, Plan};
use crate::predict::Indexed;
use crate::{Device, Error, Model, Points, Predictor, Result, Scaling};

const FROM_SLICES: &str = "give the points as slices, to Network::update or Network::context_from";

/// A model on the app's device, ready to record predictions. The [module's page](super) describes its buffers.
///
/// A call that returns an error has recorded nothing.
pub struct Network {
    model: Model,
    pub(super) runner: ModelRunner,
    pub(super) belt: StagingBelt,
    /// The search for neighbours, which only a model of neighbours has.
    searcher: Option<Searcher>,
}

impl Network {
    /// Puts the model on the device and compiles its kernels, with the default [`Options`].
    pub fn new(device: &wgpu::Device, model: &Model) -> Result<Self> {
        Self::with_options(device, model, &Options::default())
    }

    /// Puts the model on the device and compiles its kernels, with these options.
    pub fn with_options(device: &wgpu::Device, model: &Model, options: &Options) -> Result<Self> {
        guarded(device, || {
            require!(options.chunk_rows > 0, Config, "chunk_rows must be at least 1");
            let (kernels, plan) =
                (kernels_on(device, options.pipeline_cache.clone())?, Plan::new(model.config()));
            let table = table::bytes(model.config(), &plan.shape, &options.origin)?;
            let rows = capacity_limit(kernels.binding_floats(), &plan, false).context.min(options.chunk_rows);
            let visit =
                |rows| (uniforms::Visit::new(Part::Whole, [rows, rows, 1], false), [[0, 0], [rows, rows]]);
            let prepared_visits = PreparedVisits::new(&kernels, (0..=rows).map(visit));
            let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC;
            let device_model = Arc::new(DeviceModel {
                parameters: kernels.filled("cnp parameters", bytemuck::cast_slice(parameters(model)), usage),
                table: kernels.filled("cnp columns", &table, BufferUsages::STORAGE),
                scaled: model.config().scaling != Scaling::Fixed,
                kernels,
                plan,
            });
            let runner =
                ModelRunner::new(&device_model, Capacity { context: rows, targets: rows, series: 1 }, false);
            let searcher = device_model
                .plan
                .shape
                .aggregate
                .neighbours()
                .map(|_| Searcher::new(&runner, model.config(), &options.origin));
            let (staged, x) = (
                searcher.as_ref().map_or(&runner.staged, |searcher| &searcher.finder.staged),
                model.config().x.len(),
            );
            let place = |first: usize, row_floats: usize| Place { buffer: staged.clone(), first, row_floats };
            let [targets, results] = searcher.as_ref().map_or(
                [runner.places.staged_targets as usize, runner.places.staged_results as usize],
                |searcher| [searcher.staged_x, searcher.staged_results],
            );
            let places =
                [place(0, device_model.columns()), place(targets, x), place(results, result_floats(model))];
            let belt = StagingBelt::new(&runner.workspace, prepared_visits, places);
            Ok(Self { model: model.clone(), runner, belt, searcher })
        })
    }

    /// Returns the floats in a row of results: two for each number, and one for each label of each class output.
    pub fn result_floats(&self) -> usize {
        result_floats(&self.model)
    }

    /// Makes an empty context.
    pub fn context(&self) -> Context {
        self.context_of(0, None, Metric::default())
    }

    /// Makes a context of these points for a model of neighbours. They are in the data's own units, with no origin
    /// taken off. It fits their [`Metric`] on the CPU and makes buffers. For points that change,
    /// [`update`](Self::update) the context.
    ///
    /// ```
    /// # use cnp_wgpu::embed::{Network, Readback};
    /// # use cnp_wgpu::{Model, Points, internal::gpu::examples};
    /// # let (device, queue) = examples::open()?;
    /// # let (at, results) = (examples::buffer(&device, &[0.5, 0.5]), examples::buffer(&device, &[0.0; 2]));
    /// let model = Model::built_in("general")?.with_columns(&["east", "north"], &["depth"])?;
    /// let network = Network::new(&device, &model)?;
    /// let corners = Points { x: &[0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0], y: &[10.0, 11.0, 12.0, 13.0] };
    /// let context = network.context_from(corners)?;
    ///
    /// let mut encoder = device.create_command_encoder(&Default::default());
    /// network.decode(&mut encoder, &context, at.slice(..), results.slice(..))?; // at the middle
    /// # let mut readback = Readback::new(&device, 2);
    /// # readback.request(&mut encoder, results.slice(..))?;
    /// # queue.submit([encoder.finish()]);
    /// # device.poll(cnp_wgpu::wgpu::PollType::wait_indefinitely()).unwrap();
    /// # assert!((11.0..12.0).contains(&readback.take()?.unwrap()[0]));
    /// # Ok::<(), cnp_wgpu::Error>(())
    /// ```
    pub fn context_from(&self, points: Points) -> Result<Context> {
        let searcher = self.searcher("context_from")?;
        let encoded = Predictor::new(&Device::cpu(), &self.model)?.encode(points)?;
        let contents = self.contents(searcher, encoded.indices())?;
        guarded(&self.runner.device_model.kernels.device, || {
            let trees = searcher.upload(&self.runner, &self.belt.carrier, &contents);
            Ok(self.context_of(encoded.len(), Some(trees), Metric::of(encoded.indices())))
        })
    }

    /// Replaces the points of a context of neighbours with these, which are as for
    /// [`context_from`](Self::context_from). It is quick enough for each frame, since it keeps the context's
    /// [`Metric`]. There may be no point, or one.
    ///
    /// It never waits for the device. It makes buffers only if the points outgrow the context's, or if its earlier
    /// updates still hold all three of its staging buffers. The [`Canvas`](super::Canvas) has an example.
    pub fn update(&self, encoder: &mut CommandEncoder, context: &mut Context, points: Points) -> Result<()> {
        self.check_owns(context)?;
        let (searcher, maps, config) = (self.searcher("update")?, &context.metric.maps, self.model.config());
        let cells = self.runner.device_model.plan.neighbours().dimensions.pow(2);
        let fits = maps.is_empty() || (maps.len() == config.y.len() && maps[0].len() == cells);
        require!(fits, Input, "the metric was fitted for a model with other columns");
        let contents =
            self.contents(searcher, &Predictor::new(&Device::cpu(), &self.model)?.encode_in(points, maps)?)?;
        let trees = match &mut context.trees {
            Some(trees) if trees.has_room_for(&contents) => trees,
            outgrown => outgrown.insert(guarded(&self.runner.device_model.kernels.device, || {
                Ok(searcher.upload(&self.runner, &self.belt.carrier, &contents))
            })?),
        };
        let count = points.y.chunks(config.y.len()).filter(|y| y.iter().any(|value| !value.is_nan())).count();
        trees.replace(&self.runner, encoder, &contents, (count as u32, &context.bound.buffer))
    }

    /// Returns the searcher, or an error that refuses `call` if the model is not one of neighbours.
    fn searcher(&self, call: &'static str) -> Result<&Searcher> {
        self.searcher
            .as_ref()
            .ok_or(Error::Unsupported { call, instead: "put the points in a buffer, for Network::encode" })
    }

    fn contents(&self, searcher: &Searcher, indices: &[Indexed]) -> Result<Vec<IndexData>> {
        indices.iter().map(|index| searcher.contents(&self.runner, self.model.config(), index)).collect()
    }

    fn context_of(&self, points: usize, trees: Option<Trees>, metric: Metric) -> Context {
        Context {
            bound: self.runner.context(points),
            owner: self.runner.device_model.parameters.clone(),
            trees,
            metric,
        }
    }

    /// Replaces a context's points with these. It works under every [`Scaling`].
    pub fn encode(&self, encoder: &mut CommandEncoder, context: &Context, points: BufferSlice) -> Result<()> {
        self.check_has_sums("encode", FROM_SLICES)?;
        let (points, count) = self.points(context, points)?;
        context.clear(encoder);
        if self.runner.device_model.scaled {
            let measure = |pass: &mut ComputePass, visit: &_| {
                self.runner.run(pass, Entry::Moments, &context.bound, visit)
            };
            self.belt.run(encoder, &self.runner.workspace, (Input::Points, &points, count), None, measure);
        }
        self.add(encoder, context, &points, count);
        Ok(())
    }

    /// Adds points to a context, at the cost of those points alone. Without [`Scaling::Fixed`] it gives
    /// [`Error::CannotGrow`].
    pub fn extend(&self, encoder: &mut CommandEncoder, context: &Context, points: BufferSlice) -> Result<()> {
        self.check_grows("extend")?;
        let (points, count) = self.points(context, points)?;
        self.add(encoder, context, &points, count);
        Ok(())
    }

    /// Adds the points of `other` to a context. Without [`Scaling::Fixed`] it gives [`Error::CannotGrow`].
    pub fn merge(&self, encoder: &mut CommandEncoder, context: &Context, other: &Context) -> Result<()> {
        self.check_grows("merge")?;
        self.check_owns(context)?;
        self.check_owns(other)?;
        let bytes = 4 * moments_start(&self.runner.device_model.plan) as u64;
        encoder.copy_buffer_to_buffer(&other.bound.buffer, 0, &self.runner.staged, 0, bytes);
        self.runner.run(
            &mut self.runner.workspace.kernels.begin(encoder),
            Entry::AddContext,
            &context.bound,
            &uniforms::Visit::default(),
        );
        Ok(())
    }

    /// Predicts at each row of `at`, and writes as many rows to the start of `results`.
    pub fn decode(
        &self,
        encoder: &mut CommandEncoder,
        context: &Context,
        at: BufferSlice,
        results: BufferSlice,
    ) -> Result<()> {
        let work = self.decoder(context)?;
        let at = Rows::input("at", at, self.runner.device_model.plan.shape.x)?;
        let count = at.count()?;
        let results = Rows::output("results", results, self.result_floats())?.holding(count)?;
        self.belt.run(encoder, &self.runner.workspace, (Input::Targets, &at, count), Some(&results), work);
        Ok(())
    }

    /// Returns a function that records the prediction of a visit's staged targets, and stages the results.
    pub(super) fn decoder(&self, context: &Context) -> Result<impl Fn(&mut ComputePass, &uniforms::Visit)> {
        self.check_owns(context)?;
        if context.trees.is_none() {
            self.check_has_sums("decoding from Network::context", FROM_SLICES)?;
        }
        Ok(move |pass: &mut ComputePass, visit: &_| {
            match self.searcher.as_ref().zip(context.trees.as_ref()) {
                Some((searcher, trees)) => {
                    searcher.read(pass, &self.runner, &self.belt.carrier, trees, visit)
                }
                None => self.read(pass, context, visit),
            }
        })
    }

    /// Calls `record`, and has each pass that it records with this network write a timestamp at its start and at its
    /// end.
    ///
    /// The passes take pairs of the `indices` in turn, until those run out. Returns the result of `record`, and the
    /// indices that were taken. The device needs `Features::TIMESTAMP_QUERY`.
    pub fn timed<T>(
        &self,
        queries: &wgpu::QuerySet,
        indices: Range<u32>,
        record: impl FnOnce() -> T,
    ) -> (T, Range<u32>) {
        let (kernels, first) = (&self.runner.device_model.kernels, indices.start);
        let outer = kernels.set_timestamps(Some((queries.clone(), indices)));
        (record(), first..kernels.set_timestamps(outer).map_or(first, |(_, left)| left.start))
    }

    /// Returns a slice to copy from, which holds the weights as training has left them. Only
    /// [`model_with`](Self::model_with) knows their order.
    pub fn weights(&self) -> BufferSlice<'_> {
        self.runner.device_model.parameters.slice(..)
    }

    /// Returns the model with [`weights`](Self::weights) that were read back, so that it can be saved or run elsewhere.
    pub fn model_with(&self, weights: &[f32]) -> Result<Model> {
        let (needed, found) = (parameters(&self.model).len(), weights.len());
        require!(found == needed, Input, "the model has {needed} floats of weights, not {found}");
        let finite = weights.iter().all(|weight| weight.is_finite());
        require!(finite, Input, "the weights are not finite: train again at a lower rate");
        Ok(self.model.with_parameters(weights))
    }

    /// Returns what has been asked of the device so far, for tests.
    #[doc(hidden)]
    pub fn counts(&self) -> Counts {
        *self.runner.device_model.kernels.counts()
    }

    /// Runs the read phase with no targets, which leaves in the arena what every target would take from the context.
    pub(super) fn summarise(&self, encoder: &mut CommandEncoder, context: &Context) {
        let visit = self.belt.visits.select(encoder, &self.runner.workspace, 0);
        self.read(&mut self.runner.workspace.kernels.begin(encoder), context, visit);
    }

    /// Records the prediction of the selected `visit`'s staged targets from a context of sums, and stages the results.
    fn read(&self, pass: &mut ComputePass, context: &Context, visit: &uniforms::Visit) {
        let runner = &self.runner;
        runner.run(pass, Entry::LoadSums, &context.bound, visit);
        runner.run(pass, Entry::ImportTargets, &context.bound, visit);
        runner.workspace.record(pass, Part::Read, visit);
        runner.run(pass, Entry::ExportResults, &context.bound, visit);
    }

    /// Encodes `count` points, and adds them to a context's sums.
    fn add(&self, encoder: &mut CommandEncoder, context: &Context, points: &Rows, count: usize) {
        let runner = &self.runner;
        self.belt.run(encoder, &runner.workspace, (Input::Points, points, count), None, |pass, visit| {
            runner.run(pass, Entry::ImportContext, &context.bound, visit);
            runner.workspace.record(pass, Part::Write, visit);
            runner.run(pass, Entry::AddSums, &context.bound, visit);
        });
    }

    /// Checks a context and a slice of points, and returns the slice's rows and their number.
    fn points<'a>(&self, context: &Context, points: BufferSlice<'a>) -> Result<(Rows<'a>, usize)> {
        self.check_owns(context)?;
        let points = Rows::input("points", points, self.runner.device_model.columns())?;
        points.count().map(|count| (points, count))
    }

    /// Refuses a call that needs a context of sums, if the model is one of neighbours.
    pub(super) fn check_has_sums(&self, call: &'static str, instead: &'static str) -> Result<()> {
        if self.searcher.is_some() { Err(Error::Unsupported { call, instead }) } else { Ok(()) }
    }

    /// Refuses to add to a context, unless it consists of sums and its scaling does not depend on its points.
    fn check_grows(&self, call: &'static str) -> Result<()> {
        self.check_has_sums(call, FROM_SLICES)?;
        if self.runner.device_model.scaled { Err(Error::CannotGrow) } else { Ok(()) }
    }

    /// Refuses a context that another network made.
    pub(super) fn check_owns(&self, context: &Context) -> Result<()> {
        require!(
            context.owner == self.runner.device_model.parameters,
            Input,
            "the context belongs to another network"
        );
        Ok(())
    }
}

fn result_floats(model: &Model) -> usize {
    model.config().y.iter().map(|column| column.labels.len().max(2)).sum()
}

impl std::fmt::Debug for Network {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Network").field("model", &self.model).finish_non_exhaustive()
    }
}
