//! What depends on a device's measured speed: the choice of `auto`, and the size of a submit.

use std::cell::Cell;
use std::time::Instant;

use cnp_wgpu::internal::backend::{Backend, Step};
use cnp_wgpu::internal::device::on_demand_among;
use cnp_wgpu::internal::gpu::{Tiles, adapters};
use cnp_wgpu::internal::reference::cases;
use cnp_wgpu::{
    Aggregate, Column, Config, Device, Error, Event, Job, Model, PredictOptions, Predictor, Table, Targets,
};

use crate::dispatch::{backend, with_tiles};

/// Returns a table of scattered readings, and options that ask for a grid with this side.
fn map(side: usize) -> (Table, PredictOptions<'static>) {
    let field = cases::smooth_field(2, [2000, 0], [false; 2], 0);
    let column = |first: usize| Vec::from_iter(field.context().x.iter().copied().skip(first).step_by(2));
    let table =
        Table::new().with_numbers("east", column(0)).unwrap().with_numbers("north", column(1)).unwrap();
    let mut options = PredictOptions::default();
    options.columns.x = vec!["east".into(), "north".into()];
    options.targets = Targets::Grid(vec![side.to_string().parse().unwrap()]);
    (table.with_numbers("y", field.context().y.to_vec()).unwrap(), options)
}

#[test]
fn auto_probes_for_a_large_job_and_then_follows_the_kept_rates_gpu() {
    let folder = tempfile::tempdir().unwrap();
    let takes_gpu = |side: usize| {
        let (device, started) = (on_demand_among(adapters(), folder.path().into()), Cell::new(None));
        let job = Job::new(&device).on_event(|event| {
            if let Event::Started(chosen) = event {
                started.set(Some(chosen.is_gpu()));
            }
        });
        let (table, options) = map(side);
        let outcome =
            job.cancel_when(|| started.get().is_some()).predict(&Model::general(), &table, &options);
        assert_eq!(outcome.err(), Some(Error::Cancelled));
        started.get().unwrap()
    };
    let files = || Vec::from_iter(folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path()));
    rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap().install(|| {
        assert_eq!(([30, 150].map(takes_gpu), files().len()), ([false; 2], 0));
        let took_gpu = takes_gpu(1000);
        let [file] = &files()[..] else { panic!("the probe keeps one file") };
        let mut rates: serde_json::Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        assert_eq!(took_gpu, rates["gpu"].as_f64().unwrap() > rates["cpu"].as_f64().unwrap());

        // A GPU that is a little faster repays its start only on the largest of these jobs.
        for (gpu, expected) in
            [(1e13, [false, true, true]), (1.1e11, [false, false, true]), (9e10, [false; 3])]
        {
            (rates["gpu"], rates["cpu"]) = (gpu.into(), 1e11.into());
            std::fs::write(file, rates.to_string()).unwrap();
            assert_eq!([30, 150, 1000].map(takes_gpu), expected, "{gpu:e}");
        }
    });
}

#[test]
fn slices_of_a_dispatch_give_the_bits_of_the_whole_gpu() {
    for aggregate in [Aggregate::Mean, Aggregate::Local, Aggregate::Neighbours] {
        let model = cases::model(cases::config(aggregate, 2, 1, &[]), 0).unwrap();
        let sizes = [[300, 270], [2, 70]];
        let step = Step { batch: cases::batch(model.config(), &sizes, 0).unwrap(), rate: 1e-3, clip: None };
        let episode = cases::episodes(model.config(), &sizes, 0).remove(0);
        let [(whole, few), (sliced, many)] = [1e12, 1.0].map(|rate| {
            let mut gpu = with_tiles(Tiles::SOFTWARE);
            gpu.fixed_rate = Some(rate);
            let (mut backend, mut predictor) =
                (backend(&gpu, &model), Predictor::new(&gpu.clone().into(), &model).unwrap());
            backend.train(&[step.clone(), step.clone()]).unwrap();
            let context = predictor.encode(episode.context()).unwrap();
            let results =
                (backend.state().unwrap(), predictor.decode(&context, episode.targets().x).unwrap());
            (results, *gpu.kernels.counts())
        });
        assert!(whole == sliced, "{aggregate:?}");
        assert!(many.dispatches > 2 * few.dispatches && many.submits > 5 * few.submits, "{few:?} {many:?}");
    }
}

#[test]
#[ignore = "times a software adapter: scripts/portability slow"]
fn a_slow_device_gets_short_submits_and_auto_avoids_it() {
    let gpu = with_tiles(Tiles::SOFTWARE);
    let check = |name: &str, work: &dyn Fn()| {
        // The driver compiles each kernel during its first submit.
        work();
        *gpu.kernels.counts() = Default::default();
        work();
        let counts = *gpu.kernels.counts();
        println!("{name}: the longest of {} submits takes {:.0?}", counts.submits, counts.longest_submit);
        assert!((10..=200).contains(&counts.longest_submit.as_millis()));
    };
    let model = Model::new(Config::new(vec![Column::new("x")], vec![Column::new("y")]), 0).unwrap();
    for (name, series, steps) in [("small steps", 4, 100), ("large steps", 400, 2)] {
        let batch = cases::batch(model.config(), &vec![[100, 100]; series], 0).unwrap();
        check(name, &|| {
            let mut backend = backend(&gpu, &model);
            backend.train(&vec![Step { batch: batch.clone(), rate: 1e-3, clip: None }; steps]).unwrap();
            backend.losses().unwrap();
        });
    }
    let seconds = |device: &Device, side: usize| {
        let ((table, options), start) = (map(side), Instant::now());
        Job::new(device).predict(&Model::general(), &table, &options).unwrap();
        start.elapsed().as_secs_f64()
    };
    check("a map", &|| _ = seconds(&gpu.clone().into(), 100));

    let folder = tempfile::tempdir().unwrap();
    for (name, side) in [("a medium job", 300), ("the job that probes", 1500), ("a later job", 700)] {
        let auto = seconds(&on_demand_among(adapters(), folder.path().into()), side);
        let cpu = seconds(&Device::cpu(), side);
        println!("{name}: {auto:.2} s under auto, and {cpu:.2} s on the CPU");
        assert!(auto <= 1.3 * cpu);
    }
}
