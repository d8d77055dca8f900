//! The blocking API: contexts, units and refusals.

use cnp_wgpu::internal::reference::{cases, relative_error};
use cnp_wgpu::{Aggregate, Config, Device, Error, Model, Normal, Points, Predictions, Predictor, Scaling};

use crate::kernels::AGGREGATES;
use crate::support::on_both_back_ends;

on_both_back_ends!(a_grown_or_merged_context_equals_a_whole_one, a_million_copies_have_the_mean_of_one);

const AT: [f64; 3] = [-1.5, 0.2, 3.0];

fn one_number(aggregate: Aggregate, scaling: Scaling) -> Config {
    let mut config = cases::config(aggregate, 1, 1, &[]);
    config.scaling = scaling;
    config
}

fn predictor(device: &Device, config: Config) -> Predictor {
    Predictor::new(device, &cases::model(config, 0).unwrap()).unwrap()
}

fn bands(predictions: &Predictions) -> Vec<f64> {
    predictions.numbers(0).flat_map(|number| [number.mean(), number.sd()]).collect()
}

fn a_grown_or_merged_context_equals_a_whole_one(device: &Device) {
    for aggregate in AGGREGATES {
        let mut predictor = predictor(device, one_number(aggregate, Scaling::Fixed));
        let episode = cases::episodes(predictor.model().config(), &[[1500, 0]], 1).remove(0);
        let Points { x, y } = episode.context();
        let mut context = predictor.encode(Points::default()).unwrap();
        let prior = bands(&predictor.predict(Points::default(), &AT).unwrap());
        assert_eq!(bands(&predictor.decode(&context, &AT).unwrap()), prior);

        predictor.extend(&mut context, Points { x: &x[..1], y: &y[..1] }).unwrap();
        context.merge(&predictor.encode(Points { x: &x[1..], y: &y[1..] }).unwrap()).unwrap();
        let whole = bands(&predictor.predict(episode.context(), &AT).unwrap());
        assert_eq!(context.len(), 1500);
        assert!(relative_error(&bands(&predictor.decode(&context, &AT).unwrap()), &whole) < 1e-5);
        assert!(relative_error(&prior, &whole) > 1e-3);
    }
}

fn a_million_copies_have_the_mean_of_one(device: &Device) {
    let mut predictor = predictor(device, one_number(Aggregate::Mean, Scaling::Fixed));
    let [one, million] = [1, 1_000_000].map(|count| {
        bands(&predictor.predict(Points { x: &vec![0.3; count], y: &vec![-0.7; count] }, &AT).unwrap())
    });
    assert!(relative_error(&million, &one) < 1e-5);
}

#[test]
fn a_context_that_sets_the_scaling_refuses_to_grow() {
    for scaling in [Scaling::Centred, Scaling::Context] {
        let mut predictor = predictor(&Device::cpu(), one_number(Aggregate::Mean, scaling));
        let points = Points { x: &[0.0], y: &[1.0] };
        let mut context = predictor.encode(points).unwrap();
        assert_eq!(predictor.extend(&mut context, points), Err(Error::CannotGrow));
    }
}

#[test]
fn a_context_of_another_model_is_refused() {
    let config = one_number(Aggregate::Mean, Scaling::Fixed);
    let context = predictor(&Device::cpu(), config.clone()).encode(Points::default()).unwrap();
    let mut other = Predictor::new(&Device::cpu(), &Model::new(config, 9).unwrap()).unwrap();
    assert!(matches!(other.decode(&context, &AT), Err(Error::Input(_))));
}

#[test]
fn context_scaling_makes_units_cancel() {
    let mut predictor = predictor(&Device::cpu(), one_number(Aggregate::Local, Scaling::Context));
    let (x, y) = ([0.0, 0.5, 1.25, 2.0], [1.0, -0.5, 0.25, 2.0]);
    let plain = bands(&predictor.predict(Points { x: &x, y: &y }, &AT).unwrap());
    for (centre, spread) in [(1e9, 1.0 / 256.0), (0.0, 1e-9), (-5e150, 1e150)] {
        let seconds = |x: f64| 1.7e9 + 3600.0 * x;
        let context = Points { x: &x.map(seconds), y: &y.map(|y| centre + spread * y) };
        let predictions = predictor.predict(context, &AT.map(seconds)).unwrap();
        let back: Vec<f64> =
            predictions.numbers(0).flat_map(|n| [(n.mean() - centre) / spread, n.sd() / spread]).collect();
        assert!(relative_error(&back, &plain) < 1e-4, "{centre} + {spread} y");
    }
}

#[test]
fn wild_points_give_finite_predictions() {
    for aggregate in AGGREGATES {
        let mut predictor = predictor(&Device::cpu(), one_number(aggregate, Scaling::Centred));
        let predictions = predictor
            .predict(Points { x: &[1e300, -1e300, 0.0], y: &[1e300, 1e-300, -1e300] }, &[1e300, 0.0]);
        assert!(bands(&predictions.unwrap()).iter().all(|value| value.is_finite()));
    }
}

#[test]
fn points_that_do_not_fit_are_refused_by_name() {
    let mut config = cases::config(Aggregate::Mean, 2, 1, &[3]);
    config.y[0].log = true;
    let mut predictor = predictor(&Device::cpu(), config);
    let cases: [(&[f64], &[f64], &str); 5] = [
        (&[0.0], &[], "1 x values are not whole points of 2 columns"),
        (&[0.0, 0.0], &[1.0], "1 points need 2 y values, not 1"),
        (&[0.0, f64::NAN], &[1.0, 1.0], "\"x1\" of point 0 is NaN: x must be finite"),
        (&[0.0, 0.0], &[0.0, 1.0], "\"y0\" of point 0 is 0: it must be positive, for its logarithm"),
        (&[0.0, 0.0], &[1.0, 3.0], "\"c0\" of point 0 is 3: it must be the index of a label"),
    ];
    for (x, y, message) in cases {
        assert_eq!(predictor.predict(Points { x, y }, &[0.0, 0.0]), Err(Error::Input(message.into())));
    }
}

#[test]
fn a_log_normal_has_its_textbook_moments() {
    let normal = Normal::new(1.0, 0.5, true);
    let found = [normal.mean(), normal.sd(), normal.at(0.0), normal.log_density(2.0)];
    assert!(relative_error(&found, &[3.080_217, 1.641_572, 1f64.exp(), -1.107_256]) < 1e-6, "{found:?}");
}
