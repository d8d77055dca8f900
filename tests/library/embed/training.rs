use cnp_wgpu::embed::MISSING;

use super::*;
use crate::kernels::AGGREGATES;
use crate::support::assert_within;

#[test]
fn steps_in_one_encoder_follow_the_reference_gpu() {
    for aggregate in AGGREGATES {
        for scaling in [Scaling::Fixed, Scaling::Centred, Scaling::Context] {
            let model = mixed_model(aggregate, scaling);
            let errors =
                recorded::training_errors(&gpu(), &model, &[[5, 3], [0, 2], [9, 0], [17, 21]], 5).unwrap();
            assert_within(
                &errors,
                10.0 * cases::tolerance(model.config()),
                &format!("{aggregate:?} {scaling:?}"),
            );
        }
    }
}

#[test]
fn more_series_and_longer_ones_than_the_device_holds_gpu() {
    let mut config = cases::config(Aggregate::Mean, 1, 1, &[]);
    config.scaling = Scaling::Centred;
    let sizes = [vec![[2, 1]; 4100], vec![[66_000, 65_600], [3, 3]]].concat();
    let errors = recorded::training_errors(&gpu(), &cases::model(config, 3).unwrap(), &sizes, 2).unwrap();
    assert_within(&errors, 2e-4, "past the limits");
}

#[test]
fn spare_rows_change_nothing_and_later_predictions_see_the_step_gpu() {
    let model = mixed_model(Aggregate::Local, Scaling::Centred);
    let series = Series::new(&model, [6, 4]);
    let trained = [0, 3].map(|spare| {
        let network = Network::new(&gpu().device, &model).unwrap();
        let (training, context) =
            (network.training(&[[6 + spare, 4 + spare]], None).unwrap(), network.context());
        let [points, targets] = [series.episode.context(), series.episode.targets()].map(|points| {
            buffer(&[vec![MISSING; 6 * spare], recorded::rows(model.config(), points)].concat())
        });
        let (created, results, mut encoder) =
            (network.counts().created, poisoned(4 * network.result_floats()), encoder());
        training.step(&mut encoder, points.slice(..), targets.slice(..), 0.01).unwrap();
        network.encode(&mut encoder, &context, series.points.slice(..)).unwrap();
        network.decode(&mut encoder, &context, series.at.slice(..), results.slice(..)).unwrap();
        assert_eq!(network.counts().created, created);
        let found = finish(encoder, results.slice(..));
        let trained = network.model_with(&finish(super::encoder(), network.weights())).unwrap();
        assert_close(&found, &series.expected(&Model::from_bytes(&trained.to_bytes()).unwrap()), 5e-4);
        found
    });
    assert!(recorded::error(&trained[0], &series.expected(&model)) > 0.01);
    assert_close(&trained[1], &trained[0].iter().map(|&value| value.into()).collect::<Vec<_>>(), 5e-4);
}
