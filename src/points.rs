//! Points in the data's own units, as callers pass them.

use crate::Random;

/// Points of one series, row by row: `x` holds one value for each x column of each point, `y` one for each output.
///
/// NaN in `y` marks a missing value. A class is given as the index of its label.
#[derive(Debug, Clone, Copy, Default)]
pub struct Points<'a> {
    /// `[points, x columns]`
    pub x: &'a [f64],
    /// `[points, outputs]`
    pub y: &'a [f64],
}

/// One series to predict: what was observed, and where predictions are wanted.
#[derive(Debug, Clone, Copy, Default)]
pub struct Query<'a> {
    /// The observed points. With none, the prediction is the prior.
    pub context: Points<'a>,
    /// `[targets, x columns]`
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
    /// Appends one or more points to the context.
    pub fn push_context(&mut self, x: &[f64], y: &[f64]) {
        self.context_x.extend_from_slice(x);
        self.context_y.extend_from_slice(y);
    }

    /// Appends one or more points to the targets.
    pub fn push_target(&mut self, x: &[f64], y: &[f64]) {
        self.target_x.extend_from_slice(x);
        self.target_y.extend_from_slice(y);
    }

    /// The points that the model sees.
    pub fn context(&self) -> Points<'_> {
        Points { x: &self.context_x, y: &self.context_y }
    }

    /// The points that the model is scored on.
    pub fn targets(&self) -> Points<'_> {
        Points { x: &self.target_x, y: &self.target_y }
    }

    /// The episode without its answers.
    pub fn query(&self) -> Query<'_> {
        Query { context: self.context(), at: &self.target_x }
    }
}

/// Where training gets its series. A closure `|random: &mut Random| -> Episode` is one.
///
/// Draws run on several threads and in any order, so a run repeats only if all chance comes from `random`.
pub trait Source: Sync {
    /// Draws one series, split into context and targets.
    fn draw(&self, random: &mut Random) -> Episode;

    /// Draws the series of one step. Override it where they share something, such as their sizes.
    fn draw_batch(&self, random: &mut Random, series: usize) -> Vec<Episode> {
        (0..series).map(|_| self.draw(random)).collect()
    }
}

impl<F: Fn(&mut Random) -> Episode + Sync> Source for F {
    fn draw(&self, random: &mut Random) -> Episode {
        self(random)
    }
}
