//! The map from one series' units to the network's. It depends on the context alone, never on the targets.

use super::{Column, Config, Moments, Scaling, Shape};
use crate::Points;

/// The greatest size of a standardised value, so that squares and products stay finite in f32.
const BOUND: f64 = 1e6;

/// The centre and the spread that standardise one column.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Unit {
    pub centre: f64,
    pub spread: f64,
}

impl Unit {
    fn of(column: &Column) -> Self {
        Self { centre: column.centre, spread: column.spread }
    }

    /// Returns `(value - centre) / spread`, held within [`BOUND`].
    pub fn standardise(self, value: f64) -> f32 {
        ((value - self.centre) / self.spread).clamp(-BOUND, BOUND) as f32
    }
}

/// The units of all columns of one series.
#[derive(Debug, Clone, PartialEq)]
pub struct Frame {
    pub x: Vec<Unit>,
    /// The unit of each numeric output. That of a `log` column applies to its logarithms.
    pub y: Vec<Unit>,
    /// Under centring, the context's standardised mean of each numeric output.
    pub levels: Vec<f32>,
}

impl Frame {
    /// Returns the frame that the model's scaling gives this context, which must have passed [`Config::check_points`].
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
    /// Returns whether a point with these outputs enters the context. It must have at least one output, and may lack a
    /// number only if the encoder has presence flags.
    pub fn counts(&self, y: &[f64]) -> bool {
        y.iter().any(|value| !value.is_nan())
            && (self.flags > 0 || self.numbers.iter().all(|&output| !y[output].is_nan()))
    }
}
