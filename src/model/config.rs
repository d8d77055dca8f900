//! Everything about a model but its weights.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::neighbours::{JITTER, MOST_NEIGHBOURS, MOST_X_COLUMNS};
use super::{Column, Layout, Shape, arc, extent};
use crate::Result;
use crate::error::require;

pub const MAX_X_COLUMNS: usize = 256;
pub const MAX_OUTPUTS: usize = 256;
/// The most labels in all class outputs together.
pub const MAX_CLASSES: usize = 4096;
/// The most units in a layer.
pub const MAX_WIDTH: usize = 4096;
/// The most layers in each of the encoder and the decoder.
pub const MAX_LAYERS: usize = 64;
/// The most Gaussians in a mixture.
pub const MAX_COMPONENTS: usize = 8;
/// The most slots in a group of the local mean.
pub const MAX_SLOTS: usize = 256;
/// The most inputs that the local mean may give the decoder. They grow with x columns times outputs.
pub const MAX_FEATURES: usize = 8192;
/// The most parameters. They take 96 MB as f32, so they fit one binding under wgpu's default limits.
pub const MAX_PARAMETERS: usize = 24_000_000;

/// How n context points reach m targets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Aggregate {
    /// Takes one mean for the whole series, as in the paper. The cost is O(n + m).
    #[default]
    Mean,
    /// Takes means around learned places along x, which keeps detail. The cost is O(n + m).
    Local,
    /// Solves learned kernels on each target's neighbours, which keeps any amount of detail. The cost is O((n + m) log
    /// n). It takes up to 16 x columns, and predicts each output separately; outputs must be numbers. It has no
    /// encoder, and its contexts cannot grow.
    Neighbours,
}

/// What is taken from the context before the network sees it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scaling {
    /// Nothing is taken, so only each [`Column`]'s centre and spread apply. Contexts can grow and merge.
    #[default]
    Fixed,
    /// The context's mean y is subtracted, given to the network as an input, and added back.
    Centred,
    /// Centre and spread of x and y all come from the context, so any units work.
    Context,
}

/// A model's columns and architecture. Start from [`Config::new`] and set what differs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Config {
    /// The inputs.
    pub x: Vec<Column>,
    /// The outputs, numbers and classes in any order.
    pub y: Vec<Column>,
    /// The width of each encoder layer. The last is the representation's.
    #[serde(skip)]
    pub encoder: Vec<usize>,
    /// The width of each decoder layer before the head.
    #[serde(skip)]
    pub decoder: Vec<usize>,
    /// How the context is pooled.
    #[serde(default)]
    pub aggregate: Aggregate,
    /// The number of slots in each group of the local mean. It must be a multiple of 16.
    #[serde(default = "default_slots")]
    pub slots: usize,
    /// The most neighbours of a target, under [`Aggregate::Neighbours`]: 8 to 80. The weights do not depend on it.
    #[serde(default = "default_neighbours")]
    pub neighbours: usize,
    /// The indices of the x columns that are longitude and latitude in degrees, so that distance is measured on the
    /// globe. Only [`Aggregate::Neighbours`] takes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sphere: Option<[usize; 2]>,
    /// The least noise of a kernel as a share of its variance, under [`Aggregate::Neighbours`].
    #[serde(default = "default_jitter", skip_serializing_if = "is_default_jitter")]
    pub(crate) jitter: f32,
    /// The number of Gaussians in each number's distribution, from 1 to 8. The default is 1.
    #[serde(default = "default_mixture")]
    pub mixture: usize,
    /// What is taken from the context.
    #[serde(default)]
    pub scaling: Scaling,
    /// Whether the encoder is told which numbers a point has. Without it, a context point that lacks one is skipped.
    #[serde(default)]
    pub presence: bool,
    /// The least standard deviation, in standardised units: above 0 and below 1.
    pub floor: f64,
    /// The least and greatest context size in training, where known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_sizes: Option<[usize; 2]>,
    /// The columns of a table that tell one series from another. The default is `["series"]`.
    #[serde(default = "default_series")]
    pub series: Vec<String>,
    /// The length of the windows that a long record is cut into along the first x column, in its units.
    ///
    /// The table verbs of a [`Job`](crate::Job) apply it. [`Predictor`](crate::Predictor) and [`embed`](crate::embed)
    /// do not: they take that x as measured from the start of the targets' window, `(x / window).floor() * window`,
    /// and a context from half a window before that window to half a window after it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<f64>,
    /// Further markers of a missing output in a table, such as `-9999`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub na: Vec<String>,
    /// Text kept with the model for the program that uses it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub notes: BTreeMap<String, String>,
}

fn default_neighbours() -> usize {
    64
}

fn default_jitter() -> f32 {
    JITTER
}

fn is_default_jitter(jitter: &f32) -> bool {
    *jitter == JITTER
}

fn default_mixture() -> usize {
    1
}

fn default_slots() -> usize {
    32
}

pub(super) fn default_series() -> Vec<String> {
    vec!["series".into()]
}

/// Fails unless the least and the greatest context size are in order, and the greatest is positive and fits a u32.
pub fn check_context_sizes([least, most]: [usize; 2]) -> Result<()> {
    let fits = least <= most && most > 0 && u32::try_from(most).is_ok();
    require!(
        fits,
        Usage,
        "`context` takes two whole numbers in order, such as 1 and 20, not {least} and {most}"
    );
    Ok(())
}

/// Fails unless a window's length is from 1e-100 to 1e100.
pub fn check_window(length: f64) -> Result<()> {
    require!((1e-100..=1e100).contains(&length), Config, "a window must be from 1e-100 to 1e100 long");
    Ok(())
}

impl Config {
    /// Returns the network of DeepMind's CNP notebook on these columns: encoder 4 x 128, decoder 2 x 128, the plain
    /// mean and floor 0.1. Several outputs get presence flags.
    pub fn new(x: Vec<Column>, y: Vec<Column>) -> Self {
        Self {
            presence: y.len() > 1,
            x,
            y,
            encoder: vec![128; 4],
            decoder: vec![128; 2],
            aggregate: Aggregate::Mean,
            slots: default_slots(),
            neighbours: default_neighbours(),
            sphere: None,
            jitter: JITTER,
            mixture: default_mixture(),
            scaling: Scaling::Fixed,
            floor: 0.1,
            context_sizes: None,
            series: default_series(),
            window: None,
            na: Vec::new(),
            notes: BTreeMap::new(),
        }
    }

    /// Checks every value against its limits, without allocating a model.
    pub fn check(&self) -> Result<()> {
        within("x columns", self.x.len(), 1, MAX_X_COLUMNS)?;
        within("outputs", self.y.len(), 1, MAX_OUTPUTS)?;
        within("classes", self.y.iter().map(|column| column.labels.len()).sum(), 0, MAX_CLASSES)?;
        within("Gaussians in a mixture", self.mixture, 1, MAX_COMPONENTS)?;
        match self.aggregate {
            Aggregate::Mean | Aggregate::Local => {
                within("encoder layers", self.encoder.len(), 1, MAX_LAYERS)?;
                require!(
                    self.sphere.is_none(),
                    Config,
                    "`sphere` needs `general`, or `aggregate=neighbours`"
                );
            }
            Aggregate::Neighbours => self.check_neighbours()?,
        }
        within("decoder layers", self.decoder.len(), 0, MAX_LAYERS)?;
        for &width in self.encoder.iter().chain(&self.decoder) {
            within("units in a layer", width, 1, MAX_WIDTH)?;
        }
        within("slots", self.slots, 16, MAX_SLOTS)?;
        require!(self.slots.is_multiple_of(16), Config, "slots must be a multiple of 16, not {}", self.slots);
        let floor = self.floor;
        require!((1e-9..1.0).contains(&floor), Config, "the floor must be from 1e-9 to below 1, not {floor}");
        require!((1e-6..1.0).contains(&self.jitter), Config, "the jitter must be from 1e-6 to below 1");
        self.check_columns()?;
        self.window.map_or(Ok(()), check_window)?;

        let shape = Shape::of(self);
        require!(
            shape.aggregate.summary() <= MAX_FEATURES,
            Config,
            "the local mean would give the decoder {} inputs, over the limit of {MAX_FEATURES}: use fewer columns \
             or the plain mean",
            shape.aggregate.summary()
        );
        within("parameters", Layout::of(self).len, 1, MAX_PARAMETERS)
    }

    /// Returns whether the same weights serve any number of x columns and outputs, in any units, as `general`'s do.
    pub fn takes_any_columns(&self) -> bool {
        (self.aggregate, self.scaling) == (Aggregate::Neighbours, Scaling::Context)
    }

    /// Returns what the network itself takes of a [table's](super::Model::for_table) columns. For a model such as
    /// `general`, all outputs become numbers, and x is cut to the columns that it has room for.
    pub(crate) fn plain(&self) -> Self {
        let mut plain = self.clone();
        if self.takes_any_columns() {
            plain.x.truncate(MOST_X_COLUMNS);
            plain.y.iter_mut().for_each(|y| y.labels.clear());
            plain.sphere = self.sphere.filter(|both| both.iter().all(|&column| column < MOST_X_COLUMNS));
        }
        plain
    }

    /// Fails unless the network itself takes these columns. `what` names the operation that needs this, for the
    /// message.
    pub(crate) fn check_plain(&self, what: &str) -> Result<()> {
        require!(
            *self == self.plain(),
            Usage,
            "with this model, {what} takes up to {MOST_X_COLUMNS} x columns, and outputs that are numbers"
        );
        Ok(())
    }

    /// Returns the range of some values of an x column. That of a longitude may take the short way round the globe.
    pub(crate) fn extent(&self, column: usize, values: impl IntoIterator<Item = f64>) -> Option<[f64; 2]> {
        if self.sphere.is_some_and(|[longitude, _]| longitude == column) {
            arc(values)
        } else {
            extent(values)
        }
    }

    /// Returns the widths of the encoder's layers. The neighbour aggregate has none, whatever `encoder` holds.
    pub(crate) fn encoder_widths(&self) -> &[usize] {
        match self.aggregate {
            Aggregate::Mean | Aggregate::Local => &self.encoder,
            Aggregate::Neighbours => &[],
        }
    }

    fn check_neighbours(&self) -> Result<()> {
        within("x columns with neighbours", self.x.len(), 1, MOST_X_COLUMNS)?;
        within("neighbours", self.neighbours, 8, MOST_NEIGHBOURS)?;
        require!(
            !self.y.iter().any(Column::is_class),
            Config,
            "neighbours predict numbers: for classes, take another aggregate"
        );
        require!(
            self.scaling != Scaling::Centred,
            Config,
            "neighbours are centred already: take fixed scaling, or the context's"
        );
        require!(
            self.window.is_none() || !self.takes_any_columns(),
            Config,
            "a model such as `general` takes a record of any length: leave out `window`"
        );
        let is_pair = |[lon, lat]: [usize; 2]| lon != lat && lon.max(lat) < self.x.len();
        require!(self.sphere.is_none_or(is_pair), Config, "a sphere takes two different x columns");
        Ok(())
    }

    fn check_columns(&self) -> Result<()> {
        for Column { name, log, labels, .. } in &self.x {
            require!(!log && labels.is_empty(), Config, "x column {name:?} must be a plain number");
        }
        for Column { name, centre, spread, range, log, labels, .. } in self.x.iter().chain(&self.y) {
            let finite = centre.is_finite() && range.iter().flatten().all(|end| end.is_finite());
            require!(
                finite && spread.is_normal() && *spread > 0.0,
                Config,
                "column {name:?} cannot be scaled (centre {centre:e}, spread {spread:e}): change its units"
            );
            require!(labels.len() != 1, Config, "class column {name:?} needs at least two labels");
            require!(!log || labels.is_empty(), Config, "class column {name:?} has no logarithm");
            let distinct = labels.iter().collect::<HashSet<_>>().len();
            require!(distinct == labels.len(), Config, "class column {name:?} has the same label twice");
        }
        Ok(())
    }
}

fn within(what: &str, count: usize, least: usize, most: usize) -> Result<()> {
    require!((least..=most).contains(&count), Config, "a model takes {least} to {most} {what}, not {count}");
    Ok(())
}
