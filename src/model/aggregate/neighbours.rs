//! The neighbour aggregate. Eight learned kernels are solved on the neighbours around each target, and the decoder
//! weighs them.
//!
//! Its context rows are *probes*, the neighbourhoods of a few context points. A target's row links it to a few
//! *anchors*, whose neighbourhoods it shares with the targets around it. `crate::neighbours` makes all three kinds of
//! row. Each output of a series counts as a separate series here.

use crate::model::layout::TensorLayout;
use crate::model::{Config, Layout, Scaling, padded};
use crate::plan::{Builder, Matrix, Op, Rows, Wiring, split_live};

/// The number of learned kernels.
pub const KERNELS: usize = 8;
/// The most neighbours in a neighbourhood. Their Cholesky factor must fit a workgroup's 16 KiB.
pub const MOST_NEIGHBOURS: usize = 80;
pub const MOST_X_COLUMNS: usize = 16;
/// The most dimensions that a mesh of anchors covers. With more that vary, targets are too sparse to share anchors.
pub const MOST_AXES: usize = 3;
/// The most links of a target: one to each corner of its cell of the mesh.
pub const MOST_LINKS: usize = MOST_AXES + 1;
/// The most links that one workgroup solves on one factorisation: one for each of its threads.
pub const MOST_RUN: usize = (MOST_NEIGHBOURS + 2).next_multiple_of(32);
/// The bound on a target's coordinates as the decoder's inputs, in spreads from the centre. Further out, the decoder
/// would extrapolate without limit.
pub const MOST_COORDINATE: f32 = 6.0;

/// The number of settings of a kernel. They are the logarithms of its rough length, smooth length, rough share, noise
/// and constant, and the logit of its rough part's roundness.
pub const SETTINGS: usize = 6;
/// A setting is its parameter times this, so that Adam moves it faster than a layer's weight.
pub const SETTING_SCALE: f32 = 10.0;
/// The share of its variance that every kernel of a new model has as further noise. With less, f32's rounding would
/// show in the results on smooth data.
pub const JITTER: f32 = 3e-5;
/// The number of nearest neighbours whose amplitude is compared with that of the whole neighbourhood.
pub const CLOSEST: usize = 8;
/// The greatest logarithm of a component's standard deviation, in local units.
pub const MOST_LOG_SD: f32 = 12.0;
/// The logarithm of the factor by which a component may be wider than the kernels' sd, where that exceeds
/// [`target::MOST_SD`].
pub const MOST_WIDENING: f32 = 0.9;
/// In training, the mean's error is squared up to about this many of the series' sds, and grows linearly from there.
pub const SQUARED_UP_TO: f32 = 8.0;

/// The most degrees of freedom that repeated readings add to a neighbourhood. They are evidence of the noise alone, and
/// more of them would outweigh the evidence that the distinct places give of the kernel.
pub const MOST_FREEDOM: f32 = 32.0;

/// The offsets of the header with which a neighbourhood's row starts. Its repeats and its neighbours follow.
pub mod header {
    /// Four floats that map local values back to the tree's unit of y: the nearest neighbour's value as a pair of f32,
    /// the local level above that value, and the local unit of y.
    pub const FRAME: usize = 0;
    /// The number of neighbours.
    pub const COUNT: usize = 4;
    /// The term that is added to the sum of squares, so that equal values still give a positive sd.
    pub const PRIOR: usize = 5;
    /// The logarithm of the local unit of y over the series' typical one.
    pub const LOG_RELATIVE_SCALE: usize = 6;
    /// The factor on the kernels' fits in the logits of their weights. It falls with the distance to the nearest
    /// neighbour, since a fit to short distances says little of long ones.
    pub const TRUST: usize = 7;
    /// Eight reference values in the local unit: the five nearest values, the least, the greatest, and the series'
    /// centre.
    pub const LANDMARKS: usize = 8;
    /// Features that go to the decoder as they are. The first is left empty, for the local sd to be put in.
    pub const FACTS: usize = 16;
    pub const LEN: usize = 28;
}

/// The offset of the degrees of freedom of the readings that are repeated at one place. Their sum of squares follows.
pub const REPEATS: usize = header::LEN;
/// The offset of the length that the neighbours' offsets are measured in.
pub const UNIT: usize = REPEATS + 2;
/// The offset of the slope, along the first dimension, of the line that was taken out of the neighbours' values.
pub const SLOPE: usize = REPEATS + 3;
/// The offset at which the neighbours start. Each [`part`] has a run of floats, with one for each neighbour.
pub const NEIGHBOURS: usize = REPEATS + 4;

/// The parts of a neighbour. A neighbour is the mean of one reading, of the repeats at one place, or of the points of a
/// distant cell.
pub mod part {
    /// The mean of the readings, in the local unit of y.
    pub const VALUE: usize = 0;
    /// One over the number of readings.
    pub const WEIGHT: usize = 1;
    /// The readings' mean squared distance from their centre.
    pub const SPREAD: usize = 2;
    /// The offset from the anchor to the readings' centre, with a run for each dimension.
    pub const OFFSETS: usize = 3;
}

/// The offsets of the values with which a target's row starts, in the tree's unit of y. Its links and its inputs to the
/// decoder follow.
pub mod target {
    /// The height, at the target, of the plane that was taken out of the tree's values.
    pub const PLANE: usize = 0;
    /// The least sd of each component.
    pub const LEAST_SD: usize = 1;
    /// The greatest sd of each component, unless [`MOST_WIDENING`](super::MOST_WIDENING) allows more.
    pub const MOST_SD: usize = 2;
    /// A flag that is 0 if all the context's values are the same. The mean is then that value, and the sd is the least.
    pub const VARIES: usize = 3;
    /// The start of the first link.
    pub const LINKS: usize = 4;
}

/// The offsets of the parts of a link. Links are numbered through all rows of a visit.
pub mod link {
    /// The number of the anchor.
    pub const ANCHOR: usize = 0;
    /// The anchor's weight in the target's blend. An unused link has 0.
    pub const WEIGHT: usize = 1;
    /// One entry of a list that runs through all of a visit's links, and holds their numbers grouped by anchor. It says
    /// nothing of the link that stores it.
    pub const LISTED: usize = 2;
    /// The length of the run of one anchor's links that starts at this entry of that list, or 0 if none starts here.
    pub const RUN: usize = 3;
    /// The offset from the anchor to the target along each axis, in the tree's unit.
    pub const OFFSET: usize = 4;
    pub const LEN: usize = 8;
}

/// The floats in a solve. For each kernel they are the fit, the log amplitude, the mean, the log sd, and the closest
/// neighbours' relative amplitude.
pub const SOLVED: usize = 5 * KERNELS;
/// The offset of the bounds in the blend of a target's links, after a solve and a header. They are the logarithms of
/// the least and the greatest sd in local units, and [`target::VARIES`].
pub const BOUNDS: usize = SOLVED + header::LEN;
/// The floats in a series' summary: the means, over the probes, of each kernel's fit and log amplitude.
pub const SUMMARY: usize = 2 * KERNELS;
/// The number of inputs that the solves and the header give the decoder.
pub const FEATURES: usize = 7 * KERNELS + header::LEN - header::FACTS;

/// The sizes and settings of the neighbour aggregate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NeighbourShape {
    /// The most neighbours of a target.
    pub most: usize,
    /// The number of coordinates of a place: one for each x column, and one more on a sphere.
    pub dimensions: usize,
    /// Whether units and metric come from the context.
    pub adapts: bool,
    /// The number of inputs that a target's row gives the decoder directly. A model that adapts has none. Any other has
    /// the target's place and, with several outputs, a one-hot code of the output.
    pub target_inputs: usize,
    /// The number of Gaussians in the head.
    pub components: usize,
    /// The further noise of every kernel, as a share of its variance. See [`JITTER`].
    pub jitter: f32,
}

impl NeighbourShape {
    pub fn of(config: &Config) -> Self {
        let (dimensions, adapts) =
            (config.x.len() + usize::from(config.sphere.is_some()), config.scaling == Scaling::Context);
        let outputs = if config.y.len() > 1 { config.y.len() } else { 0 };
        let target_inputs = if adapts { 0 } else { dimensions + outputs };
        Self {
            most: config.neighbours,
            dimensions,
            adapts,
            target_inputs,
            components: config.mixture,
            jitter: config.jitter,
        }
    }

    /// Returns where a neighbourhood's row has one [`part`] of its neighbours.
    pub fn start_of(self, part: usize) -> usize {
        NEIGHBOURS + part * padded(self.most)
    }

    /// Returns where a neighbourhood's row has the neighbours' offsets along one dimension.
    pub fn offsets(self, dimension: usize) -> usize {
        self.start_of(part::OFFSETS + dimension)
    }

    /// Returns the number of floats in a neighbourhood. A probe's row has `[live, 0, 0, 0]` after them.
    pub fn width(self) -> usize {
        self.offsets(self.dimensions)
    }

    /// Returns the most links that a target can have.
    pub fn links(self) -> usize {
        MOST_LINKS.min(self.dimensions + 1)
    }

    /// Returns where a target's row has one of its links.
    pub fn link_at(self, link: usize) -> usize {
        target::LINKS + link * link::LEN
    }

    /// Returns the number of floats in a target's row.
    pub fn target_width(self) -> usize {
        self.link_at(self.links()) + padded(self.target_inputs)
    }

    /// Returns the layout of the tensor of the kernels' settings, whose parameters start at `first`.
    pub fn places(first: usize) -> Vec<TensorLayout<'static>> {
        vec![TensorLayout::new("kernels.settings", vec![SETTINGS, KERNELS], move |i| first + i)]
    }

    /// Sets a new model's kernels, which range from a random walk to very smooth, and from clean to noisy. Lengths are
    /// in spacings of the context if the model adapts, and otherwise in spreads of x.
    pub fn initialise(self, parameters: &mut [f32]) {
        const START: [[f32; KERNELS]; SETTINGS] = [
            [8.0, 4.0, 3.0, 3.0, 2.0, 6.0, 6.0, 1.0],
            [4.0, 2.0, 1.0, 1.5, 0.5, 2.0, 1.5, 0.6],
            [3.0, 1.0, 1.0, 3.0, 0.3, 0.003, 0.03, 0.03],
            [1e-3, 0.1, 1.0, 1e-4, 1e-2, 1e-4, 1e-2, 1e-3],
            [1.0; KERNELS],
            [0.1, 0.25, 1.0, 30.0, 4.0, 20.0, 10.0, 10.0],
        ];
        for (index, (parameter, start)) in parameters.iter_mut().zip(START.as_flattened()).enumerate() {
            let unit = if index < 2 * KERNELS && !self.adapts { 0.25 } else { 1.0 };
            *parameter = (start * unit).ln() / SETTING_SCALE;
        }
    }

    /// Estimates the time for the solves of a neighbourhood that is three quarters full, as a number of multiply-adds.
    pub fn products(self) -> usize {
        let count = self.most * 3 / 4;
        KERNELS * count * count * (count / 6 + 16)
    }
}

/// Wires the four phases of a model with the neighbour aggregate.
pub fn wire(plan: &mut Builder, shape: NeighbourShape, context: Matrix, targets: Matrix) -> Wiring {
    let Layout { decoder, aggregate_offset: settings, .. } = plan.layout.clone();
    let (probes, live) = split_live(context);
    // There is room for every link to have a separate anchor. The anchors lie end to end, across the buffer's rows.
    let anchors = plan.anchors(shape.links() * shape.width());
    let probed = plan.stage(Op::Probe, &[probes], Rows::Context, SUMMARY);
    let sums = plan.stage(Op::Sum, &[probed, live], Rows::Series, SUMMARY + 4);
    let write = plan.end_phase();

    let target_inputs = targets.slice(shape.link_at(shape.links()), padded(shape.target_inputs));
    let summary = plan.stage(Op::Average, &[sums], Rows::Series, sums.columns);
    let linked = plan.stage(Op::Solve, &[targets, anchors], Rows::Targets, shape.links() * SOLVED);
    let solved = plan.stage(Op::Interpolate, &[targets, anchors, linked], Rows::Targets, BOUNDS + 4);
    let features = plan.stage(
        Op::Weigh,
        &[solved, summary, target_inputs],
        Rows::Targets,
        FEATURES + target_inputs.columns,
    );
    let decoded = plan.layers(features, &decoder, false);
    let (choices, head) = (decoded[decoder.len()], padded(plan.shape.decoder_outputs()));
    let outputs = plan.stage(Op::Blend, &[solved, summary, choices], Rows::Targets, head + 4);
    let read = plan.end_phase();

    let (truth, d_head) = plan.heads(outputs.slice(0, head));
    let d_blend = plan.stage(
        Op::BlendBack,
        &[solved, summary, choices, d_head],
        Rows::Targets,
        2 * KERNELS + choices.columns,
    );
    let d_first = plan.network_back(d_blend.slice(2 * KERNELS, choices.columns), &decoded, &decoder);
    let d_features = plan.backward(&[d_first], decoder[0].offset, FEATURES);
    let both =
        plan.stage(Op::WeighBack, &[solved, summary, d_features, d_blend], Rows::Targets, SOLVED + SUMMARY);
    let d_settings = plan.stage(
        Op::SolveBack,
        &[targets, both.slice(0, SOLVED), anchors],
        Rows::Targets,
        SETTINGS * KERNELS,
    );
    plan.total(d_settings, settings);
    let d_summary = plan.stage(Op::Sum, &[both.slice(SOLVED, SUMMARY)], Rows::Series, SUMMARY);
    let sums_gradient = plan.stage(Op::AverageBack, &[sums, d_summary], Rows::Series, SUMMARY);
    let read_back = plan.end_phase();

    let d_settings = plan.stage(Op::ProbeBack, &[probes, sums_gradient], Rows::Context, SETTINGS * KERNELS);
    plan.total(d_settings, settings);
    Wiring { phases: [write, read, read_back, plan.end_phase()], sums, outputs, truth, sums_gradient }
}
