//! What only the GPU back end has: tiles, chunks and an arena.

use cnp_wgpu::internal::backend::{Backend, Step};
use cnp_wgpu::internal::device::gpu_of;
use cnp_wgpu::internal::gpu::{Gpu, GpuBackend, Tiles};
use cnp_wgpu::internal::model::parameters;
use cnp_wgpu::internal::plan::{Capacity, Plan};
use cnp_wgpu::internal::reference::cases::tolerance;
use cnp_wgpu::internal::reference::{Reference, cases, relative_error};
use cnp_wgpu::{Aggregate, Model};

use crate::kernels::AGGREGATES;
use crate::support::{assert_within, gpu};

/// The shared device under these tiles, with counts that no other test touches.
pub fn with_tiles(tiles: Tiles) -> Gpu {
    gpu_of(&gpu()).unwrap().with_tiles(tiles)
}

pub fn backend(gpu: &Gpu, model: &Model) -> GpuBackend {
    GpuBackend::new(gpu, Plan::new(model.config()), parameters(model)).unwrap()
}

/// As an app may have it: the least limits, and no coherent storage.
pub fn least_gpu() -> Gpu {
    Gpu::open_with(&cnp_wgpu::internal::gpu::adapters()[0], &Default::default()).unwrap()
}

#[test]
fn our_device_has_the_adapters_room_and_the_kernels_need_none_of_it_gpu() {
    let room = |limits: wgpu::Limits| {
        (limits.max_storage_buffer_binding_size, limits.max_compute_workgroup_storage_size)
    };
    assert_eq!(
        room(gpu_of(&gpu()).unwrap().device.limits()),
        room(cnp_wgpu::internal::gpu::adapters()[0].limits())
    );
    let gpu = least_gpu().with_tiles(Tiles::HARDWARE);
    for aggregate in AGGREGATES {
        let mut config = cases::config(aggregate, 2, 1, &[3]);
        (config.encoder, config.decoder, config.slots) = (vec![128, 5, 129, 64], vec![127, 8], 256);
        let model = cases::model(config.clone(), 1).unwrap();
        let batch = cases::batch(&config, &[[3, 1], [0, 5], [258, 31]], 2).unwrap();
        let errors = cases::errors(&mut backend(&gpu, &model), &model, &batch);
        assert_within(&errors.unwrap(), tolerance(&config), &format!("{aggregate:?}"));
    }
}

/// Hardware's tiles run here too, whatever the adapter.
#[test]
fn every_tile_on_each_side_of_its_edges_gpu() {
    let limits = gpu_of(&gpu()).unwrap().device.limits();
    for (tile, gradient) in Tiles::LAYER_CHOICES
        .into_iter()
        .filter(|tile| tile.fits(&limits))
        .zip(Tiles::GRADIENT_CHOICES.into_iter().cycle())
    {
        let gpu = with_tiles(Tiles { few: tile, many: tile, gradient });
        let ([rows, columns], [inputs, outputs]) = (tile.span(), gradient.span());
        let mut config = cases::config(Aggregate::Mean, 1, 1, &[]);
        config.encoder = vec![4 * columns - 1, 4 * columns + 1, 4 * columns, 4 * columns - 7, 9];
        config.decoder = vec![4 * inputs + 1, 4 * outputs + 1, 8, 261];
        let model = cases::model(config.clone(), 1).unwrap();
        let mut backend = backend(&gpu, &model);
        for sizes in [[rows + 1, rows - 1], [rows, rows + 1], [1, 17]] {
            let errors =
                cases::errors(&mut backend, &model, &cases::batch(&config, &[[0, 0], sizes], 2).unwrap());
            assert_within(&errors.unwrap(), tolerance(&config), &format!("{tile}; {gradient}; {sizes:?}"));
        }
    }
}

#[test]
fn the_switch_to_the_tile_for_many_rows_gpu() {
    let config = cases::config(Aggregate::Mean, 1, 1, &[]);
    let model = cases::model(config.clone(), 1).unwrap();
    let batch = cases::batch(&config, &[[Tiles::MANY_ROWS - 1, Tiles::MANY_ROWS]], 2).unwrap();
    let errors = cases::errors(&mut backend(&with_tiles(Tiles::HARDWARE), &model), &model, &batch);
    assert_within(&errors.unwrap(), tolerance(&config), "8,192 rows");
}

#[test]
fn series_on_each_side_of_a_small_chunk_gpu() {
    let sizes =
        [[130, 140], [129, 139], [131, 5], [5, 141], [0, 281], [391, 0], [1, 1], [1, 1], [1, 1], [1, 1]];
    for aggregate in AGGREGATES {
        let config = cases::config(aggregate, 2, 1, &[3]);
        let model = cases::model(config.clone(), 1).unwrap();
        let mut backend = backend(gpu_of(&gpu()).unwrap(), &model);
        backend.limits = [Capacity { context: 130, targets: 140, series: 3 }; 2];
        let errors = cases::errors(&mut backend, &model, &cases::batch(&config, &sizes, 2).unwrap());
        assert_within(&errors.unwrap(), tolerance(&config), &format!("{aggregate:?}"));
    }
}

/// The longest loops that any invocation runs, which a driver that ends loops early would cut short.
#[test]
fn series_on_each_side_of_the_real_chunk_gpu() {
    for aggregate in AGGREGATES {
        let mut config = cases::config(aggregate, 1, 1, &[]);
        (config.encoder, config.decoder) = (vec![5, 4], vec![5]);
        let model = cases::model(config.clone(), 1).unwrap();
        let mut backend = backend(gpu_of(&gpu()).unwrap(), &model);
        let Capacity { context, targets, .. } = backend.limits[1];
        let targets = if aggregate == Aggregate::Mean { targets + 1 } else { 300 };
        let errors = cases::errors(
            &mut backend,
            &model,
            &cases::batch(&config, &[[context + 1, targets]], 2).unwrap(),
        );
        assert_within(&errors.unwrap(), 10.0 * tolerance(&config), &format!("{aggregate:?}"));
    }
}

#[test]
fn no_kernel_reads_or_writes_outside_its_rows_gpu() {
    for tiles in [Tiles::SOFTWARE, Tiles::HARDWARE] {
        let gpu = with_tiles(tiles);
        for aggregate in AGGREGATES {
            let config = cases::config(aggregate, 3, 2, &[5]);
            let model = cases::model(config.clone(), 1).unwrap();
            let batch = cases::batch(&config, &[[3, 1], [0, 5], [258, 131], [2, 0]], 2).unwrap();
            let (summed, strays) = backend(&gpu, &model).gradient_in_poisoned_arena(&batch).unwrap();
            assert_eq!(strays, 0, "{aggregate:?}");
            let pairs = cases::mean_gradient(&config, &summed)
                .1
                .into_iter()
                .zip(Reference::new(&model).gradient(&batch).1);
            let errors =
                pairs.map(|(found, expected)| (found.name, relative_error(&found.values, &expected.values)));
            assert_within(&errors.collect(), tolerance(&config), &format!("{aggregate:?}"));
        }
    }
}

#[test]
fn how_steps_are_grouped_changes_nothing_gpu() {
    let config = cases::config(Aggregate::Local, 1, 1, &[]);
    let model = cases::model(config.clone(), 1).unwrap();
    // The fourth outgrows the first workspace.
    let step = |rows| Step {
        batch: cases::batch(&config, &[[rows, 9], [3, 4]], 0).unwrap(),
        rate: 0.01,
        clip: None,
    };
    let steps = [5, 300, 2, 2500, 7].map(step);
    let [apart, together] = [1, 5].map(|group| {
        let mut backend = backend(gpu_of(&gpu()).unwrap(), &model);
        steps.chunks(group).for_each(|steps| backend.train(steps).unwrap());
        (backend.losses().unwrap(), backend.state().unwrap())
    });
    assert!(apart == together && apart.0.len() == 5);
}
