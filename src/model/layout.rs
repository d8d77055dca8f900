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
    pub offset: usize,
    /// The inputs in two parts, each padded apart. Only the decoder's first layer has a second.
    pub inputs: [usize; 2],
    pub outputs: usize,
}

impl Layer {
    pub fn rows(&self) -> usize {
        padded(self.inputs[0]) + padded(self.inputs[1])
    }

    pub fn stride(&self) -> usize {
        padded(self.outputs)
    }

    /// Where the weights of a (padded) input start.
    pub fn row(&self, row: usize) -> usize {
        self.offset + row * self.stride()
    }

    pub fn bias(&self) -> usize {
        self.row(self.rows())
    }

    pub fn fan_in(&self) -> usize {
        self.inputs[0] + self.inputs[1]
    }

    pub fn weights(&self) -> usize {
        self.fan_in() * self.outputs
    }

    pub fn weight(&self, output: usize, input: usize) -> usize {
        let first = self.inputs[0];
        self.row(if input < first { input } else { input - first + padded(first) }) + output
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Layout {
    pub encoder: Vec<Layer>,
    pub decoder: Vec<Layer>,
    /// Where the aggregate's own parameters start.
    pub own: usize,
    pub len: usize,
    pub aggregate: AggregateShape,
}

/// A tensor's name and shape, and the flat position of each of its values.
pub struct Place<'a> {
    pub name: String,
    pub shape: Vec<usize>,
    position: Box<dyn Fn(usize) -> usize + 'a>,
}

impl<'a> Place<'a> {
    pub fn new(name: impl Into<String>, shape: Vec<usize>, position: impl Fn(usize) -> usize + 'a) -> Self {
        Self { name: name.into(), shape, position: Box::new(position) }
    }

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
        Self { encoder, decoder, own: len, len: len.saturating_add(aggregate.parameters()), aggregate }
    }

    /// Every tensor of the model file: each layer's weight and bias in order, then the aggregate's.
    pub fn places(&self) -> Vec<Place<'_>> {
        let mut places = Vec::new();
        for (network, layers) in [("encoder", &self.encoder), ("decoder", &self.decoder)] {
            for (index, layer) in layers.iter().enumerate() {
                let (name, inputs) = (format!("{network}.{}", 2 * index), layer.fan_in());
                let weight = move |i| layer.weight(i / inputs, i % inputs);
                places.push(Place::new(format!("{name}.weight"), vec![layer.outputs, inputs], weight));
                places.push(Place::new(format!("{name}.bias"), vec![layer.outputs], |i| layer.bias() + i));
            }
        }
        places.extend(self.aggregate.places(self.own));
        places
    }

    /// Splits anything laid out like the parameters (a gradient, say) into named tensors.
    pub fn tensors(&self, flat: &[f32]) -> Vec<Tensor> {
        let tensor = |place: Place| Tensor {
            values: place.positions().map(|position| flat[position]).collect(),
            name: place.name,
            shape: place.shape,
        };
        self.places().into_iter().map(tensor).collect()
    }
}
