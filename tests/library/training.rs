//! The training loop: it learns, repeats, resumes and stops.

use approx::abs_diff_eq;
use cnp_wgpu::internal::reference::cases;
use cnp_wgpu::{
    Aggregate, Checkpoint, Device, Episode, Error, Model, Points, Predictor, Random, TrainOptions, Trainer,
};

use crate::kernels::AGGREGATES;
use crate::support::{gpu, on_both_back_ends};

on_both_back_ends!(a_resumed_run_ends_like_an_unbroken_one, divergence_stops_the_run);

/// Flat series, each at a level of its own that only the context gives away.
fn levels(random: &mut Random) -> Episode {
    let (level, mut episode) = (random.normal(), Episode::default());
    for _ in 0..random.integer(1, 5) {
        episode.push_context(&[random.uniform(-2.0, 2.0)], &[level]);
        episode.push_target(&[random.uniform(-2.0, 2.0)], &[level]);
    }
    episode
}

fn untrained(aggregate: Aggregate) -> Model {
    let mut config = cases::config(aggregate, 1, 1, &[]);
    (config.encoder, config.decoder) = (vec![16, 16], vec![16]);
    Model::new(config, 0).unwrap()
}

fn options(steps: u64, batch: usize, rate: f64) -> TrainOptions {
    let mut options = TrainOptions::default();
    (options.steps, options.batch, options.rate) = (steps, batch, rate);
    options
}

#[test]
fn a_model_learns_on_one_back_end_and_runs_on_the_other_gpu() {
    for (aggregate, [trains, predicts]) in
        AGGREGATES.into_iter().zip([[gpu(), Device::cpu()], [Device::cpu(), gpu()]])
    {
        let model = Trainer::new(&trains, &untrained(aggregate), &levels, options(400, 16, 0.02))
            .unwrap()
            .run()
            .unwrap();
        let mut predictor = Predictor::new(&predicts, &model).unwrap();
        for level in [-1.0, 0.8] {
            let predictions = predictor.predict(Points { x: &[-1.0, 0.5], y: &[level; 2] }, &[1.0]).unwrap();
            let found = predictions.number(0, 0).unwrap();
            assert!(
                abs_diff_eq!(found.mean(), level, epsilon = 0.15) && found.sd() < 0.3,
                "{aggregate:?} at {level}: {found:?}"
            );
        }
    }
}

#[test]
fn the_seed_decides_the_file_and_the_thread_count_does_not() {
    // Enough rows for several lanes, and now and then a series too long for one visit.
    let source = |random: &mut Random| {
        let sizes = [[random.integer(0, 1100), random.integer(1, 1100)]];
        cases::episodes(untrained(Aggregate::Mean).config(), &sizes, random.integer(0, 1000) as u64).remove(0)
    };
    for aggregate in AGGREGATES {
        let file = |(threads, seed)| {
            let mut options = options(4, 6, 0.01);
            options.seed = seed;
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| Trainer::new(&Device::cpu(), &untrained(aggregate), &source, options)?.run())
                .unwrap()
                .to_bytes()
        };
        let [one, five, reseeded] = [(1, 0), (5, 0), (1, 1)].map(file);
        assert!(one == five && one != reseeded, "{aggregate:?}");
    }
}

fn a_resumed_run_ends_like_an_unbroken_one(device: &Device) {
    let held_out: Vec<Episode> = (0..8).map(|stream| levels(&mut Random::new(9, stream))).collect();
    let start = || Trainer::new(device, &untrained(Aggregate::Local), &levels, options(50, 4, 0.01)).unwrap();
    let mut unbroken = start().validate_on(&held_out).unwrap();
    while unbroken.advance().unwrap() {}

    let mut broken = start().validate_on(&held_out).unwrap();
    while broken.advance().unwrap() {
        let checkpoint = Checkpoint::from_bytes(&broken.checkpoint().unwrap().to_bytes()).unwrap();
        broken = Trainer::resume(device, checkpoint, &levels).unwrap().validate_on(&held_out).unwrap();
        if broken.step() == 3 {
            while broken.advance().unwrap() {}
        }
    }
    assert_eq!(broken.history().iter().map(|report| report.step).collect::<Vec<_>>(), [20, 40, 50]);
    assert!(broken.checkpoint().unwrap() == unbroken.checkpoint().unwrap());
}

fn divergence_stops_the_run(device: &Device) {
    let trainer = Trainer::new(device, &untrained(Aggregate::Mean), &levels, options(40, 4, 1e30)).unwrap();
    assert_eq!(trainer.run(), Err(Error::Diverged { step: 2 }));
}

#[test]
fn the_weights_that_validate_best_are_kept() {
    // Held-out series that contradict their context score worse the more is learned.
    let mut contrary = Episode::default();
    contrary.push_context(&[0.0, 1.0], &[1.0, 1.0]);
    contrary.push_target(&[0.5], &[-1.0]);
    let trainer = Trainer::new(&Device::cpu(), &untrained(Aggregate::Mean), &levels, options(300, 16, 0.005));
    let mut trainer = trainer.unwrap().validate_on(std::slice::from_ref(&contrary)).unwrap();
    while trainer.advance().unwrap() {}
    let losses: Vec<f64> = trainer.history().iter().map(|report| report.validation.unwrap()).collect();
    let best = losses.iter().copied().fold(f64::MAX, f64::min);
    let mut predictor = Predictor::new(&Device::cpu(), &trainer.model().unwrap()).unwrap();
    let kept = -predictor.predict(contrary.context(), &[0.5]).unwrap().log_density(0, 0, -1.0).unwrap();
    assert!(
        abs_diff_eq!(kept, best, epsilon = 1e-6) && best + 1.0 < losses[losses.len() - 1],
        "{kept}, {losses:?}"
    );
}

#[test]
fn one_faulty_reading_does_not_select_untrained_weights() {
    let mut held_out: Vec<Episode> = (0..30).map(|stream| levels(&mut Random::new(9, stream))).collect();
    held_out[0].push_target(&[0.0], &[100.0]);
    let trainer = Trainer::new(&Device::cpu(), &untrained(Aggregate::Mean), &levels, options(300, 16, 0.02));
    let model = trainer.unwrap().validate_on(&held_out).unwrap().run().unwrap();
    let predictions =
        Predictor::new(&Device::cpu(), &model).unwrap().predict(held_out[1].context(), &[0.0]).unwrap();
    assert!(predictions.number(0, 0).unwrap().sd() < 0.3);
}
