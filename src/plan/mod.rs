//! A model as a list of stages over matrices. Both back ends run the same plan, for training, prediction and
//! embedding alike, so a new aggregate or head is wired up once, in its own file in `model/`.

mod build;
mod schedule;

pub use build::{Builder, Wiring, split_live};
pub use schedule::{Capacity, Part, Visit, schedule};

use crate::model::neighbours::NeighbourShape;
use crate::model::{AggregateShape, Layer, Layout, LocalShape, Shape};

/// The term that is added to a local mass before dividing by it or taking its logarithm.
pub const MASS_FLOOR: f32 = 1e-3;
/// The term that is added to the divisor of the local means, so that those of an empty neighbourhood are 0.
pub const TINY_MASS: f32 = 1e-9;
/// The term that is added to the local variance of y, so that its root has a finite slope.
pub const VARIANCE_FLOOR: f32 = 1e-2;
/// The term that is added to the local variance of x times the squared sharpness. It shrinks a slope that rests on
/// close points.
pub const RIDGE: f32 = 0.2;

/// The phase from `context` to `sums`. Its last stage can add to the sums instead of replacing them.
pub const WRITE: usize = 0;
/// The phase from `sums` and `targets` to `outputs`.
pub const READ: usize = 1;
/// The phase from `outputs` and `truth` to `sums_gradient`. Its last stage can add to that gradient instead of
/// replacing it.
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

/// A range of a buffer's columns. `column`, `columns` and `stride` count floats, and are multiples of 4.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Matrix {
    pub buffer: usize,
    pub rows: Rows,
    pub column: usize,
    pub columns: usize,
    pub stride: usize,
}

impl Matrix {
    /// Returns `columns` of this matrix's columns, from `column` on.
    pub fn slice(self, column: usize, columns: usize) -> Self {
        Self { column: self.column + column, columns, ..self }
    }
}

/// A linear layer. `weights` is where its `[inputs, outputs]` matrix starts in the parameters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Linear {
    /// Takes `[input]` or `[input, addend]`. Computes `input W`, adds the bias row that follows W and the addend of the
    /// row's series, and then applies ReLU.
    Forward { weights: usize, bias: bool, relu: bool },
    /// Takes `[gradient]` or `[gradient, activation]`. Computes `gradient W^T`, with zeros where the activation is not
    /// positive.
    Backward { weights: usize },
}

/// What a stage computes from its inputs, which are listed in brackets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Op {
    Linear(Linear),
    /// Takes `[values]`, and gives each series' column sums. With `[values, live]`, it sums only the live rows, and
    /// appends `[count, 0, 0, 0]`.
    Sum,
    /// Takes `[sums]`, and divides them by their count. The count becomes 1, or stays 0 for an empty context.
    Average,
    /// Takes `[sums, gradient]`, and divides the gradient by the count.
    AverageBack,
    /// Takes `[gradient, live, activation]`, and gives each live row its series' gradient where the activation is
    /// positive.
    Spread,
    /// Takes `[points]`, and gives each point's share in each slot as `[GROUPS, slots]`. The GPU never stores the
    /// shares. It works them out again wherever they are an input, which costs less than moving them through memory.
    Shares,
    /// Takes `[points, shares, values, slots]`, where the shares' gradient is `values slots^T`. It adds to the gradient
    /// for the centres and the log sharpness, and its output has no columns.
    SharesBack,
    /// Takes `[context, representation]`, and gives what each point adds to a slot of each group as `[GROUPS, width]`.
    Payload,
    /// Takes `[points, shares, values]`, and gives `shares^T values` in each series and group as
    /// `[GROUPS, slots, width]`.
    SlotWrite,
    /// Takes `[points, shares, slots]`, and gives `shares slots` in each series and group as `[GROUPS, width]`.
    SlotRead,
    /// Reads as `SlotRead` does, but only the representation's channels, and gives zeros for a dead row. On the sums'
    /// gradient, that is the gradient for the representation.
    ChannelRead,
    /// Takes `[targets, read]`, and gives the local means, spreads and slopes, followed by the target's row.
    Features,
    /// Takes `[targets, read, gradient]`, and gives the gradient for what was read and then for the log sharpness.
    FeaturesBack,
    /// Takes `[probes]`, and gives each kernel's fit and log amplitude.
    Probe,
    /// Takes `[probes, each series' gradient]`, and gives each row's gradient for the kernels' settings.
    ProbeBack,
    /// Takes `[targets, anchors]`, and gives for each link what each kernel predicts from that anchor's neighbourhood.
    Solve,
    /// Takes `[targets, gradient, anchors]`, and gives each row's gradient for the kernels' settings, through its first
    /// link.
    SolveBack,
    /// Takes `[targets, anchors, Solve's output]`, and gives the weighted mean of a target's solves and headers,
    /// followed by its bounds.
    Interpolate,
    /// Takes `[solved, summary, the target's inputs]`, and gives the decoder's inputs.
    Weigh,
    /// Takes `[solved, summary, gradient, BlendBack's output]`, and gives the gradient for what was solved and then for
    /// the summary.
    WeighBack,
    /// Takes `[solved, summary, the decoder's output]`, and gives the head's columns, followed by the target's frame.
    Blend,
    /// Takes `Blend`'s inputs and the head's gradient. It gives the gradient for the kernels' means and log sds, and
    /// then for the decoder's output.
    BlendBack,
    /// Does what `Gaussian` does, for a mixture of `components` Gaussians. With neighbours, the loss also has the
    /// squared error of the mean.
    Mixture {
        components: usize,
    },
    /// Takes `[outputs, truth]`, and gives the gradient of the negative log-likelihood, followed by
    /// `[loss, values, 0, 0]`. It clears the rest of the row, so it runs first even in a model with no numbers.
    Gaussian,
    /// Takes `[outputs, truth]`, and gives the gradient of one class output's cross-entropy. It adds to the loss and
    /// the count that the head of the numbers has written.
    Categorical {
        first_logit: usize,
        labels: usize,
        truth_pair: usize,
    },
}

/// One call to a kernel.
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

/// Stages that run in order, and what their results then add to the gradient.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Phase {
    pub stages: Vec<Stage>,
    pub weight_gradients: Vec<WeightGradient>,
    pub totals: Vec<Total>,
}

/// A model's buffers and stages. The context reaches the targets only through `sums`, so the four phases can each run
/// on part of a series.
#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub shape: Shape,
    pub layout: Layout,
    /// The least sigma, in standardised units.
    pub floor: f32,
    /// Every buffer, as a matrix of all its columns.
    pub buffers: Vec<Matrix>,
    /// The number of leading buffers that prediction needs. The rest are for training.
    pub forward_buffers: usize,
    /// Whether every buffer must outlast the stages that read it, so that none may take another's memory.
    pub keeps_buffers: bool,
    pub context: Matrix,
    pub targets: Matrix,
    /// The anchors' neighbourhoods, which only the neighbour aggregate has.
    pub anchors: Option<Matrix>,
    pub truth: Matrix,
    pub sums: Matrix,
    pub outputs: Matrix,
    pub sums_gradient: Matrix,
    /// The phases, indexed by `WRITE`, `READ`, `READ_BACK` and `WRITE_BACK`.
    pub phases: [Phase; 4],
}

impl Plan {
    /// Returns the length of a gradient. It holds the gradient of the summed loss, followed by
    /// `[loss sum, values, 0, 0]`.
    pub fn gradient_len(&self) -> usize {
        self.layout.len + 4
    }

    /// Returns the local mean's sizes. Panics if the model has another aggregate.
    pub fn local(&self) -> LocalShape {
        let AggregateShape::Local(local) = self.shape.aggregate else {
            unreachable!("only a local plan has slot stages")
        };
        local
    }

    /// Returns the neighbour aggregate's sizes. Panics if the model has another aggregate.
    pub fn neighbours(&self) -> NeighbourShape {
        self.shape.aggregate.neighbours().expect("only a plan of neighbours has solves")
    }

    /// Returns the buffers that training or prediction needs.
    pub fn used_buffers(&self, training: bool) -> &[Matrix] {
        if training { &self.buffers } else { &self.buffers[..self.forward_buffers] }
    }

    /// Returns the number of floats that the buffers hold for each context row, target row and series.
    pub fn floats_per_row(&self, training: bool) -> [usize; 3] {
        let mut floats = [0; 3];
        self.used_buffers(training).iter().for_each(|buffer| floats[buffer.rows as usize] += buffer.stride);
        floats
    }

    /// Returns the operations in the matrix products for each context row, target row and series. A multiply-add counts
    /// as two, and padding is not counted.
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
