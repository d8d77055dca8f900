//! The heads at outputs of +-100, where a plain `exp` overflows.

use cnp_wgpu::internal::device::backend;
use cnp_wgpu::internal::model::{Layout, file, parameters};
use cnp_wgpu::internal::reference::cases;
use cnp_wgpu::{Aggregate, Device, Model, Points, Predictor};

use crate::support::{assert_within, on_both_back_ends};

on_both_back_ends!(
    extreme_outputs_give_the_reference_loss_and_gradient,
    extreme_outputs_give_exact_predictions
);

/// Two numbers and three classes, whose decoder output is `outputs` plus `wobble` times its usual value.
fn model_giving(outputs: [f32; 7], wobble: f32) -> Model {
    let config = cases::config(Aggregate::Mean, 1, 2, &[3]);
    let mut tensors = Layout::of(&config).tensors(parameters(&cases::model(config.clone(), 0).unwrap()));
    let [.., weight, bias] = &mut tensors[..] else { unreachable!() };
    weight.values.iter_mut().for_each(|value| *value *= wobble);
    bias.values = outputs.into();
    Model::from_bytes(&file::pack(file::KEY, file::VERSION, &config, &tensors)).unwrap()
}

fn extreme_outputs_give_the_reference_loss_and_gradient(device: &Device) {
    for outputs in
        [[0.0, 1.0, 100.0, -100.0, 100.0, -100.0, 0.0], [0.0, 0.0, -6.0, 20.0, -100.0, -100.0, -99.0]]
    {
        let model = model_giving(outputs, 1.0);
        let batch = cases::batch(model.config(), &[[4, 30]], 0).unwrap();
        let errors = cases::errors(&mut *backend(device, &model).unwrap(), &model, &batch).unwrap();
        assert_within(&errors, 2e-5, &format!("{outputs:?}"));
    }
}

fn extreme_outputs_give_exact_predictions(device: &Device) {
    let model = model_giving([3.0, -2.0, 100.0, -100.0, 100.0, -100.0, 100.0], 0.0);
    let predictions = Predictor::new(device, &model).unwrap().predict(Points::default(), &[0.5]).unwrap();
    let [wide, narrow] = [0, 1].map(|output| predictions.number(0, output).unwrap());
    assert_eq!((wide.mean(), wide.sd(), narrow.mean(), narrow.sd()), (3.0, 0.1 + 0.9 * 100.0, -2.0, 0.1));
    assert_eq!(predictions.probabilities(0, 2).unwrap(), [0.5, 0.5 * (-200f64).exp(), 0.5]);
}
