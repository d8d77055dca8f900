//! What trained models score: the built-in ones, and the local mean on several x columns. `--nocapture` shows figures.

use approx::abs_diff_eq;
use cnp_wgpu::Protocol;
use cnp_wgpu::internal::data::gp;
use cnp_wgpu::{
    Aggregate, Column, Config, Device, Episode, Model, Normal, Points, Predictor, Random, TrainOptions,
    Trainer,
};

/// A stream beyond any step's, so that nothing drawn from it was trained on.
fn unseen() -> Random {
    Random::new(0, 1 << 62)
}

fn predictor(model: &Model) -> Predictor {
    Predictor::new(&Device::cpu(), model).unwrap()
}

/// The mean log density of a target.
fn score(predictor: &mut Predictor, episodes: &[Episode]) -> f64 {
    let predictions = predictor.predict_many(episodes.iter().map(Episode::query)).unwrap();
    let truths = episodes.iter().flat_map(|episode| episode.targets().y);
    let densities: Vec<f64> =
        truths.enumerate().map(|(row, &truth)| predictions.log_density(row, 0, truth).unwrap()).collect();
    densities.iter().sum::<f64>() / densities.len() as f64
}

#[test]
fn the_gp_models_score_between_their_targets_and_the_exact_gp() {
    for (name, protocol, bounds) in
        [("gp-notebook", Protocol::Notebook, -0.73..-0.09), ("gp-rbf", Protocol::Rbf, 1.0..1.54)]
    {
        let (mut predictor, mut random) = (predictor(&Model::built_in(name).unwrap()), unseen());
        let found =
            (0..3000).map(|_| score(&mut predictor, &gp::batch(protocol, &mut random, 16))).sum::<f64>()
                / 3000.0;
        println!("{name}: {found:.3}");
        assert!(bounds.contains(&found), "{name}: {found}");
    }
}

#[test]
fn curves_follows_a_wave_and_widens_its_band_away_from_the_data() {
    let x: Vec<f64> = (0..=8).chain(14..=20).map(f64::from).collect();
    let wave = |x: &f64| 1000.0 + 50.0 * (x / 3.0).sin();
    let y: Vec<f64> = x.iter().map(wave).collect();
    let at = [4.5, 11.0, 21.0, 24.0, 40.0];
    let predictions =
        predictor(&Model::built_in("curves").unwrap()).predict(Points { x: &x, y: &y }, &at).unwrap();
    let found: Vec<Normal> = predictions.numbers(0).collect();
    let [among, in_gap, next, later, far] = [0, 1, 2, 3, 4].map(|row| found[row].sd());
    assert!(abs_diff_eq!(found[0].mean(), wave(&4.5), epsilon = 3.0), "{found:?}");
    assert!(2.0 * among < in_gap && among < next && next < later && later < far, "{found:?}");
}

/// Trains a small model on GP surfaces with these length scales, one for each x column, and scores it on new ones.
fn surface_score(lengths: &[f64], aggregate: Aggregate) -> f64 {
    // Coordinates are drawn in order of length scale, so that reordering the columns changes nothing else.
    let mut order: Vec<usize> = (0..lengths.len()).collect();
    order.sort_by(|&a, &b| lengths[a].total_cmp(&lengths[b]));
    let surface = |random: &mut Random| {
        let (context, columns) = (random.integer(10, 40), lengths.len());
        let mut x = vec![0.0; (context + 16) * columns];
        for point in x.chunks_mut(columns) {
            order.iter().for_each(|&column| point[column] = random.uniform(-1.7, 1.7));
        }
        let covariance = |i: usize, j: usize| {
            let apart = |column: usize| (x[i * columns + column] - x[j * columns + column]) / lengths[column];
            let squared: f64 = (0..columns).map(|column| apart(column).powi(2)).sum();
            (-0.5 * squared).exp() + if i == j { 0.05 * 0.05 } else { 0.0 }
        };
        let (y, mut episode) = (gp::sample(context + 16, covariance, random), Episode::default());
        episode.push_context(&x[..context * columns], &y[..context]);
        episode.push_target(&x[context * columns..], &y[context..]);
        episode
    };
    let x = (0..lengths.len()).map(|column| Column::new(format!("x{column}"))).collect();
    let mut config = Config::new(x, vec![Column::new("y")]);
    (config.aggregate, config.slots, config.floor) = (aggregate, 64, 0.01);
    (config.encoder, config.decoder) = (vec![32; 3], vec![64; 2]);
    let mut options = TrainOptions::default();
    (options.steps, options.batch, options.rate) = (1500, 8, 5e-3);
    let untrained = Model::new(config, 0).unwrap();
    let model = Trainer::new(&Device::cpu(), &untrained, &surface, options).unwrap().run().unwrap();
    let mut random = unseen();
    score(&mut predictor(&model), &(0..500).map(|_| surface(&mut random)).collect::<Vec<_>>())
}

#[test]
fn on_several_x_columns_the_local_mean_beats_the_plain_one_in_either_order() {
    for lengths in [&[0.4, 1.5][..], &[0.6, 1.2, 3.0]] {
        let reversed: Vec<f64> = lengths.iter().rev().copied().collect();
        let plain = surface_score(lengths, Aggregate::Mean);
        let [local, swapped] = [lengths, &reversed].map(|lengths| surface_score(lengths, Aggregate::Local));
        let figures =
            format!("lengths {lengths:?}: plain {plain:.3}, local {local:.3}, reversed {swapped:.3}");
        println!("{figures}");
        assert!(
            local.min(swapped) > plain + 0.3 && abs_diff_eq!(local, swapped, epsilon = 0.05),
            "{figures}"
        );
    }
}
