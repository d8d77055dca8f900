//! Models and series made up to exercise the kernels, and a back end's distance from the reference on them.

use super::{Reference, relative_error, widen};
use crate::backend::{Backend, Step};
use crate::batch::{Batch, Packer};
use crate::model::neighbours::{KERNELS, SETTING_SCALE};
use crate::model::{AggregateShape, Layout, Shape, Tensor, parameters};
use crate::plan::Plan;
use crate::{Aggregate, Column, Config, Episode, Model, Random, Result};

/// Returns a small configuration with odd sizes: `x` inputs, `numbers` numeric outputs, and then a class output for
/// each count of labels in `classes`.
pub fn config(aggregate: Aggregate, x: usize, numbers: usize, classes: &[usize]) -> Config {
    let named =
        |stem: &'static str, count| (0..count).map(move |index| Column::new(format!("{stem}{index}")));
    let labels = |count: usize| (0..count).map(|label| label.to_string()).collect();
    let classes =
        classes.iter().enumerate().map(|(index, &count)| Column::classes(format!("c{index}"), labels(count)));
    let columns = Config::new(named("x", x).collect(), named("y", numbers).chain(classes).collect());
    let neighbours = if aggregate == Aggregate::Neighbours { 13 } else { columns.neighbours };
    Config { aggregate, slots: 16, neighbours, encoder: vec![7, 13, 9], decoder: vec![11, 6], ..columns }
}

/// Returns a random model whose layers are scaled up until signals keep their size, so that an error in an early layer
/// shows in the output. Its sharpnesses all differ, as after training, so that mixing up their columns shows too.
pub fn model(config: Config, seed: u64) -> Result<Model> {
    let (layers, model) = (Layout::of(&config).aggregate_offset, Model::new(config, seed)?);
    let mut weights = parameters(&model).to_vec();
    weights[..layers].iter_mut().for_each(|weight| *weight *= 2.0);
    if let AggregateShape::Local(local) = Shape::of(model.config()).aggregate {
        let mut random = Random::new(seed, 1);
        let log_sharpness = weights[layers + local.centres()..].iter_mut();
        log_sharpness.for_each(|value| *value += random.uniform(-0.3, 0.0) as f32);
    }
    if model.config().aggregate == Aggregate::Neighbours {
        // With little noise a system loses most of f32's digits, and would hide a real fault among them.
        let noises = weights[layers + 3 * KERNELS..].iter_mut().take(KERNELS);
        noises.for_each(|value| *value = value.max(0.03f32.ln() / SETTING_SCALE));
    }
    Ok(model.with_parameters(&weights))
}

/// Returns the model with its raw sigmas and logits pushed to about 100 and -100 in turn, where a careless `exp`
/// overflows.
pub fn saturated(model: &Model) -> Model {
    let (layout, numbers) = (Layout::of(model.config()), Shape::of(model.config()).numbers.len());
    let (head, mut pushed) = (layout.decoder[layout.decoder.len() - 1], parameters(model).to_vec());
    for output in numbers..head.outputs {
        pushed[head.bias() + output] = [100.0, -100.0][output % 2];
    }
    model.with_parameters(&pushed)
}

/// Returns one random series for each `[context, targets]`. With several outputs, a fifth of the values are missing,
/// but never all of a point's.
pub fn episodes(config: &Config, sizes: &[[usize; 2]], seed: u64) -> Vec<Episode> {
    let mut random = Random::new(seed, 0);
    let mut point = |level: f64| {
        let x: Vec<f64> = config.x.iter().map(|_| random.uniform(-2.0, 2.0)).collect();
        let kept = random.integer(0, config.y.len() - 1);
        let y = config.y.iter().enumerate().map(|(output, column)| match column.labels.len() {
            _ if output != kept && random.chance(0.2) => f64::NAN,
            0 => level + (2.0 * x[0] + output as f64).sin() + 0.3 * random.normal(),
            labels => random.integer(0, labels - 1) as f64,
        });
        (y.collect::<Vec<f64>>(), x)
    };
    let series = sizes.iter().enumerate().map(|(index, &[context, targets])| {
        let mut episode = Episode::default();
        for row in 0..context + targets {
            let (y, x) = point((index as f64).cos());
            if row < context { episode.push_context(&x, &y) } else { episode.push_target(&x, &y) }
        }
        episode
    });
    series.collect()
}

/// Returns the built-in `general` with this many x columns.
pub fn general(columns: usize) -> Result<Model> {
    let names = Vec::from_iter((0..columns).map(|column| format!("x{column}")));
    Model::general().with_columns(&Vec::from_iter(names.iter().map(String::as_str)), &["y"])
}

/// Returns a smooth field with almost no noise, which is the hardest case for f32. `counts` and `on_grids` say for the
/// context and for the targets how many points there are, and whether they lie on a grid or at random.
pub fn smooth_field(columns: usize, counts: [usize; 2], on_grids: [bool; 2], seed: u64) -> Episode {
    let (mut random, mut episode) = (Random::new(seed, 0), Episode::default());
    for (part, (count, on_grid)) in counts.into_iter().zip(on_grids).enumerate() {
        let side = ((count as f64).powf(1.0 / columns as f64) - 1e-9).ceil().max(1.0);
        for point in 0..count {
            let node =
                |column: usize| ((point as f64 / side.powi(column as i32)).floor() % side + 0.5) / side;
            let x = Vec::from_iter(
                (0..columns).map(|column| if on_grid { node(column) } else { random.uniform(0.0, 1.0) }),
            );
            let waves = x.iter().zip(1..).map(|(x, column)| (7.0 * x / f64::from(column) + x * x).sin());
            let y = [waves.sum::<f64>() + x[0] * x[columns - 1] + 1e-3 * random.normal()];
            if part == 0 { episode.push_context(&x, &y) } else { episode.push_target(&x, &y) }
        }
    }
    episode
}

/// Returns random [`episodes`] packed as one batch.
pub fn batch(config: &Config, sizes: &[[usize; 2]], seed: u64) -> Result<Batch> {
    Packer::new(config).episodes(&episodes(config, sizes, seed))
}

/// Returns a back end's output rows without their padding, as the reference gives them.
pub fn unpadded(config: &Config, outputs: &[f32]) -> Vec<f64> {
    let columns = Shape::of(config).decoder_outputs();
    outputs
        .chunks(Plan::new(config).outputs.stride)
        .flat_map(|row| &row[..columns])
        .map(|&value| value.into())
        .collect()
}

/// Converts a back end's summed gradient to what the reference gives: the mean loss, and its gradient by tensor.
pub fn mean_gradient(config: &Config, summed: &[f32]) -> (f64, Vec<Tensor<f64>>) {
    let layout = Layout::of(config);
    let count = f64::from(summed[layout.len + 1]).max(1.0);
    let mut tensors = widen(&layout.tensors(summed));
    tensors.iter_mut().flat_map(|tensor| &mut tensor.values).for_each(|value| *value /= count);
    (f64::from(summed[layout.len]) / count, tensors)
}

/// Returns the [`relative_error`] that a back end is allowed. The local mean's variances are differences of f32 sums,
/// which costs a digit. So do the neighbours' solves.
pub fn tolerance(config: &Config) -> f64 {
    match config.aggregate {
        Aggregate::Mean => 2e-5,
        Aggregate::Local | Aggregate::Neighbours => 5e-4,
    }
}

/// The name of each quantity that was compared, with its error.
pub type Errors = Vec<(String, f64)>;

/// Returns the back end's errors in the outputs, the loss and each tensor's gradient.
pub fn errors(backend: &mut dyn Backend, model: &Model, batch: &Batch) -> Result<Errors> {
    let (config, reference) = (model.config(), Reference::new(model));
    let outputs = relative_error(&unpadded(config, &backend.predict(batch)?), &reference.predict(batch));
    let summed = backend.gradient(batch)?;
    let ((loss, found), (true_loss, expected)) = (mean_gradient(config, &summed), reference.gradient(batch));
    let mut errors =
        vec![("outputs".into(), outputs), ("loss".into(), relative_error(&[loss], &[true_loss]))];
    errors.push((
        "gradient of the padding".into(),
        if padding_is_zero(config, summed) { 0.0 } else { f64::INFINITY },
    ));
    let tensors = found.iter().zip(&expected);
    errors.extend(
        tensors.map(|(a, b)| (format!("gradient of {}", a.name), relative_error(&a.values, &b.values))),
    );
    Ok(errors)
}

/// Returns whether the padding has no gradient. If it had one, it would learn weights that the model file does not
/// hold.
fn padding_is_zero(config: &Config, mut summed: Vec<f32>) -> bool {
    let layout = Layout::of(config);
    layout.places().iter().flat_map(|place| place.positions()).for_each(|position| summed[position] = 0.0);
    summed[..layout.len].iter().all(|&value| value == 0.0)
}

/// Takes the steps, and returns the errors in their losses and in how far the weights moved. Adam divides by a
/// gradient's size, which magnifies rounding in the smallest ones, so the movement is compared as a whole.
pub fn training_errors(backend: &mut dyn Backend, model: &Model, steps: &[Step]) -> Result<Errors> {
    backend.train(steps)?;
    Ok(errors_after(model, steps, &backend.losses()?, &backend.state()?.parameters))
}

/// Returns the [`training_errors`] of steps that were taken elsewhere, given their losses and the final weights.
pub fn errors_after(model: &Model, steps: &[Step], losses: &[f32], trained: &[f32]) -> Errors {
    let mut reference = Reference::new(model);
    let start = reference.tensors.clone();
    let step = |step: &Step| reference.step(&step.batch, step.rate.into(), step.clip.map(f64::from));
    let expected: Vec<f64> = steps.iter().map(step).collect();
    let losses: Vec<f64> = losses.iter().map(|&loss| loss.into()).collect();
    let trained = widen(&Layout::of(model.config()).tensors(trained));
    let distance = |from: &[Tensor<f64>]| {
        let pairs = from.iter().zip(&reference.tensors).flat_map(|(a, b)| a.values.iter().zip(&b.values));
        pairs.map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
    };
    let movement = distance(&trained) / distance(&start);
    let movement = if movement.is_nan() { f64::INFINITY } else { movement };
    vec![("losses".into(), relative_error(&losses, &expected)), ("weights".into(), movement)]
}
