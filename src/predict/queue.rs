//! Keeps a device busy: one request is always under way while the host unpacks the one before and packs the next.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Predictions, Predictor};
use crate::Result;
use crate::backend::{Backend, Request, Ticket};
use crate::error::require;
use crate::model::Frame;
use crate::neighbours::Index;

/// The request under way, with a note that its caller gets back with the result.
pub struct Queue<T>(Option<(Request<'static>, Option<Ticket>, T)>);

impl<T> Queue<T> {
    pub fn new() -> Self {
        Self(None)
    }

    /// Starts the `next` request, if any. It then waits for the one before, and returns that one's note and result.
    pub fn swap(
        &mut self,
        backend: &mut dyn Backend,
        next: Option<(Request<'static>, T)>,
    ) -> Result<Option<(T, Vec<f32>)>> {
        let before = self.0.take();
        if let Some((request, note)) = next {
            let ticket = backend.start(&request)?;
            self.0 = Some((request, ticket, note));
        }
        before.map(|(request, ticket, note)| Ok((note, backend.finish(&request, ticket)?))).transpose()
    }
}

/// A run of targets in a request, with what converts their results to the data's units.
pub enum Piece {
    /// Targets of a pooling model, whose rows are appended to the predictions.
    Pooled { targets: usize, frame: Frame },
    /// One output of the predictions from target `first` on. If the targets were reordered, `positions` says where each
    /// went.
    Near { targets: usize, index: Arc<Index>, first: usize, positions: Vec<u32> },
}

/// The predictions received so far, and the request under way.
pub struct Answers {
    queue: Queue<Vec<Piece>>,
    pub predictions: Predictions,
    /// The number of targets whose results have arrived.
    pub done: usize,
}

impl Predictor {
    /// Returns an empty set of answers, with memory for this many targets.
    pub(super) fn answers(&self, targets: usize) -> Answers {
        Answers {
            queue: Queue::new(),
            predictions: Predictions::with_capacity(&self.packer, targets),
            done: 0,
        }
    }

    /// Starts a request, and stores the results of the one before in `answers`.
    pub(super) fn ask(
        &mut self,
        answers: &mut Answers,
        request: Request<'static>,
        pieces: Vec<Piece>,
    ) -> Result<()> {
        self.advance(answers, Some((request, pieces)))
    }

    /// Waits for the last request, and returns all the predictions.
    pub(super) fn collect(&mut self, mut answers: Answers) -> Result<Predictions> {
        self.advance(&mut answers, None)?;
        Ok(answers.predictions)
    }

    fn advance(&mut self, answers: &mut Answers, next: Option<(Request<'static>, Vec<Piece>)>) -> Result<()> {
        let Answers { queue, predictions, done } = answers;
        let Some((pieces, outputs)) = queue.swap(&mut *self.backend, next)? else { return Ok(()) };
        let all_finite = outputs
            .par_chunks(1 << 16)
            .all(|some| some.iter().fold(true, |all, value| all & value.is_finite()));
        require!(
            all_finite,
            Input,
            "the model's output overflowed: its weights or these points are far too large"
        );
        let mut rest = &outputs[..];
        for piece @ (Piece::Pooled { targets, .. } | Piece::Near { targets, .. }) in &pieces {
            let rows;
            (rows, rest) = rest.split_at(targets * self.output_stride);
            match piece {
                Piece::Pooled { frame, .. } => {
                    predictions.push(&self.packer, frame, rows);
                    *done = predictions.len();
                }
                Piece::Near { index, first, positions, .. } => {
                    predictions.set(*first, index, self.packer.config.floor, rows, positions);
                    *done = (*done).max(first + targets);
                }
            }
        }
        Ok(())
    }
}
