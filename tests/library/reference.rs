//! The reference's gradients against finite differences.

use cnp_wgpu::internal::reference::{Reference, cases, relative_error};
use cnp_wgpu::{Aggregate, Config, Scaling};

fn check(config: Config) {
    let batch = cases::batch(&config, &[[5, 3], [0, 2], [1, 2]], 1).unwrap();
    let mut reference = Reference::new(&cases::model(config, 2).unwrap());
    for (index, tensor) in reference.gradient(&batch).1.into_iter().enumerate() {
        // A step this small crosses no ReLU's kink with these seeds.
        const STEP: f64 = 1e-6;
        let places: Vec<usize> = (0..tensor.values.len()).step_by(tensor.values.len() / 12 + 1).collect();
        let mut loss_at = |place: usize, shift: f64| {
            let start = reference.tensors[index].values[place];
            reference.tensors[index].values[place] = start + shift;
            let loss = reference.gradient(&batch).0;
            reference.tensors[index].values[place] = start;
            loss
        };
        let slopes: Vec<f64> =
            places.iter().map(|&at| (loss_at(at, STEP) - loss_at(at, -STEP)) / (2.0 * STEP)).collect();
        let analytic: Vec<f64> = places.iter().map(|&at| tensor.values[at]).collect();
        assert!(analytic.iter().any(|&slope| slope != 0.0), "{} has no gradient", tensor.name);
        let error = relative_error(&analytic, &slopes);
        assert!(error < 1e-5, "{}: {error}", tensor.name);
    }
}

#[test]
fn plain_mean() {
    check(cases::config(Aggregate::Mean, 2, 2, &[3]));
}

#[test]
fn local_mean() {
    check(cases::config(Aggregate::Local, 1, 1, &[]));
    let mut mixed = cases::config(Aggregate::Local, 2, 2, &[3]);
    mixed.scaling = Scaling::Centred;
    check(mixed);
}

#[test]
fn neighbours() {
    for (scaling, mixture) in [(Scaling::Fixed, 1), (Scaling::Context, 2)] {
        let mut config = cases::config(Aggregate::Neighbours, 2, 2, &[]);
        (config.scaling, config.mixture) = (scaling, mixture);
        check(config);
    }
}

#[test]
fn mixture() {
    let mut config = cases::config(Aggregate::Mean, 1, 2, &[3]);
    config.mixture = 3;
    check(config);
}

#[test]
fn a_comparison_fails_on_nan_and_on_a_wrong_length() {
    assert_eq!(relative_error(&[1.0, f64::NAN], &[1.0, 2.0]), f64::INFINITY);
    assert_eq!(relative_error(&[1.0], &[1.0, 2.0]), f64::INFINITY);
    assert_eq!(relative_error(&[1.0, 3.0], &[1.0, 2.0]), 0.5);
}
