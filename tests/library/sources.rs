//! Where training's series come from: generated curves, and splits of a table's series.

use approx::{abs_diff_eq, assert_abs_diff_eq};
use cnp_wgpu::Protocol;
use cnp_wgpu::internal::data::gp::Kernel;
use cnp_wgpu::internal::data::{Dataset, Sampler, Sampling, gp};
use cnp_wgpu::internal::train::recipe;
use cnp_wgpu::{Aggregate, Points, Random, Scaling, Source};

#[test]
fn kernels_have_their_textbook_values() {
    let kernels = [
        Kernel::Rbf,
        Kernel::Matern52,
        Kernel::Matern32,
        Kernel::Exponential,
        Kernel::Periodic { period: 3.0 },
    ];
    for (kernel, expected) in kernels.into_iter().zip([0.606_531, 0.523_994, 0.483_358, 0.367_879, 0.135_335])
    {
        assert!(abs_diff_eq!(kernel.correlation(-0.5, 0.5), expected, epsilon = 1e-6), "{kernel:?}");
    }
}

#[test]
fn notebook_curves_have_their_kernel() {
    let (mut products, mut expected) = (0.0, 0.0);
    for episode in gp::batch(Protocol::Notebook, &mut Random::new(0, 0), 20_000) {
        let (context, targets) = (episode.context(), episode.targets());
        let weight = (-(context.x[0] - targets.x[0]).powi(2) / 0.32).exp();
        products += weight * context.y[0] * targets.y[0];
        expected += weight * weight;
    }
    assert_abs_diff_eq!(products / expected, 1.0, epsilon = 0.06);
}

#[test]
fn protocols_keep_to_their_counts() {
    let counts = |protocol: Protocol| {
        let draws = (0..4000).map(|stream| gp::batch(protocol, &mut Random::new(0, stream), 1).remove(0));
        let sizes: Vec<[usize; 2]> =
            draws.map(|draw| [draw.context().x.len(), draw.targets().x.len()]).collect();
        let range = |of: fn(&[usize; 2]) -> usize| {
            [sizes.iter().map(of).min().unwrap(), sizes.iter().map(of).max().unwrap()]
        };
        [range(|size| size[0]), range(|size| size[1]), range(|size| size[0] + size[1])]
    };
    assert_eq!(counts(Protocol::Notebook), [[3, 9], [2, 9], [5, 18]]);
    assert_eq!(counts(Protocol::Rbf), [[3, 46], [3, 46], [6, 49]]);
    for &protocol in Protocol::ALL {
        let draws = protocol.draw_batch(&mut Random::new(0, 0), 200);
        assert!(draws.iter().flat_map(|draw| draw.targets().y).all(|y| y.is_finite()), "{protocol:?}");
        let scores_context = draws.iter().all(|draw| draw.targets().y.ends_with(draw.context().y));
        assert_eq!(scores_context, protocol == Protocol::Notebook);
    }
}

#[test]
fn the_notebook_recipe_is_the_published_one() {
    let (config, options) = recipe::for_gp(Protocol::Notebook, None);
    assert_eq!((config.encoder, config.decoder, config.floor), (vec![128; 4], vec![128; 2], 0.1));
    assert_eq!(
        (config.aggregate, config.scaling, config.x[0].spread),
        (Aggregate::Mean, Scaling::Fixed, 1.0)
    );
    assert_eq!(
        (options.steps, options.batch, options.rate, options.decay, options.clip),
        (200_000, 64, 1e-4, false, None)
    );
}

#[test]
fn a_dataset_ignores_the_order_of_rows_and_drops_empty_ones() {
    let mut dataset = Dataset::new(1, 1);
    dataset.push(Points { x: &[2.0, 1.0, 3.0, 1.0], y: &[20.0, 11.0, f64::NAN, 10.0] });
    assert_eq!((dataset.series(0).x, dataset.series(0).y), (&[1.0, 1.0, 2.0][..], &[10.0, 11.0, 20.0][..]));
}

#[test]
fn no_target_value_is_ever_in_its_context() {
    let mut dataset = Dataset::new(1, 2);
    for rows in [0, 1, 2, 3, 40] {
        let x: Vec<f64> = (0..rows).map(f64::from).collect();
        dataset.push(Points { x: &x, y: &(0..2 * rows).map(f64::from).collect::<Vec<_>>() });
    }
    let sampling = Sampling { context: [1, 20], targets: 8, empty: 0.1, gaps: 0.3, hidden: 0.5 };
    let episodes = Sampler { dataset: &dataset, series: (0..5).collect(), sampling }.episodes(3000, 0);
    for episode in &episodes {
        assert!(episode.targets().y.iter().all(|value| !episode.context().y.contains(value)));
    }
    let sizes: std::collections::BTreeSet<usize> =
        episodes.iter().skip(4).step_by(5).map(|draw| draw.context().x.len()).collect();
    assert_eq!(sizes, (0..=20).collect());
}

#[test]
fn held_out_series_are_not_trained_on() {
    let (training, held_out) = recipe::hold_out(35, 1);
    assert_eq!((training.len(), held_out.len()), (31, 4));
    assert!(held_out.iter().all(|series| !training.contains(series)));
    assert_eq!(recipe::hold_out(1, 1), (vec![0], vec![]));
}
