//! The pieces from which an aggregate wires a model's stages, forward and then backward.

use super::{Linear, Matrix, Op, Phase, Plan, Rows, Stage, Total, WeightGradient};
use crate::Config;
use crate::batch::Strides;
use crate::model::{Layer, Layout, Shape};

impl Plan {
    /// Wires the stages of a model with this configuration.
    pub fn new(config: &Config) -> Self {
        let (shape, layout) = (Shape::of(config), Layout::of(config));
        let strides = Strides::of(&shape);
        let mut builder =
            Builder { shape, layout, buffers: Vec::new(), anchors: None, phase: Phase::default() };
        let context = builder.buffer(Rows::Context, strides.context);
        let targets = builder.buffer(Rows::Targets, strides.targets);
        let Wiring { phases, sums, outputs, truth, sums_gradient } =
            builder.shape.aggregate.wire(&mut builder, context, targets);
        Self {
            shape: builder.shape,
            layout: builder.layout,
            floor: config.floor as f32,
            buffers: builder.buffers,
            forward_buffers: truth.buffer,
            keeps_buffers: false,
            context,
            targets,
            anchors: builder.anchors,
            truth,
            sums,
            outputs,
            sums_gradient,
            phases,
        }
    }
}

/// The phases that an aggregate has wired, and the matrices that connect them. [`Plan`] describes the fields.
pub struct Wiring {
    pub phases: [Phase; 4],
    pub sums: Matrix,
    pub outputs: Matrix,
    /// The targets' true values. This must be the first buffer that only training needs.
    pub truth: Matrix,
    pub sums_gradient: Matrix,
}

/// Collects a plan's buffers, and the stages of one phase at a time.
pub struct Builder {
    pub shape: Shape,
    pub layout: Layout,
    buffers: Vec<Matrix>,
    anchors: Option<Matrix>,
    phase: Phase,
}

impl Builder {
    /// Adds the input buffer for the anchors, with room for `columns` floats for each target.
    pub fn anchors(&mut self, columns: usize) -> Matrix {
        let anchors = self.buffer(Rows::Targets, columns);
        *self.anchors.insert(anchors)
    }

    /// Adds the stages of every head's loss. Returns the buffer for the truth, and the gradient for `outputs`.
    pub fn heads(&mut self, outputs: Matrix) -> (Matrix, Matrix) {
        let truth = self.buffer(Rows::Targets, Strides::of(&self.shape).truth);
        let output = self.buffer(Rows::Targets, outputs.columns + 4);
        let stages =
            self.shape.heads.iter().map(|head| Stage { op: head.op(), inputs: vec![outputs, truth], output });
        self.phase.stages.extend(stages);
        self.total(output.slice(outputs.columns, 4), self.layout.len);
        (truth, output.slice(0, outputs.columns))
    }

    /// Adds the forward stages of some layers, with ReLU between them. Returns each layer's input, and then the last
    /// layer's output.
    pub fn layers(&mut self, input: Matrix, layers: &[Layer], last_relu: bool) -> Vec<Matrix> {
        let mut activations = vec![input];
        for (index, layer) in layers.iter().enumerate() {
            let relu = last_relu || index + 1 < layers.len();
            activations.push(self.forward(&[activations[index]], layer.offset, layer.stride(), true, relu));
        }
        activations
    }

    /// Adds the backward stages of layers whose inputs all came from a ReLU. Returns the gradient for the input of the
    /// first of those ReLUs.
    pub fn layers_back(&mut self, mut gradient: Matrix, activations: &[Matrix], layers: &[Layer]) -> Matrix {
        for (layer, &input) in layers.iter().zip(activations).rev() {
            self.weight_gradient(input, gradient, layer.offset, true);
            gradient = self.backward(&[gradient, input], layer.offset, input.columns);
        }
        gradient
    }

    /// Adds the stages for every weight gradient of a network, and returns the gradient at its first layer's output.
    pub fn network_back(&mut self, gradient: Matrix, activations: &[Matrix], layers: &[Layer]) -> Matrix {
        let first = self.layers_back(gradient, &activations[1..], &layers[1..]);
        self.weight_gradient(activations[0], first, layers[0].offset, true);
        first
    }

    /// Adds a [`Linear::Forward`] stage, and returns its output.
    pub fn forward(
        &mut self,
        inputs: &[Matrix],
        weights: usize,
        columns: usize,
        bias: bool,
        relu: bool,
    ) -> Matrix {
        self.stage(Op::Linear(Linear::Forward { weights, bias, relu }), inputs, inputs[0].rows, columns)
    }

    /// Adds a [`Linear::Backward`] stage, and returns its output.
    pub fn backward(&mut self, inputs: &[Matrix], weights: usize, columns: usize) -> Matrix {
        self.stage(Op::Linear(Linear::Backward { weights }), inputs, inputs[0].rows, columns)
    }

    /// Adds a [`WeightGradient`] to the current phase.
    pub fn weight_gradient(&mut self, input: Matrix, gradient: Matrix, weights: usize, bias: bool) {
        self.phase.weight_gradients.push(WeightGradient { input, gradient, weights, bias });
    }

    /// Adds a [`Total`] to the current phase.
    pub fn total(&mut self, values: Matrix, offset: usize) {
        self.phase.totals.push(Total { values, offset });
    }

    /// Adds a stage that writes to a new buffer, and returns that buffer.
    pub fn stage(&mut self, op: Op, inputs: &[Matrix], rows: Rows, columns: usize) -> Matrix {
        let output = self.buffer(rows, columns);
        self.phase.stages.push(Stage { op, inputs: inputs.to_vec(), output });
        output
    }

    fn buffer(&mut self, rows: Rows, columns: usize) -> Matrix {
        let matrix = Matrix { buffer: self.buffers.len(), rows, column: 0, columns, stride: columns };
        self.buffers.push(matrix);
        matrix
    }

    /// Returns the current phase, and starts an empty one.
    pub fn end_phase(&mut self) -> Phase {
        std::mem::take(&mut self.phase)
    }
}

/// Splits the context's columns into the encoder's inputs and the closing `[live, 0, 0, 0]`.
pub fn split_live(context: Matrix) -> (Matrix, Matrix) {
    let inputs = context.columns - 4;
    (context.slice(0, inputs), context.slice(inputs, 4))
}
