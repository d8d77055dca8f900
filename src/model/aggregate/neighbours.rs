//! The neighbour aggregate: eight learned kernels are solved on each target's neighbours, and the decoder weighs them.
//!
//! Its context rows are *probes*, the neighbourhoods of a few context points, and its target rows the targets'
//! neighbourhoods. `crate::neighbours` makes both. Each output of a series is a series of its own here.

use crate::model::layout::Place;
use crate::model::{Config, Layout, Scaling, padded};
use crate::plan::{Builder, Matrix, Op, Rows, Wiring, split_live};

pub const KERNELS: usize = 8;
/// A system's triangle must fit a workgroup's 16 KiB.
pub const MOST_NEIGHBOURS: usize = 80;
pub const MOST_X_COLUMNS: usize = 16;

/// The settings of a kernel: the logarithms of its rough length, smooth length, rough share, noise and constant, and
/// the logit of its rough part's roundness.
pub const SETTINGS: usize = 6;
/// A setting is its parameter times this, so that Adam moves it faster than a layer's weight.
pub const SETTING_SCALE: f32 = 10.0;
/// The share of its variance that every kernel has as further noise, which keeps its system solvable in f32.
pub const JITTER: f32 = 1e-5;
/// The nearest neighbours, whose own amplitude is compared with that of them all.
pub const CLOSEST: usize = 8;
/// The greatest logarithm of a component's standard deviation, in local units.
pub const MOST_LOG_SD: f32 = 12.0;

/// A neighbourhood's row starts with these parts of a header. Its values and offsets follow.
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

/// What a solve gives for each kernel: fit, log amplitude, mean, log sd, and the closest neighbours' relative amplitude.
pub const SOLVED: usize = 5 * KERNELS;
/// The first two of those, whose means over the probes sum up a series.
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
}

impl NeighbourShape {
    pub fn of(config: &Config) -> Self {
        let (dimensions, adapts) =
            (config.x.len() + usize::from(config.sphere.is_some()), config.scaling == Scaling::Context);
        let outputs = if config.y.len() > 1 { config.y.len() } else { 0 };
        let own_inputs = if adapts { 0 } else { dimensions + outputs };
        Self { most: config.neighbours, dimensions, adapts, own_inputs, components: config.mixture }
    }

    /// Where a row has the neighbours' offsets along one dimension. Their values come first, at `header::LEN`.
    pub fn offsets(self, dimension: usize) -> usize {
        header::LEN + (1 + dimension) * padded(self.most)
    }

    /// Floats in a neighbourhood. A probe's row has `[live, 0, 0, 0]` after them, and a target's its own inputs.
    pub fn width(self) -> usize {
        self.offsets(self.dimensions)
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
    let (solved, (probes, live)) = (SOLVED + header::LEN, split_live(context));
    let probed = plan.stage(Op::Solve, &[probes], Rows::Context, solved);
    let sums = plan.stage(Op::Sum, &[probed.slice(0, SUMMARY), live], Rows::Series, SUMMARY + 4);
    let write = plan.end_phase();

    let own = targets.slice(shape.width(), padded(shape.own_inputs));
    let summary = plan.stage(Op::Average, &[sums], Rows::Series, sums.columns);
    let solved = plan.stage(Op::Solve, &[targets], Rows::Targets, solved);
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
    let d_settings =
        plan.stage(Op::SolveBack, &[targets, both.slice(0, SOLVED)], Rows::Targets, SETTINGS * KERNELS);
    plan.total(d_settings, settings);
    let d_summary = plan.stage(Op::Sum, &[both.slice(SOLVED, SUMMARY)], Rows::Series, SUMMARY);
    let sums_gradient = plan.stage(Op::AverageBack, &[sums, d_summary], Rows::Series, SUMMARY);
    let read_back = plan.end_phase();

    let d_settings = plan.stage(Op::SolveBack, &[probes, sums_gradient], Rows::Context, SETTINGS * KERNELS);
    plan.total(d_settings, settings);
    Wiring { phases: [write, read, read_back, plan.end_phase()], sums, outputs, truth, sums_gradient }
}
