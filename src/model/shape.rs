//! The counts that follow from a [`Config`]: what goes into and comes out of each network.

use super::{Aggregate, Config, Scaling};

/// Groups of the local mean, each with its own slots and sharpness.
pub const GROUPS: usize = 8;

/// Rounds up to whole vec4s, the unit in which both back ends store everything.
pub const fn padded(count: usize) -> usize {
    count.next_multiple_of(4)
}

/// The encoder's input is `[x, numbers, flags, one-hot classes, levels]`, the decoder's `[summary, x, levels]`, and
/// its output `[means, raw sigmas, logits]`.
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
    pub local: Option<LocalShape>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ClassShape {
    /// Where the output stands in `Config::y`.
    pub output: usize,
    /// Labels of the class outputs before it.
    pub first: usize,
    pub labels: usize,
}

/// What one slot holds: `channels` of the representation, then for each block `[p, p y, p y^2, 1]` and for each of
/// its x columns `[p x, p x^2, p x y, 0]`. There is a block for each number, and at least one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LocalShape {
    pub slots: usize,
    pub x: usize,
    pub channels: usize,
    pub blocks: usize,
}

impl LocalShape {
    /// Values in a slot, and as many features from each group.
    pub fn width(&self) -> usize {
        self.block(self.blocks)
    }

    /// Where a block starts within a slot.
    pub fn block(&self, index: usize) -> usize {
        self.channels + index * 4 * (1 + self.x)
    }

    /// Learned centres: `[x, GROUPS, slots]`.
    pub fn centres(&self) -> usize {
        self.x * GROUPS * self.slots
    }

    /// The centres, then the log sharpness `[x, GROUPS]`.
    pub fn parameters(&self) -> usize {
        self.centres() + self.x * GROUPS
    }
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
        let representation = config.encoder.last().copied().unwrap_or(0);
        let local = (config.aggregate == Aggregate::Local).then(|| LocalShape {
            slots: config.slots,
            x: config.x.len(),
            channels: padded(representation.div_ceil(GROUPS)),
            blocks: numbers.len().max(1),
        });
        Self {
            x: config.x.len(),
            flags: if config.presence { numbers.len() } else { 0 },
            levels: if config.scaling == Scaling::Centred { numbers.len() } else { 0 },
            numbers,
            classes,
            representation,
            local,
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

    /// What the aggregate gives the decoder.
    pub fn summary(&self) -> usize {
        self.local.map_or(self.representation, |local| GROUPS * local.width())
    }

    /// What a target gives the decoder.
    pub fn target_inputs(&self) -> usize {
        self.x + self.levels
    }

    pub fn decoder_outputs(&self) -> usize {
        2 * self.numbers.len() + self.labels()
    }
}
