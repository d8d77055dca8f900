//! Both back ends and the reference against PyTorch in f64. `scripts/pytorch/golden.py` made the expected values.

use approx::abs_diff_eq;
use cnp_wgpu::internal::backend::Step;
use cnp_wgpu::internal::batch::{Batch, Packer};
use cnp_wgpu::internal::device::backend;
use cnp_wgpu::internal::model::{Layout, Tensor};
use cnp_wgpu::internal::reference::cases::tolerance;
use cnp_wgpu::internal::reference::cases::{self, Errors};
use cnp_wgpu::internal::reference::{Reference, relative_error, widen};
use cnp_wgpu::{Device, Episode, Model, Normal, Points, Predictions, Predictor};
use safetensors::{Dtype, SafeTensors};

use crate::support::{assert_within, on_both_back_ends};

on_both_back_ends!(
    outputs_and_gradients,
    ten_steps_of_adam,
    predictions_in_the_data_s_units,
    a_bare_state_dict,
    a_bare_state_dict_on_300_000_points,
);

const CASES: [&str; 7] =
    ["mean", "mean-classes", "mean-mixed", "mean-no-presence", "local", "local-classes", "local-mixed"];
/// The reference is given f32 inputs, where PyTorch standardised them in f64.
const REFERENCE_TOLERANCE: f64 = 1e-5;
/// Of the distance that the weights moved. Adam divides by a gradient's own size, which magnifies rounding.
const MOVEMENT_TOLERANCE: f64 = 2e-3;
/// The bare model's targets repeat after this many, so that a small file holds the answer for each.
const PERIOD: f64 = 997.0;

struct Golden {
    name: &'static str,
    model: Model,
    expected: Vec<u8>,
}

impl Golden {
    fn open(name: &'static str) -> Self {
        let read = |kind| std::fs::read(format!("tests/golden/{name}{kind}.safetensors")).unwrap();
        Self { name, model: Model::from_bytes(&read("")).unwrap(), expected: read(".expected") }
    }

    fn values(&self, name: &str) -> Vec<f64> {
        let tensor = SafeTensors::deserialize(&self.expected).unwrap().tensor(name).unwrap();
        match tensor.dtype() {
            Dtype::F32 => tensor.data().as_chunks().0.iter().map(|&b| f32::from_le_bytes(b).into()).collect(),
            _ => tensor.data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect(),
        }
    }

    fn episodes(&self) -> Vec<Episode> {
        let episode = |index| {
            let [x, y, at, truth] =
                ["x", "y", "at", "truth"].map(|part| self.values(&format!("series.{index}.{part}")));
            let mut episode = Episode::default();
            episode.push_context(&x, &y);
            episode.push_target(&at, &truth);
            episode
        };
        (0..5).map(episode).collect()
    }

    fn batch(&self) -> Batch {
        Packer::new(self.model.config()).episodes(&self.episodes()).unwrap()
    }

    fn steps(&self) -> Vec<Step> {
        let (rate, clip) = (self.values("rate")[0] as f32, self.values("clip").pop().map(|clip| clip as f32));
        vec![Step { batch: self.batch(), rate, clip }; 10]
    }

    fn gradient_errors(&self, outputs: &[f64], (loss, gradient): (f64, Vec<Tensor<f64>>)) -> Errors {
        let tensors = gradient.iter().map(|tensor| (format!("gradient.{}", tensor.name), &tensor.values[..]));
        let found = tensors.chain([("outputs".into(), outputs)]);
        let errors = found.map(|(name, values)| (relative_error(values, &self.values(&name)), name));
        let loss = ("loss".into(), relative_error(&[loss], &self.values("losses")[..1]));
        errors.map(|(error, name)| (name, error)).chain([loss]).collect()
    }

    fn check_training(&self, losses: &[f64], trained: &[Tensor<f64>], tolerance: f64) {
        let distance = |tensors: &[Tensor<f64>]| {
            let pairs =
                tensors.iter().flat_map(|t| t.values.iter().zip(self.values(&format!("trained.{}", t.name))));
            pairs.map(|(found, expected)| (found - expected).powi(2)).sum::<f64>().sqrt()
        };
        let movement = distance(trained) / distance(&Reference::new(&self.model).tensors);
        assert_within(
            &vec![("losses".into(), relative_error(losses, &self.values("losses")))],
            tolerance,
            self.name,
        );
        assert_within(&vec![("weights".into(), movement)], MOVEMENT_TOLERANCE, self.name);
    }

    /// A row for each target, as in the file: the means, the sigmas, the probabilities.
    fn rows(&self, predictions: &Predictions) -> Vec<Vec<f64>> {
        let outputs = || 0..self.model.config().y.len();
        let row = |target| {
            let numbers: Vec<Normal> =
                outputs().filter_map(|output| predictions.number(target, output)).collect();
            let classes = outputs().filter_map(|output| predictions.probabilities(target, output));
            let (means, sigmas) = (numbers.iter().map(|n| n.location), numbers.iter().map(|n| n.scale));
            means.chain(sigmas).chain(classes.flatten().copied()).collect()
        };
        (0..predictions.len()).map(row).collect()
    }

    #[track_caller]
    fn assert_near<'a>(&self, rows: &[Vec<f64>], expected: impl Iterator<Item = &'a f64>) {
        let (found, expected) = (rows.concat(), Vec::from_iter(expected));
        assert_eq!(found.len(), expected.len());
        for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
            assert!(
                abs_diff_eq!(found, expected, epsilon = 1e-4),
                "{}, value {index}: {found}, not {expected}",
                self.name
            );
        }
    }
}

#[test]
fn the_reference_has_the_same_outputs_gradients_and_steps() {
    for golden in CASES.map(Golden::open) {
        let (mut reference, batch) = (Reference::new(&golden.model), golden.batch());
        let errors = golden.gradient_errors(&reference.predict(&batch), reference.gradient(&batch));
        assert_within(&errors, REFERENCE_TOLERANCE, golden.name);
        let step = |step: &Step| reference.step(&step.batch, step.rate.into(), step.clip.map(f64::from));
        let losses: Vec<f64> = golden.steps().iter().map(step).collect();
        golden.check_training(&losses, &reference.tensors, REFERENCE_TOLERANCE);
    }
}

fn outputs_and_gradients(device: &Device) {
    for golden in CASES.map(Golden::open) {
        let (config, batch) = (golden.model.config(), golden.batch());
        let mut backend = backend(device, &golden.model).unwrap();
        let outputs = cases::unpadded(config, &backend.predict(&batch).unwrap());
        let gradient = cases::mean_gradient(config, &backend.gradient(&batch).unwrap());
        assert_within(&golden.gradient_errors(&outputs, gradient), tolerance(config), golden.name);
    }
}

fn ten_steps_of_adam(device: &Device) {
    for golden in CASES.map(Golden::open) {
        let config = golden.model.config();
        let mut backend = backend(device, &golden.model).unwrap();
        backend.train(&golden.steps()).unwrap();
        let losses: Vec<f64> = backend.losses().unwrap().into_iter().map(f64::from).collect();
        let trained = widen(&Layout::of(config).tensors(&backend.state().unwrap().parameters));
        golden.check_training(&losses, &trained, tolerance(config));
    }
}

fn predictions_in_the_data_s_units(device: &Device) {
    for golden in CASES.map(Golden::open) {
        let (mut predictor, episodes) = (Predictor::new(device, &golden.model).unwrap(), golden.episodes());
        let predictions = predictor.predict_many(episodes.iter().map(Episode::query)).unwrap();
        golden.assert_near(&golden.rows(&predictions), golden.values("predictions").iter());
    }
}

/// The bare model's predictions on points from the script's formulas.
fn predict_bare(device: &Device, context: u32, targets: u32) -> (Golden, Vec<Vec<f64>>) {
    let column =
        |points, formula: fn(f64) -> f64| (0..2 * points).map(f64::from).map(formula).collect::<Vec<_>>();
    let (x, y) = (column(context, |i| 2.0 * (0.7 * i).sin()), column(context, |i| 1.0 + (1.3 * i).cos()));
    let (golden, at) = (Golden::open("bare"), column(targets, |i| 2.0 * (0.9 * (i % (2.0 * PERIOD))).cos()));
    let mut predictor = Predictor::new(device, &golden.model).unwrap();
    let rows = golden.rows(&predictor.predict(Points { x: &x, y: &y }, &at).unwrap());
    (golden, rows)
}

fn a_bare_state_dict(device: &Device) {
    let (golden, rows) = predict_bare(device, 7, 50);
    golden.assert_near(&rows, golden.values("small").iter());
    let config = golden.model.config();
    let names: Vec<&str> = config.x.iter().chain(&config.y).map(|column| column.name.as_str()).collect();
    assert_eq!(names, ["x1", "x2", "y1", "y2"]);
}

fn a_bare_state_dict_on_300_000_points(device: &Device) {
    let (golden, rows) = predict_bare(device, 300_000, 300_000);
    golden.assert_near(&rows, golden.values("large").iter().cycle().take(4 * 300_000));
}

#[test]
fn the_script_knows_the_format_version_that_is_written() {
    let script = std::fs::read_to_string("scripts/pytorch/cnp.py").unwrap();
    let known = script.lines().find_map(|line| line.strip_prefix("VERSION = ")).unwrap();
    let file = String::from_utf8_lossy(&cnp_wgpu::Model::curves().to_bytes()).into_owned();
    assert!(
        file.contains(&format!(r#"\"version\":{known},"#))
            || file.contains(&format!(r#"\"version\":{known}}}"#))
    );
}
