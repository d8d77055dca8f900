//! Which x columns make a place, and how far apart two places are.

use std::collections::HashSet;

use rayon::prelude::*;

use crate::Axis;
use crate::baselines::Known;
use crate::model::{Moments, arc, east_of, extent};
use crate::neighbours::{Nearest, lift};
use crate::score::case::Case;
use crate::score::provenance::DistanceUnit;
use crate::score::residuals::Legend;
use crate::table::{Rows, Schema, significant};
use crate::verbs::region::EARTH_RADIUS_KM;
use crate::verbs::targets::grid::constant_groups;

/// More columns of numbers than this make a table, not a map.
const MAP_COLUMNS: usize = 3;
/// Columns whose spans differ by a greater factor are taken to have different units.
const LIKE_SPANS: f64 = 100.0;
/// Distances are rounded to this many significant digits, so that equal steps of a grid tie.
const DIGITS: usize = 7;

/// The x columns that make a place, and the metric on them.
pub struct Space {
    /// The x columns that distance is measured along. On a sphere they are longitude and latitude.
    columns: Vec<usize>,
    /// Each column's origin and scale. The search for neighbours needs numbers of a moderate size.
    frames: Vec<[f64; 2]>,
    /// The length in `unit` of a distance of 1 between scaled places.
    length: f64,
    pub unit: DistanceUnit,
    /// Whether predictions are wanted all over the data's extent. Otherwise they are wanted at rows like those of the
    /// table.
    pub is_map: bool,
}

impl Space {
    /// Chooses the columns and the metric for the readings in `rows`. A column that is constant among them still counts
    /// if `targets` differ from them in it.
    pub fn of(schema: &Schema, rows: &Rows, targets: Option<&Rows>) -> Self {
        let both = targets.map(|targets| Rows {
            series: [&rows.series[..], &targets.series].concat(),
            x: [&rows.x[..], &targets.x].concat(),
            ..Rows::new(rows.x_dim, 0)
        });
        let groups =
            schema.x_groups().into_iter().zip(constant_groups(schema, both.as_ref().unwrap_or(rows)));
        let varying =
            Vec::from_iter(groups.filter(|(_, is_constant)| !is_constant).flat_map(|(group, _)| group));
        let axis = |column: usize| schema.x[column].axis.unwrap_or_default();
        let is_number = |column: &usize| schema.x[*column].level.is_none() && axis(*column) == Axis::Number;
        let numbers = Vec::from_iter(varying.iter().copied().filter(is_number));
        let is_field = (2..=MAP_COLUMNS).contains(&numbers.len());
        if let Some(sphere) = schema.sphere {
            let [west, _] = arc(rows.x_values(sphere[0])).unwrap_or_default();
            let (frames, unit) = (vec![[west, 1.0], [0.0, 1.0]], DistanceUnit::Kilometres);
            return Self { columns: sphere.into(), frames, length: EARTH_RADIUS_KM, unit, is_map: is_field };
        }
        let is_map = is_field || varying.len() == 1;
        let columns = match numbers[..] {
            [a, b, c] => site_columns(rows, [a, b, c]).map_or(numbers, Vec::from),
            [_, _] => numbers,
            _ if varying.is_empty() => Vec::from_iter(0..schema.x.len()),
            _ => varying,
        };
        let ends =
            Vec::from_iter(columns.iter().map(|&column| extent(rows.x_values(column)).unwrap_or_default()));
        let spans = ends.iter().map(|[low, high]| high - low).filter(|&span| span > 0.0);
        let [narrowest, widest] = extent(spans).unwrap_or_default();
        let positive = |scale: f64| if scale.is_normal() { scale } else { 1.0 };
        if columns.len() == 1 || (is_field && widest <= LIKE_SPANS * narrowest) {
            let length = positive(widest);
            let unit = if is_number(&columns[0]) { DistanceUnit::Coordinates } else { DistanceUnit::Seconds };
            return Self {
                frames: ends.iter().map(|&[low, _]| [low, length]).collect(),
                columns,
                length,
                unit,
                is_map,
            };
        }
        let standardised = |&column: &usize| {
            Moments::of(rows.x_values(column))
                .map_or([0.0, 1.0], |moments| [moments.mean, positive(moments.sd)])
        };
        let frames = columns.iter().map(standardised).collect();
        Self { columns, frames, length: 1.0, unit: DistanceUnit::StandardDeviations, is_map }
    }

    /// Notes in the `legend` what distances are measured along, and in which unit.
    pub fn explain(&self, schema: &Schema, legend: &mut Legend) {
        legend.distance_unit = Some(self.unit);
        legend.distance_columns = self.columns.iter().map(|&column| schema.x[column].name.clone()).collect();
        // The labels of a category share its name.
        legend.distance_columns.dedup();
    }

    fn is_sphere(&self) -> bool {
        self.unit == DistanceUnit::Kilometres
    }

    /// Returns the number of columns that distance is measured along.
    pub fn columns(&self) -> usize {
        self.columns.len()
    }

    /// Returns the scaled coordinates of some rows of x, as `[rows, columns]`.
    pub fn coordinates<'a>(&self, rows: impl Iterator<Item = &'a [f64]>) -> Vec<f64> {
        let mut coordinates = Vec::new();
        for x in rows {
            for (index, (&column, &[origin, scale])) in self.columns.iter().zip(&self.frames).enumerate() {
                let is_longitude = self.is_sphere() && index == 0;
                coordinates.push(if is_longitude {
                    east_of(origin, x[column])
                } else {
                    (x[column] - origin) / scale
                });
            }
        }
        coordinates
    }

    /// Returns the number of values in each of the [`points`](Self::points).
    pub fn dimensions(&self) -> usize {
        self.columns() + usize::from(self.is_sphere())
    }

    /// Converts coordinates to points whose Euclidean distances are in the same order as the true distances.
    pub fn points(&self, coordinates: &[f64]) -> Vec<f64> {
        let mut points = Vec::new();
        for place in coordinates.chunks(self.columns()) {
            lift(place, self.is_sphere().then_some([0, 1]), &mut points);
        }
        points
    }

    /// Returns the straight distance from each of `targets` to the nearest of `readings`, or NaN if there is none.
    pub fn to_nearest(&self, readings: Vec<f64>, targets: &[f64]) -> Vec<f64> {
        let nearest = Nearest::new(readings, self.dimensions());
        let distance =
            |target| nearest.to(target, 1).first().map_or(f64::NAN, |near| near.squared_distance.sqrt());
        targets.chunks(self.dimensions()).map(distance).collect()
    }

    /// Converts a straight distance between points to `unit`.
    pub fn in_unit(&self, distance: f64) -> f64 {
        let along = if self.is_sphere() { 2.0 * (distance / 2.0).clamp(0.0, 1.0).asin() } else { distance };
        significant(along * self.length, DIGITS)
    }

    /// Notes in each case how far its targets lie from the nearest value of each output in its context.
    pub fn measure(&self, cases: &mut [Case], x_columns: usize, outputs: usize) {
        let points = |x: &[f64]| self.points(&self.coordinates(x.chunks(x_columns)));
        cases.par_iter_mut().for_each(|Case { episode, provenance, .. }| {
            let (Some(provenance), targets) = (provenance, points(episode.targets().x)) else { return };
            let of_output = |output| {
                let readings = points(&Known::of(episode.context(), x_columns, output).x);
                self.to_nearest(readings, &targets)
                    .into_iter()
                    .map(|distance| self.in_unit(distance))
                    .collect()
            };
            provenance.distances = (0..outputs).map(of_output).collect();
        });
    }
}

/// Returns the first or the last two of three columns, if their places recur as those of stations and boreholes do. The
/// remaining column is then a time or a depth. On a full grid both pairs would do, and the first is taken.
fn site_columns(rows: &Rows, [a, b, c]: [usize; 3]) -> Option<[usize; 2]> {
    [[a, b], [b, c]].into_iter().find(|pair| {
        let site = |row: usize| (rows.series[row], pair.map(|column| (rows.x(row)[column] + 0.0).to_bits()));
        2 * HashSet::<_>::from_iter((0..rows.len()).map(site)).len() <= rows.len()
    })
}
