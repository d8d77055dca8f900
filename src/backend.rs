//! What training and prediction ask of a back end.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use crate::Result;
use crate::batch::{BATCH_FLOATS, Batch};
use crate::neighbours::tree::Pair;
use crate::neighbours::{Index, links};

/// The decay of Adam's mean gradient. All three of Adam's constants are PyTorch's defaults.
pub const BETA1: f64 = 0.9;
/// The decay of Adam's mean squared gradient.
pub const BETA2: f64 = 0.999;
/// The term that keeps Adam's divisor above zero.
pub const EPSILON: f64 = 1e-8;

/// One step of Adam on the mean loss of a batch.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub batch: Batch,
    /// The learning rate.
    pub rate: f32,
    /// The greatest norm of the gradient. A gradient with a greater norm is scaled down to it.
    pub clip: Option<f32>,
}

/// Everything that training changes: the parameters and the optimiser's state.
#[derive(Debug, Clone, PartialEq)]
pub struct State {
    pub parameters: Vec<f32>,
    /// Adam's running means of the gradient and of its square.
    pub moments: [Vec<f32>; 2],
    /// The bias correction `1 - beta^steps` of each moment. It is kept by recurrence, so that a step needs no counter.
    pub corrections: [f32; 2],
}

impl State {
    /// Returns the state before the first step.
    pub fn fresh(parameters: &[f32]) -> Self {
        let zeros = vec![0.0; parameters.len()];
        Self { parameters: parameters.to_vec(), moments: [zeros.clone(), zeros], corrections: [0.0; 2] }
    }
}

/// What a back end needs in order to collect a request that it has started. Only that back end knows its type.
pub struct Ticket(pub Box<dyn Any>);

/// A piece of work that prediction gives to a back end.
pub enum Request<'a> {
    /// Asks for `Plan::outputs` at every target.
    Predict(Cow<'a, Batch>),
    /// Asks for `Plan::sums` of a batch of one series.
    Encode(Cow<'a, Batch>),
    /// Asks for `Plan::outputs` at the targets of a batch of one series, given its sums.
    Decode(Cow<'a, [f32]>, Cow<'a, Batch>),
    /// Asks for `Plan::outputs` at some places, whose neighbourhoods the back end must find first.
    Search(Search),
}

/// The targets of one series under the neighbour aggregate, with the index in which their neighbours are sought.
pub struct Search {
    pub index: Arc<Index>,
    /// The sums over the index's probes, if they are known already.
    pub sums: Option<Vec<f32>>,
    /// The targets, as [`Index::places`] gives them.
    pub places: Vec<Pair>,
}

/// Finds the neighbourhoods on the CPU, has the back end do the rest, and returns `Plan::outputs` for every place.
/// `batch` must be empty, and is used as working memory.
pub fn search_on_host(mut batch: Batch, backend: &mut dyn Backend, search: &Search) -> Result<Vec<f32>> {
    let (Search { index, sums, places }, mut outputs) = (search, Vec::new());
    let mut probes = || {
        let mut batch = batch.clone();
        index.push(&mut batch, true, &[]);
        backend.encode(&batch)
    };
    let sums = sums.clone().map_or_else(&mut probes, Ok)?;
    // Targets share anchors, so a chunk usually takes far less memory than if every link had a separate anchor.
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
    /// Replaces the weights with this flat vector.
    fn set_parameters(&mut self, parameters: &[f32]) -> Result<()>;

    /// Starts a request and returns its ticket, if the device can work while the host goes on.
    fn start(&mut self, _request: &Request) -> Result<Option<Ticket>> {
        Ok(None)
    }

    /// Waits for a request's result. With no ticket from [`start`](Self::start), all the work is done now.
    fn finish(&mut self, request: &Request, ticket: Option<Ticket>) -> Result<Vec<f32>>;

    /// Runs [`Request::Predict`] and waits for its result.
    fn predict(&mut self, batch: &Batch) -> Result<Vec<f32>> {
        self.finish(&Request::Predict(Cow::Borrowed(batch)), None)
    }

    /// Runs [`Request::Encode`] and waits for its result.
    fn encode(&mut self, batch: &Batch) -> Result<Vec<f32>> {
        self.finish(&Request::Encode(Cow::Borrowed(batch)), None)
    }

    /// Runs [`Request::Decode`] and waits for its result.
    fn decode(&mut self, sums: &[f32], batch: &Batch) -> Result<Vec<f32>> {
        self.finish(&Request::Decode(sums.into(), Cow::Borrowed(batch)), None)
    }

    /// Returns the batch's gradient, laid out as `Plan::gradient_len` describes. The weights do not change.
    fn gradient(&mut self, batch: &Batch) -> Result<Vec<f32>>;

    /// Starts these steps, and may return before they end. How steps are grouped never changes a result.
    fn train(&mut self, steps: &[Step]) -> Result<()>;

    /// Waits for all steps, and returns the loss of each one since the last call. A loss is NaN where the gradient was
    /// not finite.
    fn losses(&mut self) -> Result<Vec<f32>>;

    /// Returns the parameters and the optimiser's state after all steps so far.
    fn state(&mut self) -> Result<State>;

    /// Replaces the parameters and the optimiser's state.
    fn restore(&mut self, state: &State) -> Result<()>;
}
