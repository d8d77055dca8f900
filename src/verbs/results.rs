//! The columns that `predict` adds.

use super::leave_out;
use super::predicted::Predicted;
use crate::error::require;
use crate::predict::standard_quantile;
use crate::table::{Schema, Sink, YColumn, YKind};
use crate::text::quoted;
use crate::{Distribution, Job, Result, WarningKind};

/// A probability whose quantile is asked for.
#[derive(Clone, Copy, Debug)]
pub struct Quantile {
    probability: f64,
    /// The quantile of the standard normal distribution at that probability.
    z: f64,
}

impl Quantile {
    /// Returns a quantile for each probability, or an error unless all lie between 0 and 1.
    pub fn all(probabilities: &[f64]) -> Result<Vec<Self>> {
        probabilities.iter().copied().map(Self::new).collect()
    }

    fn new(probability: f64) -> Result<Self> {
        let z = standard_quantile(probability);
        require!(
            !z.is_nan(),
            Usage,
            "`quantiles` takes probabilities between 0 and 1, such as 0.05, not {probability}"
        );
        Ok(Self { probability, z })
    }
}

/// What one column of results says of its output.
#[derive(Clone, Copy)]
enum Content {
    Mean,
    Sd,
    Likeliest,
    /// The probability of the label with this index.
    Probability(usize),
    Quantile(Quantile),
    /// The probability of exceeding this value.
    Above(f64),
    /// The reading, or the prediction where there is none.
    Filled,
    /// The number of standard deviations by which the reading exceeds the prediction.
    Z,
}

/// What is asked for beyond each output's mean and sd, or class and probabilities.
#[derive(Default)]
pub struct Extras<'a> {
    pub quantiles: &'a [Quantile],
    pub above: &'a [f64],
    pub fill: bool,
    pub z: bool,
}

/// The columns of results. The extras of all outputs come last.
pub struct Results<'a> {
    outputs: &'a [YColumn],
    /// The output and the content of each column.
    columns: Vec<(usize, Content)>,
}

impl<'a> Results<'a> {
    pub fn new(schema: &'a Schema, Extras { quantiles, above, fill, z }: Extras) -> Self {
        let (mut columns, mut last_columns) = (Vec::new(), Vec::new());
        for (output, y) in schema.y.iter().enumerate() {
            let (usual, mut extras): (Vec<_>, Vec<_>) = match &y.kind {
                YKind::Class(labels) => (
                    [Content::Likeliest]
                        .into_iter()
                        .chain((0..labels.len()).map(Content::Probability))
                        .collect(),
                    Vec::new(),
                ),
                _ => (
                    vec![Content::Mean, Content::Sd],
                    quantiles
                        .iter()
                        .copied()
                        .map(Content::Quantile)
                        .chain(above.iter().copied().map(Content::Above))
                        .collect(),
                ),
            };
            extras.extend(fill.then_some(Content::Filled));
            extras.extend((z && !matches!(y.kind, YKind::Class(_))).then_some(Content::Z));
            columns.extend(usual.into_iter().map(|content| (output, content)));
            last_columns.extend(extras.into_iter().map(|content| (output, content)));
        }
        Self { outputs: &schema.y, columns: [columns, last_columns].concat() }
    }

    /// Returns the number of columns.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// Returns the name of each column.
    pub fn names(&self) -> Vec<String> {
        let name = |&(output, content): &(usize, Content)| {
            let YColumn { name, kind } = &self.outputs[output];
            match (content, kind) {
                (Content::Mean, _) => format!("{name}_mean"),
                (Content::Sd, _) => format!("{name}_sd"),
                (Content::Likeliest, _) => format!("{name}_class"),
                (Content::Probability(label), YKind::Class(labels)) => {
                    format!("{name}_p_{}", labels.get(label))
                }
                (Content::Probability(_), _) => unreachable!("only a class has labels"),
                (Content::Quantile(quantile), _) => format!("{name}_q{}", quantile.probability),
                (Content::Above(value), _) => format!("{name}_above_{value}"),
                (Content::Filled, _) => format!("{name}_filled"),
                (Content::Z, _) => format!("{name}_z"),
            }
        };
        self.columns.iter().map(name).collect()
    }

    /// Fills `numbers` with one target's value in each column. A label is given as its index, and an empty cell as NaN.
    ///
    /// `prediction` has the target's row among the predictions, or is `None` if it got none. `readings` are the
    /// target's y values, if it has any.
    pub fn numbers(&self, prediction: Option<(&Predicted, usize)>, readings: &[f64], numbers: &mut [f64]) {
        let mut numbers = numbers.iter_mut();
        for columns in self.columns.chunk_by(|a, b| a.0 == b.0) {
            let output = columns[0].0;
            let reading = readings.get(output).copied().unwrap_or(f64::NAN);
            let distribution = prediction.and_then(|(predicted, row)| predicted.number(row, output));
            let chances = prediction
                .filter(|_| distribution.is_none())
                .and_then(|(predicted, row)| predicted.probabilities(row, output));
            let [mean, sd] = distribution.as_ref().map_or([f64::NAN; 2], Distribution::mean_and_sd);
            for (&(_, content), number) in columns.iter().zip(&mut numbers) {
                *number = match (content, &distribution, chances) {
                    (Content::Filled, ..) if !reading.is_nan() => reading,
                    (Content::Likeliest | Content::Filled, _, Some(chances)) => likeliest(chances) as f64,
                    (Content::Probability(label), _, Some(chances)) => chances[label],
                    (Content::Mean | Content::Filled, ..) => mean,
                    (Content::Sd, ..) => sd,
                    (Content::Quantile(quantile), Some(distribution), _) => distribution.at(quantile.z),
                    (Content::Above(value), Some(distribution), _) => distribution.chance_above(value),
                    (Content::Z, ..) => prediction
                        .map_or(f64::NAN, |(predicted, row)| leave_out::z(predicted, row, output, reading)),
                    _ => f64::NAN,
                };
            }
        }
    }

    /// Writes one row of results from the start of a slice that [`numbers`](Self::numbers) has filled.
    pub fn write_numbers(&self, out: &mut dyn Sink, numbers: &[f64]) -> Result<()> {
        self.columns.iter().zip(numbers).try_for_each(|(&(output, content), &number)| {
            match (content, &self.outputs[output].kind) {
                (Content::Likeliest | Content::Filled, YKind::Class(labels)) => {
                    out.text(if number.is_nan() { "" } else { labels.get(number as usize) })
                }
                _ => out.number(number),
            }
        })
    }

    /// Writes the results of a target that has no readings.
    pub fn write(&self, out: &mut dyn Sink, predicted: &Predicted, row: usize) -> Result<()> {
        let mut numbers = vec![0.0; self.width()];
        self.numbers(Some((predicted, row)), &[], &mut numbers);
        self.write_numbers(out, &numbers)
    }
}

/// Writes the header of a table that gains the columns `names`, and warns if it already has one of them.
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

/// Returns the index of the greatest probability, or of the first among equals.
pub fn likeliest(probabilities: &[f64]) -> usize {
    (0..probabilities.len()).min_by(|&a, &b| probabilities[b].total_cmp(&probabilities[a])).unwrap_or(0)
}
