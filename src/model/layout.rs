//! Where each tensor lives in the one flat parameter vector.

use super::{AggregateShape, Config, Shape, padded};

/// A named tensor as PyTorch and the model file hold it.
#[derive(Debug, Clone, PartialEq)]
pub struct Tensor<T = f32> {
    pub name: String,
    pub shape: Vec<usize>,
    pub values: Vec<T>,
}

/// One linear layer, stored as `[rows + 4, stride]`: a row for each input, then the bias and three rows of zeros,
/// so that the bias can act as the weights of one more vec4 of inputs. Padding is zero and stays so.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Layer {
    /// Where the layer starts in the flat parameters.
    pub offset: usize,
    /// The numbers of inputs in two parts, which are padded separately. Only the decoder's first layer has a second
    /// part.
    pub inputs: [usize; 2],
    pub outputs: usize,
}

impl Layer {
    /// Returns the number of rows of weights, padding included.
    pub fn rows(&self) -> usize {
        padded(self.inputs[0]) + padded(self.inputs[1])
    }

    /// Returns the number of floats in a row, padding included.
    pub fn stride(&self) -> usize {
        padded(self.outputs)
    }

    /// Returns the flat position at which a row starts. Rows of padding count.
    pub fn row(&self, row: usize) -> usize {
        self.offset + row * self.stride()
    }

    /// Returns the flat position at which the bias starts.
    pub fn bias(&self) -> usize {
        self.row(self.rows())
    }

    /// Returns the number of inputs, without padding.
    pub fn fan_in(&self) -> usize {
        self.inputs[0] + self.inputs[1]
    }

    /// Returns the number of weights, without padding or the bias.
    pub fn weights(&self) -> usize {
        self.fan_in() * self.outputs
    }

    /// Returns the flat position of the weight from `input` to `output`, which are numbered without padding.
    pub fn weight(&self, output: usize, input: usize) -> usize {
        let first = self.inputs[0];
        self.row(if input < first { input } else { input - first + padded(first) }) + output
    }
}

/// The order of the flat parameters: the encoder's layers, the decoder's layers, and then the aggregate's parameters.
#[derive(Debug, Clone, PartialEq)]
pub struct Layout {
    pub encoder: Vec<Layer>,
    pub decoder: Vec<Layer>,
    /// Where the aggregate's parameters start.
    pub aggregate_offset: usize,
    /// The number of floats in all, padding included.
    pub len: usize,
    pub aggregate: AggregateShape,
}

/// A tensor's name and shape, and the flat position of each of its values.
pub struct TensorLayout<'a> {
    pub name: String,
    pub shape: Vec<usize>,
    position: Box<dyn Fn(usize) -> usize + 'a>,
}

impl<'a> TensorLayout<'a> {
    pub fn new(name: impl Into<String>, shape: Vec<usize>, position: impl Fn(usize) -> usize + 'a) -> Self {
        Self { name: name.into(), shape, position: Box::new(position) }
    }

    /// Returns the flat position of each of the tensor's values, in row-major order.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.iter().product()).map(&self.position)
    }
}

impl Layout {
    pub fn of(config: &Config) -> Self {
        let shape = Shape::of(config);
        let mut len = 0usize;
        let mut stack = |mut inputs: [usize; 2], widths: &[usize]| -> Vec<Layer> {
            let layers = widths.iter().map(|&outputs| {
                let layer = Layer { offset: len, inputs, outputs };
                len = len.saturating_add((layer.rows() + 4) * layer.stride());
                inputs = [outputs, 0];
                layer
            });
            layers.collect()
        };
        let encoder = stack([shape.encoder_inputs(), 0], config.encoder_widths());
        let widths = [&config.decoder[..], &[shape.aggregate.choices() + shape.decoder_outputs()]].concat();
        let decoder = stack([shape.aggregate.summary(), shape.target_inputs()], &widths);
        let aggregate = shape.aggregate;
        Self {
            encoder,
            decoder,
            aggregate_offset: len,
            len: len.saturating_add(aggregate.parameters()),
            aggregate,
        }
    }

    /// Returns the layout of every tensor of the model file: each layer's weight and bias in order, and then the
    /// aggregate's tensors.
    pub fn places(&self) -> Vec<TensorLayout<'_>> {
        let mut places = Vec::new();
        for (network, layers) in [("encoder", &self.encoder), ("decoder", &self.decoder)] {
            for (index, layer) in layers.iter().enumerate() {
                let (name, inputs) = (format!("{network}.{}", 2 * index), layer.fan_in());
                let weight = move |i| layer.weight(i / inputs, i % inputs);
                places.push(TensorLayout::new(format!("{name}.weight"), vec![layer.outputs, inputs], weight));
                places.push(TensorLayout::new(format!("{name}.bias"), vec![layer.outputs], |i| {
                    layer.bias() + i
                }));
            }
        }
        places.extend(self.aggregate.places(self.aggregate_offset));
        places
    }

    /// Splits anything laid out like the parameters (a gradient, say) into named tensors.
    pub fn tensors(&self, flat: &[f32]) -> Vec<Tensor> {
        let tensor = |place: TensorLayout| Tensor {
            values: place.positions().map(|position| flat[position]).collect(),
            name: place.name,
            shape: place.shape,
        };
        self.places().into_iter().map(tensor).collect()
    }
}
