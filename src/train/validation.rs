//! Scoring weights on held-out episodes.

use crate::backend::Backend;
use crate::batch::{Batch, Packer};
use crate::model::{Frame, Unit};
use crate::{Device, Episode, Model, Predictions, Result, device};

/// A miss counts as at most this many standard deviations. Otherwise one faulty reading among the held-out series
/// outweighs all the others, and selects the barely trained weights that have the widest band.
const MOST_Z: f64 = 5.0;

pub struct Validation {
    /// Apart from the one that trains, so that it can score averaged weights.
    backend: Box<dyn Backend>,
    /// Gives predictions in the batch's own standardised units, as the training loss has them.
    packer: Packer,
    batch: Batch,
}

impl Validation {
    /// `None` if the episodes have no target value to score.
    pub fn new(device: &Device, model: &Model, episodes: &[Episode]) -> Result<Option<Self>> {
        let mut packer = Packer::new(model.config());
        let batch = packer.episodes(episodes)?;
        packer.config.y.iter_mut().for_each(|column| column.log = false);
        if !batch.truth.iter().skip(1).step_by(2).any(|&present| present > 0.0) {
            return Ok(None);
        }
        Ok(Some(Self { backend: device::backend(device, model)?, packer, batch }))
    }

    /// The mean negative log-likelihood of a target value.
    pub fn loss(&mut self, parameters: &[f32]) -> Result<f64> {
        self.backend.set_parameters(parameters)?;
        let shape = &self.packer.shape;
        let unit = Frame {
            x: Vec::new(),
            y: vec![Unit { centre: 0.0, spread: 1.0 }; shape.numbers.len()],
            levels: Vec::new(),
        };
        let mut predictions = Predictions::with_capacity(&self.packer, self.batch.rows()[1]);
        predictions.push(&self.packer, &unit, &self.backend.predict(&self.batch)?);

        let outputs = shape.numbers.iter().copied().chain(shape.classes.iter().map(|class| class.output));
        let (mut sum, mut count) = (0.0, 0.0);
        for (target, truth) in self.batch.truth.chunks(self.batch.strides.truth).enumerate() {
            for (output, &[value, _]) in
                outputs.clone().zip(truth.as_chunks().0).filter(|(_, pair)| pair[1] > 0.0)
            {
                let value = f64::from(value);
                let number = predictions
                    .distribution(target, output)
                    .map(|number| number.log_density_within(value, MOST_Z));
                sum -= number.or_else(|| predictions.log_density(target, output, value)).unwrap_or(f64::NAN);
                count += 1.0;
            }
        }
        Ok(sum / count)
    }
}
