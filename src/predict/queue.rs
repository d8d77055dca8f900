//! Keeps a device fed: one request is always under way while the host unpacks the one before and packs the next.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Predictions, Predictor};
use crate::Result;
use crate::backend::{Backend, Request, Ticket};
use crate::error::require;
use crate::model::Frame;
use crate::neighbours::Index;

/// The request under way, with what its caller wants to remember.
pub struct Queue<T>(Option<(Request<'static>, Option<Ticket>, T)>);

impl<T> Queue<T> {
    pub fn new() -> Self {
        Self(None)
    }

    /// Starts the `next` request, if any, and then waits for the one before.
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

/// So many targets of a request, and their way back to the data's units.
pub enum Piece {
    /// They follow the predictions so far.
    Pooled { targets: usize, frame: Frame },
    /// They are one output of the predictions from `first` on. If they were reordered, `positions` says where each went.
    Near { targets: usize, index: Arc<Index>, first: usize, positions: Vec<u32> },
}

/// Predictions in the making.
pub struct Answers {
    queue: Queue<Vec<Piece>>,
    pub predictions: Predictions,
    /// Targets that have come back.
    pub done: usize,
}

impl Predictor {
    pub(super) fn answers(&self, targets: usize) -> Answers {
        Answers {
            queue: Queue::new(),
            predictions: Predictions::with_capacity(&self.packer, targets),
            done: 0,
        }
    }

    pub(super) fn ask(
        &mut self,
        answers: &mut Answers,
        request: Request<'static>,
        pieces: Vec<Piece>,
    ) -> Result<()> {
        self.advance(answers, Some((request, pieces)))
    }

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
            let own;
            (own, rest) = rest.split_at(targets * self.output_stride);
            match piece {
                Piece::Pooled { frame, .. } => {
                    predictions.push(&self.packer, frame, own);
                    *done = predictions.len();
                }
                Piece::Near { index, first, positions, .. } => {
                    predictions.set(*first, index, self.packer.config.floor, own, positions);
                    *done = (*done).max(first + targets);
                }
            }
        }
        Ok(())
    }
}
