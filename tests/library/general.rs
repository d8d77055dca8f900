//! What the built-in `general` promises, on data of kinds that it was not trained on. `--nocapture` shows figures.

use approx::assert_abs_diff_eq;
use cnp_wgpu::internal::reference::{SD_TOLERANCE, cases, error_in_sds, recorded};
use cnp_wgpu::{Device, Distribution, Model, Points, Predictor, Query, Random};

use crate::support::on_both_back_ends;

on_both_back_ends!(
    the_order_of_rows_and_the_other_series_change_nothing,
    awkward_places_give_sound_results,
    a_wild_value_harms_only_its_neighbourhood,
    rounding_moves_a_prediction_by_a_small_part_of_its_sd,
    a_cell_of_a_raster_is_as_it_would_be_alone,
    the_mean_and_the_sd_have_no_steps,
    what_the_context_cannot_tell_is_admitted,
);

fn predictor(device: &Device, columns: usize) -> Predictor {
    Predictor::new(device, &cases::general(columns).unwrap()).unwrap()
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

fn moments(found: &[Distribution]) -> Vec<f64> {
    found.iter().flat_map(|found| [found.mean(), found.sd()]).collect()
}

#[test]
fn a_gpu_agrees_with_the_cpu_on_a_full_grid_with_little_noise() {
    let field = cases::smooth_field(2, [900, 1600], [true; 2], 0);
    let Query { context, at } = field.query();
    let [cpu, gpu] = [Device::cpu(), crate::support::gpu()]
        .map(|device| moments(&predict(&device, context.x, context.y, at)));
    let error = error_in_sds(&gpu, &cpu);
    assert!(error < SD_TOLERANCE, "{error} sds");
}

/// So few points leave hundreds of cells to an anchor, which is more than one workgroup takes.
fn a_cell_of_a_raster_is_as_it_would_be_alone(device: &Device) {
    let field = cases::smooth_field(2, [8, 6400], [false, true], 0);
    let Query { context, at } = field.query();
    let all = predict(device, context.x, context.y, at);
    let some = Vec::from_iter(at.chunks(2).step_by(401).flatten().copied());
    let expected = moments(&Vec::from_iter(all.into_iter().step_by(401)));
    let error = error_in_sds(&moments(&predict(device, context.x, context.y, &some)), &expected);
    assert!(error < 1e-5, "{error} sds");
}

/// Along a line that leaves the data and crosses a hole, the largest step shrinks with the distance between targets.
fn the_mean_and_the_sd_have_no_steps(device: &Device) {
    for columns in [1, 2, 3] {
        let (field, mut random) = (cases::smooth_field(columns, [500, 0], [false; 2], 1), Random::new(0, 0));
        let kept = field
            .context()
            .x
            .chunks(columns)
            .zip(field.context().y)
            .filter(|(x, _)| (x[0] - 0.5).abs() > 0.15);
        let (x, y): (Vec<&[f64]>, Vec<f64>) = kept.map(|(x, y)| (x, y + 0.1 * random.normal())).unzip();
        let (x, mut ends, mut steps) = (x.concat(), [0.3, 1.4], Vec::new());
        for _ in 0..3 {
            let along = |step: usize| ends[0] + (ends[1] - ends[0]) * step as f64 / 100.0;
            let at =
                (0..=100).flat_map(|step| [along(step), 0.7 * along(step), 0.45].into_iter().take(columns));
            let found = predict(device, &x, &y, &Vec::from_iter(at));
            let step = |pair: &[Distribution]| {
                (pair[1].mean() - pair[0].mean()).abs() + (pair[1].sd() - pair[0].sd()).abs()
            };
            let (worst, size) =
                found.windows(2).map(step).enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
            ends = [along(worst), along(worst + 1)];
            steps.push(size);
        }
        assert!(steps[2] < 0.02 * steps[0], "{columns} columns: {steps:?}");
    }
}

fn what_the_context_cannot_tell_is_admitted(device: &Device) {
    let mut predictor = predictor(device, 1);
    let nothing = predictor.predict(Points { x: &[1.0], y: &[f64::NAN] }, &[1.0]).unwrap();
    assert!(nothing.number(0, 0).unwrap().mean().is_nan());

    let x = Vec::from_iter((0..100).map(f64::from));
    let [near, far] = &predict(device, &x, &[7.0; 100], &[50.5, 300.0])[..] else { unreachable!() };
    assert_eq!([near.mean(), far.mean()], [7.0; 2]);
    assert!((0.005..0.012).contains(&near.sd()) && far.sd() > 0.6, "{near:?} and {far:?}");

    let mut random = Random::new(3, 0);
    let y = Vec::from_iter(x.iter().map(|x| (x / 4.0).sin() + 0.1 * random.normal()));
    for found in predict(device, &x, &y, &[250.0, 1e3, -1e6, 1e12]) {
        assert!(found.mean().abs() < 1.2 && found.sd() > 0.6, "{found:?}");
    }

    // The second column never varies, so nothing is known of any other value of it.
    let flat = Vec::from_iter(x.iter().flat_map(|&x| [x, 2020.1]));
    let [same, other] = &predict(device, &flat, &y, &[50.5, 2020.1, 50.5, 2021.0])[..] else {
        unreachable!()
    };
    assert!(same.sd() < 0.2 && other.sd() > 0.6, "{same:?} and {other:?}");
}

/// The columns rise together and the values level off, so a plane promises far too much where they part.
#[test]
fn a_plane_is_doubted_beyond_the_heights_that_it_has_at_the_data() {
    let (mut random, mut x, mut y) = (Random::new(4, 0), Vec::new(), Vec::new());
    for _ in 0..400 {
        let common = random.uniform(0.0, 1.0);
        let inputs = [0; 4].map(|_| common + 0.05 * random.normal());
        y.push((10.0 * (inputs[0] - inputs[1])).tanh() + 0.5 * random.normal());
        x.extend(inputs);
    }
    let found = &predict(&Device::cpu(), &x, &y, &[1.0, 0.0, 0.5, 0.5])[0];
    assert!((found.mean() - 1.0).abs() < 2.0 * found.sd(), "{found:?}");
}

/// Slight bends in the lines must not be taken for a grain in the field.
#[test]
fn between_flight_lines_it_is_as_good_as_straight_interpolation() {
    for (seed, (bend, heading)) in [(0.004, 0.0), (0.01, 0.5), (0.002, 0.8f64)].into_iter().enumerate() {
        let mut random = Random::new(seed as u64, 0);
        let waves = Vec::from_iter(
            (0..100)
                .map(|wave| (2.0 * 1.038f64.powi(wave), random.uniform(0.0, 6.3), random.uniform(0.0, 6.3))),
        );
        let field = |[x, y]: [f64; 2]| -> f64 {
            waves
                .iter()
                .map(|(k, angle, phase)| (k * (x * angle.cos() + y * angle.sin()) + phase).cos() / k)
                .sum()
        };
        let on_line = |along: f64, line: f64| [along, line / 11.0 + bend * (9.0 * along).sin()];
        let turned = |&[x, y]: &[f64; 2]| {
            [x * heading.cos() - y * heading.sin(), x * heading.sin() + y * heading.cos()]
        };
        let known = Vec::from_iter(
            (0..4800).map(|point| on_line(f64::from(point % 400) / 400.0, f64::from(point / 400))),
        );
        let y = Vec::from_iter(known.iter().map(|&place| field(place) + 0.01 * random.normal()));
        let midway =
            Vec::from_iter((0..440).map(|target| (f64::from(target % 40) / 40.0, f64::from(target / 40))));
        let wanted = Vec::from_iter(midway.iter().map(|&(along, line)| on_line(along, line + 0.5)));
        let [x, at] = [&known, &wanted].map(|places| Vec::from_iter(places.iter().flat_map(turned)));
        let truth = Vec::from_iter(wanted.into_iter().map(field));
        let straight = midway
            .iter()
            .map(|&(along, line)| (field(on_line(along, line)) + field(on_line(along, line + 1.0))) / 2.0);
        let (modelled, straight) =
            (scores(&predict(&Device::cpu(), &x, &y, &at), &truth).0, rmse(straight, &truth));
        assert!(modelled < 1.15 * straight, "heading {heading}: {modelled} against {straight}");
    }
}

#[test]
fn the_means_of_rare_sales_add_up() {
    let (mut random, x) = (Random::new(6, 0), Vec::from_iter((0..60).map(f64::from)));
    for chance in [0.08, 0.3] {
        let mut sale = || if random.chance(chance) { random.integer(1, 5) as f64 } else { 0.0 };
        let all = Vec::from_iter((0..100 * 48).map(|_| sale()));
        let queries = all.chunks(48).map(|y| Query { context: Points { x: &x[..48], y }, at: &x[48..] });
        let found = predictor(&Device::cpu(), 1).predict_many(queries).unwrap();
        let ratio = 4.0 * found.numbers(0).map(|number| number.mean()).sum::<f64>() / all.iter().sum::<f64>();
        assert!((0.7..1.25).contains(&ratio), "a chance of {chance}: {ratio}");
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
    let query = Query { context: Points { x: &first.0, y: &first.1 }, at: &at[2..4] };
    let together = predictor.predict_many([other, query]).unwrap();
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
fn many_readings_at_one_place_do_not_crowd_out_the_others() {
    let (mut random, field) = (Random::new(5, 0), |x: &[f64]| (3.0 * x[0]).sin() * (2.0 * x[1]).cos());
    let mut places = |count: usize| Vec::from_iter((0..2 * count).map(|_| random.uniform(0.0, 1.0)));
    let (x, at) = (places(60), places(200));
    let crowded = [x.clone(), x[..2].repeat(200)].concat();
    let truth = Vec::from_iter(at.chunks(2).map(field));
    let y = Vec::from_iter(crowded.chunks(2).map(|x| field(x) + 0.02 * random.normal()));
    let [plain, with_repeats] =
        [&x, &crowded].map(|x| scores(&predict(&Device::cpu(), x, &y[..x.len() / 2], &at), &truth).0);
    assert!(with_repeats < 1.2 * plain, "{with_repeats} against {plain}");
}

#[test]
fn a_dense_track_does_not_smear_the_map() {
    let (mut random, field) = (Random::new(7, 0), |x: &[f64]| (9.0 * x[0]).sin() * (8.0 * x[1]).cos());
    let mut places = |count: usize| Vec::from_iter((0..2 * count).map(|_| random.uniform(0.0, 1.0)));
    let (x, at) = (places(150), places(400));
    let track = (0..20_000).map(|step| f64::from(step) / 2e4).flat_map(|t| [t, 0.5 + 0.02 * (9.0 * t).sin()]);
    let crowded = Vec::from_iter(x.iter().copied().chain(track));
    let truth = Vec::from_iter(at.chunks(2).map(field));
    let y = Vec::from_iter(crowded.chunks(2).map(|x| field(x) + 0.05 * random.normal()));
    let error = scores(&predict(&Device::cpu(), &crowded, &y, &at), &truth).0;
    assert!(error < 0.15, "{error}, where the field's sd is 0.5");
}

#[test]
fn readings_all_at_one_place_give_their_own_mean_and_sd() {
    let mut random = Random::new(8, 0);
    let y = Vec::from_iter((0..100).map(|_| 5.0 + random.normal()));
    let found = &predict(&Device::cpu(), &[3.0; 200], &y, &[3.0; 2])[0];
    assert!((found.mean() - 5.0).abs() < 0.3 && (0.75..1.4).contains(&found.sd()), "{found:?}");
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
