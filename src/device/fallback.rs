//! A back end that runs on the GPU that `auto` chose, and moves to the CPU if that GPU fails.

use std::sync::{Arc, OnceLock};

use crate::backend::{Backend, Request, State, Step, Ticket};
use crate::batch::Batch;
use crate::cpu::CpuBackend;
use crate::plan::Plan;
use crate::{Config, Error, Result};

/// The most floats in the batches that are kept for the CPU to repeat. Beyond it, the GPU's state is read back.
const MOST_FLOATS: usize = 1 << 24;

/// Why a device's GPU is no longer used. Clones of the device share it.
pub type Failure = Arc<OnceLock<Error>>;

/// A GPU back end that replaces itself with the CPU's at the first failure, losing no work.
pub struct Fallback {
    backend: Box<dyn Backend>,
    /// It is `None` once the CPU has taken over.
    standby: Option<Standby>,
    /// The losses that were read back, and that [`Backend::losses`] has not yet returned.
    losses: Vec<f32>,
}

/// What the CPU needs to take over: the last state that was read back, and the steps since then.
struct Standby {
    config: Config,
    failure: Failure,
    state: State,
    steps_since: Vec<Step>,
}

/// Returns whether the error is one that the CPU would not meet.
pub fn is_the_gpus_fault(error: &Error) -> bool {
    matches!(error, Error::Gpu(_) | Error::DeviceLost(_))
}

impl Fallback {
    pub fn new(gpu: Box<dyn Backend>, config: &Config, parameters: &[f32], failure: &Failure) -> Self {
        let (config, failure, state) = (config.clone(), Arc::clone(failure), State::fresh(parameters));
        Self {
            backend: gpu,
            standby: Some(Standby { config, failure, state, steps_since: Vec::new() }),
            losses: Vec::new(),
        }
    }

    /// Runs `work`, and runs it again on the CPU if the GPU fails.
    fn attempt<T>(&mut self, mut work: impl FnMut(&mut dyn Backend) -> Result<T>) -> Result<T> {
        match work(&mut *self.backend) {
            Err(error) => self.take_over(error).and_then(|()| work(&mut *self.backend)),
            done => done,
        }
    }

    /// Moves to the CPU, and repeats the steps since the saved state. It returns the error instead if the GPU did not
    /// cause it.
    fn take_over(&mut self, error: Error) -> Result<()> {
        let Some(Standby { config, failure, state, steps_since }) =
            self.standby.take_if(|_| is_the_gpus_fault(&error))
        else {
            return Err(error);
        };
        failure.get_or_init(|| error);
        self.backend = Box::new(CpuBackend::new(Plan::new(&config), &state.parameters));
        self.backend.restore(&state)?;
        if steps_since.is_empty() { Ok(()) } else { self.backend.train(&steps_since) }
    }

    /// Waits for the steps so far, and saves their losses and the state after them.
    fn catch_up(&mut self) -> Result<()> {
        let (losses, state) = self.attempt(|backend| Ok((backend.losses()?, backend.state()?)))?;
        self.losses.extend(losses);
        if let Some(standby) = &mut self.standby {
            (standby.state, standby.steps_since) = (state, Vec::new());
        }
        Ok(())
    }

    /// Returns whether the steps since the saved state hold more than this many floats.
    fn is_behind(&self, floats: usize) -> bool {
        let size =
            |Step { batch, .. }: &Step| 1 + batch.context.len() + batch.targets.len() + batch.truth.len();
        self.standby
            .as_ref()
            .is_some_and(|standby| standby.steps_since.iter().map(size).sum::<usize>() > floats)
    }
}

impl Backend for Fallback {
    fn set_parameters(&mut self, parameters: &[f32]) -> Result<()> {
        if self.is_behind(0) {
            self.catch_up()?;
        }
        self.standby.iter_mut().for_each(|standby| standby.state.parameters = parameters.into());
        self.attempt(|backend| backend.set_parameters(parameters))
    }

    fn start(&mut self, request: &Request) -> Result<Option<Ticket>> {
        self.attempt(|backend| backend.start(request))
    }

    fn finish(&mut self, request: &Request, mut ticket: Option<Ticket>) -> Result<Vec<f32>> {
        self.attempt(|backend| backend.finish(request, ticket.take()))
    }

    fn gradient(&mut self, batch: &Batch) -> Result<Vec<f32>> {
        self.attempt(|backend| backend.gradient(batch))
    }

    fn train(&mut self, steps: &[Step]) -> Result<()> {
        self.attempt(|backend| backend.train(steps))?;
        self.standby.iter_mut().for_each(|standby| standby.steps_since.extend_from_slice(steps));
        if self.is_behind(MOST_FLOATS) { self.catch_up() } else { Ok(()) }
    }

    fn losses(&mut self) -> Result<Vec<f32>> {
        self.catch_up()?;
        Ok(std::mem::take(&mut self.losses))
    }

    fn state(&mut self) -> Result<State> {
        self.attempt(|backend| backend.state())
    }

    fn restore(&mut self, state: &State) -> Result<()> {
        if self.is_behind(0) {
            self.catch_up()?;
        }
        self.standby.iter_mut().for_each(|standby| standby.state = state.clone());
        self.attempt(|backend| backend.restore(state))
    }
}
