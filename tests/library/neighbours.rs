//! The neighbour aggregate on both back ends, against the reference.

use cnp_wgpu::internal::backend::Step;
use cnp_wgpu::internal::batch::Packer;
use cnp_wgpu::internal::device::{backend, falling_back, gpu_of};
use cnp_wgpu::internal::gpu::Tiles;
use cnp_wgpu::internal::reference::{cases, recorded, relative_error};
use cnp_wgpu::{Aggregate, Config, Device, Episode, Model, Predictor, Random, Scaling};

use crate::kernels::{RAGGED, check};
use crate::support::{assert_within, on_both_back_ends};

on_both_back_ends!(
    every_count_of_neighbours,
    any_columns_and_mixture,
    series_around_the_chunk_edges,
    steps_of_adam,
    repeats_and_the_means_of_cells,
    the_search_finds_what_sorting_every_point_does,
    the_search_breaks_ties_on_a_grid_and_bridges_its_holes,
);

fn config(x: usize, outputs: usize, neighbours: usize, mixture: usize, scaling: Scaling) -> Config {
    let mut config = cases::config(Aggregate::Neighbours, x, outputs, &[]);
    (config.neighbours, config.mixture, config.scaling) = (neighbours, mixture, scaling);
    config
}

fn every_count_of_neighbours(device: &Device) {
    let small = (0..=13).map(|count| [count, 2]).collect();
    check(device, config(2, 1, 13, 1, Scaling::Context), &[small, vec![[5, 0]], vec![]]);
    let large = [80, 79, 65, 64, 63, 33, 32, 31].map(|count| [count, 1]).into();
    check(device, config(2, 1, 80, 1, Scaling::Fixed), &[large]);
}

fn any_columns_and_mixture(device: &Device) {
    for (x, outputs, mixture) in [(1, 3, 2), (3, 1, 8), (16, 2, 3)] {
        for scaling in [Scaling::Fixed, Scaling::Context] {
            check(device, config(x, outputs, 10, mixture, scaling), &[RAGGED.into()]);
        }
    }
}

fn series_around_the_chunk_edges(device: &Device) {
    check(
        device,
        config(1, 1, 8, 1, Scaling::Context),
        &[vec![[300, 1025], [3, 3], [40, 129]], vec![[4, 1]; 300]],
    );
}

fn steps_of_adam(device: &Device) {
    let config = config(1, 1, 12, 3, Scaling::Context);
    let model = cases::model(config.clone(), 5).unwrap();
    let step =
        |seed| Step { batch: cases::batch(&config, &RAGGED, seed).unwrap(), rate: 2e-3, clip: Some(1.0) };
    let steps: Vec<Step> = (0..10).map(step).collect();
    let errors = cases::training_errors(&mut *backend(device, &model).unwrap(), &model, &steps).unwrap();
    assert_within(&errors, 5e-3, "neighbours");
}

/// Places with one to five readings each, and targets among them and far outside.
fn repeats_and_the_means_of_cells(device: &Device) {
    for (places, scaling) in [(3, Scaling::Context), (603, Scaling::Context), (603, Scaling::Fixed)] {
        let (mut episode, mut random) = (Episode::default(), Random::new(0, 0));
        for place in 0..places {
            let x = [random.uniform(-1.0, 1.0), random.uniform(-1.0, 1.0)];
            (0..=(place + 1) % 5).for_each(|_| episode.push_context(&x, &[x[0] + 0.3 * random.normal()]));
        }
        (0..8).for_each(|step| episode.push_target(&[0.3 * f64::from(step), 0.1], &[random.normal()]));
        let model = cases::model(config(2, 1, 24, 2, scaling), 3).unwrap();
        let batch = Packer::new(model.config()).episodes(std::slice::from_ref(&episode)).unwrap();
        let errors = cases::errors(&mut *backend(device, &model).unwrap(), &model, &batch).unwrap();
        assert_within(&errors, cases::tolerance(model.config()), &format!("{places} places"));
        check_search(device, &model, &[episode]);
    }
}

#[track_caller]
fn check_search(device: &Device, model: &Model, episodes: &[Episode]) {
    let errors = recorded::decoding_errors(device, model, episodes, recorded::error_where_known).unwrap();
    assert_within(&errors, 5e-4, &format!("{} columns", model.config().x.len()));
}

fn the_search_finds_what_sorting_every_point_does(device: &Device) {
    for (x, sphere, scaling) in
        [(1, None, Scaling::Fixed), (2, Some([0, 1]), Scaling::Context), (3, None, Scaling::Context)]
    {
        let mut config = config(x, 2, 16, 2, scaling);
        config.sphere = sphere;
        let episodes =
            cases::episodes(&config, &[[0, 1], [1, 2], [8, 3], [9, 3], [17, 9], [65, 9], [2500, 70]], 1);
        check_search(device, &cases::model(config, 2).unwrap(), &episodes);
    }
}

fn the_search_breaks_ties_on_a_grid_and_bridges_its_holes(device: &Device) {
    let (mut episode, mut random) = (Episode::default(), Random::new(0, 0));
    for node in 0..150 * 150 {
        let x = [f64::from(node % 150), f64::from(node / 150)];
        if (x[0] - 70.0).hypot(x[1] - 60.0) > 30.0 && random.chance(0.99) {
            episode.push_context(&x, &[random.normal()]);
        } else if random.chance(0.02) {
            episode.push_target(&x, &[0.0]);
        }
    }
    let mut config = config(2, 1, 24, 1, Scaling::Fixed);
    config.x.iter_mut().for_each(|column| column.spread = 20.0);
    check_search(device, &cases::model(config, 2).unwrap(), &[episode]);
}

/// Long searches that diverge pass lavapipe's limit on loops, if they share a workgroup as they do on hardware.
#[test]
fn a_long_search_gives_the_hosts_neighbours_with_any_workgroup() {
    let config = config(6, 1, 64, 1, Scaling::Fixed);
    let (model, device) = (cases::model(config.clone(), 2).unwrap(), crate::support::gpu());
    let episode = cases::episodes(&config, &[[30_000, 64]], 1).remove(0);
    let predict = |device: &Device| {
        let mut predictor = Predictor::new(device, &model).unwrap();
        let context = predictor.encode(episode.context()).unwrap();
        let found = predictor.decode(&context, episode.targets().x).unwrap();
        Vec::from_iter(found.numbers(0).flat_map(|number| [number.mean(), number.sd()]))
    };
    let expected = predict(&Device::cpu());
    for tiles in [Tiles::SOFTWARE, Tiles::HARDWARE] {
        let gpu = falling_back(gpu_of(&device).unwrap().with_tiles(tiles));
        let error = relative_error(&predict(&gpu), &expected);
        assert!(error < 5e-4 && gpu.failure().is_none(), "{} searchers: {error}", tiles.search_threads());
    }
}

#[test]
fn a_saved_model_keeps_its_neighbours_sphere_and_mixture() {
    let mut config = config(3, 2, 11, 4, Scaling::Fixed);
    config.sphere = Some([2, 1]);
    let model = cases::model(config, 0).unwrap();
    assert_eq!(Model::from_bytes(&model.to_bytes()).unwrap(), model);
}
