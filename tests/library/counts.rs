//! The counts that decide speed on hardware, under hardware's tiles whatever the adapter.

use cnp_wgpu::internal::backend::{Backend, Step};
use cnp_wgpu::internal::gpu::{Counts, Gpu, Replay, Tiles, capacity_limit};
use cnp_wgpu::internal::plan::Plan;
use cnp_wgpu::internal::reference::cases;
use cnp_wgpu::{
    Aggregate, Column, Config, Device, Job, Model, Points, Predictor, Random, SampleOptions, Table, Targets,
    TrainOptions, Trainer,
};

use crate::dispatch::{self, backend};

/// Has submits sized as for a fast GPU, whatever this one's speed.
fn fast(mut gpu: Gpu) -> Gpu {
    gpu.fixed_rate = Some(1e12);
    gpu
}

fn with_tiles(tiles: Tiles) -> Gpu {
    fast(dispatch::with_tiles(tiles))
}

fn least_gpu() -> Gpu {
    fast(dispatch::least_gpu())
}

/// With the local mean, it is what `cnp train` makes of a table.
fn config(aggregate: Aggregate) -> Config {
    let mut config = Config::new(vec![Column::new("x")], vec![Column::new("y")]);
    config.aggregate = aggregate;
    config
}

/// Quick on a software adapter.
fn narrow(aggregate: Aggregate) -> Model {
    let mut config = config(aggregate);
    (config.encoder, config.decoder) = (vec![4], vec![4]);
    Model::new(config, 0).unwrap()
}

fn counted(gpu: &Gpu, work: impl FnOnce()) -> Counts {
    *gpu.kernels.counts() = Counts::default();
    work();
    *gpu.kernels.counts()
}

#[test]
fn visits_reach_the_large_tile() {
    let rows = |mebibytes: usize, aggregate, training| {
        capacity_limit(mebibytes << 18, &Plan::new(&config(aggregate)), training).context
    };
    assert!(rows(128, Aggregate::Local, true) >= 10_000 && rows(128, Aggregate::Local, false) >= 24_000);
    assert!(rows(1024, Aggregate::Local, true) >= 30_000);
    assert_eq!((rows(1024, Aggregate::Mean, true), rows(1024, Aggregate::Local, false)), (65_536, 65_536));
    assert!(cnp_wgpu::embed::Options::default().chunk_rows >= Tiles::MANY_ROWS);
}

#[test]
fn small_steps_take_twenty_dispatches_and_share_a_pass_with_no_copy_gpu() {
    let gpu = least_gpu().with_tiles(Tiles::HARDWARE);
    for (aggregate, sizes) in [(Aggregate::Mean, [8, 16]), (Aggregate::Local, [130, 32])] {
        let model = Model::new(config(aggregate), 0).unwrap();
        let step = Step { batch: cases::batch(model.config(), &[sizes], 0).unwrap(), rate: 1e-3, clip: None };
        let (mut backend, steps) = (backend(&gpu, &model), vec![step; 4]);
        backend.train(&steps[..1]).unwrap();
        let counts = counted(&gpu, || backend.train(&steps).unwrap());
        assert!(counts.dispatches <= 20 * steps.len(), "{aggregate:?}: {counts:?}");
        assert_eq!((counts.passes, counts.copies), (1, 0));
    }
}

#[test]
fn a_trainers_steps_share_a_submit_and_create_and_read_nothing_gpu() {
    let (gpu, model) = (with_tiles(Tiles::SOFTWARE), narrow(Aggregate::Mean));
    let source = |_: &mut Random| cases::episodes(model.config(), &[[8, 16]], 0).remove(0);
    let mut options = TrainOptions::default();
    (options.steps, options.batch) = (10_000, 64);
    let mut trainer = Trainer::new(&Device::from(gpu.clone()), &model, &source, options).unwrap();
    trainer.advance().unwrap();
    let counts = counted(&gpu, || assert!(trainer.advance().unwrap()));
    assert_eq!((trainer.step(), counts.submits, counts.created, counts.readbacks), (65, 1, 0, 0));
}

#[test]
fn the_notebook_decoder_takes_its_targets_through_one_dispatch_gpu() {
    let (gpu, model) =
        (least_gpu().with_tiles(Tiles::HARDWARE), Model::new(config(Aggregate::Mean), 0).unwrap());
    let mut backend = backend(&gpu, &model);
    let [none, some] = [0, 400].map(|targets| cases::batch(model.config(), &[[10, targets]], 0).unwrap());
    backend.predict(&some).unwrap();
    let [none, some] = [none, some].map(|batch| counted(&gpu, || drop(backend.predict(&batch).unwrap())));
    assert_eq!((some.dispatches, some.created, some.submits), (none.dispatches + 1, 0, 1));
}

/// The largest chips have about 130 multiprocessors.
#[test]
fn one_long_series_fills_a_large_chip_gpu() {
    let model = narrow(Aggregate::Local);
    let batch = cases::batch(model.config(), &[[16_384; 2]], 0).unwrap();
    let replay = Replay::new(&with_tiles(Tiles::HARDWARE), &model, &batch).unwrap();
    assert_eq!(replay.counts, [16_384, 16_384, 1]);
    for (label, workgroups) in replay.labels().into_iter().zip(replay.workgroups()) {
        // These two have little to do: a thread for each row, and for a few blocks' sums.
        let least = if matches!(label, "gaussian" | "slot_join") { 24 } else { 256 };
        assert!(workgroups >= least, "{label} has {workgroups} workgroups");
    }
}

#[test]
fn bulk_prediction_leaves_the_device_idle_only_at_the_end_gpu() {
    let gpu = with_tiles(Tiles::SOFTWARE);
    let near = {
        let mut config = config(Aggregate::Neighbours);
        (config.decoder, config.neighbours) = (vec![4], 8);
        Model::new(config, 0).unwrap()
    };
    // A long context's sums come back before its targets go.
    for (model, targets, round_trips) in [(narrow(Aggregate::Mean), 600_000, 2), (near, 132_000, 1)] {
        let (context, at) = (
            Points { x: &[0.0, 1.0], y: &[1.0, -1.0] },
            Vec::from_iter((0..targets).map(|target| target as f64 * 1e-6)),
        );
        let predict =
            |device: &Device| Predictor::new(device, &model).unwrap().predict(context, &at).unwrap();
        let expected = predict(&Device::cpu());
        let counts = counted(&gpu, || {
            let found = predict(&gpu.clone().into());
            assert_eq!(found.len(), targets);
            found
                .numbers(0)
                .zip(expected.numbers(0))
                .for_each(|(a, b)| approx::assert_abs_diff_eq!(a.location, b.location, epsilon = 1e-3));
        });
        assert!(counts.round_trips == round_trips && counts.readbacks > round_trips, "{counts:?}");
    }
}

#[test]
fn a_long_sample_takes_few_round_trips_gpu() {
    let (gpu, mut options) = (with_tiles(Tiles::SOFTWARE), SampleOptions::default());
    (options.targets, options.samples) = (Targets::Grid(vec!["0:1:1000".parse().unwrap()]), 1);
    let observed =
        Table::new().with_numbers("x", vec![0.0, 1.0]).unwrap().with_numbers("y", vec![1.0, -1.0]).unwrap();
    let counts = counted(&gpu, || {
        assert_eq!(
            Job::new(&gpu.clone().into())
                .sample(&narrow(Aggregate::Mean), &observed, &options)
                .unwrap()
                .len(),
            1000
        );
    });
    assert!((33..=60).contains(&counts.round_trips), "{counts:?}");
}
