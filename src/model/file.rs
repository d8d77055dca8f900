//! The model file: safetensors, with one JSON value in the metadata.

use std::collections::HashMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::config::{MAX_OUTPUTS, MAX_X_COLUMNS};
use super::{Aggregate, Column, Config, Layout, Model, Tensor};
use crate::error::require;
use crate::{Error, Result};

/// The newest format version of a model file.
pub const VERSION: u64 = 3;
/// The key under which a model file's metadata holds its JSON.
pub const KEY: &str = "cnp";
/// The name of the note that says what was assumed of a model whose file has no metadata.
pub const ASSUMED: &str = "assumed";

/// A file's metadata, with the format version that it was written in.
#[derive(Serialize)]
pub(crate) struct Versioned<T> {
    pub version: u64,
    #[serde(flatten)]
    pub content: T,
}

/// Returns a safetensors file of `tensors`, with `content` and its format version as JSON under `key`.
pub fn pack(key: &str, version: u64, content: &impl Serialize, tensors: &[Tensor]) -> Vec<u8> {
    let json = serde_json::to_string(&Versioned { version, content }).expect("metadata has only text keys");
    let bytes: Vec<Vec<u8>> =
        tensors.iter().map(|tensor| tensor.values.iter().flat_map(|v| v.to_le_bytes()).collect()).collect();
    let views = tensors.iter().zip(&bytes).map(|(tensor, bytes)| {
        (
            &tensor.name,
            TensorView::new(Dtype::F32, tensor.shape.clone(), bytes).expect("values fill the shape"),
        )
    });
    safetensors::serialize(views, Some(HashMap::from([(key.to_owned(), json)]))).expect("the header is small")
}

/// Returns the tensors of a file, and what [`pack`] put under `key`, if anything. It refuses a version newer than
/// `known`. Nothing is allocated for a tensor until its bytes are known to be there.
pub(crate) fn unpack<'a, T: DeserializeOwned>(
    bytes: &'a [u8],
    key: &str,
    known: u64,
) -> Result<(SafeTensors<'a>, Option<Versioned<T>>)> {
    #[derive(Deserialize)]
    struct Version {
        version: u64,
    }
    let foreign = |cause| Error::File(format!("not a safetensors file, or cut off ({cause})"));
    let damaged = |cause| Error::File(format!("the file's metadata is damaged ({cause})"));
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(foreign)?;
    let tensors = SafeTensors::deserialize(bytes).map_err(foreign)?;
    let Some(json) = header.metadata().as_ref().and_then(|metadata| metadata.get(key)) else {
        return Ok((tensors, None));
    };
    let found = serde_json::from_str::<Version>(json).map_err(damaged)?.version;
    if found > known {
        return Err(Error::NewerFormat { found, known });
    }
    Ok((tensors, Some(Versioned { version: found, content: serde_json::from_str(json).map_err(damaged)? })))
}

/// Returns a tensor's values as f32. Fails unless the tensor has this shape and is finite.
pub(crate) fn values(file: &SafeTensors, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
    let tensor = file.tensor(name).map_err(|_| Error::File(format!("the tensor {name:?} is missing")))?;
    let (found, kind) = (tensor.shape(), tensor.dtype());
    require!(found == shape, File, "the tensor {name:?} has shape {found:?} where {shape:?} is needed");
    let values: Vec<f32> = match (kind, tensor.data()) {
        (Dtype::F32, data) => data.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
        (Dtype::F64, data) => {
            data.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes) as f32).collect()
        }
        (Dtype::F16, data) => {
            data.as_chunks().0.iter().map(|&bytes| half::f16::from_le_bytes(bytes).into()).collect()
        }
        (Dtype::BF16, data) => {
            data.as_chunks().0.iter().map(|&bytes| half::bf16::from_le_bytes(bytes).into()).collect()
        }
        _ => return Err(Error::File(format!("the tensor {name:?} is {kind:?}: save it as float32"))),
    };
    require!(values.iter().all(|v| v.is_finite()), File, "the tensor {name:?} holds NaN or infinity");
    Ok(values)
}

pub(super) fn write(model: &Model) -> Vec<u8> {
    pack(KEY, VERSION, &model.config, &Layout::of(&model.config).tensors(&model.parameters))
}

pub(super) fn read(bytes: &[u8]) -> Result<Model> {
    let (file, config) = unpack::<Config>(bytes, KEY, VERSION)?;
    let has_encoder = config.as_ref().is_none_or(|saved| saved.content.aggregate != Aggregate::Neighbours);
    let encoder = if has_encoder { layers(&file, "encoder")? } else { Vec::new() };
    let decoder = layers(&file, "decoder")?;
    let mut config = config
        .map_or_else(|| assume(&encoder, &decoder), |saved| Ok(saved.content.migrated(saved.version)))?;
    config.encoder = encoder.iter().map(|layer| layer.outputs).collect();
    config.decoder = decoder[..decoder.len() - 1].iter().map(|layer| layer.outputs).collect();
    config.check().map_err(|cause| Error::File(cause.to_string()))?;

    let layout = Layout::of(&config);
    let places = layout.places();
    let stored = encoder
        .iter()
        .chain(&decoder)
        .flat_map(|layer| [".weight", ".bias"].map(|end| layer.name.clone() + end));
    let aggregate_names = places.iter().skip(2 * (encoder.len() + decoder.len())).map(|place| {
        let stored = file.names().into_iter().filter(|name| unwrapped(name) == place.name).min();
        stored.unwrap_or(&place.name).to_owned()
    });
    let names: Vec<String> = stored.chain(aggregate_names).collect();
    if let Some(extra) =
        file.names().into_iter().filter(|name| !names.iter().any(|known| known == name)).min()
    {
        return Err(Error::File(format!(
            "the tensor {extra:?} is no part of a CNP of linear layers and ReLU"
        )));
    }
    let tensors = places.iter().zip(&names).map(|(place, name)| values(&file, name, &place.shape));
    let tensors = tensors.collect::<Result<Vec<_>>>()?;
    let mut parameters = vec![0.0; layout.len];
    for (place, values) in places.iter().zip(tensors) {
        place.positions().zip(values).for_each(|(position, value)| parameters[position] = value);
    }
    Ok(Model { config, parameters: parameters.into() })
}

/// Returns a tensor's name without the parts that `torch.compile` and `DataParallel` add to it.
fn unwrapped(name: &str) -> String {
    name.split('.').filter(|part| !matches!(*part, "_orig_mod" | "module")).collect::<Vec<_>>().join(".")
}

struct StoredLayer {
    name: String,
    inputs: usize,
    outputs: usize,
}

/// Returns the layers `<network>.<i>` in numeric order of i. Fails if there are none.
fn layers(file: &SafeTensors, network: &str) -> Result<Vec<StoredLayer>> {
    let index = |name: &str| unwrapped(name).strip_prefix(network)?.strip_prefix('.')?.parse::<u64>().ok();
    let mut layers = Vec::new();
    for (name, tensor) in file.iter() {
        let Some(stem) = name.strip_suffix(".weight").filter(|stem| index(stem).is_some()) else { continue };
        let &[outputs, inputs] = tensor.shape() else {
            return Err(Error::File(format!("the tensor {name:?} is not a linear layer's [out, in] matrix")));
        };
        layers.push(StoredLayer { name: stem.to_owned(), inputs, outputs });
    }
    require!(!layers.is_empty(), File, "not a CNP model: it has no tensor \"{network}.0.weight\"");
    layers.sort_by_key(|layer| index(&layer.name));
    Ok(layers)
}

/// Infers the configuration of a state dict that has no metadata from the shapes of its layers.
fn assume(encoder: &[StoredLayer], decoder: &[StoredLayer]) -> Result<Config> {
    let (representation, outputs) = (encoder[encoder.len() - 1].outputs, decoder[decoder.len() - 1].outputs);
    let (x, y) = (decoder[0].inputs.saturating_sub(representation), outputs / 2);
    require!(
        (1..=MAX_X_COLUMNS).contains(&x) && (1..=MAX_OUTPUTS).contains(&y) && encoder[0].inputs == x + y,
        File,
        "the layers do not form a CNP: the encoder must take [x, y], and the decoder take [r, x] and give a mean and \
         a raw sigma for each y"
    );
    let columns = |stem: &str, count| match count {
        1 => vec![Column::new(stem)],
        _ => (1..=count).map(|number| Column::new(format!("{stem}{number}"))).collect(),
    };
    let mut config = Config { presence: false, ..Config::new(columns("x", x), columns("y", y)) };
    let names: Vec<&str> = config.x.iter().chain(&config.y).map(|column| column.name.as_str()).collect();
    let assumed =
        format!("sizes from the tensors' shapes, floor 0.1, no scaling, columns {}", names.join(", "));
    config.notes.insert(ASSUMED.into(), assumed);
    Ok(config)
}
