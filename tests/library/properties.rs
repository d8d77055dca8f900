//! What makes a CNP a stochastic process, on random models and series.

use cnp_wgpu::internal::reference::{cases, relative_error};
use cnp_wgpu::{Device, Episode, Points, Predictions, Predictor, Query, Random, Scaling};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::kernels::AGGREGATES;
use crate::support::on_both_back_ends;

on_both_back_ends!(
    the_order_of_the_context_does_not_matter,
    a_target_does_not_depend_on_the_others,
    one_series_never_affects_another,
);

/// Calls `property` with a predictor of two x columns and three outputs, and some series for it.
fn for_all(device: &Device, property: impl Fn(&mut Predictor, &[Episode], &mut Random) -> f64) {
    let scalings = [Scaling::Fixed, Scaling::Centred, Scaling::Context];
    let cases = (0..2usize, 0..3usize, any::<u64>(), prop::collection::vec([0..200usize, 1..40], 2..5));
    let config =
        Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&cases, |(aggregate, scaling, seed, sizes)| {
        let mut config = cases::config(AGGREGATES[aggregate], 2, 2, &[3]);
        config.scaling = scalings[scaling];
        let episodes = cases::episodes(&config, &sizes, seed);
        let mut predictor = Predictor::new(device, &cases::model(config, seed).unwrap()).unwrap();
        let error = property(&mut predictor, &episodes, &mut Random::new(seed, 1));
        prop_assert!(error < 2e-5, "{error}");
        Ok(())
    });
    outcome.unwrap();
}

fn values(predictions: &Predictions, targets: impl IntoIterator<Item = usize>) -> Vec<f64> {
    let row = |target| {
        let numbers = (0..2).map(move |output| predictions.number(target, output).unwrap());
        numbers
            .flat_map(|number| [number.mean(), number.sd()])
            .chain(predictions.probabilities(target, 2).unwrap().to_vec())
    };
    targets.into_iter().flat_map(row).collect()
}

fn rows(values: &[f64], columns: usize, order: &[usize]) -> Vec<f64> {
    order.iter().flat_map(|row| &values[row * columns..][..columns]).copied().collect()
}

fn the_order_of_the_context_does_not_matter(device: &Device) {
    for_all(device, |predictor, episodes, random| {
        let Query { context, at } = episodes[0].query();
        let order = random.choose(usize::MAX, context.x.len() / 2);
        let shuffled = Points { x: &rows(context.x, 2, &order), y: &rows(context.y, 3, &order) };
        let [a, b] = [context, shuffled]
            .map(|context| values(&predictor.predict(context, at).unwrap(), 0..at.len() / 2));
        relative_error(&a, &b)
    });
}

fn a_target_does_not_depend_on_the_others(device: &Device) {
    for_all(device, |predictor, episodes, random| {
        let Query { context, at } = episodes[0].query();
        let count = random.integer(1, at.len() / 2);
        let some = random.choose(count, at.len() / 2);
        let alone = values(&predictor.predict(context, &rows(at, 2, &some)).unwrap(), 0..count);
        relative_error(&alone, &values(&predictor.predict(context, at).unwrap(), some))
    });
}

fn one_series_never_affects_another(device: &Device) {
    for_all(device, |predictor, episodes, _| {
        let together = predictor.predict_many(episodes.iter().map(Episode::query)).unwrap();
        let alone = episodes.iter().flat_map(|episode| {
            let predictions = predictor.predict(episode.context(), episode.targets().x).unwrap();
            values(&predictions, 0..predictions.len())
        });
        relative_error(&alone.collect::<Vec<_>>(), &values(&together, 0..together.len()))
    });
}
