//! A model: its configuration, one flat parameter vector, and its file.

mod aggregate;
mod column;
pub mod config;
mod describe;
pub mod file;
mod frame;
mod head;
mod init;
mod input;
mod layout;
mod migrate;
mod moments;
mod range;
mod shape;

use std::sync::Arc;

pub use aggregate::{AggregateShape, GROUPS, LocalShape, neighbours};
pub use column::{Axis, Column};
pub use config::{Aggregate, Config, Scaling};
pub use frame::{Frame, Unit};
pub use head::Head;
pub use layout::{Layer, Layout, Tensor};
pub use moments::Moments;
pub use range::{arc, east_of, extent};
pub use shape::{Shape, padded};

use crate::error::require;
use crate::{Error, Result};

/// The name of the note that says what a model was trained on. A run can only resume if that note is the same.
pub const DATA_NOTE: &str = "data";

/// The most x columns that the table verbs take with a model such as `general`.
const MOST_TABLE_COLUMNS: usize = 100;

type Constructor = fn() -> Model;

const BUILT_IN: [(&str, Constructor); 5] = [
    ("curves", Model::curves),
    ("fashion", Model::fashion),
    ("general", Model::general),
    ("gp-notebook", Model::gp_notebook),
    ("gp-rbf", Model::gp_rbf),
];

/// Loads the model in a file of `weights/`. Each model has a separate function, so that a program links only those that
/// it calls.
macro_rules! built_in {
    ($name:literal) => {
        Model::from_bytes(include_bytes!(concat!("../../weights/", $name, ".safetensors")))
            .expect("a built-in model is sound")
    };
}

/// A Conditional Neural Process, tied to no device. Clones share their weights. It displays as the description that
/// `cnp info` prints.
#[derive(Clone, PartialEq)]
pub struct Model {
    config: Config,
    parameters: Arc<[f32]>,
}

impl Model {
    /// Creates an untrained model. The same seed gives the same weights.
    pub fn new(mut config: Config, seed: u64) -> Result<Self> {
        config.check()?;
        config.encoder = config.encoder_widths().into();
        let parameters = init::parameters(&Layout::of(&config), seed).into();
        Ok(Self { config, parameters })
    }

    /// Reads a model file, or the state dict of a PyTorch CNP saved as safetensors.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        file::read(bytes)
    }

    /// Returns the model file, which is safetensors with the configuration in its metadata.
    pub fn to_bytes(&self) -> Vec<u8> {
        file::write(self)
    }

    /// Returns one of the trained models that come with the crate, by one of the
    /// [`built_in_names`](Self::built_in_names). A program that calls this links them all, whereas
    /// [`general`](Self::general) and the like each link only one.
    pub fn built_in(name: &str) -> Result<Self> {
        let Some((_, make)) = BUILT_IN.iter().find(|(known, _)| *known == name) else {
            let names = Self::built_in_names().collect::<Vec<_>>().join(", ");
            return Err(Error::File(format!("no built-in model is called {name:?}; there are {names}")));
        };
        Ok(make())
    }

    /// Returns the built-in model `general`, which predicts series and fields in any units from their neighbours.
    pub fn general() -> Self {
        built_in!("general")
    }

    /// Returns the built-in model `curves`, which predicts short series of one x column in any units.
    pub fn curves() -> Self {
        built_in!("curves")
    }

    /// Returns the built-in model `fashion`, which completes grey images of clothes.
    pub fn fashion() -> Self {
        built_in!("fashion")
    }

    /// Returns the built-in model `gp-notebook`, trained on the curves of
    /// [`Protocol::Notebook`](crate::Protocol::Notebook).
    pub fn gp_notebook() -> Self {
        built_in!("gp-notebook")
    }

    /// Returns the built-in model `gp-rbf`, trained on the curves of [`Protocol::Rbf`](crate::Protocol::Rbf).
    pub fn gp_rbf() -> Self {
        built_in!("gp-rbf")
    }

    /// Returns the names that [`built_in`](Self::built_in) takes.
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }

    /// Returns the model's columns and architecture.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Returns the same weights under another configuration, which may have other names, notes or scaling figures.
    /// Fails if that configuration needs weights of another shape.
    pub fn with_config(&self, config: Config) -> Result<Self> {
        config.check()?;
        // No weight depends on the number of neighbours. In a model that takes any columns, none depends on the columns
        // either.
        let mut same = Config { neighbours: self.config.neighbours, ..config.clone() };
        if same.takes_any_columns() {
            (same.x, same.y, same.sphere) =
                (self.config.x.clone(), self.config.y.clone(), self.config.sphere);
            (same.presence, same.encoder) = (self.config.presence, self.config.encoder.clone());
        }
        if (Layout::of(&same), Shape::of(&same)) != (Layout::of(&self.config), Shape::of(&self.config)) {
            return Err(Error::Config("the new configuration does not fit the model's weights".into()));
        }
        Ok(Self { config, parameters: self.parameters.clone() })
    }

    /// Does what [`with_config`](Self::with_config) does, for the table verbs. There a model such as `general` also
    /// takes classes, and more x columns than its network does.
    pub(crate) fn for_table(&self, config: Config) -> Result<Self> {
        let (model, columns) = (self.with_config(config.plain())?, config.x.len());
        require!(
            columns <= MOST_TABLE_COLUMNS || !config.takes_any_columns(),
            Config,
            "this model takes 1 to {MOST_TABLE_COLUMNS} x columns, not {columns}; each label of a text column counts as one"
        );
        Ok(Self { config, ..model })
    }

    /// Returns this model with other columns. It must be one that [takes any columns](Config::takes_any_columns), such
    /// as `general`. The table verbs do this themselves; [`Predictor`](crate::Predictor) and [`embed`](crate::embed)
    /// need it for more than one x column or output.
    pub fn with_columns(&self, x: &[impl AsRef<str>], y: &[impl AsRef<str>]) -> Result<Self> {
        require!(
            self.config.takes_any_columns(),
            Config,
            "only a model such as `general` takes other columns than its own"
        );
        let x = x.iter().map(|name| Column::new(name.as_ref())).collect();
        let y =
            y.iter().map(|name| Column { name: name.as_ref().into(), ..self.config.y[0].clone() }).collect();
        self.with_config(Config { x, y, sphere: None, ..self.config.clone() })
    }

    /// Returns this model with another limit on each target's neighbours. More neighbours reach further, and take
    /// longer. Fails unless the model has [`Aggregate::Neighbours`].
    pub fn with_neighbours(&self, neighbours: usize) -> Result<Self> {
        require!(
            self.config.aggregate == Aggregate::Neighbours,
            Usage,
            "`neighbours` needs a model of neighbours, such as `general`"
        );
        self.with_config(Config { neighbours, ..self.config.clone() })
    }

    /// Returns the number of learned values.
    pub fn parameter_count(&self) -> usize {
        Layout::of(&self.config).places().iter().map(|place| place.shape.iter().product::<usize>()).sum()
    }

    /// Returns a model with this configuration and other weights.
    pub(crate) fn with_parameters(&self, parameters: &[f32]) -> Self {
        Self { config: self.config.clone(), parameters: parameters.into() }
    }
}

/// Returns the model's flat parameters, which [`Layout`] describes.
pub fn parameters(model: &Model) -> &[f32] {
    &model.parameters
}

impl std::fmt::Debug for Model {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Model").field("config", &self.config).finish_non_exhaustive()
    }
}
