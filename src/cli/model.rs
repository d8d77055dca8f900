//! Loads the model that a command's MODEL argument names.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cnp_wgpu::Model;

use super::messages::note;

/// The largest file that is read. The checkpoint of the largest model that the library takes is smaller.
const MAX_FILE_BYTES: u64 = 512 << 20;

/// Returns the model in the file at `path` or, where there is no such file, the built-in one of that name.
pub fn load(path: &Path) -> Result<Model> {
    if !path.is_file() {
        if let Some(name) = Model::built_in_names().find(|name| path == Path::new(name)) {
            return Ok(Model::built_in(name)?);
        }
        let built_in = Model::built_in_names().collect::<Vec<_>>().join(", ");
        if !path.exists() {
            let message =
                format!("there is no model file {}; the built-in models are {built_in}", path.display());
            bail!(std::io::Error::new(std::io::ErrorKind::NotFound, message));
        }
    }
    let model =
        read(path, Model::from_bytes).with_context(|| format!("cannot load the model {}", path.display()))?;
    if let Some(assumed) = model.config().notes.get("assumed") {
        note(format_args!("{} has no metadata; assuming {assumed}", path.display()));
    }
    Ok(model)
}

/// Reads a model or a checkpoint.
pub fn read<T>(path: &Path, parse: fn(&[u8]) -> cnp_wgpu::Result<T>) -> Result<T> {
    let file = std::fs::metadata(path)?;
    ensure!(file.is_file(), "it is not a file");
    ensure!(file.len() <= MAX_FILE_BYTES, "it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
    Ok(parse(&std::fs::read(path)?)?)
}

#[derive(clap::Args)]
pub struct NeighboursArg {
    /// The most neighbours of a target, 8 to 80: fewer are faster, and more reach further into holes
    /// [default: the model's]
    #[arg(long, value_name = "N")]
    neighbours: Option<usize>,
}

impl NeighboursArg {
    /// Returns the model with the number of neighbours that the flag asks for, if it was given.
    pub fn apply(&self, model: Model) -> cnp_wgpu::Result<Model> {
        self.neighbours.map_or(Ok(model.clone()), |neighbours| model.with_neighbours(neighbours))
    }
}
