//! Criterion benchmarks of each WGSL kernel on the best adapter, and of the CPU back end's step beside them.
//!
//! `cargo bench -- local/slot` runs those whose name matches. Kernels are named by their entry point and their
//! place in a training step, since one kernel can have several jobs.

use std::time::{Duration, Instant};

use cnp_wgpu::internal::device::{backend, gpu_of};
use cnp_wgpu::internal::gpu::Replay;
use cnp_wgpu::internal::reference::cases;
use cnp_wgpu::{Aggregate, Device};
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

fn quick() -> Criterion {
    Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
}

criterion_group!(name = benches; config = quick(); targets = kernels);
criterion_main!(benches);
