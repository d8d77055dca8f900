//! The checkpoint file: a training run between two steps.
//!
//! Like a model, it is a safetensors file. The vectors are in the flat layout of `model/layout.rs`, so a change to that
//! layout needs a new version and a migration here.

use serde::{Deserialize, Serialize};

use super::{Progress, TrainOptions};
use crate::backend::State;
use crate::error::require;
use crate::model::{Layout, Tensor, file, parameters};
use crate::{Config, Error, Model, Result};

const VERSION: u64 = 3;
const KEY: &str = "cnp_checkpoint";
const VECTORS: [&str; 5] = ["kept", "average", "parameters", "first_moment", "second_moment"];

#[derive(Serialize, Deserialize)]
struct Header {
    config: Config,
    encoder: Vec<usize>,
    decoder: Vec<usize>,
    options: TrainOptions,
    progress: Progress,
    corrections: [f32; 2],
}

/// A saved training run, from [`Trainer::checkpoint`](super::Trainer::checkpoint).
#[derive(Debug, Clone, PartialEq)]
pub struct Checkpoint {
    pub(super) kept: Model,
    pub(super) average: Vec<f32>,
    pub(super) state: State,
    pub(super) options: TrainOptions,
    pub(super) progress: Progress,
}

impl Checkpoint {
    /// Returns the run's best model so far.
    pub fn model(&self) -> &Model {
        &self.kept
    }

    /// Returns the number of steps done.
    pub fn step(&self) -> u64 {
        self.progress.step
    }

    /// Returns the run's settings.
    pub fn options(&self) -> &TrainOptions {
        &self.options
    }

    /// Returns the contents of a checkpoint file, which [`from_bytes`](Self::from_bytes) reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (config, State { parameters: current, moments, corrections }) = (self.kept.config(), &self.state);
        let header = Header {
            config: config.clone(),
            encoder: config.encoder.clone(),
            decoder: config.decoder.clone(),
            options: self.options.clone(),
            progress: self.progress.clone(),
            corrections: *corrections,
        };
        let vectors = [parameters(&self.kept), &self.average, current, &moments[0], &moments[1]];
        let tensor = |(name, values): (&str, &[f32])| Tensor {
            name: name.into(),
            shape: vec![values.len()],
            values: values.to_vec(),
        };
        file::pack(KEY, VERSION, &header, &VECTORS.into_iter().zip(vectors).map(tensor).collect::<Vec<_>>())
    }

    /// Reads the contents of a checkpoint file. It fails if they are damaged, are a model, or come from a later format.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (tensors, header) = file::unpack(bytes, KEY, VERSION)?;
        let file::Versioned {
            version,
            content: Header { config, encoder, decoder, options, progress, corrections },
        } = header.ok_or_else(|| {
            Error::File("not a checkpoint: a model can be fine-tuned, but not resumed".into())
        })?;
        let config = Config { encoder, decoder, ..config }.migrated(version);
        config.check().and(options.check()).map_err(|cause| Error::File(cause.to_string()))?;
        require!(progress.step <= options.steps, File, "the checkpoint is past the end of its own run");
        let len = Layout::of(&config).len;
        let [kept, average, parameters, first, second] =
            VECTORS.map(|name| file::values(&tensors, name, &[len]));
        let (kept, average) = (kept?, average?);
        let state = State { parameters: parameters?, moments: [first?, second?], corrections };
        Ok(Self { kept: Model::new(config, 0)?.with_parameters(&kept), average, state, options, progress })
    }
}
