//! The map from one series' units to the network's. It depends on the context alone, never on the targets.

use super::{Column, Config, Moments, Scaling, Shape};
use crate::error::{bail, require};
use crate::{Points, Result};

/// Standardised values are held within this, so that their squares and products stay finite in f32.
const BOUND: f64 = 1e6;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Unit {
    pub centre: f64,
    pub spread: f64,
}

impl Unit {
    fn of(column: &Column) -> Self {
        Self { centre: column.centre, spread: column.spread }
    }

    pub fn standardise(self, value: f64) -> f32 {
        ((value - self.centre) / self.spread).clamp(-BOUND, BOUND) as f32
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Frame {
    pub x: Vec<Unit>,
    /// One for each numeric output, on the log scale where the column is.
    pub y: Vec<Unit>,
    /// Under centring, the context's standardised mean of each numeric output.
    pub levels: Vec<f32>,
}

impl Frame {
    /// `context` must have passed [`Config::check_points`].
    pub fn of(config: &Config, shape: &Shape, context: Points) -> Self {
        let mut frame = Self {
            x: config.x.iter().map(Unit::of).collect(),
            y: shape.numbers.iter().map(|&output| Unit::of(&config.y[output])).collect(),
            levels: vec![0.0; shape.levels],
        };
        if config.scaling == Scaling::Fixed {
            return frame;
        }
        let rows = context.x.chunks(shape.x).zip(context.y.chunks(shape.outputs()));
        let rows = rows.filter(|(_, y)| shape.counts(y));
        let refit = |unit: Unit, moments: Moments| Unit {
            centre: moments.mean,
            spread: moments.spread_or(unit.spread),
        };
        for (number, (unit, &output)) in frame.y.iter_mut().zip(&shape.numbers).enumerate() {
            let values = rows.clone().map(|(_, y)| config.y[output].warp(y[output])).filter(|y| !y.is_nan());
            let Some(moments) = Moments::of(values) else { continue };
            if config.scaling == Scaling::Centred {
                frame.levels[number] = unit.standardise(moments.mean);
                unit.centre = moments.mean;
            } else {
                *unit = refit(*unit, moments);
            }
        }
        if config.scaling == Scaling::Context {
            for (column, unit) in frame.x.iter_mut().enumerate() {
                if let Some(moments) = Moments::of(rows.clone().map(|(x, _)| x[column])) {
                    *unit = refit(*unit, moments);
                }
            }
        }
        frame
    }
}

impl Shape {
    /// Whether a point with these outputs enters the context: it has one at least, and lacks no number unless the
    /// encoder has flags to say so.
    pub fn counts(&self, y: &[f64]) -> bool {
        y.iter().any(|value| !value.is_nan())
            && (self.flags > 0 || self.numbers.iter().all(|&output| !y[output].is_nan()))
    }
}

impl Config {
    /// Checks `[points, x columns]` and returns the number of points.
    pub(crate) fn check_x(&self, x: &[f64]) -> Result<usize> {
        let (values, columns) = (x.len(), self.x.len());
        require!(
            values.is_multiple_of(columns),
            Input,
            "{values} x values are not whole points of {columns} columns"
        );
        if let Some(index) = x.iter().position(|value| !value.is_finite()) {
            let (name, point) = (&self.x[index % columns].name, index / columns);
            return Err(crate::Error::Input(format!(
                "{name:?} of point {point} is {}: x must be finite",
                x[index]
            )));
        }
        if let Some([_, latitude]) = self.sphere
            && let Some(found) = x.iter().skip(latitude).step_by(columns).find(|value| value.abs() > 90.0)
        {
            bail!(
                Input,
                "{:?} has {found}, which is no latitude: a sphere takes longitude first, then latitude, in degrees",
                self.x[latitude].name
            );
        }
        Ok(values / columns)
    }

    pub(crate) fn check_points(&self, points: Points) -> Result<()> {
        let (count, found) = (self.check_x(points.x)?, points.y.len());
        let needed = count * self.y.len();
        require!(found == needed, Input, "{count} points need {needed} y values, not {found}");
        for (index, (&value, column)) in points.y.iter().zip(self.y.iter().cycle()).enumerate() {
            let (fits, needed) = match column.labels.len() {
                0 if column.log => (value > 0.0 && value.is_finite(), "positive, for its logarithm"),
                0 => (value.is_finite(), "finite"),
                labels => {
                    (value.fract() == 0.0 && (0.0..labels as f64).contains(&value), "the index of a label")
                }
            };
            let name = &column.name;
            require!(
                fits || value.is_nan(),
                Input,
                "{name:?} of point {} is {value}: it must be {needed}",
                index / self.y.len()
            );
        }
        Ok(())
    }
}
