//! Points in the data's own units, as callers pass them.

use crate::Random;

/// Points of one series, row by row: `x` holds one value for each x column of each point, `y` one for each output.
///
/// NaN in `y` marks a missing value. A class is given as the index of its label.
#[derive(Debug, Clone, Copy, Default)]
pub struct Points<'a> {
    /// The inputs, as `[points, x columns]`.
    pub x: &'a [f64],
    /// The outputs, as `[points, outputs]`.
    pub y: &'a [f64],
}

/// One series to predict: what was observed, and where predictions are wanted.
#[derive(Debug, Clone, Copy, Default)]
pub struct Query<'a> {
    /// The observed points. With none, the prediction is the prior.
    pub context: Points<'a>,
    /// The inputs of the targets, as `[targets, x columns]`.
    pub at: &'a [f64],
}

/// One series split for training: a context, and targets with their true values.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Episode {
    context_x: Vec<f64>,
    context_y: Vec<f64>,
    target_x: Vec<f64>,
    target_y: Vec<f64>,
}

impl Episode {
    /// Appends one or more points to the context. `x` and `y` are laid out as in [`Points`].
    pub fn push_context(&mut self, x: &[f64], y: &[f64]) {
        self.context_x.extend_from_slice(x);
        self.context_y.extend_from_slice(y);
    }

    /// Appends one or more points to the targets. `x` and `y` are laid out as in [`Points`].
    pub fn push_target(&mut self, x: &[f64], y: &[f64]) {
        self.target_x.extend_from_slice(x);
        self.target_y.extend_from_slice(y);
    }

    /// Returns the context: the points that the model sees.
    pub fn context(&self) -> Points<'_> {
        Points { x: &self.context_x, y: &self.context_y }
    }

    /// Returns the targets with their true values: the points that the model is scored on.
    pub fn targets(&self) -> Points<'_> {
        Points { x: &self.target_x, y: &self.target_y }
    }

    /// Returns the context and the targets' x, without the targets' true values.
    pub fn query(&self) -> Query<'_> {
        Query { context: self.context(), at: &self.target_x }
    }
}

/// Where training gets its series. A closure `|random: &mut Random| -> Episode` is one.
///
/// Draws run on several threads and in any order, so a run repeats only if all randomness comes from `random`.
pub trait Source: Sync {
    /// Returns one random series, split into context and targets.
    fn draw(&self, random: &mut Random) -> Episode;

    /// Returns this many series for one training step. Override it where they share something, such as their sizes.
    fn draw_batch(&self, random: &mut Random, series: usize) -> Vec<Episode> {
        (0..series).map(|_| self.draw(random)).collect()
    }
}

impl<F: Fn(&mut Random) -> Episode + Sync> Source for F {
    fn draw(&self, random: &mut Random) -> Episode {
        self(random)
    }
}
