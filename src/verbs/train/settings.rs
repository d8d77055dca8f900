//! The settings that override a training recipe.

use std::time::Duration;

use crate::{Aggregate, Checkpoint, Columns, Config, Length, Model, Scaling, TrainOptions};

/// The settings of [`Job::train`](crate::Job::train). Whatever is left `None` is chosen from the data.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct TrainSettings {
    /// The table's columns. A new model needs `x` and `y`.
    pub columns: Columns,
    /// Cuts each record into series of this length along the first x column.
    pub window: Option<Length>,
    /// Outputs that are classes, not numbers.
    pub categorical: Vec<String>,
    /// Positive, skewed outputs, to model as logarithms.
    pub log: Vec<String>,
    /// See [`TrainOptions::steps`].
    pub steps: Option<u64>,
    /// See [`TrainOptions::batch`].
    pub batch: Option<usize>,
    /// The seed of the first weights and of every draw. The default is 0.
    pub seed: Option<u64>,
    /// See [`TrainOptions::rate`].
    pub rate: Option<f64>,
    /// The least and greatest number of context points to train with.
    pub context: Option<[usize; 2]>,
    /// See [`Config::aggregate`].
    pub aggregate: Option<Aggregate>,
    /// See [`Config::encoder`].
    pub encoder: Option<Vec<usize>>,
    /// See [`Config::decoder`].
    pub decoder: Option<Vec<usize>>,
    /// See [`Config::slots`].
    pub slots: Option<usize>,
    /// See [`Config::neighbours`].
    pub neighbours: Option<usize>,
    /// See [`Config::mixture`].
    pub mixture: Option<usize>,
    /// See [`Config::floor`].
    pub floor: Option<f64>,
    /// See [`Config::scaling`].
    pub scaling: Option<Scaling>,
    /// Fine-tunes this model instead of starting afresh. It keeps its shape and, unless they are given, its columns.
    pub init: Option<Model>,
    /// Continues this run, which had the same data and settings.
    pub resume: Option<Checkpoint>,
    /// How often to send an [`Event::Checkpoint`](crate::Event::Checkpoint). By default none is sent.
    pub checkpoint_every: Option<Duration>,
}

impl TrainSettings {
    /// Overwrites the parts of a recipe for which a setting is given.
    pub(super) fn apply(&self, config: &mut Config, options: &mut TrainOptions) {
        fn set<T>(value: &mut T, setting: Option<T>) {
            if let Some(given) = setting {
                *value = given;
            }
        }
        set(&mut options.steps, self.steps);
        set(&mut options.batch, self.batch);
        set(&mut options.seed, self.seed);
        set(&mut options.rate, self.rate);
        set(&mut config.context_sizes, self.context.map(Some));
        set(&mut config.aggregate, self.aggregate);
        set(&mut config.encoder, self.encoder.clone());
        set(&mut config.decoder, self.decoder.clone());
        set(&mut config.slots, self.slots);
        set(&mut config.neighbours, self.neighbours);
        set(&mut config.mixture, self.mixture);
        set(&mut config.floor, self.floor);
        set(&mut config.scaling, self.scaling);
    }
}
