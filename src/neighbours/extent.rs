//! What a whole context says of a target that its neighbours cannot: how far outside the data it lies, and so how narrow
//! and how wide its Gaussians may be. `shaders/lattice.wgsl` does the same.

use super::Survey;
use super::repeats::Known;
use super::tree::{Pair, Tree, minus};
use crate::model::{Moments, Unit, extent};

/// From the first of these distances beyond the data, in its spans, to the second, the least sd rises to the data's own.
/// The metric may have shrunk a column that did not matter within the data, and the network then sees no distance.
pub const FAR: [f32; 2] = [0.25, 1.0];

/// A value this many of the tree's units from its centre is wild, and must not let every target's Gaussians be as wide.
const WILD: f64 = 100.0;

/// The values of a context, in the tree's unit.
#[derive(Debug, Clone, Copy, Default)]
pub struct Values {
    /// Their sd, with the plane. It is 0 if they are all the same.
    pub sd: f32,
    /// The least sd far from the data. It is less than `sd` where many values lie on a floor, as those of rain do: that
    /// Gaussian must stay narrow, or its half below the floor would be lost and the mean would rise.
    pub far_sd: f32,
    /// From the least to the greatest, without the plane or wild values.
    pub range: f32,
    /// The plane's least and greatest height at the points.
    pub plane: [f32; 2],
}

impl Values {
    /// `plane` gives the height at a row of `known`, and `unit` is the tree's.
    pub fn of(known: &Known, unit: Unit, dimensions: usize, plane: impl Fn(&[f64]) -> f64) -> Self {
        let rows = known.rows.chunks_exact(dimensions + 1);
        let between = Moments::of(rows.clone().map(|row| row[dimensions])).map_or(0.0, |moments| moments.sd);
        let within = known.repeats.iter().map(|own| own.sd).fold(0.0, f64::max);
        let left = rows.clone().map(|row| row[dimensions] - plane(row) - unit.centre);
        let [low, high] = extent(left.filter(|value| value.abs() < WILD * unit.spread)).unwrap_or_default();
        let scaled = |value: f64| (value / unit.spread).clamp(-1e9, 1e9) as f32;
        let (sd, floor) = (
            if between > 0.0 { between } else { within },
            rows.clone().map(|row| row[dimensions]).fold(f64::MAX, f64::min),
        );
        let above = rows.clone().filter(|row| row[dimensions] > floor).count();
        Self {
            sd: scaled(sd),
            far_sd: scaled(sd * ((above + 1) as f64 / rows.len().max(1) as f64).powi(2)),
            range: scaled((high - low).max(4.0 * within)),
            plane: extent(rows.map(plane)).unwrap_or_default().map(scaled),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Extent {
    /// For each dimension, one over the data's span. A model with fixed scaling has zeros.
    pub per_span: Vec<f32>,
    pub plane: [f32; 2],
    /// The share of the values' sd that the plane does not explain.
    pub unexplained: f32,
    /// The least sd among the data, and from one span beyond it.
    pub least: [f32; 2],
    /// The widest Gaussian among the data, unless the kernels themselves are about as wide.
    pub most: f32,
    pub varies: bool,
}

impl Extent {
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
        let on_sphere =
            |own: usize| survey.sphere.is_some_and(|both| own + 1 == tree.dimensions || both.contains(&own));
        let per_span = survey.map.chunks(tree.dimensions).enumerate().map(|(dimension, weights)| {
            let alike = (0..tree.dimensions)
                .filter(|&own| own == dimension || (on_sphere(own) && on_sphere(dimension)));
            // In a column that never varies any other value is far, unless it differs only by f32's rounding.
            let rounding = 1e-6 * (weights[dimension] * survey.origin[dimension]).abs() as f32;
            Some(alike.map(span).fold(0.0, f32::max))
                .filter(|span| *span > 0.0)
                .unwrap_or(rounding)
                .max(1e-20)
                .recip()
        });
        let (Values { sd, far_sd, range, plane }, count) = (survey.values, tree.len().max(1) as f32);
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

    /// The head of a target's row: see [`target`](crate::model::neighbours::target).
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
