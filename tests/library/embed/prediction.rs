use cnp_wgpu::embed::{MISSING, Options};
use cnp_wgpu::{Points, Query};

use super::*;
use crate::kernels::AGGREGATES;
use crate::support::assert_within;

#[test]
fn every_aggregate_scaling_and_head_around_the_chunk_edges_gpu() {
    let sizes = [[5, 3], [0, 2], [1, 1], [9, 0], [299, 301], [300, 300], [601, 7], [0, 1]];
    for aggregate in AGGREGATES {
        for scaling in [Scaling::Fixed, Scaling::Centred, Scaling::Context] {
            let model = mixed_model(aggregate, scaling);
            let episodes = cases::episodes(model.config(), &sizes, 4);
            let errors = recorded::prediction_errors(&gpu(), &model, 300, &episodes).unwrap();
            assert_within(&errors, cases::tolerance(model.config()), &format!("{aggregate:?} {scaling:?}"));
        }
    }
}

#[test]
fn only_classes_or_numbers_without_presence_flags_gpu() {
    let mut flagless = cases::config(Aggregate::Mean, 1, 2, &[]);
    (flagless.presence, flagless.scaling) = (false, Scaling::Context);
    for config in [flagless, cases::config(Aggregate::Local, 1, 0, &[1000])] {
        let episodes = cases::episodes(&config, &[[40, 5]], 4);
        let model = cases::model(config.clone(), 3).unwrap();
        let errors = recorded::prediction_errors(&gpu(), &model, 4096, &episodes).unwrap();
        assert_within(&errors, cases::tolerance(&config), "one kind of output");
    }
}

#[test]
fn more_rows_than_the_device_holds_gpu() {
    let model = cases::model(cases::config(Aggregate::Mean, 1, 1, &[]), 3).unwrap();
    let episodes = cases::episodes(model.config(), &[[70_000, 66_000]], 4);
    let errors = recorded::prediction_errors(&gpu(), &model, usize::MAX, &episodes).unwrap();
    assert_within(&errors, 2e-5, "past the limit");
}

#[test]
fn several_models_share_one_encoder_and_one_buffer_and_create_nothing_gpu() {
    const CANARY: f32 = -77.0;
    let models = AGGREGATES.map(|aggregate| mixed_model(aggregate, Scaling::Centred));
    let networks = models.each_ref().map(|model| Network::new(&gpu().device, model).unwrap());
    let contexts = networks.each_ref().map(Network::context);
    let series = [Series::new(&models[0], [7, 3]), Series::new(&models[1], [20, 5])];
    let mut floats = vec![CANARY];
    let mut place = |values: &[f32]| {
        floats.extend(values.iter().chain(&[CANARY]));
        floats.len() - 1 - values.len()..floats.len() - 1
    };
    let expected = [0, 1].map(|index| series[index].expected(&models[index]));
    let places = [0, 1].map(|index| {
        let episode = &series[index].episode;
        let (points, at) =
            (recorded::rows(models[index].config(), episode.context()), narrow(episode.targets().x));
        [place(&points), place(&at), place(&vec![f32::NAN; expected[index].len()])]
    });
    let (shared, mut encoder) = (buffer(&floats), encoder());
    let slice = |model: usize, part: usize| {
        shared.slice(4 * places[model][part].start as u64..4 * places[model][part].end as u64)
    };

    let created = networks.each_ref().map(|network| network.counts().created);
    for index in [0, 1] {
        networks[index].encode(&mut encoder, &contexts[index], slice(index, 0)).unwrap();
    }
    for index in [0, 1] {
        // A longer slice than needed, whose rest must stay as it is.
        let results = shared.slice(slice(index, 2).offset()..);
        networks[index].decode(&mut encoder, &contexts[index], slice(index, 1), results).unwrap();
    }
    assert_eq!(networks.each_ref().map(|network| network.counts().created), created);

    let found = finish(encoder, shared.slice(..));
    for (index, [.., results]) in places.into_iter().enumerate() {
        assert_close(&found[results.clone()], &expected[index], cases::tolerance(models[index].config()));
        floats[results.clone()].copy_from_slice(&found[results]);
    }
    assert_eq!(found, floats);
}

/// Compares one prediction, with buffers measured from `origin`, for a model of one x and one y.
#[track_caller]
fn check_from(model: &Model, origin: [f64; 2], points: &[[f32; 2]], at: &[f32]) {
    let absolute = |column: usize| -> Vec<f64> {
        points.iter().map(|point| origin[column] + f64::from(point[column])).collect()
    };
    let far: Vec<f64> = at.iter().map(|&x| origin[0] + f64::from(x)).collect();
    let query = Query { context: Points { x: &absolute(0), y: &absolute(1) }, at: &far };
    let mut expected = recorded::results(model, query).unwrap();
    expected.iter_mut().step_by(2).for_each(|mean| *mean -= origin[1]);

    let mut options = Options::default();
    options.origin = origin.into();
    let network = Network::with_options(&gpu().device, model, &options).unwrap();
    let (context, results, mut encoder) = (network.context(), poisoned(expected.len()), encoder());
    network.encode(&mut encoder, &context, buffer(points.as_flattened()).slice(..)).unwrap();
    network.decode(&mut encoder, &context, buffer(at).slice(..), results.slice(..)).unwrap();
    assert_close(&finish(encoder, results.slice(..)), &expected, 2e-5);
}

#[test]
fn an_origin_keeps_the_digits_of_large_values_gpu() {
    for scaling in [Scaling::Fixed, Scaling::Centred, Scaling::Context] {
        let mut config = cases::config(Aggregate::Mean, 1, 1, &[]);
        (config.scaling, config.x[0].centre, config.x[0].spread) = (scaling, 1.7e9 + 30.0, 20.0);
        (config.y[0].centre, config.y[0].spread) = (1e9 + 0.5, 0.25);
        let model = cases::model(config, 3).unwrap();
        check_from(&model, [1.7e9, 1e9], &[[1.0, 0.25], [20.0, 0.625], [55.5, 0.5]], &[0.0, 10.0, 61.0]);
    }
}

#[test]
fn context_scaling_takes_constants_and_extreme_units_gpu() {
    let mut config = cases::config(Aggregate::Mean, 1, 1, &[]);
    config.scaling = Scaling::Context;
    let model = cases::model(config, 3).unwrap();
    let constant: Vec<[f32; 2]> = (0..700).map(|index| [index as f32, 0.1]).collect();
    check_from(&model, [0.0, 50.0], &constant, &[3.0, 800.0]);
    check_from(&model, [0.0; 2], &[[0.0, 0.0]], &[0.5]);
    check_from(&model, [0.0; 2], &[[1e-25, 1e25], [3e-25, -2e25], [4e-25, 5e24]], &[2e-25]);
}

#[test]
fn a_log_column_gives_the_log_normals_mean_and_sd_gpu() {
    for (scaling, spread) in [(Scaling::Fixed, 0.01), (Scaling::Centred, 0.8)] {
        let mut config = cases::config(Aggregate::Mean, 1, 1, &[]);
        (config.scaling, config.y[0].log, config.y[0].spread) = (scaling, true, spread);
        let model = cases::model(config, 3).unwrap();
        check_from(&model, [0.0; 2], &[[-1.0, 1.01], [0.0, 0.98], [1.0, 1.02]], &[-0.5, 2.0]);
    }
}

#[test]
fn rows_with_nothing_usable_are_skipped_gpu() {
    let mut config = cases::config(Aggregate::Local, 1, 1, &[3]);
    (config.scaling, config.y[0].log) = (Scaling::Context, true);
    let model = cases::model(config, 3).unwrap();
    let context = Points { x: &[0.0, 1.0], y: &[2.0, 1.0, 3.0, f64::NAN] };
    let expected = recorded::results(&model, Query { context, at: &[0.5] }).unwrap();
    let points = [
        [0.0, 2.0, 1.0],
        [9.0, MISSING, MISSING],
        [MISSING, 5.0, 0.0],
        [9.0, f32::NAN, f32::INFINITY],
        [9.0, 0.0, 3.0],
        [9.0, -1.0, 0.5],
        [1.0, 3.0, -1.0],
    ];
    let network = Network::new(&gpu().device, &model).unwrap();
    let (context, results, mut encoder) = (network.context(), poisoned(5), encoder());
    network.encode(&mut encoder, &context, buffer(points.as_flattened()).slice(..)).unwrap();
    network.decode(&mut encoder, &context, buffer(&[0.5]).slice(..), results.slice(..)).unwrap();
    assert_close(&finish(encoder, results.slice(..)), &expected, 5e-4);
    assert_eq!(count(&context), 2);
}
