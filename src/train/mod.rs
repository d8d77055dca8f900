//! The training loop: draws batches ahead, steps a back end, validates, and keeps the best weights.

mod checkpoint;
mod options;
pub mod recipe;
mod validation;

use std::ops::Range;

pub use checkpoint::Checkpoint;
pub use options::TrainOptions;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use validation::Validation;

use crate::backend::{Backend, State, Step};
use crate::batch::Packer;
use crate::model::parameters;
use crate::plan::Plan;
use crate::{Device, Episode, Error, Model, Random, Result, Source, device};

/// The most steps handed to the back end at once.
const GROUP_STEPS: u64 = 64;
/// The most operations in a group of steps, so that a caller gets control back several times a second.
const GROUP_OPERATIONS: u64 = 20_000_000_000;
/// The share of the averaged weights that each report replaces.
const AVERAGING: f32 = 0.25;

/// The losses at one point of a run: the mean negative log-likelihood of a target value, in standardised units.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The number of steps done.
    pub step: u64,
    /// The mean training loss over the steps since the previous report.
    pub loss: f64,
    /// The loss on the validation episodes, if there are any. No error counts as more than five standard deviations.
    pub validation: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Progress {
    step: u64,
    history: Vec<Report>,
    /// The losses read back since the last report.
    losses: Vec<f32>,
    /// The validation loss of the kept weights.
    best: Option<f64>,
}

/// Trains a model on series drawn from a [`Source`]. The same options, source and device give the same weights.
pub struct Trainer<'a> {
    device: Device,
    source: &'a dyn Source,
    options: TrainOptions,
    packer: Packer,
    backend: Box<dyn Backend>,
    validation: Option<Validation>,
    progress: Progress,
    /// The model with the best validation loss so far, or the initial model if nothing has been validated.
    kept: Model,
    /// A running mean of the weights at the reports. It often does better on new series than the latest weights.
    average: Vec<f32>,
    /// The next steps, drawn while the ones before ran.
    ahead: Vec<Step>,
    operations_per_row: [usize; 3],
}

impl<'a> Trainer<'a> {
    /// Returns a run that starts from the model's weights, which may be new or trained. It fails if an option is out of
    /// range.
    pub fn new(
        device: &Device,
        model: &Model,
        source: &'a dyn Source,
        options: TrainOptions,
    ) -> Result<Self> {
        options.check()?;
        let (average, state) = (parameters(model).to_vec(), State::fresh(parameters(model)));
        let start =
            Checkpoint { kept: model.clone(), average, state, options, progress: Progress::default() };
        Self::resume(device, start, source)
    }

    /// Returns the run that continues from a checkpoint. With the same source, validation episodes and device, it ends
    /// as if it had never stopped.
    pub fn resume(device: &Device, checkpoint: Checkpoint, source: &'a dyn Source) -> Result<Self> {
        let Checkpoint { kept, average, state, options, progress } = checkpoint;
        let mut backend = device::backend(device, &kept)?;
        backend.restore(&state)?;
        Ok(Self {
            device: device.clone(),
            source,
            options,
            packer: Packer::new(kept.config()),
            backend,
            validation: None,
            progress,
            operations_per_row: Plan::new(kept.config()).operations_per_row(true),
            kept,
            average,
            ahead: Vec::new(),
        })
    }

    /// Returns this run with held-out episodes to score at every report. It then keeps the weights that do best on
    /// them, instead of the last.
    pub fn validate_on(mut self, episodes: &[Episode]) -> Result<Self> {
        self.validation = Validation::new(&self.device, &self.kept, episodes)?;
        Ok(self)
    }

    /// Runs the remaining steps and returns the model.
    pub fn run(mut self) -> Result<Model> {
        while self.advance()? {}
        self.model()
    }

    /// Runs a few steps, and returns whether any remain. Call it in a loop to show progress or stop early.
    pub fn advance(&mut self) -> Result<bool> {
        let (start, end) = (self.progress.step, self.options.steps);
        if start == end {
            return Ok(false);
        }
        let step_source = StepSource { source: self.source, packer: &self.packer, options: &self.options };
        let steps = if self.ahead.is_empty() {
            step_source.steps(start..start + 1)?
        } else {
            std::mem::take(&mut self.ahead)
        };
        let done = start + steps.len() as u64;
        let every = self.options.report_every();
        let next = done..end.min(done + self.group_size(&steps)).min((done + 1).next_multiple_of(every));

        let mut ahead = Ok(Vec::new());
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| ahead = step_source.steps(next));
            self.backend.train(&steps)
        })?;
        self.progress.step = done;
        if done.is_multiple_of(every) || done == end {
            self.report()?;
        }
        self.ahead = ahead?;
        Ok(done < end)
    }

    /// Returns the number of steps done.
    pub fn step(&self) -> u64 {
        self.progress.step
    }

    /// Returns the run's settings.
    pub fn options(&self) -> &TrainOptions {
        &self.options
    }

    /// Returns the reports so far. A whole run has about a hundred.
    pub fn history(&self) -> &[Report] {
        &self.progress.history
    }

    /// Returns the model with the best validation loss so far or, without validation, the latest weights.
    pub fn model(&mut self) -> Result<Model> {
        Ok(self.checkpoint()?.kept)
    }

    /// Waits for the steps under way, and returns the state of the run, to [`resume`](Self::resume) from.
    pub fn checkpoint(&mut self) -> Result<Checkpoint> {
        let state = self.finite_state()?;
        Ok(Checkpoint {
            kept: if self.progress.best.is_some() {
                self.kept.clone()
            } else {
                self.kept.with_parameters(&state.parameters)
            },
            average: self.average.clone(),
            state,
            options: self.options.clone(),
            progress: self.progress.clone(),
        })
    }

    /// Returns how many steps to hand to the back end next, judging their cost by the `last` group.
    fn group_size(&self, last: &[Step]) -> u64 {
        let cost = |Step { batch, .. }: &Step| {
            let rows = [batch.rows()[0], batch.rows()[1], batch.series()];
            rows.iter()
                .zip(self.operations_per_row)
                .map(|(&rows, each)| rows as u64 * each as u64)
                .sum::<u64>()
        };
        let each = last.iter().map(cost).sum::<u64>() / last.len() as u64;
        (GROUP_OPERATIONS / each.max(1)).clamp(1, GROUP_STEPS)
    }

    /// Waits for the back end, collects its losses and returns its state. It fails if training has diverged.
    fn finite_state(&mut self) -> Result<State> {
        let Progress { step, losses, .. } = &mut self.progress;
        losses.extend(self.backend.losses()?);
        if let Some(index) = losses.iter().position(|loss| !loss.is_finite()) {
            return Err(Error::Diverged { step: (*step + 1).saturating_sub((losses.len() - index) as u64) });
        }
        let state = self.backend.state()?;
        let finite = state.moments.iter().flatten().chain(&state.parameters).all(|value| value.is_finite());
        if finite { Ok(state) } else { Err(Error::Diverged { step: *step }) }
    }

    /// Updates the averaged weights, validates those and the latest, keeps the best, and appends a [`Report`].
    fn report(&mut self) -> Result<()> {
        let latest = self.finite_state()?.parameters;
        let share = AVERAGING.max(1.0 / (self.progress.history.len() + 1) as f32);
        self.average.iter_mut().zip(&latest).for_each(|(mean, value)| *mean += share * (value - *mean));
        let mut validation = None;
        if let Some(held_out) = &mut self.validation {
            for weights in [&latest, &self.average] {
                let loss = held_out.loss(weights)?;
                if !loss.is_finite() {
                    return Err(Error::Diverged { step: self.progress.step });
                }
                validation = Some(loss.min(validation.unwrap_or(loss)));
                if self.progress.best.is_none_or(|best| loss < best) {
                    (self.progress.best, self.kept) = (Some(loss), self.kept.with_parameters(weights));
                }
            }
        }
        let losses = std::mem::take(&mut self.progress.losses);
        let loss = losses.iter().map(|&loss| f64::from(loss)).sum::<f64>() / losses.len() as f64;
        self.progress.history.push(Report { step: self.progress.step, loss, validation });
        Ok(())
    }
}

/// The parts of a trainer that draw steps, borrowed apart from the back end so that both can work at once.
struct StepSource<'a> {
    source: &'a dyn Source,
    packer: &'a Packer,
    options: &'a TrainOptions,
}

impl StepSource<'_> {
    /// Draws and packs the steps with these numbers, in parallel.
    fn steps(&self, numbers: Range<u64>) -> Result<Vec<Step>> {
        let Self { source, packer, options } = self;
        let draw = |number: u64| {
            let batch =
                packer.episodes(&source.draw_batch(&mut Random::new(options.seed, number), options.batch))?;
            Ok(Step {
                batch,
                rate: options.rate_at(number) as f32,
                clip: options.clip.map(|clip| clip as f32),
            })
        };
        numbers.into_par_iter().map(draw).collect()
    }
}

impl std::fmt::Debug for Trainer<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Trainer")
            .field("options", &self.options)
            .field("step", &self.step())
            .finish_non_exhaustive()
    }
}
