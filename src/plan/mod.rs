//! A model as a list of stages over matrices. Both back ends run the same plan, for training, prediction and
//! embedding alike, so a new aggregate or head is wired up once, in its own file in `model/`.

mod build;
mod schedule;

pub use build::{Builder, Wiring, split_live};
pub use schedule::{Capacity, Part, Visit, schedule};

use crate::model::neighbours::NeighbourShape;
use crate::model::{AggregateShape, Layer, Layout, LocalShape, Shape};

/// Added to a local mass before dividing by it or taking its logarithm.
pub const MASS_FLOOR: f32 = 1e-3;
/// Keeps the moments of an empty neighbourhood at 0 / tiny = 0.
pub const TINY_MASS: f32 = 1e-9;
/// Added to the local variance of y, so that its root has a finite slope.
pub const VARIANCE_FLOOR: f32 = 1e-2;
/// Added to the local variance of x, in a group's own lengths: it shrinks a slope that rests on close points.
pub const RIDGE: f32 = 0.2;

/// The phase from `context` to `sums`. Its last stage can add to them instead.
pub const WRITE: usize = 0;
/// The phase from `sums` and `targets` to `outputs`.
pub const READ: usize = 1;
/// The phase from `outputs` and `truth` to `sums_gradient`. Its last stage can add to that instead.
pub const READ_BACK: usize = 2;
/// The phase from `sums_gradient` into the encoder.
pub const WRITE_BACK: usize = 3;

/// What a matrix has one row for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rows {
    Context = 0,
    Targets = 1,
    Series = 2,
}

/// Some columns of a buffer. All three counts are multiples of 4.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Matrix {
    pub buffer: usize,
    pub rows: Rows,
    pub column: usize,
    pub columns: usize,
    pub stride: usize,
}

impl Matrix {
    pub fn slice(self, column: usize, columns: usize) -> Self {
        Self { column: self.column + column, columns, ..self }
    }
}

/// A linear layer. `weights` is where its `[inputs, outputs]` matrix starts in the parameters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Linear {
    /// `[input]` or `[input, addend]`: `input W`, plus the bias row that follows W, plus the addend of the row's
    /// series, then ReLU.
    Forward { weights: usize, bias: bool, relu: bool },
    /// `[gradient]` or `[gradient, activation]`: `gradient W^T`, zero where the activation is not positive.
    Backward { weights: usize },
}

/// What a stage computes from its inputs, which are listed in brackets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Op {
    Linear(Linear),
    /// `[values]`: each series' column sums. `[values, live]`: those of its live rows, then `[count, 0, 0, 0]`.
    Sum,
    /// `[sums]`: sums over their count, so that the count becomes 1; zeros where it is 0.
    Average,
    /// `[sums, gradient]`: the gradient over the count.
    AverageBack,
    /// `[gradient, live, activation]`: each live row takes its series' gradient, where the activation is positive.
    Spread,
    /// `[points]`: each point's share in each slot, `[GROUPS, slots]`. The GPU never stores them: it works them out again
    /// wherever they are an input, which costs less than their way through memory.
    Shares,
    /// `[points, shares, values, slots]`: adds to the gradient for the centres and the log sharpness, where that for
    /// the shares is `values slots^T`. Its output has no columns.
    SharesBack,
    /// `[context, representation]`: what each point adds to a slot of each group, `[GROUPS, width]`.
    Payload,
    /// `[points, shares, values]`: `shares^T values` in each series and group, `[GROUPS, slots, width]`.
    SlotWrite,
    /// `[points, shares, slots]`: `shares slots` in each series and group, `[GROUPS, width]`.
    SlotRead,
    /// The same for the representation's channels alone, and zeros for a dead row: the gradient for the representation.
    ChannelRead,
    /// `[targets, read]`: local means, spreads and slopes, then the target's own inputs.
    Features,
    /// `[targets, read, gradient]`: the gradient for what was read, then for the log sharpness.
    FeaturesBack,
    /// `[probes]`: each kernel's fit and amplitude.
    Probe,
    /// `[probes, each series' gradient]`: each row's gradient for the kernels' settings.
    ProbeBack,
    /// `[targets, anchors]`: for each link, what each kernel makes of the target from that anchor's neighbourhood.
    Solve,
    /// `[targets, gradient, anchors]`: each row's gradient for the kernels' settings, through its first link.
    SolveBack,
    /// `[targets, anchors, what Solve gave]`: the weighted mean of a target's solves and headers, then its bounds.
    Interpolate,
    /// `[solved, summary, own inputs]`: the decoder's inputs.
    Weigh,
    /// `[solved, summary, gradient, what BlendBack gave]`: the gradient for what was solved, then for the summary.
    WeighBack,
    /// `[solved, summary, the decoder's output]`: the head's columns, then the neighbourhood's frame.
    Blend,
    /// The same and the head's gradient: the gradient for the kernels' means and log sds, then for the decoder's output.
    BlendBack,
    /// `[outputs, truth]`: as `Gaussian`, for a mixture of so many. With neighbours, the loss also has the mean's
    /// squared error.
    Mixture {
        components: usize,
    },
    /// `[outputs, truth]`: the gradient of the negative log-likelihood, then `[loss, values, 0, 0]`. It clears the
    /// rest of the row, so it runs first even in a model with no numbers.
    Gaussian,
    /// `[outputs, truth]`: the same for the cross-entropy of one class output, adding to the loss and the count.
    Categorical {
        first_logit: usize,
        labels: usize,
        truth_pair: usize,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Stage {
    pub op: Op,
    pub inputs: Vec<Matrix>,
    pub output: Matrix,
}

/// Adds `input^T gradient` to the gradient at `weights`, and with `bias` the column sums to the row after it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct WeightGradient {
    pub input: Matrix,
    pub gradient: Matrix,
    pub weights: usize,
    pub bias: bool,
}

/// Adds a matrix's column sums to the gradient at `offset`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Total {
    pub values: Matrix,
    pub offset: usize,
}

/// Stages in order, then what they contribute to the gradient.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Phase {
    pub stages: Vec<Stage>,
    pub weight_gradients: Vec<WeightGradient>,
    pub totals: Vec<Total>,
}

/// The context reaches the targets only through `sums`, so the four phases can each run on part of a series.
#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub shape: Shape,
    pub layout: Layout,
    pub floor: f32,
    /// Every buffer, whole. Prediction needs only the first `forward_buffers`.
    pub buffers: Vec<Matrix>,
    pub forward_buffers: usize,
    /// Whether every buffer must outlast the stages that read it, so that none may take another's memory.
    pub keeps_buffers: bool,
    pub context: Matrix,
    pub targets: Matrix,
    /// Only with neighbours.
    pub anchors: Option<Matrix>,
    pub truth: Matrix,
    pub sums: Matrix,
    pub outputs: Matrix,
    pub sums_gradient: Matrix,
    /// Indexed by `WRITE`, `READ`, `READ_BACK` and `WRITE_BACK`.
    pub phases: [Phase; 4],
}

impl Plan {
    /// The gradient is that of the loss's sum, followed by `[loss sum, values, 0, 0]`.
    pub fn gradient_len(&self) -> usize {
        self.layout.len + 4
    }

    /// For the stages of the local mean, which only a local model has.
    pub fn local(&self) -> LocalShape {
        let AggregateShape::Local(local) = self.shape.aggregate else {
            unreachable!("only a local plan has slot stages")
        };
        local
    }

    /// For the stages of the neighbour aggregate, likewise.
    pub fn neighbours(&self) -> NeighbourShape {
        self.shape.aggregate.neighbours().expect("only a plan of neighbours has solves")
    }

    pub fn used_buffers(&self, training: bool) -> &[Matrix] {
        if training { &self.buffers } else { &self.buffers[..self.forward_buffers] }
    }

    /// Floats held for each context row, target row and series.
    pub fn floats_per_row(&self, training: bool) -> [usize; 3] {
        let mut floats = [0; 3];
        self.used_buffers(training).iter().for_each(|buffer| floats[buffer.rows as usize] += buffer.stride);
        floats
    }

    /// Operations in the matrix products for each context row, target row and series: two for a multiply-add,
    /// padding not counted.
    pub fn operations_per_row(&self, training: bool) -> [usize; 3] {
        let (encoder, decoder) = (&self.layout.encoder, &self.layout.decoder);
        let products = self.shape.aggregate.products(&self.layout);
        // Each product has two more in the backward pass, but the data itself needs no gradient.
        let data = [
            encoder.first().map_or(0, Layer::weights).min(products[0]),
            decoder[0].inputs[1] * decoder[0].outputs,
            0,
        ];
        std::array::from_fn(|rows| {
            2 * if training { 3 * products[rows] - data[rows] } else { products[rows] }
        })
    }

    /// Returns the cost of predicting so many targets from so many context rows, as the operations of a matrix product.
    pub fn prediction_cost(&self, [context_rows, targets]: [usize; 2]) -> f64 {
        let [context, target, _] = self.operations_per_row(false).map(|operations| operations as f64);
        match self.shape.aggregate.neighbours() {
            // The context is only indexed, and a solve runs at a third of a product's speed.
            Some(_) => 3.0 * target * targets as f64,
            None => context * context_rows as f64 + target * targets as f64,
        }
    }
}
