//! Both back ends against the reference: outputs, loss and every tensor's gradient, across shapes and sizes.

use cnp_wgpu::internal::backend::Step;
use cnp_wgpu::internal::device::backend;
use cnp_wgpu::internal::reference::cases::{self, tolerance};
use cnp_wgpu::{Aggregate, Config, Device, Scaling};

use crate::support::{assert_within, on_both_back_ends};

on_both_back_ends!(
    rows_around_every_tile_edge,
    widths_around_every_tile_edge,
    any_depth,
    a_mixture_on_either_mean,
    several_columns_and_classes,
    series_around_the_chunk_edges,
    thousands_of_short_series,
    adam_with_and_without_clipping,
);

pub const AGGREGATES: [Aggregate; 2] = [Aggregate::Mean, Aggregate::Local];
pub const RAGGED: [[usize; 2]; 5] = [[5, 3], [0, 2], [1, 1], [9, 0], [17, 21]];

/// Runs the batches one after another on one back end, so that anything left over from one shows in the next.
pub fn check(device: &Device, config: Config, batches: &[Vec<[usize; 2]>]) {
    let model = cases::model(config.clone(), 3).unwrap();
    let mut backend = backend(device, &model).unwrap();
    for sizes in batches {
        let errors = cases::errors(&mut *backend, &model, &cases::batch(&config, sizes, 4).unwrap()).unwrap();
        let (encoder, decoder, sizes) = (&config.encoder, &config.decoder, &sizes[..sizes.len().min(5)]);
        assert_within(
            &errors,
            tolerance(&config),
            &format!("{:?} {encoder:?} {decoder:?} {sizes:?}", config.aggregate),
        );
    }
}

fn rows_around_every_tile_edge(device: &Device) {
    let rows = [257, 256, 255, 129, 128, 127, 65, 64, 63, 33, 32, 31, 17, 16, 15, 9, 8, 7, 6, 5, 4, 3, 2, 1];
    let mut batches: Vec<_> = rows.map(|rows| vec![[rows, rows]]).into();
    batches.extend([
        vec![[0, 1]],
        vec![[1, 0]],
        vec![[0, 0]],
        vec![],
        rows.map(|rows| [rows, 258 - rows]).into(),
    ]);
    for aggregate in AGGREGATES {
        check(device, cases::config(aggregate, 1, 1, &[]), &batches);
    }
}

fn widths_around_every_tile_edge(device: &Device) {
    for widths in
        [[1, 3, 4], [5, 8, 9], [15, 16, 17], [31, 32, 33], [63, 64, 65], [127, 128, 129], [1024, 257, 1023]]
    {
        for aggregate in AGGREGATES {
            let mut config = cases::config(aggregate, 1, 1, &[]);
            (config.encoder, config.decoder) = (widths.into(), widths.into_iter().rev().collect());
            check(device, config, &[vec![[70, 3], [2, 67]]]);
        }
    }
}

fn any_depth(device: &Device) {
    for (encoder, decoder) in [(1, 0), (1, 1), (2, 0), (9, 7), (10, 8), (19, 18)] {
        for aggregate in AGGREGATES {
            let mut config = cases::config(aggregate, 1, 1, &[]);
            (config.encoder, config.decoder) = (vec![18; encoder], vec![21; decoder]);
            check(device, config, &[RAGGED.into()]);
        }
    }
}

fn a_mixture_on_either_mean(device: &Device) {
    for (aggregate, mixture) in AGGREGATES.into_iter().zip([2, 8]) {
        let mut config = cases::config(aggregate, 2, 3, &[3]);
        config.mixture = mixture;
        check(device, config, &[RAGGED.into()]);
    }
}

fn several_columns_and_classes(device: &Device) {
    let columns: [(_, _, &[_]); 6] =
        [(2, 1, &[]), (3, 2, &[]), (5, 3, &[2]), (1, 0, &[5]), (2, 0, &[3, 4]), (1, 1, &[1000, 65])];
    for (index, (x, numbers, classes)) in columns.into_iter().enumerate() {
        for aggregate in AGGREGATES {
            let mut config = cases::config(aggregate, x, numbers, classes);
            config.scaling = [Scaling::Fixed, Scaling::Centred][index % 2];
            config.slots = [16, 48, 64][index % 3];
            config.y.rotate_right(1);
            check(device, config, &[RAGGED.into()]);
        }
    }
}

fn series_around_the_chunk_edges(device: &Device) {
    let batches =
        [vec![[1024, 1023], [3, 3], [1025, 1024], [0, 1025], [2049, 0], [2, 2]], vec![[2500, 3100]]];
    for aggregate in AGGREGATES {
        check(device, cases::config(aggregate, 1, 1, &[]), &batches);
    }
}

fn thousands_of_short_series(device: &Device) {
    check(device, cases::config(Aggregate::Mean, 1, 1, &[]), &[vec![[3, 3]; 5000], vec![[0, 1]; 129]]);
    check(device, cases::config(Aggregate::Local, 1, 1, &[]), &[vec![[3, 1]; 1100]]);
}

fn adam_with_and_without_clipping(device: &Device) {
    for (aggregate, clip) in
        [(Aggregate::Mean, None), (Aggregate::Mean, Some(0.5)), (Aggregate::Local, Some(1.0))]
    {
        let config = cases::config(aggregate, 1, 1, &[3]);
        let model = cases::model(config.clone(), 5).unwrap();
        let step = |seed| Step {
            batch: cases::batch(&config, &RAGGED, seed).unwrap(),
            rate: 1e-3 * (1 + seed) as f32,
            clip,
        };
        let steps: Vec<Step> = (0..10).map(step).collect();
        let errors = cases::training_errors(&mut *backend(device, &model).unwrap(), &model, &steps).unwrap();
        assert_within(&errors, 10.0 * tolerance(&config), &format!("{aggregate:?} {clip:?}"));
    }
}
