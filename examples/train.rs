//! Trains on a generator of one's own, here straight lines: `cargo run --release --example train`.

use cnp_wgpu::{
    Column, Config, Device, Episode, Model, Normal, Points, Predictor, Random, Result, TrainOptions, Trainer,
};

/// One noisy line: a few points to look at, and eight more to predict.
fn line(random: &mut Random) -> Episode {
    let (level, slope, seen) = (random.normal(), random.normal(), random.integer(1, 10));
    let mut episode = Episode::default();
    for index in 0..seen + 8 {
        let x = random.uniform(-1.0, 1.0);
        let y = level + slope * x + 0.05 * random.normal();
        if index < seen { episode.push_context(&[x], &[y]) } else { episode.push_target(&[x], &[y]) }
    }
    episode
}

/// Trains, and predicts y = 0.5 + x at x = 0.5 from five of its points.
fn train_and_predict() -> Result<Normal> {
    let mut config = Config::new(vec![Column::new("x")], vec![Column::new("y")]);
    (config.encoder, config.decoder) = (vec![32; 3], vec![32; 2]);
    let mut options = TrainOptions::default();
    (options.steps, options.rate) = (1500, 5e-3);

    let device = Device::select("auto")?;
    let model = Trainer::new(&device, &Model::new(config, 0)?, &line, options)?.run()?;
    // `model.to_bytes()` is a file that `cnp predict` takes.
    let context = Points { x: &[-0.8, -0.4, 0.0, 0.4, 0.8], y: &[-0.3, 0.1, 0.5, 0.9, 1.3] };
    Ok(Predictor::new(&device, &model)?.predict(context, &[0.5])?.number(0, 0).expect("y is a number"))
}

fn main() -> Result<()> {
    let y = train_and_predict()?;
    println!("the line is at 1; predicted {:.2} ± {:.2}", y.mean(), y.sd());
    Ok(())
}

#[test]
fn it_learns_to_continue_a_line() {
    let y = train_and_predict().unwrap();
    assert!(approx::abs_diff_eq!(y.mean(), 1.0, epsilon = 0.25) && y.sd() < 0.4, "{y:?}");
}
