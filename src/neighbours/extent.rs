//! Bounds on a target's sd that come from the whole context. How far the target lies outside the data, which its
//! neighbours cannot show, decides how narrow and how wide its Gaussians may be. `shaders/lattice.wgsl` does the same.

use super::survey::{Survey, ValueSummary};
use super::tree::{Pair, Tree, minus};

/// Two distances beyond the data, in spans of the data. Between them, the least sd rises to the sd of the data. This is
/// needed because the metric may have shrunk a column that did not matter within the data, and the network then sees no
/// distance.
pub const FAR: [f32; 2] = [0.25, 1.0];

/// The figures from which each target's bounds follow. Heights and sds are in the tree's unit.
#[derive(Debug, Clone, Default)]
pub struct Extent {
    /// One over the data's span along each dimension. A model with fixed scaling has zeros.
    pub per_span: Vec<f32>,
    /// The plane's least and greatest height at the points.
    pub plane: [f32; 2],
    /// The share of the values' sd that the plane does not explain.
    pub unexplained: f32,
    /// The least sd among the data, and the least sd from one span beyond the data on.
    pub least: [f32; 2],
    /// The greatest sd of a Gaussian among the data, unless the kernels themselves are about as wide.
    pub most: f32,
    /// Whether the context has more than one value.
    pub varies: bool,
}

impl Extent {
    /// Returns the extent of a context. A model that does not adapt gets no bounds in effect.
    pub fn new(survey: &Survey, tree: &Tree, adapts: bool) -> Self {
        if !adapts {
            return Self {
                per_span: vec![0.0; tree.dimensions],
                most: 1e15,
                varies: true,
                ..Self::default()
            };
        }
        let span = |dimension: usize| minus(tree.ends[dimension][1], tree.ends[dimension][0]);
        let on_sphere = |dimension: usize| {
            survey.sphere.is_some_and(|both| dimension + 1 == tree.dimensions || both.contains(&dimension))
        };
        let per_span = survey.map.chunks(tree.dimensions).enumerate().map(|(dimension, weights)| {
            let alike = (0..tree.dimensions)
                .filter(|&other| other == dimension || (on_sphere(other) && on_sphere(dimension)));
            // In a column that never varies any other value is far, unless it differs only by f32's rounding.
            let rounding = 1e-6 * (weights[dimension] * survey.origin[dimension]).abs() as f32;
            Some(alike.map(span).fold(0.0, f32::max))
                .filter(|span| *span > 0.0)
                .unwrap_or(rounding)
                .max(1e-20)
                .recip()
        });
        let (ValueSummary { sd, far_sd, range, plane }, count) = (survey.values, tree.len().max(1) as f32);
        Self {
            per_span: per_span.collect(),
            plane,
            unexplained: sd.max(1.0).recip(),
            // If nothing shows how the values could vary, each reading that agrees makes a change less likely.
            least: if sd > 0.0 { [0.0, far_sd] } else { [count.recip(), 1.0] },
            // A few points show little of the range.
            most: range * (1.0 + 30.0 / count) / 6.0,
            varies: sd > 0.0,
        }
    }

    /// Returns the first four values of the row of a target at `place`. See
    /// [`target`](crate::model::neighbours::target).
    pub fn at(&self, tree: &Tree, slopes: &[f32], place: &[Pair]) -> [f32; 4] {
        let (mut spans, mut plane) = (0.0f32, 0.0);
        for (((&at, &[low, high]), per_span), slope) in
            place.iter().zip(&tree.ends).zip(&self.per_span).zip(slopes)
        {
            spans = spans.max(minus(low, at).max(minus(at, high)) * per_span).min(1e6);
            plane += slope * at[0];
        }
        // Beyond the heights that it has at the data, the plane is believed only as far as it explains the data.
        let plane = plane.clamp(-1e15, 1e15);
        let doubt = (plane - plane.clamp(self.plane[0], self.plane[1])) * self.unexplained;
        let far = ((spans - FAR[0]) / (FAR[1] - FAR[0])).clamp(0.0, 1.0);
        [
            plane - doubt * self.unexplained,
            self.least[0].max(far * self.least[1]).max(doubt.abs()),
            self.most * (1.0 + 6.0 * spans),
            f32::from(self.varies),
        ]
    }
}
