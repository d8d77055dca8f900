//! The columns that `predict` adds.

use super::leave_out;
use super::observed::Predicted;
use crate::error::require;
use crate::predict::standard_quantile;
use crate::table::{Schema, Sink, YColumn, YKind};
use crate::text::quoted;
use crate::{Job, Result, WarningKind};

#[derive(Clone, Copy, Debug)]
pub struct Quantile {
    probability: f64,
    /// The standard normal's quantile.
    z: f64,
}

impl Quantile {
    pub fn all(probabilities: &[f64]) -> Result<Vec<Self>> {
        probabilities.iter().copied().map(Self::new).collect()
    }

    fn new(probability: f64) -> Result<Self> {
        let z = standard_quantile(probability);
        require!(
            !z.is_nan(),
            Usage,
            "a quantile takes a probability between 0 and 1, such as 0.05, not {probability}"
        );
        Ok(Self { probability, z })
    }
}

/// Each output's mean and sd, or class and probabilities; then each one's quantiles, chances, filled value and z, if asked for.
pub struct Results<'a> {
    outputs: &'a [YColumn],
    quantiles: &'a [Quantile],
    above: &'a [f64],
    fill: bool,
    z: bool,
}

impl<'a> Results<'a> {
    pub fn new(schema: &'a Schema, quantiles: &'a [Quantile], fill: bool) -> Self {
        Self { outputs: &schema.y, quantiles, above: &[], fill, z: false }
    }

    pub fn with_above(self, above: &'a [f64]) -> Self {
        Self { above, ..self }
    }

    pub fn with_z(self, z: bool) -> Self {
        Self { z, ..self }
    }

    pub fn names(&self) -> Vec<String> {
        let (mut names, mut extras) = (Vec::new(), Vec::new());
        for YColumn { name, kind } in self.outputs {
            if let YKind::Class(labels) = kind {
                names.push(format!("{name}_class"));
                names.extend(labels.iter().map(|label| format!("{name}_p_{label}")));
            } else {
                names.extend([format!("{name}_mean"), format!("{name}_sd")]);
                extras.extend(
                    self.quantiles.iter().map(|quantile| format!("{name}_q{}", quantile.probability)),
                );
                extras.extend(self.above.iter().map(|value| format!("{name}_above_{value}")));
            }
            extras.extend(self.fill.then(|| format!("{name}_filled")));
            extras.extend((self.z && !matches!(kind, YKind::Class(_))).then(|| format!("{name}_z")));
        }
        names.append(&mut extras);
        names
    }

    /// For a row that gets no prediction. It keeps its `readings` as filled values.
    pub fn write_empty(&self, out: &mut dyn Sink, readings: &[f64]) -> Result<()> {
        let blanks = |out: &mut dyn Sink, count: usize| (0..count).try_for_each(|_| out.number(f64::NAN));
        for y in self.outputs {
            match &y.kind {
                YKind::Class(labels) => out.text("").and_then(|()| blanks(out, labels.len()))?,
                _ => blanks(out, 2)?,
            }
        }
        for (output, y) in self.outputs.iter().enumerate() {
            let reading = readings.get(output).copied().unwrap_or(f64::NAN);
            match &y.kind {
                YKind::Class(labels) if self.fill => {
                    out.text(if reading.is_nan() { "" } else { labels.get(reading as usize) })?
                }
                YKind::Class(_) => {}
                _ => {
                    blanks(out, self.quantiles.len() + self.above.len())?;
                    self.fill.then_some(reading).into_iter().try_for_each(|reading| out.number(reading))?;
                    blanks(out, self.z.into())?;
                }
            }
        }
        Ok(())
    }

    /// `readings` are the row's own y values, which only filling and z use.
    pub fn write(
        &self,
        out: &mut dyn Sink,
        predicted: &Predicted,
        row: usize,
        readings: &[f64],
    ) -> Result<()> {
        for (output, y) in self.outputs.iter().enumerate() {
            if let Some(found) = predicted.number(row, output) {
                out.number(found.mean())?;
                out.number(found.sd())?;
            } else if let (YKind::Class(labels), Some(chances)) =
                (&y.kind, predicted.probabilities(row, output))
            {
                out.text(labels.get(likeliest(chances)))?;
                chances.iter().try_for_each(|&chance| out.number(chance))?;
            }
        }
        for (output, y) in self
            .outputs
            .iter()
            .enumerate()
            .filter(|_| self.fill || self.z || self.quantiles.len() + self.above.len() > 0)
        {
            let reading = readings.get(output).copied().filter(|reading| !reading.is_nan());
            if let Some(found) = predicted.number(row, output) {
                let filled = self.fill.then(|| reading.unwrap_or(found.mean()));
                self.quantiles
                    .iter()
                    .map(|q| found.at(q.z))
                    .chain(self.above.iter().map(|&value| found.chance_above(value)))
                    .chain(filled)
                    .chain(self.z.then(|| leave_out::z(predicted, row, output, reading.unwrap_or(f64::NAN))))
                    .try_for_each(|value| out.number(value))?;
            } else if let (YKind::Class(labels), Some(chances)) =
                (&y.kind, predicted.probabilities(row, output))
                && self.fill
            {
                out.text(labels.get(reading.map_or_else(|| likeliest(chances), |label| label as usize)))?;
            }
        }
        Ok(())
    }
}

/// The header of a table that gains the columns `names`.
pub fn write_header(job: &mut Job, out: &mut dyn Sink, before: &[String], names: &[String]) -> Result<()> {
    if let Some(name) = names.iter().find(|name| before.contains(name)) {
        job.warn(
            WarningKind::Result,
            format_args!(
                "the input already has a column {}; the last of that name is the new one",
                quoted(name)
            ),
        );
    }
    out.header(&[before, names].concat())
}

pub fn likeliest(probabilities: &[f64]) -> usize {
    (0..probabilities.len()).min_by(|&a, &b| probabilities[b].total_cmp(&probabilities[a])).unwrap_or(0)
}
