//! The neighbour aggregate: eight learned kernels are solved on the neighbours around each target, and the decoder weighs them.
//!
//! Its context rows are *probes*, the neighbourhoods of a few context points. A target's row links it to a few *anchors*,
//! whose neighbourhoods it shares with the targets around it. `crate::neighbours` makes all three kinds of row. Each
//! output of a series is a series of its own here.

use crate::model::layout::Place;
use crate::model::{Config, Layout, Scaling, padded};
use crate::plan::{Builder, Matrix, Op, Rows, Wiring, split_live};

pub const KERNELS: usize = 8;
/// A system's triangle must fit a workgroup's 16 KiB.
pub const MOST_NEIGHBOURS: usize = 80;
pub const MOST_X_COLUMNS: usize = 16;
/// With more dimensions that vary, targets are too sparse to share anchors.
pub const MOST_AXES: usize = 3;
pub const MOST_LINKS: usize = MOST_AXES + 1;
/// The most links that one workgroup solves on one factorisation: one for each of its threads.
pub const MOST_RUN: usize = (MOST_NEIGHBOURS + 2).next_multiple_of(32);
/// The decoder is told a target's place up to this many spreads from the centre: further out, it would run off.
pub const OWN_PLACE: f32 = 6.0;

/// The settings of a kernel: the logarithms of its rough length, smooth length, rough share, noise and constant, and
/// the logit of its rough part's roundness.
pub const SETTINGS: usize = 6;
/// A setting is its parameter times this, so that Adam moves it faster than a layer's weight.
pub const SETTING_SCALE: f32 = 10.0;
/// The share of its variance that every kernel of a new model has as further noise. With less, f32's rounding would
/// show in the results on smooth data.
pub const JITTER: f32 = 3e-5;
/// The nearest neighbours, whose own amplitude is compared with that of them all.
pub const CLOSEST: usize = 8;
/// The greatest logarithm of a component's standard deviation, in local units.
pub const MOST_LOG_SD: f32 = 12.0;
/// The logarithm of how many times wider than the kernels' sd a component may be, where that is over [`target::MOST_SD`].
pub const MOST_WIDENING: f32 = 0.9;
/// In training, the mean's error is squared up to about this many of the series' sds, and grows linearly from there.
pub const SQUARED_UP_TO: f32 = 8.0;

/// The most degrees of freedom that repeated readings add to a neighbourhood. They tell of the noise alone, and more
/// of them would drown what the places tell of the kernel.
pub const MOST_FREEDOM: f32 = 32.0;

/// A neighbourhood's row starts with these parts of a header. Its repeats and its neighbours follow.
pub mod header {
    /// The nearest value in two parts, the level above it, and the local unit of y.
    pub const FRAME: usize = 0;
    pub const COUNT: usize = 4;
    /// What is added to the sum of squares, so that equal values leave some doubt.
    pub const PRIOR: usize = 5;
    /// The logarithm of the local unit of y over the series' typical one.
    pub const LIVELINESS: usize = 6;
    /// What the kernels' fits count for in their weights. It falls with the distance to the nearest neighbour, since a fit
    /// to short distances says little of long ones.
    pub const TRUST: usize = 7;
    /// The five nearest values, the least, the greatest, and the series' centre.
    pub const LANDMARKS: usize = 8;
    /// Features that go to the decoder as they are. The first is left for it to be given the local sd.
    pub const FACTS: usize = 16;
    pub const LEN: usize = 28;
}

/// Where a row has the degrees of freedom of the readings that are repeated at one place, and next their sum of squares.
pub const REPEATS: usize = header::LEN;
/// Where it has the length that its offsets are measured in.
pub const UNIT: usize = REPEATS + 2;
/// Where it has the slope along the first dimension of the line that was taken out of its values.
pub const SLOPE: usize = REPEATS + 3;
/// Where the neighbours start. They have a run of floats for each of the parts below.
pub const NEIGHBOURS: usize = REPEATS + 4;

/// A neighbour is the mean of some readings: one, the repeats at one place, or the points of a distant cell.
pub mod part {
    pub const VALUE: usize = 0;
    /// One over the number of readings.
    pub const WEIGHT: usize = 1;
    /// Their mean squared distance from their centre.
    pub const SPREAD: usize = 2;
    /// From the anchor to that centre, with a run for each dimension.
    pub const OFFSETS: usize = 3;
}

/// A target's row starts with these, in the tree's unit of y. Its links and its own inputs follow.
pub mod target {
    /// The height of the plane that the tree's values lack.
    pub const PLANE: usize = 0;
    /// Bounds on the sd of each component.
    pub const LEAST_SD: usize = 1;
    pub const MOST_SD: usize = 2;
    /// 0 if all the context's values are the same. The mean is then that value, and the sd the least.
    pub const VARIES: usize = 3;
    pub const LINKS: usize = 4;
}

/// The parts of a link. Links are numbered through all rows of a visit.
pub mod link {
    pub const ANCHOR: usize = 0;
    pub const WEIGHT: usize = 1;
    /// These two are no part of the link itself. Through all links, they list the links of each anchor in turn; and where
    /// a run of one anchor's links starts in that list, they give its length.
    pub const LISTED: usize = 2;
    pub const RUN: usize = 3;
    /// From the anchor to the target along each axis, in the tree's unit.
    pub const OFFSET: usize = 4;
    pub const LEN: usize = 8;
}

/// What a solve gives for each kernel: fit, log amplitude, mean, log sd, and the closest neighbours' relative amplitude.
pub const SOLVED: usize = 5 * KERNELS;
/// A target's blend of its links has those, a header, and from here on its bounds: the logarithms of the least and most
/// sd in local units, and [`target::VARIES`].
pub const BOUNDS: usize = SOLVED + header::LEN;
/// The first two parts of a solve, whose means over the probes sum up a series.
pub const SUMMARY: usize = 2 * KERNELS;
pub const FEATURES: usize = 7 * KERNELS + header::LEN - header::FACTS;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NeighbourShape {
    /// The most neighbours of a target.
    pub most: usize,
    /// Coordinates of a place: the x columns, and one more on a sphere.
    pub dimensions: usize,
    /// Whether units and metric come from the context.
    pub adapts: bool,
    /// What a target tells the decoder of itself: nothing if the model adapts, else its place and, of several outputs,
    /// which it is.
    pub own_inputs: usize,
    /// Gaussians in the head.
    pub components: usize,
    /// See [`JITTER`].
    pub jitter: f32,
}

impl NeighbourShape {
    pub fn of(config: &Config) -> Self {
        let (dimensions, adapts) =
            (config.x.len() + usize::from(config.sphere.is_some()), config.scaling == Scaling::Context);
        let outputs = if config.y.len() > 1 { config.y.len() } else { 0 };
        let own_inputs = if adapts { 0 } else { dimensions + outputs };
        Self {
            most: config.neighbours,
            dimensions,
            adapts,
            own_inputs,
            components: config.mixture,
            jitter: config.jitter,
        }
    }

    /// Where a row has one [`part`] of its neighbours.
    pub fn start_of(self, part: usize) -> usize {
        NEIGHBOURS + part * padded(self.most)
    }

    /// Where a row has the neighbours' offsets along one dimension.
    pub fn offsets(self, dimension: usize) -> usize {
        self.start_of(part::OFFSETS + dimension)
    }

    /// Floats in a neighbourhood. A probe's row has `[live, 0, 0, 0]` after them.
    pub fn width(self) -> usize {
        self.offsets(self.dimensions)
    }

    /// The most links of a target.
    pub fn links(self) -> usize {
        MOST_LINKS.min(self.dimensions + 1)
    }

    /// Where a target's row has one of its links.
    pub fn link_at(self, link: usize) -> usize {
        target::LINKS + link * link::LEN
    }

    /// Floats in a target's row.
    pub fn target_width(self) -> usize {
        self.link_at(self.links()) + padded(self.own_inputs)
    }

    pub fn places(first: usize) -> Vec<Place<'static>> {
        vec![Place::new("kernels.settings", vec![SETTINGS, KERNELS], move |i| first + i)]
    }

    /// From a random walk to very smooth, clean and noisy. Lengths are in spacings of the context, or else in spreads of x.
    pub fn initialise(self, own: &mut [f32]) {
        const START: [[f32; KERNELS]; SETTINGS] = [
            [8.0, 4.0, 3.0, 3.0, 2.0, 6.0, 6.0, 1.0],
            [4.0, 2.0, 1.0, 1.5, 0.5, 2.0, 1.5, 0.6],
            [3.0, 1.0, 1.0, 3.0, 0.3, 0.003, 0.03, 0.03],
            [1e-3, 0.1, 1.0, 1e-4, 1e-2, 1e-4, 1e-2, 1e-3],
            [1.0; KERNELS],
            [0.1, 0.25, 1.0, 30.0, 4.0, 20.0, 10.0, 10.0],
        ];
        for (index, (parameter, start)) in own.iter_mut().zip(START.as_flattened()).enumerate() {
            let unit = if index < 2 * KERNELS && !self.adapts { 0.25 } else { 1.0 };
            *parameter = (start * unit).ln() / SETTING_SCALE;
        }
    }

    /// Multiply-adds, or their like in time, in the solves of a neighbourhood that is three quarters full.
    pub fn products(self) -> usize {
        let count = self.most * 3 / 4;
        KERNELS * count * count * (count / 6 + 16)
    }
}

pub fn wire(plan: &mut Builder, shape: NeighbourShape, context: Matrix, targets: Matrix) -> Wiring {
    let Layout { decoder, own: settings, .. } = plan.layout.clone();
    let (probes, live) = split_live(context);
    // There is room for every link to have an anchor of its own. The anchors lie end to end, whatever the rows.
    let anchors = plan.anchors(shape.links() * shape.width());
    let probed = plan.stage(Op::Probe, &[probes], Rows::Context, SUMMARY);
    let sums = plan.stage(Op::Sum, &[probed, live], Rows::Series, SUMMARY + 4);
    let write = plan.end_phase();

    let own = targets.slice(shape.link_at(shape.links()), padded(shape.own_inputs));
    let summary = plan.stage(Op::Average, &[sums], Rows::Series, sums.columns);
    let linked = plan.stage(Op::Solve, &[targets, anchors], Rows::Targets, shape.links() * SOLVED);
    let solved = plan.stage(Op::Interpolate, &[targets, anchors, linked], Rows::Targets, BOUNDS + 4);
    let features = plan.stage(Op::Weigh, &[solved, summary, own], Rows::Targets, FEATURES + own.columns);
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
