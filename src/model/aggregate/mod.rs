//! How a context reaches the decoder. Each aggregate has a file with its sizes, parameters, tensors and stages.

mod local;
mod mean;
pub mod neighbours;

pub use local::{GROUPS, LocalShape};

use self::neighbours::{FEATURES, KERNELS, NeighbourShape, SETTINGS};
use super::layout::TensorLayout;
use super::{Aggregate, Config, Layer, Layout};
use crate::Random;
use crate::plan::{Builder, Matrix, Wiring};

/// An [`Aggregate`] with its sizes. Match it without a wildcard, so that the compiler finds where a new one is needed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum AggregateShape {
    Mean { representation: usize },
    Local(LocalShape),
    Neighbours(NeighbourShape),
}

impl AggregateShape {
    pub fn of(config: &Config, numbers: usize) -> Self {
        let representation = config.encoder.last().copied().unwrap_or(0);
        match config.aggregate {
            Aggregate::Mean => Self::Mean { representation },
            Aggregate::Neighbours => Self::Neighbours(NeighbourShape::of(config)),
            Aggregate::Local => {
                Self::Local(LocalShape::new(config.slots, config.x.len(), representation, numbers))
            }
        }
    }

    /// Returns the number of values that the aggregate gives the decoder.
    pub fn summary(self) -> usize {
        match self {
            Self::Mean { representation } => representation,
            Self::Local(local) => GROUPS * local.width(),
            Self::Neighbours(_) => FEATURES,
        }
    }

    /// Returns the number of the decoder's outputs that the aggregate uses. They come before those of the heads.
    pub fn choices(self) -> usize {
        match self {
            Self::Mean { .. } | Self::Local(_) => 0,
            Self::Neighbours(_) => 2 * KERNELS,
        }
    }

    /// Returns the sizes of the neighbour aggregate, if this is one.
    pub fn neighbours(self) -> Option<NeighbourShape> {
        match self {
            Self::Mean { .. } | Self::Local(_) => None,
            Self::Neighbours(shape) => Some(shape),
        }
    }

    /// Returns the length of the aggregate's part of the flat parameters.
    pub fn parameters(self) -> usize {
        match self {
            Self::Mean { .. } => 0,
            Self::Local(local) => local.parameters(),
            Self::Neighbours(_) => SETTINGS * KERNELS,
        }
    }

    /// Returns the layouts of the aggregate's tensors, whose parameters start at `first`.
    pub fn places(self, first: usize) -> Vec<TensorLayout<'static>> {
        match self {
            Self::Mean { .. } => Vec::new(),
            Self::Local(local) => local.places(first),
            Self::Neighbours(_) => NeighbourShape::places(first),
        }
    }

    /// Sets the aggregate's parameters for a new model.
    pub fn initialise(self, random: &mut Random, parameters: &mut [f32]) {
        match self {
            Self::Mean { .. } => {}
            Self::Local(local) => local::place_slots(local, random, parameters),
            Self::Neighbours(shape) => shape.initialise(parameters),
        }
    }

    /// Wires the four phases of the whole model.
    pub fn wire(self, plan: &mut Builder, context: Matrix, targets: Matrix) -> Wiring {
        match self {
            Self::Mean { .. } => mean::wire(plan, context, targets),
            Self::Local(local) => local::wire(plan, local, context, targets),
            Self::Neighbours(shape) => neighbours::wire(plan, shape, context, targets),
        }
    }

    /// Returns the whole model's multiply-adds for each context row, target row and series. Padding is not counted.
    pub fn products(self, layout: &Layout) -> [usize; 3] {
        let [encoder, decoder] =
            [&layout.encoder, &layout.decoder].map(|layers| layers.iter().map(Layer::weights).sum());
        match self {
            Self::Mean { .. } => mean::products(layout, [encoder, decoder]),
            Self::Local(local) => {
                let slots = GROUPS * local.slots * local.width();
                [encoder + slots, decoder + slots, 0]
            }
            Self::Neighbours(shape) => [shape.products() / 4, decoder + shape.products(), 0],
        }
    }
}
