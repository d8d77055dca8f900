//! The counts that follow from a [`Config`]: what goes into and comes out of each network.

use super::{AggregateShape, Config, Head, Scaling};

/// Rounds up to whole vec4s, the unit in which both back ends store everything.
pub const fn padded(count: usize) -> usize {
    count.next_multiple_of(4)
}

/// The encoder's input is `[x, numbers, flags, one-hot classes, levels]`, the decoder's `[summary, x, levels]`, and
/// its output each head's columns in turn.
#[derive(Debug, Clone, PartialEq)]
pub struct Shape {
    pub x: usize,
    /// Where each numeric output stands in `Config::y`.
    pub numbers: Vec<usize>,
    pub classes: Vec<ClassShape>,
    /// Presence flags: one for each number, or none.
    pub flags: usize,
    /// The context's mean of each number under centring, else none.
    pub levels: usize,
    pub representation: usize,
    pub aggregate: AggregateShape,
    /// That of the numbers, even with none, then one for each class output.
    pub heads: Vec<Head>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ClassShape {
    /// Where the output stands in `Config::y`.
    pub output: usize,
    /// Labels of the class outputs before it.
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
            // Its networks take one output at a time.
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

    /// Columns of y.
    pub fn outputs(&self) -> usize {
        self.numbers.len() + self.classes.len()
    }

    pub fn labels(&self) -> usize {
        self.classes.iter().map(|class| class.labels).sum()
    }

    pub fn encoder_inputs(&self) -> usize {
        self.x + self.numbers.len() + self.flags + self.labels() + self.levels
    }

    /// What a target gives the decoder.
    pub fn target_inputs(&self) -> usize {
        self.aggregate.neighbours().map_or(self.x + self.levels, |shape| shape.own_inputs)
    }

    /// The heads' columns.
    pub fn decoder_outputs(&self) -> usize {
        self.heads.last().map_or(0, |head| head.columns().end)
    }

    /// Values in a row of `embed`'s results: each number's mean and sd, and each label's probability.
    pub fn results(&self) -> usize {
        2 * self.numbers.len() + self.labels()
    }
}
