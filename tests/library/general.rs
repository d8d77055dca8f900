//! What the built-in `general` promises, on data of kinds that it was not trained on. `--nocapture` shows figures.

use approx::assert_abs_diff_eq;
use cnp_wgpu::internal::reference::{cases, recorded};
use cnp_wgpu::{Device, Distribution, Model, Points, Predictor, Query, Random};

use crate::support::on_both_back_ends;

on_both_back_ends!(
    the_order_of_rows_and_the_other_series_change_nothing,
    awkward_places_give_sound_results,
    a_wild_value_harms_only_its_neighbourhood,
    rounding_moves_a_prediction_by_a_small_part_of_its_sd,
);

fn predictor(device: &Device, columns: usize) -> Predictor {
    let names: Vec<String> = (0..columns).map(|column| format!("x{column}")).collect();
    Predictor::new(device, &Model::built_in("general").unwrap().with_columns(&names, &["y"]).unwrap())
        .unwrap()
}

/// Through an encoded context, so that a GPU does the search too.
fn predict(device: &Device, x: &[f64], y: &[f64], at: &[f64]) -> Vec<Distribution> {
    let mut predictor = predictor(device, x.len() / y.len());
    let context = predictor.encode(Points { x, y }).unwrap();
    let found = predictor.decode(&context, at).unwrap();
    (0..found.len()).map(|target| found.distribution(target, 0).unwrap()).collect()
}

fn rmse(means: impl IntoIterator<Item = f64>, truth: &[f64]) -> f64 {
    (means.into_iter().zip(truth).map(|(mean, y)| (mean - y).powi(2)).sum::<f64>() / truth.len() as f64)
        .sqrt()
}

/// The RMSE, and the share inside the 90% band.
fn scores(found: &[Distribution], truth: &[f64]) -> (f64, f64) {
    let inside = found.iter().zip(truth).filter(|(found, y)| (0.05..=0.95).contains(&found.cdf(**y))).count();
    (rmse(found.iter().map(Distribution::mean), truth), inside as f64 / truth.len() as f64)
}

/// Noisy values under its nearly noiseless kernels use up most of f32's digits.
fn rounding_moves_a_prediction_by_a_small_part_of_its_sd(device: &Device) {
    let model = Model::built_in("general").unwrap().with_columns(&["x0", "x1"], &["y"]).unwrap();
    let episode = cases::episodes(model.config(), &[[300, 12]], 0).remove(0);
    let (Query { context, at }, expected) =
        (episode.query(), recorded::results(&model, episode.query()).unwrap());
    for (found, &[mean, sd]) in predict(device, context.x, context.y, at).iter().zip(expected.as_chunks().0) {
        assert_abs_diff_eq!(found.mean(), mean, epsilon = 0.03 * sd);
        assert_abs_diff_eq!(found.sd(), sd, epsilon = 0.01 * sd);
    }
}

fn the_order_of_rows_and_the_other_series_change_nothing(device: &Device) {
    let mut random = Random::new(0, 0);
    // A grid, with some nodes twice.
    let rows: Vec<[f64; 3]> =
        (0..700).map(|node| [f64::from(node % 25), f64::from(node / 25 % 24), random.normal()]).collect();
    let at = [3.5, 7.5, 12.0, 12.0, 0.0, 1.0, 30.0, 4.5];
    let mut predictor = predictor(device, 2);
    let [first, second] = [0, 1].map(|_| {
        let order = random.choose(rows.len(), rows.len());
        let x: Vec<f64> = order.iter().flat_map(|&row| [rows[row][0], rows[row][1]]).collect();
        (x, order.iter().map(|&row| rows[row][2]).collect::<Vec<f64>>())
    });
    let alone = predictor.predict(Points { x: &first.0, y: &first.1 }, &at).unwrap();
    assert_eq!(predictor.predict(Points { x: &second.0, y: &second.1 }, &at).unwrap(), alone);

    let other = Query { context: Points { x: &first.0[..40], y: &second.1[..20] }, at: &at[..2] };
    let own = Query { context: Points { x: &first.0, y: &first.1 }, at: &at[2..4] };
    let together = predictor.predict_many([other, own]).unwrap();
    assert_abs_diff_eq!(
        together.number(1, 0).unwrap().mean(),
        alone.number(1, 0).unwrap().mean(),
        epsilon = 1e-5
    );
}

fn awkward_places_give_sound_results(device: &Device) {
    let wave = |t: f64| (t / 7.0).sin();
    let steps = || (0..200).map(f64::from);
    let y: Vec<f64> = steps().map(wave).collect();
    let far = |step: f64| if step < 100.0 { step * 1e-6 } else { step - 99.0 };
    let cases: [(&str, Vec<f64>, Vec<f64>); 4] = [
        ("epoch seconds", steps().map(|t| 1.7e9 + t / 8.0).collect(), vec![1.7e9 + 50.5 / 8.0]),
        ("a line in a plane", steps().flat_map(|t| [t, 3.0 * t + 1.0]).collect(), vec![50.5, 152.5]),
        (
            "a column that never varies",
            steps().flat_map(|t| [5.0, t, 2.0 * t]).collect(),
            vec![5.0, 50.5, 101.0],
        ),
        ("a tight cluster", steps().map(far).collect(), vec![50.5e-6]),
    ];
    for (name, x, at) in cases {
        let found = &predict(device, &x, &y, &at)[0];
        assert!((found.mean() - wave(50.5)).abs() < 0.01 && found.sd() < 0.1, "{name}: {found:?}");
    }

    let mut random = Random::new(1, 0);
    let x: Vec<f64> = (0..300).map(|row| f64::from(row % 3)).collect();
    let y: Vec<f64> = x.iter().map(|x| 10.0 * x + random.normal()).collect();
    let found = &predict(device, &x, &y, &[1.0])[0];
    assert!((found.mean() - 10.0).abs() < 0.6 && (0.7..1.6).contains(&found.sd()), "repeated x: {found:?}");

    let found = &predict(device, &[3.0], &[20.0], &[4.0])[0];
    assert!((found.mean() - 20.0).abs() < found.sd() && found.sd() > 0.5, "one point: {found:?}");
    let found = &predict(device, &[0.0, 2.0], &[20.0, 22.0], &[1.0])[0];
    assert!((found.mean() - 21.0).abs() < 0.4 && found.sd() > 0.3, "two points: {found:?}");
}

fn a_wild_value_harms_only_its_neighbourhood(device: &Device) {
    let mut random = Random::new(2, 0);
    let x: Vec<f64> = (0..2000).map(f64::from).collect();
    let mut y: Vec<f64> = x.iter().map(|x| (x / 30.0).sin() + 0.05 * random.normal()).collect();
    let at: Vec<f64> = (0..20).map(|step| 50.5 + 100.0 * f64::from(step)).collect();
    let clean = predict(device, &x, &y, &at);
    y[1000] = -9999.0;
    for (clean, found) in clean.iter().zip(predict(device, &x, &y, &at)) {
        assert!(
            (found.mean() - clean.mean()).abs() < 0.01 && found.sd() < 1.15 * clean.sd(),
            "{found:?} for {clean:?}"
        );
    }
}

#[test]
fn it_ties_with_straight_lines_on_a_random_walk_and_beats_them_on_a_smooth_curve() {
    for (count, smooth) in [(300, false), (30_000, false), (300, true), (30_000, true)] {
        // Every other point is hidden, in as many series as give 3,000 of them.
        let (mut random, mut found, mut truth, mut lines) =
            (Random::new(3, 0), Vec::new(), Vec::new(), Vec::new());
        while truth.len() < 3000 {
            let (mut level, phase) = (0.0, random.normal());
            let mut next = |t: f64| {
                level += random.normal();
                if smooth { (phase + 40.0 * t / count as f64).sin() + 0.02 * random.normal() } else { level }
            };
            let all: Vec<f64> = (0..2 * count - 1).map(|step| next(step as f64 / 2.0)).collect();
            let (x, y): (Vec<f64>, Vec<f64>) = (0..count).map(|point| (point as f64, all[2 * point])).unzip();
            let hidden = (0..count - 1).step_by(count.div_ceil(3000));
            found.extend(predict(
                &Device::cpu(),
                &x,
                &y,
                &Vec::from_iter(hidden.clone().map(|point| point as f64 + 0.5)),
            ));
            truth.extend(hidden.clone().map(|point| all[2 * point + 1]));
            lines.extend(hidden.map(|point| y[point].midpoint(y[point + 1])));
        }
        let (error, inside) = scores(&found, &truth);
        let ratio = error / rmse(lines, &truth);
        println!("{count} points, smooth {smooth}: {ratio:.3} of straight lines, {inside:.3} inside");
        assert!(ratio < if smooth { 0.93 } else { 1.03 } && (0.85..0.95).contains(&inside));
    }
}

/// Friedman's first function, where half of the ten columns are idle and the noise is 1.
#[test]
fn it_finds_the_columns_that_matter_in_any_units() {
    let mut random = Random::new(4, 0);
    let mut x: Vec<f64> = (0..10 * 2000).map(|_| random.uniform(0.0, 1.0)).collect();
    let law = |x: &[f64]| {
        10.0 * (std::f64::consts::PI * x[0] * x[1]).sin()
            + 20.0 * (x[2] - 0.5).powi(2)
            + 10.0 * x[3]
            + 5.0 * x[4]
    };
    let y: Vec<f64> = x.chunks(10).map(|x| law(x) + random.normal()).collect();
    let score =
        |x: &[f64]| scores(&predict(&Device::cpu(), &x[..10_000], &y[..1000], &x[10_000..]), &y[1000..]);
    let (error, inside) = score(&x);
    x.iter_mut().step_by(10).for_each(|x| *x *= 1000.0);
    let (rescaled, _) = score(&x);
    println!("RMSE {error:.3}, {rescaled:.3} with one column in other units, {inside:.3} inside");
    assert!(error < 1.17 && rescaled < 1.03 * error && (0.85..0.95).contains(&inside));
}
