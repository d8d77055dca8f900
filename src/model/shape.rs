//! The counts that follow from a [`Config`]: what goes into and comes out of each network.

use super::{AggregateShape, Config, Head, Scaling};

/// Rounds up to whole vec4s, the unit in which both back ends store everything.
pub const fn padded(count: usize) -> usize {
    count.next_multiple_of(4)
}

/// The sizes of the networks' inputs and outputs. The encoder's input is
/// `[x, numbers, flags, one-hot classes, levels]`. The decoder's input is `[summary, x, levels]`, and its output is
/// each head's columns in turn.
#[derive(Debug, Clone, PartialEq)]
pub struct Shape {
    /// The number of x columns.
    pub x: usize,
    /// Where each numeric output stands in `Config::y`.
    pub numbers: Vec<usize>,
    pub classes: Vec<ClassShape>,
    /// The number of presence flags: one for each number, or none.
    pub flags: usize,
    /// The number of levels, which are the context's means. There is one for each number under centring, and otherwise
    /// none.
    pub levels: usize,
    /// The width of the encoder's last layer.
    pub representation: usize,
    pub aggregate: AggregateShape,
    /// The head of the numbers, which is there even with no numbers, and then one for each class output.
    pub heads: Vec<Head>,
}

/// The position and the number of labels of one class output.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ClassShape {
    /// Where the output stands in `Config::y`.
    pub output: usize,
    /// The number of labels in all class outputs before this one.
    pub first: usize,
    pub labels: usize,
}

impl Shape {
    pub fn of(config: &Config) -> Self {
        let (mut numbers, mut classes, mut first) = (Vec::new(), Vec::new(), 0);
        for (output, column) in config.y.iter().enumerate() {
            match column.labels.len() {
                0 => numbers.push(output),
                labels => {
                    classes.push(ClassShape { output, first, labels });
                    first += labels;
                }
            }
        }
        let aggregate = AggregateShape::of(config, numbers.len());
        if aggregate.neighbours().is_some() {
            // The neighbour aggregate takes one output at a time.
            numbers.truncate(1);
        }
        let representation = config.encoder.last().copied().unwrap_or(0);
        Self {
            x: config.x.len(),
            flags: if config.presence { numbers.len() } else { 0 },
            levels: if config.scaling == Scaling::Centred { numbers.len() } else { 0 },
            aggregate,
            heads: Head::all(numbers.len(), config.mixture, &classes),
            numbers,
            classes,
            representation,
        }
    }

    /// Returns the number of outputs that the network takes at a time.
    pub fn outputs(&self) -> usize {
        self.numbers.len() + self.classes.len()
    }

    /// Returns the number of labels in all class outputs.
    pub fn labels(&self) -> usize {
        self.classes.iter().map(|class| class.labels).sum()
    }

    /// Returns the number of the encoder's inputs, without padding.
    pub fn encoder_inputs(&self) -> usize {
        self.x + self.numbers.len() + self.flags + self.labels() + self.levels
    }

    /// Returns the number of inputs that a target's row gives the decoder directly.
    pub fn target_inputs(&self) -> usize {
        self.aggregate.neighbours().map_or(self.x + self.levels, |shape| shape.target_inputs)
    }

    /// Returns the number of columns in all heads.
    pub fn decoder_outputs(&self) -> usize {
        self.heads.last().map_or(0, |head| head.columns().end)
    }

    /// Returns the number of values in a row of `embed`'s results: each number's mean and sd, and each label's
    /// probability.
    pub fn results(&self) -> usize {
        2 * self.numbers.len() + self.labels()
    }
}
