//! Criterion benchmarks of each WGSL kernel on the best adapter, and of the CPU back end's step beside them.
//!
//! `cargo bench -- local/slot` runs those whose name matches. Kernels are named by their entry point and their
//! place in a training step, since one kernel can have several jobs.

use std::time::{Duration, Instant};

use cnp_wgpu::embed::Network;
use cnp_wgpu::internal::device::{backend, gpu_of};
use cnp_wgpu::internal::gpu::Replay;
use cnp_wgpu::internal::reference::{cases, recorded};
use cnp_wgpu::{Aggregate, Device, Model, Points, Random};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

/// Series long enough for both levels of the sums.
const SIZES: [[usize; 2]; 4] = [[1024, 1024]; 4];

fn kernels(criterion: &mut Criterion) {
    let device = Device::select("gpu").expect("the kernels need an adapter");
    let gpu = gpu_of(&device).expect("it is a GPU");
    eprintln!("device: {device}");
    for (name, aggregate) in [("mean", Aggregate::Mean), ("local", Aggregate::Local)] {
        // The notebook network, with a class output too so that both heads run.
        let mut config = cases::config(aggregate, 1, 1, &[10]);
        (config.encoder, config.decoder, config.slots) = (vec![128; 4], vec![128; 2], 32);
        let batch = cases::batch(&config, &SIZES, 0).unwrap();
        let model = cases::model(config, 0).unwrap();

        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(batch.rows().iter().sum::<usize>() as u64));
        let replay = Replay::new(gpu, &model, &batch).unwrap();
        for (index, label) in replay.labels().into_iter().enumerate() {
            group.bench_function(format!("{label}/{}", index + 1), |bencher| {
                bencher.iter_custom(|times| {
                    let start = Instant::now();
                    replay.run(index, times as usize).unwrap();
                    start.elapsed()
                });
            });
        }
        let mut cpu = backend(&Device::cpu(), &model).unwrap();
        group.bench_function("cpu/gradient", |bencher| bencher.iter(|| cpu.gradient(&batch).unwrap()));
        group.bench_function("cpu/predict", |bencher| bencher.iter(|| cpu.predict(&batch).unwrap()));
    }
}

/// The host's time to replace 10,000 points of a map.
fn update(criterion: &mut Criterion) {
    let device = Device::select("gpu").expect("the network needs an adapter");
    let (gpu, mut random) = (gpu_of(&device).expect("it is a GPU"), Random::new(0, 0));
    let x = Vec::from_iter((0..20_000).map(|_| random.uniform(0.0, 10.0)));
    let y = Vec::from_iter(x.chunks(2).map(|x| (x[0] + 0.3 * x[1]).sin()));
    let (points, model) =
        (Points { x: &x, y: &y }, Model::general().with_columns(&["a", "b"], &["y"]).unwrap());
    let network = Network::new(&gpu.device, &model).unwrap();
    let mut context = network.context_from(points).unwrap();
    let frame = &mut || {
        let (mut encoder, start) = (gpu.device.create_command_encoder(&Default::default()), Instant::now());
        network.update(&mut encoder, &mut context, points).unwrap();
        let time = start.elapsed();
        recorded::finish(gpu, encoder, context.count()).unwrap();
        time
    };
    criterion
        .bench_function("update", |bencher| bencher.iter_custom(|times| (0..times).map(|_| frame()).sum()));
}

fn quick() -> Criterion {
    Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
}

criterion_group!(name = benches; config = quick(); targets = kernels, update);
criterion_main!(benches);
