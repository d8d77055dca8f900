//! Compares whole predictions, and the work that `embed` records, with the reference. The tests and the self-test use
//! it.

use wgpu::{Buffer, BufferSlice, CommandEncoder};

use super::cases::{self, Errors};
use super::{Reference, relative_error};
use crate::backend::Step;
use crate::batch::Packer;
use crate::embed::{MISSING, Network, Options, Readback};
use crate::gpu::{Gpu, examples};
use crate::model::{Layout, padded, parameters};
use crate::neighbours::Index;
use crate::neighbours::links::{self, Linking};
use crate::{
    Aggregate, Config, Device, Episode, Error, Model, Points, Predictions, Predictor, Query, Result,
};

/// Returns points as `embed` takes them in a buffer: each point's x and then its y, with [`MISSING`] for NaN.
pub fn rows(config: &Config, points: Points) -> Vec<f32> {
    let points = points.x.chunks(config.x.len()).zip(points.y.chunks(config.y.len()));
    let values = points.flat_map(|(x, y)| x.iter().chain(y));
    values.map(|&value| if value.is_nan() { MISSING } else { value as f32 }).collect()
}

/// Submits the encoder, waits, and returns the floats in the slice.
pub fn finish(gpu: &Gpu, mut encoder: CommandEncoder, slice: BufferSlice) -> Result<Vec<f32>> {
    let mut readback = Readback::new(&gpu.device, slice.size() as usize / 4);
    readback.request(&mut encoder, slice)?;
    gpu.queue.submit([encoder.finish()]);
    // Another thread's wait may be the one that runs the callback, a moment after ours has returned.
    for _ in 0..1000 {
        gpu.wait(None)?;
        if let Some(floats) = readback.take()? {
            return Ok(floats);
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    Err(Error::Gpu("it finished its work and sent no results".into()))
}

/// Returns the reference's results for a query, laid out as `embed` writes them.
pub fn results(model: &Model, query: Query) -> Result<Vec<f64>> {
    Ok(flattened(model.config(), &predictions(model, query)?))
}

/// Returns the reference's predictions, in the data's units.
fn predictions(model: &Model, Query { context, at }: Query) -> Result<Predictions> {
    let (packer, reference) = (Packer::new(model.config()), Reference::new(model));
    let (config, width) = (model.config(), packer.shape.decoder_outputs());
    let pad = |row: &[f64]| {
        (0..padded(width)).map(|index| *row.get(index).unwrap_or(&0.0) as f32).collect::<Vec<_>>()
    };
    let mut predictions = Predictions::with_capacity(&packer, 0);
    if config.aggregate != Aggregate::Neighbours {
        let (frame, mut batch) = (packer.frame(context)?, packer.empty());
        packer.push(&mut batch, &frame, context, at);
        predictions.push(
            &packer,
            &frame,
            &reference.predict(&batch).chunks(width).flat_map(pad).collect::<Vec<_>>(),
        );
        return Ok(predictions);
    }
    predictions.append(at.len() / config.x.len());
    for output in 0..config.y.len() {
        let settings = &parameters(model)[Layout::of(config).aggregate_offset..];
        let (index, mut batch) = (Index::new(config, context, output, Some(settings)), packer.empty());
        index.push_with(&mut batch, true, &index.places(at), Linking::All, |place| {
            super::neighbours::search(&index, place)
        });
        let (heads, rows) = (reference.predict(&batch), batch.targets.chunks(batch.strides.targets));
        let outputs = heads.chunks(width).zip(rows).flat_map(|(head, row)| {
            [&pad(head)[..], &links::frame(index.shape, &batch.anchors, row)].concat()
        });
        predictions.set(0, &index, config.floor, &outputs.collect::<Vec<_>>(), &[]);
    }
    Ok(predictions)
}

/// Returns a device's error on each episode, by some `measure`, through `encode` and `decode`. The back end searches
/// for any neighbours itself.
pub fn decoding_errors(
    device: &Device,
    model: &Model,
    episodes: &[Episode],
    measure: fn(&[f64], &[f64]) -> f64,
) -> Result<Errors> {
    let mut predictor = Predictor::new(device, model)?;
    let errors = episodes.iter().enumerate().map(|(series, episode)| {
        let context = predictor.encode(episode.context())?;
        let found = flattened(model.config(), &predictor.decode(&context, episode.targets().x)?);
        Ok((format!("results of series {series}"), measure(&found, &results(model, episode.query())?)))
    });
    errors.collect()
}

/// Returns for each target and output in turn a number's mean and sd, or a class's probabilities.
fn flattened(config: &Config, predictions: &Predictions) -> Vec<f64> {
    let mut results = Vec::new();
    for target in 0..predictions.len() {
        for output in 0..config.y.len() {
            results.extend(
                predictions.number(target, output).iter().flat_map(|number| [number.mean(), number.sd()]),
            );
            results.extend(predictions.probabilities(target, output).unwrap_or_default());
        }
    }
    results
}

fn widened(results: &[f32]) -> Vec<f64> {
    results.iter().map(|&value| if value == MISSING { f64::NAN } else { value.into() }).collect()
}

/// Returns the [`relative_error`] of results that were read from a buffer.
pub fn error(found: &[f32], expected: &[f64]) -> f64 {
    error_where_known(&widened(found), expected)
}

/// Returns the [`relative_error`] over the results that are not NaN. It is infinite if the lists disagree on which
/// those are.
pub fn error_where_known(found: &[f64], expected: &[f64]) -> f64 {
    let pairs = found.iter().zip(expected).filter(|(found, expected)| !(found.is_nan() && expected.is_nan()));
    let (known, known_expected): (Vec<f64>, Vec<f64>) = pairs.unzip();
    if found.len() == expected.len() { relative_error(&known, &known_expected) } else { f64::INFINITY }
}

/// Work that is recorded and yet to be submitted, with the way to measure its results.
pub struct Recorded {
    pub encoder: CommandEncoder,
    pub results: Buffer,
    pub measure: Measure,
}

/// A function from the floats of a results buffer to their errors.
pub type Measure = Box<dyn FnOnce(&[f32]) -> Errors>;

impl Recorded {
    /// Submits the work, waits for it, and returns its errors.
    pub fn errors(self, gpu: &Gpu) -> Result<Errors> {
        Ok((self.measure)(&finish(gpu, self.encoder, self.results.slice(..))?))
    }
}

/// Runs a recorded [`prediction`], and returns its errors.
pub fn prediction_errors(
    gpu: &Gpu,
    model: &Model,
    chunk_rows: usize,
    episodes: &[Episode],
) -> Result<Errors> {
    prediction(&gpu.device, model, chunk_rows, episodes, error_where_known)?.errors(gpu)
}

/// Runs a recorded [`training`], and returns its errors.
pub fn training_errors(gpu: &Gpu, model: &Model, sizes: &[[usize; 2]], count: u64) -> Result<Errors> {
    training(&gpu.device, model, sizes, count)?.errors(gpu)
}

/// Records the prediction of each episode in turn, all in one encoder. A pooling model reuses one context for them.
pub fn prediction(
    device: &wgpu::Device,
    model: &Model,
    chunk_rows: usize,
    episodes: &[Episode],
    error: fn(&[f64], &[f64]) -> f64,
) -> Result<Recorded> {
    let network = Network::with_options(device, model, &Options { chunk_rows, ..Options::default() })?;
    let expected =
        episodes.iter().map(|episode| results(model, episode.query())).collect::<Result<Vec<_>>>()?;
    let found = examples::buffer(device, &vec![f32::NAN; expected.iter().map(Vec::len).sum()]);
    let (mut context, mut encoder, mut done) =
        (network.context(), device.create_command_encoder(&Default::default()), 0);
    for (episode, expected) in episodes.iter().zip(&expected) {
        let at: Vec<f32> = episode.targets().x.iter().map(|&x| x as f32).collect();
        let [points, at] =
            [rows(model.config(), episode.context()), at].map(|rows| examples::buffer(device, &rows));
        if model.config().aggregate == Aggregate::Neighbours {
            context = network.context_from(episode.context())?;
        } else {
            network.encode(&mut encoder, &context, points.slice(..))?;
        }
        network.decode(&mut encoder, &context, at.slice(..), found.slice(done..))?;
        done += 4 * expected.len() as u64;
    }
    let measure = move |found: &[f32]| {
        let mut found = widened(found).into_iter();
        let errors = expected.iter().enumerate().map(|(series, expected)| {
            (
                format!("results of series {series}"),
                error(&Vec::from_iter(found.by_ref().take(expected.len())), expected),
            )
        });
        errors.collect()
    };
    Ok(Recorded { encoder, results: found, measure: Box::new(measure) })
}

/// Records `count` training steps on series of these sizes, each at a different rate, all in one encoder.
pub fn training(device: &wgpu::Device, model: &Model, sizes: &[[usize; 2]], count: u64) -> Result<Recorded> {
    let (config, network, clip) = (model.config(), Network::new(device, model)?, Some(0.5));
    let training = network.training(sizes, clip)?;
    let found = examples::buffer(device, &vec![f32::NAN; count as usize + parameters(model).len()]);
    let (mut encoder, mut steps) = (device.create_command_encoder(&Default::default()), Vec::new());
    for step in 0..count {
        let (episodes, rate) = (cases::episodes(config, sizes, step), 1e-3 * (1 + step) as f32);
        let [context, targets] = [Episode::context, Episode::targets].map(|part| {
            let floats: Vec<f32> = episodes.iter().flat_map(|episode| rows(config, part(episode))).collect();
            examples::buffer(device, &floats)
        });
        training.step(&mut encoder, context.slice(..), targets.slice(..), rate)?;
        encoder.copy_buffer_to_buffer(
            training.loss().buffer(),
            training.loss().offset(),
            &found,
            4 * step,
            4,
        );
        steps.push(Step { batch: Packer::new(config).episodes(&episodes)?, rate, clip });
    }
    encoder.copy_buffer_to_buffer(network.weights().buffer(), 0, &found, 4 * count, network.weights().size());
    let model = model.clone();
    let measure = move |found: &[f32]| {
        let (losses, weights) = found.split_at(count as usize);
        cases::errors_after(&model, &steps, losses, weights)
    };
    Ok(Recorded { encoder, results: found, measure: Box::new(measure) })
}
