//! Combines the predictions of an output's parts into a number, an angle or the probabilities of a class.

use std::f64::consts::TAU;

use super::predict::{Chunk, FittedQuery};
use super::record::Side;
use super::stack::PartPredictions;
use super::{Recipe, classes};
use crate::model::Unit;
use crate::predict::Limits;
use crate::{Distribution, Predictions, Result};

impl Recipe {
    /// Combines the predictions for the `parts` of an output, and writes them to the chunk's rows of `predictions`.
    pub(super) fn put(
        &self,
        chunk: &Chunk,
        parts: &[(PartPredictions, Unit)],
        predictions: &mut Predictions,
    ) -> Result<()> {
        let &Chunk { query: FittedQuery { fitted, at, .. }, first, output, side, ref rows } = chunk;
        let labels = fitted.outputs[output].iter().filter(|_| self.config.y[output].is_class());
        let calibrations: Vec<_> = labels.map(|part| part.calibration(side)).collect::<Result<_>>()?;
        let counter = fitted.counter(output).filter(|_| side == Side::Between && !self.config.y[output].log);
        let part = |part: usize, target: usize| {
            parts[part].0.at(target).mapped(parts[part].1.centre, parts[part].1.spread)
        };
        if let ([(PartPredictions::Plain(answer), unit)], None, true) =
            (parts, counter, calibrations.is_empty())
        {
            predictions.copy_each(first, rows, output, (&answer.predictions, answer.first), *unit);
            return Ok(());
        }
        if calibrations.is_empty() {
            predictions.put_each(first, rows, output, |target| {
                match (self.settings.limits(output), counter) {
                    (Limits::Around { turn, .. }, _) => angle(&part(0, target), &part(1, target), turn),
                    (_, Some(counter)) => {
                        counter.constrain(self.inputs(at).target(rows[target]).x[0], &part(0, target))
                    }
                    _ => part(0, target),
                }
            });
            return Ok(());
        }
        for (target, &row) in rows.iter().enumerate() {
            let probabilities = calibrations.iter().enumerate().map(|(label, calibration)| {
                let [mean, sd] = part(label, target).mean_and_sd();
                calibration.probability(mean, sd)
            });
            predictions.put_probabilities(
                first + row,
                output,
                &classes::probabilities(probabilities.collect()),
            );
        }
        Ok(())
    }
}

/// Returns the distribution of an angle from those of its cosine and sine. A full `turn` sets the unit. The sd is at
/// most that of a uniform angle.
fn angle(cosine: &Distribution, sine: &Distribution, turn: f64) -> Distribution {
    let (east, north) = (cosine.mean(), sine.mean());
    let across = (north * cosine.sd()).hypot(east * sine.sd()) / (east * east + north * north).max(1e-30);
    let sd = (across.max(0.5 * cosine.sd().min(sine.sd())) / TAU).min(12f64.sqrt().recip());
    Distribution::mixture([[north.atan2(east) / TAU * turn, sd * turn, 1.0]], false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_angle_of_which_nothing_is_known_has_the_sd_of_a_whole_turn() {
        let part = |mean| Distribution::mixture([[mean, 0.01, 1.0]], false);
        let east = angle(&part(0.0), &part(1.0), 360.0);
        assert!((east.mean() - 90.0).abs() < 1e-9 && east.sd() < 1.0);
        assert!((angle(&part(1e-6), &part(0.0), 360.0).sd() - 103.9).abs() < 0.1);
    }
}
