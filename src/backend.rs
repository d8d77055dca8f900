//! What training and prediction ask of a back end.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use crate::Result;
use crate::batch::{BATCH_FLOATS, Batch};
use crate::neighbours::tree::Pair;
use crate::neighbours::{Index, links};

/// Adam's constants, as PyTorch has them.
pub const BETA1: f64 = 0.9;
pub const BETA2: f64 = 0.999;
pub const EPSILON: f64 = 1e-8;

/// One step of Adam on the mean loss of a batch.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub batch: Batch,
    pub rate: f32,
    /// A gradient with a greater norm is scaled down to it.
    pub clip: Option<f32>,
}

/// All that training changes.
#[derive(Debug, Clone, PartialEq)]
pub struct State {
    pub parameters: Vec<f32>,
    /// Adam's running means of the gradient and of its square.
    pub moments: [Vec<f32>; 2],
    /// `1 - beta^steps` for each moment, kept by recurrence so that a step needs no counter.
    pub corrections: [f32; 2],
}

impl State {
    pub fn fresh(parameters: &[f32]) -> Self {
        let zeros = vec![0.0; parameters.len()];
        Self { parameters: parameters.to_vec(), moments: [zeros.clone(), zeros], corrections: [0.0; 2] }
    }
}

/// What a back end needs in order to collect a request that it has started. Only that back end knows its type.
pub struct Ticket(pub Box<dyn Any>);

/// What prediction asks for.
pub enum Request<'a> {
    /// `Plan::outputs` for every target.
    Predict(Cow<'a, Batch>),
    /// `Plan::sums` of a batch of one series.
    Encode(Cow<'a, Batch>),
    /// `Plan::outputs` for the targets of a batch of one series, given its sums.
    Decode(Cow<'a, [f32]>, Cow<'a, Batch>),
    /// The same for the neighbourhoods of some places.
    Search(Search),
}

pub struct Search {
    pub index: Arc<Index>,
    /// Those of the index's probes, if they are known.
    pub sums: Option<Vec<f32>>,
    pub places: Vec<Pair>,
}

/// Finds the neighbourhoods on the CPU, in an empty `batch`, and has the back end do the rest.
pub fn search_on_host(mut batch: Batch, backend: &mut dyn Backend, search: &Search) -> Result<Vec<f32>> {
    let (Search { index, sums, places }, mut outputs) = (search, Vec::new());
    let mut probes = || {
        let mut batch = batch.clone();
        index.push(&mut batch, true, &[]);
        backend.encode(&batch)
    };
    let sums = sums.clone().map_or_else(&mut probes, Ok)?;
    // Most targets have far fewer anchors of their own than they have room for.
    let most =
        (8 * BATCH_FLOATS / (index.shape.links() * index.shape.width())).next_multiple_of(links::BLOCK);
    for places in places.chunks(most * index.shape.dimensions) {
        batch.targets.clear();
        batch.anchors.clear();
        batch.starts.truncate(1);
        index.push(&mut batch, false, places);
        outputs.extend(backend.decode(&sums, &batch)?);
    }
    Ok(outputs)
}

/// One model's weights on one device. Results are rows of the plan's matrices, padding included.
pub trait Backend: wgpu::WasmNotSend {
    fn set_parameters(&mut self, parameters: &[f32]) -> Result<()>;

    /// Sets a device to work on a request, if it can do that while the host goes on.
    fn start(&mut self, _request: &Request) -> Result<Option<Ticket>> {
        Ok(None)
    }

    /// Waits for a request's result. With no ticket from [`start`](Self::start), all the work is done now.
    fn finish(&mut self, request: &Request, ticket: Option<Ticket>) -> Result<Vec<f32>>;

    fn predict(&mut self, batch: &Batch) -> Result<Vec<f32>> {
        self.finish(&Request::Predict(Cow::Borrowed(batch)), None)
    }

    fn encode(&mut self, batch: &Batch) -> Result<Vec<f32>> {
        self.finish(&Request::Encode(Cow::Borrowed(batch)), None)
    }

    fn decode(&mut self, sums: &[f32], batch: &Batch) -> Result<Vec<f32>> {
        self.finish(&Request::Decode(sums.into(), Cow::Borrowed(batch)), None)
    }

    /// The gradient as `Plan::gradient_len` describes it. Changes nothing.
    fn gradient(&mut self, batch: &Batch) -> Result<Vec<f32>>;

    /// Starts these steps, and may return before they end. How steps are grouped never changes a result.
    fn train(&mut self, steps: &[Step]) -> Result<()>;

    /// Waits for all steps, and returns the loss of each one since the last call: NaN where the gradient was not finite.
    fn losses(&mut self) -> Result<Vec<f32>>;

    fn state(&mut self) -> Result<State>;

    fn restore(&mut self, state: &State) -> Result<()>;
}
