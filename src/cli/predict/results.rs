//! The columns that `predict` adds.

use std::io;
use std::str::FromStr;

use crate::cli::messages::{quoted, warn};
use crate::cli::observed::Predicted;
use crate::cli::table::{CsvWriter, Schema, YColumn, YKind};

#[derive(Clone, Copy, Debug)]
pub struct Quantile {
    probability: f64,
    /// The standard normal's quantile.
    z: f64,
}

impl FromStr for Quantile {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let probability = text.trim().parse().ok().filter(|&p: &f64| p > 0.0 && p < 1.0);
        let probability = probability.ok_or("expected a probability between 0 and 1, such as 0.05")?;
        // Bisection in the lower tail, where the distribution function keeps its digits.
        let (tail, mut low, mut high) = (probability.min(1.0 - probability), -40.0f64, 0.0);
        for _ in 0..64 {
            let z = low.midpoint(high);
            if libm::erfc(-z / std::f64::consts::SQRT_2) / 2.0 < tail { low = z } else { high = z }
        }
        Ok(Self { probability, z: if tail == 0.5 { 0.0 } else { high.copysign(probability - 0.5) } })
    }
}

/// Each output's mean and sd, or class and probabilities; then each one's quantiles and filled value, if asked for.
pub struct Results<'a> {
    outputs: &'a [YColumn],
    quantiles: &'a [Quantile],
    fill: bool,
}

impl<'a> Results<'a> {
    pub fn new(schema: &'a Schema, quantiles: &'a [Quantile], fill: bool) -> Self {
        Self { outputs: &schema.y, quantiles, fill }
    }

    pub fn values_per_row(&self) -> usize {
        self.outputs.iter().map(|y| if let YKind::Class(labels) = &y.kind { labels.len() } else { 2 }).sum()
    }

    pub fn write_header(&self, csv: &mut CsvWriter, before: &[String]) -> io::Result<()> {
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
            }
            extras.extend(self.fill.then(|| format!("{name}_filled")));
        }
        names.append(&mut extras);
        if let Some(name) = names.iter().find(|name| before.contains(name)) {
            warn(format_args!(
                "the input already has a column {}; the last of that name is the new one",
                quoted(name)
            ));
        }
        csv.texts(before.iter().chain(&names))?;
        csv.end_row()
    }

    /// `readings` are the row's own y values, which only filling uses.
    pub fn write(
        &self,
        csv: &mut CsvWriter,
        predicted: &Predicted,
        row: usize,
        readings: &[f64],
    ) -> io::Result<()> {
        for (output, y) in self.outputs.iter().enumerate() {
            if let Some(normal) = predicted.number(row, output) {
                csv.number(normal.mean())?;
                csv.number(normal.sd())?;
            } else if let (YKind::Class(labels), Some(chances)) =
                (&y.kind, predicted.probabilities(row, output))
            {
                csv.text(labels.get(likeliest(chances)))?;
                chances.iter().try_for_each(|&chance| csv.number(chance))?;
            }
        }
        for (output, y) in self.outputs.iter().enumerate().filter(|_| self.fill || !self.quantiles.is_empty())
        {
            let reading = readings.get(output).copied().filter(|reading| !reading.is_nan());
            if let Some(normal) = predicted.number(row, output) {
                let filled = self.fill.then(|| reading.unwrap_or(normal.mean()));
                self.quantiles
                    .iter()
                    .map(|q| normal.at(q.z))
                    .chain(filled)
                    .try_for_each(|value| csv.number(value))?;
            } else if let (YKind::Class(labels), Some(chances)) =
                (&y.kind, predicted.probabilities(row, output))
                && self.fill
            {
                csv.text(labels.get(reading.map_or_else(|| likeliest(chances), |label| label as usize)))?;
            }
        }
        Ok(())
    }
}

fn likeliest(probabilities: &[f64]) -> usize {
    (0..probabilities.len()).min_by(|&a, &b| probabilities[b].total_cmp(&probabilities[a])).unwrap_or(0)
}
