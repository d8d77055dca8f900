use cnp_wgpu::embed::kernels::{Gaussian, Linear, Mean};
use cnp_wgpu::embed::{Function, Options, Readback, Training};
use cnp_wgpu::internal::gpu::adapters;
use cnp_wgpu::wgpu::{self, BufferUsages};
use cnp_wgpu::{Device, Error, Points, Predictor};

use super::*;

/// Engines keep their resources where any thread can reach them.
const _: () = {
    const fn shareable<T: Send + Sync>() {}
    shareable::<(Network, Context, Training, Function, Readback, Linear, Mean, Gaussian)>();
};

fn small_model() -> Model {
    cases::model(cases::config(Aggregate::Mean, 1, 1, &[]), 3).unwrap()
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: cnp_wgpu::Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn a_bad_slice_says_what_was_expected_and_records_nothing_gpu() {
    let model = small_model();
    let (series, network) = (Series::new(&model, [3, 2]), Network::new(&gpu().device, &model).unwrap());
    let (context, training, mut encoder) =
        (network.context(), network.training(&[[2, 3]], None).unwrap(), encoder());
    let (good, storage) = (poisoned(8), gpu().kernels.buffer("storage", 32, BufferUsages::STORAGE));
    network.encode(&mut encoder, &context, series.points.slice(..)).unwrap();
    let results = [
        network.encode(&mut encoder, &context, storage.slice(..)),
        network.encode(&mut encoder, &context, good.slice(2..10)),
        network.extend(&mut encoder, &context, good.slice(4..16)),
        network.decode(&mut encoder, &context, good.slice(..), storage.slice(..)),
        network.decode(&mut encoder, &context, good.slice(..12), good.slice(12..)),
        training.step(&mut encoder, good.slice(..), good.slice(..16), 0.1),
        Readback::new(&gpu().device, 2).request(&mut encoder, good.slice(..)).map(drop),
    ];
    let expected = [
        Error::BufferUsage { name: "points", needed: BufferUsages::COPY_SRC },
        Error::BufferMisaligned { name: "points", offset: 2, size: 8, row: 8 },
        Error::BufferMisaligned { name: "points", offset: 4, size: 12, row: 8 },
        Error::BufferUsage { name: "results", needed: BufferUsages::COPY_DST },
        Error::BufferTooSmall { name: "results", needed: 24, found: 20 },
        Error::BufferTooSmall { name: "targets", needed: 24, found: 16 },
        Error::BufferTooSmall { name: "the readback", needed: 32, found: 8 },
    ];
    assert_eq!(results, expected.map(Err));
    assert_says(training.step(&mut encoder, good.slice(..), good.slice(..), f32::NAN), "learning rate");
    series.check(encoder, &network, &context, &series.expected(&model), 2e-5);
}

#[test]
fn scaled_contexts_do_not_grow_and_none_serves_another_network_gpu() {
    let (fixed, points, mut encoder) =
        (Network::new(&gpu().device, &small_model()).unwrap(), poisoned(6), encoder());
    for scaling in [Scaling::Centred, Scaling::Context] {
        let network = Network::new(&gpu().device, &mixed_model(Aggregate::Mean, scaling)).unwrap();
        let context = network.context();
        assert_eq!(network.extend(&mut encoder, &context, points.slice(..)), Err(Error::CannotGrow));
        assert_eq!(network.merge(&mut encoder, &context, &network.context()), Err(Error::CannotGrow));
        assert_says(fixed.merge(&mut encoder, &fixed.context(), &context), "another network");
        assert_says(fixed.encode(&mut encoder, &context, points.slice(..)), "another network");
        assert_says(
            fixed.decode(&mut encoder, &context, points.slice(..4), points.slice(4..)),
            "another network",
        );
        assert_says(network.publish(&mut encoder, &context, &fixed.function(0).unwrap()), "another network");
    }
}

#[test]
fn settings_out_of_range_are_refused_gpu() {
    let (device, model) = (&gpu().device, mixed_model(Aggregate::Mean, Scaling::Fixed));
    let with = |origin: &[f64], chunk_rows| {
        let mut options = Options::default();
        (options.origin, options.chunk_rows) = (origin.into(), chunk_rows);
        Network::with_options(device, &model, &options)
    };
    assert_says(with(&[1.0], 1), "needs 6 values");
    assert_says(with(&[1.0; 6], 1), "origin must be 0");
    assert_says(with(&[1e300, 0.0, 0.0, 0.0, 0.0, 0.0], 1), "does not fit f32");
    assert_says(with(&[], 0), "chunk_rows");
    let network = with(&[], 1).unwrap();
    assert_says(network.training(&[], None), "one series");
    assert_says(network.training(&[[usize::MAX, 1]], None), "rows in all");
    assert_says(network.training(&[[1, 1]], Some(0.0)), "clipping norm");
    assert_says(network.model_with(&[0.0]), "not 1");
    assert_says(network.model_with(&vec![f32::NAN; network.weights().size() as usize / 4]), "not finite");

    let mut wide = model.config().clone();
    wide.decoder = vec![600];
    assert_says(Network::new(device, &Model::new(wide, 0).unwrap()).unwrap().function(0), "600 wide");
    assert_says(Linear::new(device, 1 << 20, [4, 4], true), "up to 65536 rows");
    assert_says(Linear::new(device, 1, [0, 4], true), "1 to 4096");
    assert_says(Mean::new(device, &[1; 5000], 4), "up to 4096 series");
    assert_says(Gaussian::new(device, 1, 1, 1.0), "floor");
}

#[test]
fn a_device_below_the_default_limits_is_refused_gpu() {
    let required_limits = wgpu::Limits { max_storage_buffers_per_shader_stage: 4, ..Default::default() };
    let descriptor = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
    let (device, _queue) = pollster::block_on(adapters()[0].request_device(&descriptor)).unwrap();
    assert_says(Network::new(&device, &small_model()), "max_storage_buffers_per_shader_stage is 4");
}

#[test]
fn a_readback_carries_one_request_and_forgets_one_never_submitted_gpu() {
    // A device of its own, so that no other test's wait runs its callback.
    let gpu = Gpu::open(&adapters()[0]).unwrap();
    let (source, mut readback) =
        (examples::buffer(&gpu.device, &[1.0, 2.0, 3.0]), Readback::new(&gpu.device, 3));
    let new_encoder = || gpu.device.create_command_encoder(&Default::default());
    assert_eq!(readback.request(&mut new_encoder(), source.slice(..)), Ok(true));
    assert_eq!(readback.take(), Ok(None));
    for (bytes, expected) in [(4..12, vec![2.0, 3.0]), (0..4, vec![1.0])] {
        let mut encoder = new_encoder();
        assert_eq!(readback.request(&mut encoder, source.slice(bytes)), Ok(true));
        assert_eq!(readback.take(), Ok(None));
        assert_eq!(readback.request(&mut encoder, source.slice(..)), Ok(false));
        gpu.wait(Some(gpu.queue.submit([encoder.finish()]))).unwrap();
        assert_eq!(readback.take(), Ok(Some(expected)));
    }
}

#[test]
fn the_blocking_api_reports_a_lost_device_gpu() {
    let gpu = Gpu::open(&adapters()[0]).unwrap();
    let mut predictor = Predictor::new(&Device::from(gpu.clone()), &small_model()).unwrap();
    let context = Points { x: &[0.0], y: &[1.0] };
    predictor.predict(context, &[0.5]).unwrap();
    gpu.device.destroy();
    for _ in 0..2 {
        let outcome = predictor.predict(context, &[0.5]);
        assert!(matches!(outcome, Err(Error::DeviceLost(_))), "{outcome:?}");
    }
}
