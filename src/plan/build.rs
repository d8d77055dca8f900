//! Wires a model's stages: encoder, aggregate, decoder and heads, forward and then backward.

use super::{Linear, Matrix, Op, Phase, Plan, Rows, Stage, Total, WeightGradient};
use crate::Config;
use crate::batch::Strides;
use crate::model::{GROUPS, Layer, Layout, LocalShape, Shape};

impl Plan {
    pub fn new(config: &Config) -> Self {
        let (shape, layout) = (Shape::of(config), Layout::of(config));
        let strides = Strides::of(&shape);
        let mut builder = Builder { shape, layout, buffers: Vec::new(), phase: Phase::default() };
        let context = builder.buffer(Rows::Context, strides.context);
        let targets = builder.buffer(Rows::Targets, strides.targets);
        let Wiring { phases, sums, outputs, truth, sums_gradient } = match builder.shape.local {
            None => builder.plain_mean(context, targets),
            Some(local) => builder.local_mean(local, context, targets),
        };
        Self {
            shape: builder.shape,
            layout: builder.layout,
            floor: config.floor as f32,
            buffers: builder.buffers,
            forward_buffers: truth.buffer,
            context,
            targets,
            truth,
            sums,
            outputs,
            sums_gradient,
            phases,
        }
    }
}

struct Wiring {
    phases: [Phase; 4],
    sums: Matrix,
    outputs: Matrix,
    /// The first buffer that only training needs.
    truth: Matrix,
    sums_gradient: Matrix,
}

struct Builder {
    shape: Shape,
    layout: Layout,
    buffers: Vec<Matrix>,
    phase: Phase,
}

impl Builder {
    /// Uses both identities of the plain mean: the encoder's last layer, and the decoder's weights for r, run once
    /// a series. The last layer's bias rides on the averaged count, which is 0 for an empty context and else 1.
    fn plain_mean(&mut self, context: Matrix, targets: Matrix) -> Wiring {
        let Layout { mut encoder, decoder, .. } = self.layout.clone();
        let (last, first) = (encoder.pop().expect("an encoder has a layer"), decoder[0]);
        let (inputs, live) = split_live(context);

        let encoded = self.layers(inputs, &encoder, true);
        let hidden = encoded[encoder.len()];
        let sums = self.stage(Op::Sum, &[hidden, live], Rows::Series, hidden.columns + 4);
        let write = self.end_phase();

        let pooled = self.stage(Op::Average, &[sums], Rows::Series, sums.columns);
        let r = self.forward(&[pooled], last.offset, last.stride(), false, false);
        let base = self.forward(&[r], first.offset, first.stride(), false, false);
        let x_weights = first.row(r.columns);
        let joined = self.forward(&[targets, base], x_weights, first.stride(), true, decoder.len() > 1);
        let decoded = self.layers(joined, &decoder[1..], false);
        let outputs = decoded[decoder.len() - 1];
        let read = self.end_phase();

        let (truth, d_outputs) = self.heads(outputs);
        let d_joined = self.layers_back(d_outputs, &decoded, &decoder[1..]);
        self.weight_gradient(targets, d_joined, x_weights, true);
        let d_base = self.stage(Op::Sum, &[d_joined], Rows::Series, base.columns);
        self.weight_gradient(r, d_base, first.offset, false);
        let d_r = self.backward(&[d_base], first.offset, r.columns);
        self.weight_gradient(pooled, d_r, last.offset, false);
        let d_pooled = self.backward(&[d_r], last.offset, hidden.columns);
        let sums_gradient = self.stage(Op::AverageBack, &[sums, d_pooled], Rows::Series, hidden.columns);
        let read_back = self.end_phase();

        if !encoder.is_empty() {
            let d_hidden =
                self.stage(Op::Spread, &[sums_gradient, live, hidden], Rows::Context, hidden.columns);
            self.network_back(d_hidden, &encoded, &encoder);
        }
        Wiring { phases: [write, read, read_back, self.end_phase()], sums, outputs, truth, sums_gradient }
    }

    /// Writing and reading are each other's backward pass.
    fn local_mean(&mut self, local: LocalShape, context: Matrix, targets: Matrix) -> Wiring {
        let Layout { encoder, decoder, slots: slot_parameters, .. } = self.layout.clone();
        let (shares, values) = (GROUPS * local.slots, GROUPS * local.width());
        let slots = shares * local.width();

        let encoded = self.layers(split_live(context).0, &encoder, false);
        let r = encoded[encoder.len()];
        let payload = self.stage(Op::Payload, &[context, r], Rows::Context, values);
        let context_shares = self.stage(Op::Shares, &[context], Rows::Context, shares);
        let sums = self.stage(Op::SlotWrite, &[context_shares, payload], Rows::Series, slots);
        let write = self.end_phase();

        let target_shares = self.stage(Op::Shares, &[targets], Rows::Targets, shares);
        let found = self.stage(Op::SlotRead, &[target_shares, sums], Rows::Targets, values);
        let features = self.stage(Op::Features, &[targets, found], Rows::Targets, values + targets.columns);
        let decoded = self.layers(features, &decoder, false);
        let outputs = decoded[decoder.len()];
        let read = self.end_phase();

        let (truth, d_outputs) = self.heads(outputs);
        let d_first = self.network_back(d_outputs, &decoded, &decoder);
        let d_features = self.backward(&[d_first], decoder[0].offset, values);
        let sharpness = GROUPS * local.x;
        let both =
            self.stage(Op::FeaturesBack, &[targets, found, d_features], Rows::Targets, values + sharpness);
        let d_found = both.slice(0, values);
        self.total(both.slice(values, sharpness), slot_parameters + local.centres());
        self.shares_back(local, targets, target_shares, [d_found, sums]);
        let sums_gradient = self.stage(Op::SlotWrite, &[target_shares, d_found], Rows::Series, slots);
        let read_back = self.end_phase();

        self.shares_back(local, context, context_shares, [payload, sums_gradient]);
        let d_payload = self.stage(Op::SlotRead, &[context_shares, sums_gradient], Rows::Context, values);
        let d_r = self.stage(Op::PayloadBack, &[context, d_payload], Rows::Context, r.columns);
        self.network_back(d_r, &encoded, &encoder);
        Wiring { phases: [write, read, read_back, self.end_phase()], sums, outputs, truth, sums_gradient }
    }

    fn shares_back(&mut self, local: LocalShape, points: Matrix, shares: Matrix, matched: [Matrix; 2]) {
        let d_shares = self.stage(Op::SlotMatch, &matched, points.rows, shares.columns);
        let per_row =
            self.stage(Op::SharesBack, &[points, shares, d_shares], points.rows, local.parameters());
        self.total(per_row, self.layout.slots);
    }

    /// Returns the truth and the outputs' gradient.
    fn heads(&mut self, outputs: Matrix) -> (Matrix, Matrix) {
        let truth = self.buffer(Rows::Targets, Strides::of(&self.shape).truth);
        let output = self.stage(Op::Gaussian, &[outputs, truth], Rows::Targets, outputs.columns + 4);
        let numbers = self.shape.numbers.len();
        for (index, class) in self.shape.classes.iter().enumerate() {
            let first_logit = 2 * numbers + class.first;
            let op = Op::Categorical { first_logit, labels: class.labels, truth_pair: numbers + index };
            self.phase.stages.push(Stage { op, inputs: vec![outputs, truth], output });
        }
        self.total(output.slice(outputs.columns, 4), self.layout.len);
        (truth, output.slice(0, outputs.columns))
    }

    /// Returns each layer's input, and the last one's output.
    fn layers(&mut self, input: Matrix, layers: &[Layer], last_relu: bool) -> Vec<Matrix> {
        let mut activations = vec![input];
        for (index, layer) in layers.iter().enumerate() {
            let relu = last_relu || index + 1 < layers.len();
            activations.push(self.forward(&[activations[index]], layer.offset, layer.stride(), true, relu));
        }
        activations
    }

    /// Goes back through layers whose inputs all came from a ReLU, to the gradient before the first of those.
    fn layers_back(&mut self, mut gradient: Matrix, activations: &[Matrix], layers: &[Layer]) -> Matrix {
        for (layer, &input) in layers.iter().zip(activations).rev() {
            self.weight_gradient(input, gradient, layer.offset, true);
            gradient = self.backward(&[gradient, input], layer.offset, input.columns);
        }
        gradient
    }

    /// Makes every weight gradient of a network, and returns the gradient at its first layer's output.
    fn network_back(&mut self, gradient: Matrix, activations: &[Matrix], layers: &[Layer]) -> Matrix {
        let first = self.layers_back(gradient, &activations[1..], &layers[1..]);
        self.weight_gradient(activations[0], first, layers[0].offset, true);
        first
    }

    fn forward(
        &mut self,
        inputs: &[Matrix],
        weights: usize,
        columns: usize,
        bias: bool,
        relu: bool,
    ) -> Matrix {
        self.stage(Op::Linear(Linear::Forward { weights, bias, relu }), inputs, inputs[0].rows, columns)
    }

    fn backward(&mut self, inputs: &[Matrix], weights: usize, columns: usize) -> Matrix {
        self.stage(Op::Linear(Linear::Backward { weights }), inputs, inputs[0].rows, columns)
    }

    fn weight_gradient(&mut self, input: Matrix, gradient: Matrix, weights: usize, bias: bool) {
        self.phase.weight_gradients.push(WeightGradient { input, gradient, weights, bias });
    }

    fn total(&mut self, values: Matrix, offset: usize) {
        self.phase.totals.push(Total { values, offset });
    }

    fn stage(&mut self, op: Op, inputs: &[Matrix], rows: Rows, columns: usize) -> Matrix {
        let output = self.buffer(rows, columns);
        self.phase.stages.push(Stage { op, inputs: inputs.to_vec(), output });
        output
    }

    fn buffer(&mut self, rows: Rows, columns: usize) -> Matrix {
        let matrix = Matrix { buffer: self.buffers.len(), rows, column: 0, columns, stride: columns };
        self.buffers.push(matrix);
        matrix
    }

    fn end_phase(&mut self) -> Phase {
        std::mem::take(&mut self.phase)
    }
}

fn split_live(context: Matrix) -> (Matrix, Matrix) {
    let inputs = context.columns - 4;
    (context.slice(0, inputs), context.slice(inputs, 4))
}
