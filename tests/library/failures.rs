//! GPUs that fail or lack something. Each test has a device of its own.

use approx::assert_abs_diff_eq;
use cnp_wgpu::embed::kernels::Linear;
use cnp_wgpu::embed::{Network, Readback};
use cnp_wgpu::internal::device::falling_back;
use cnp_wgpu::internal::gpu::{Gpu, adapters, examples};
use cnp_wgpu::internal::reference::{cases, recorded};
use cnp_wgpu::{
    Aggregate, Device, Error, Event, Job, Model, PredictOptions, Protocol, Scaling, Table, TrainSettings,
    WarningKind,
};

use crate::support::assert_within;

fn open() -> Gpu {
    Gpu::open(&adapters()[0]).unwrap()
}

fn small(aggregate: Aggregate) -> Model {
    let mut config = cases::config(aggregate, 1, 1, &[]);
    config.scaling = Scaling::Context;
    cases::model(config, 0).unwrap()
}

#[test]
fn embedding_on_a_lost_device_gives_a_typed_error_gpu() {
    let (gpu, model) = (open(), small(Aggregate::Mean));
    let network = Network::new(&gpu.device, &model).unwrap();
    gpu.device.destroy();
    drop((network.context(), Readback::new(&gpu.device, 1)));
    let outcomes = [
        Network::new(&gpu.device, &model).map(drop),
        network.training(&[[1, 1]], None).map(drop),
        Linear::new(&gpu.device, 1, [1, 1], false).map(drop),
    ];
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(Error::DeviceLost(_)))), "{outcomes:?}");
}

#[test]
fn auto_predicts_on_with_the_cpu_and_says_so_gpu() {
    let table = Table::new()
        .with_numbers("x", [0.0, 1.0, 2.0])
        .unwrap()
        .with_numbers("y", [1.0, f64::NAN, 4.0])
        .unwrap();
    let (gpu, model) = (open(), Model::built_in("curves").unwrap());
    let device = falling_back(gpu.clone());
    gpu.device.destroy();
    let mut job = Job::new(&device);
    let found = job.predict(&model, &table, &PredictOptions::default()).unwrap();
    let expected = Job::new(&Device::cpu()).predict(&model, &table, &PredictOptions::default()).unwrap();
    assert_eq!(found.numbers("y_mean"), expected.numbers("y_mean"));
    assert!(matches!(job.warnings(), [warning] if warning.kind == WarningKind::Device) && !device.is_gpu());
}

#[test]
fn auto_trains_on_from_where_the_gpu_was_lost_gpu() {
    let mut settings = TrainSettings::default();
    (settings.steps, settings.batch, settings.aggregate) = (Some(300), Some(2), Some(Aggregate::Mean));
    (settings.encoder, settings.decoder) = (Some(vec![8]), Some(vec![8]));
    let gpu = open();
    let device = falling_back(gpu.clone());
    let lose = |event: Event| {
        if let Event::Progress { done: 100.., .. } = event {
            gpu.device.destroy();
        }
    };
    let broken = Job::new(&device).on_event(lose).train_on_curves(Protocol::Rbf, &settings).unwrap().history;
    let whole = Job::new(&Device::cpu()).train_on_curves(Protocol::Rbf, &settings).unwrap().history;
    assert!(device.failure().is_some() && broken.len() == whole.len());
    broken
        .iter()
        .zip(whole)
        .for_each(|(broken, whole)| assert_abs_diff_eq!(broken.loss, whole.loss, epsilon = 2e-3));
}

#[test]
fn without_coherent_storage_each_layer_is_a_dispatch_gpu() {
    let (coherent, model) = (open(), Model::built_in("gp-notebook").unwrap());
    let mut plain = coherent.clone();
    (plain.device, plain.queue) =
        pollster::block_on(adapters()[0].request_device(&Default::default())).unwrap();
    let episodes = cases::episodes(model.config(), &[[9, 40]], 0);
    let dispatches = [&coherent, &plain].map(|gpu| {
        assert_within(&recorded::prediction_errors(gpu, &model, 4096, &episodes).unwrap(), 1e-4, "layers");
        let (network, rows) =
            (Network::new(&gpu.device, &model).unwrap(), examples::buffer(&gpu.device, &[0.0; 2]));
        network
            .encode(
                &mut gpu.device.create_command_encoder(&Default::default()),
                &network.context(),
                rows.slice(..),
            )
            .unwrap();
        network.counts().dispatches
    });
    assert_eq!(dispatches[1] > dispatches[0], !coherent.device.features().is_empty(), "{dispatches:?}");
}

/// Metal loses the device beyond about 1,300 passes in a submit.
#[test]
fn long_calls_take_few_passes_gpu() {
    let (gpu, model) = (open(), small(Aggregate::Mean));
    assert_within(
        &recorded::prediction_errors(&gpu, &model, 4, &cases::episodes(model.config(), &[[2102, 2101]], 0))
            .unwrap(),
        1e-3,
        "belt",
    );

    let network = Network::new(&gpu.device, &model).unwrap();
    let pixels = 3840 * 2160;
    let [at, results] = [1, 2].map(|floats| examples::buffer(&gpu.device, &vec![0.0; floats * pixels]));
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    network.decode(&mut encoder, &network.context(), at.slice(..), results.slice(..)).unwrap();
    let passes = network.counts().passes;
    assert!(passes <= 16, "{passes}");
    let training = network.training(&[[200_000, 200_000], [3, 3]], None).unwrap();
    training.step(&mut encoder, results.slice(..), results.slice(..), 0.01).unwrap();
    assert_eq!(network.counts().passes, passes + 1);
}
