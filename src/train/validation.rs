//! Scoring weights on held-out episodes.

use crate::backend::Backend;
use crate::batch::{Batch, Packer};
use crate::model::{Head, Unit};
use crate::{Device, Episode, Model, Result, device};

/// An error counts as at most this many standard deviations. Otherwise one faulty reading among the held-out series
/// outweighs all the others, and selects the barely trained weights that have the widest band.
const MOST_Z: f64 = 5.0;

/// Held-out episodes, packed once, with a back end to score weights on them.
pub struct Validation {
    /// This is separate from the back end that trains, so that it can score averaged weights.
    backend: Box<dyn Backend>,
    packer: Packer,
    batch: Batch,
}

impl Validation {
    /// Packs the episodes. It returns `None` if they have no target value to score.
    pub fn new(device: &Device, model: &Model, episodes: &[Episode]) -> Result<Option<Self>> {
        let packer = Packer::new(model.config());
        let batch = packer.episodes(episodes)?;
        if !batch.truth.iter().skip(1).step_by(2).any(|&present| present > 0.0) {
            return Ok(None);
        }
        Ok(Some(Self { backend: device::backend(device, model)?, packer, batch }))
    }

    /// Returns the mean negative log-likelihood of a target value under these parameters.
    pub fn loss(&mut self, parameters: &[f32]) -> Result<f64> {
        self.backend.set_parameters(parameters)?;
        let (Packer { config, shape }, outputs) = (&self.packer, self.backend.predict(&self.batch)?);
        // The loss stays in the batch's standardised units, as the training loss does.
        let units = vec![Unit { centre: 0.0, spread: 1.0 }; shape.numbers.len()];
        let (mut row, mut sum, mut count) = (vec![0.0; shape.decoder_outputs()], 0.0, 0.0);
        let outputs = outputs.chunks(outputs.len() / self.batch.rows()[1]);
        for (outputs, truth) in outputs.zip(self.batch.truth.chunks(self.batch.strides.truth)) {
            shape.heads.iter().for_each(|head| head.to_units(config.floor, &units, outputs, &mut row));
            for (pair, &[value, _]) in
                truth.as_chunks().0.iter().enumerate().filter(|(_, pair)| pair[1] > 0.0)
            {
                let head: Head = shape.heads[(pair + 1).saturating_sub(units.len())];
                sum -= match head.distribution(&row, pair, false) {
                    Some(number) => number.log_density_within(value.into(), MOST_Z),
                    None => row[head.columns()][value as usize].max(f64::MIN_POSITIVE).ln(),
                };
                count += 1.0;
            }
        }
        Ok(sum / count)
    }
}
