//! What is learned of a context as a whole, before any target is known.

use super::repeats::MergedPoints;
use super::robust::winsorised_moments;
use super::row::TypicalScales;
use super::sphere::lift;
use super::{metric, trend};
use crate::Config;
use crate::model::neighbours::{MOST_X_COLUMNS, NeighbourShape};
use crate::model::{Moments, Unit, extent};

/// A value this many of the tree's units from the centre is an outlier. It is left out of the range, or it would let
/// every target's Gaussians be as wide.
const WILD_VALUE: f64 = 100.0;

/// What is learned of a context as a whole: its metric, units, plane and probes. It can be kept while a few points
/// join.
#[derive(Debug, Clone)]
pub struct Survey {
    /// The x columns that are longitude and latitude, if any.
    pub sphere: Option<[usize; 2]>,
    /// The x that `map` takes to zero.
    pub origin: Vec<f64>,
    /// The metric, as `[dimensions, dimensions]`. A point's *place* is `map (x - origin)`.
    pub map: Vec<f64>,
    /// The unit of the tree's values.
    pub y: Unit,
    /// The slopes, along the places and in the unit `y`, of the plane that is taken out of the tree's values.
    pub slopes: Vec<f32>,
    pub usual: TypicalScales,
    pub values: ValueSummary,
    /// The probes, as a batch's context rows.
    pub(super) probes: Vec<f32>,
}

/// Where the [map](Survey::map) of a model that adapts comes from.
#[derive(Clone, Copy)]
pub enum MapFrom<'a> {
    /// The x columns are taken as they are, all in one unit.
    Columns,
    /// The map is fitted to the context, under these settings of the kernels.
    Fit(&'a [f32]),
    /// A map that was found before is used again.
    Earlier(&'a [f64]),
}

impl Survey {
    /// Finds the metric, the unit of y and the plane. The probes and the typical scales need the tree, so
    /// [`Index::probed`] adds them.
    pub(super) fn start(config: &Config, output: usize, merged: &MergedPoints, from: MapFrom) -> Self {
        let rows = &merged.rows[..];
        let (shape, y_column) = (NeighbourShape::of(config), &config.y[output]);
        let dimensions = shape.dimensions;
        let column = |index: usize| rows.iter().copied().skip(index).step_by(dimensions + 1);
        let on_sphere =
            |index: usize| config.sphere.is_some_and(|both| index == config.x.len() || both.contains(&index));
        let mut y = Unit { centre: y_column.centre, spread: y_column.spread };
        let mut summary = ValueSummary::default();
        let (origin, map, mut slopes): (Vec<f64>, _, _);
        if shape.adapts {
            let none = Moments { mean: 0.0, sd: 0.0 };
            let moments: Vec<Moments> =
                (0..dimensions).map(|index| Moments::of(column(index)).unwrap_or(none)).collect();
            origin = moments.iter().map(|moments| moments.mean).collect();
            let mut values = winsorised_moments(column(dimensions));
            slopes = trend::slopes(rows, &moments, values.unwrap_or(none), config.sphere.is_some());
            let residual = |row: &[f64]| row[dimensions] - trend::height(&slopes, &origin, row);
            if slopes.iter().any(|&slope| slope != 0.0) {
                values = winsorised_moments(rows.chunks_exact(dimensions + 1).map(residual));
            }
            if let Some(moments) = values {
                y = Unit { centre: moments.mean, spread: moments.spread_or(y.spread) };
            }
            let spreads: Vec<f64> = moments.iter().map(|moments| moments.sd).collect();
            let choose = |settings| metric::choose(rows, &residual, &origin, &spreads, on_sphere, settings);
            map = match from {
                MapFrom::Columns => choose(None),
                MapFrom::Fit(settings) => choose(Some(settings)),
                MapFrom::Earlier(map) => map.into(),
            };
            trend::refit_on_contrasts(&mut slopes, rows, &moments, &map);
            summary = ValueSummary::of(merged, y, dimensions, |row| trend::height(&slopes, &origin, row));
            slopes = trend::mapped(&slopes, &map);
        } else {
            let unit = |index: usize| match config.x.get(index) {
                Some(x) if !on_sphere(index) => Unit { centre: x.centre, spread: x.spread },
                _ => Unit { centre: 0.0, spread: 1.0 },
            };
            slopes = vec![0.0; dimensions];
            origin = (0..dimensions).map(|index| unit(index).centre).collect();
            map = metric::diagonal(
                &(0..dimensions).map(|index| unit(index).spread.recip()).collect::<Vec<_>>(),
            );
        }
        Self {
            sphere: config.sphere,
            origin,
            map,
            y,
            slopes: slopes.iter().map(|slope| (slope / y.spread) as f32).collect(),
            usual: TypicalScales { spacing: 1.0, variation: 1.0 },
            values: summary,
            probes: Vec::new(),
        }
    }

    /// Maps x as `[points, x columns]` to places in the metric, as `[points, dimensions]`.
    pub fn places(&self, x: &[f64]) -> Vec<f64> {
        let (dimensions, mut places) = (self.origin.len(), Vec::with_capacity(x.len()));
        for x in x.chunks_exact(dimensions - usize::from(self.sphere.is_some())) {
            let start = places.len();
            lift(x, self.sphere, &mut places);
            self.transform(&mut places[start..]);
        }
        places
    }

    /// Replaces a point's x, which has been through [`lift`], by `map (x - origin)`.
    pub(super) fn transform(&self, place: &mut [f64]) {
        let mut centred = [0.0; MOST_X_COLUMNS + 1];
        centred
            .iter_mut()
            .zip(place.iter().zip(&self.origin))
            .for_each(|(centred, (x, origin))| *centred = x - origin);
        for (place, weights) in place.iter_mut().zip(self.map.chunks_exact(self.origin.len())) {
            *place = weights.iter().zip(&centred).map(|(weight, x)| weight * x).sum();
        }
    }
}

/// A summary of a context's values, in the tree's unit.
#[derive(Debug, Clone, Copy, Default)]
pub struct ValueSummary {
    /// The values' sd before the plane is taken out. It is 0 if they are all the same.
    pub sd: f32,
    /// The least sd far from the data. It is less than `sd` where many values lie on a floor, as those of rain do: that
    /// Gaussian must stay narrow, or its half below the floor would be lost and the mean would rise.
    pub far_sd: f32,
    /// The distance from the least value to the greatest, with the plane and outliers taken out.
    pub range: f32,
    /// The plane's least and greatest height at the points.
    pub plane: [f32; 2],
}

impl ValueSummary {
    /// Summarises the points' values in the tree's `unit`. `plane` gives the plane's height at a row of `merged`.
    pub fn of(merged: &MergedPoints, unit: Unit, dimensions: usize, plane: impl Fn(&[f64]) -> f64) -> Self {
        let rows = merged.rows.chunks_exact(dimensions + 1);
        let between = Moments::of(rows.clone().map(|row| row[dimensions])).map_or(0.0, |moments| moments.sd);
        let within = merged.repeats.iter().map(|repeat| repeat.sd).fold(0.0, f64::max);
        let residuals = rows.clone().map(|row| row[dimensions] - plane(row) - unit.centre);
        let [low, high] =
            extent(residuals.filter(|value| value.abs() < WILD_VALUE * unit.spread)).unwrap_or_default();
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
