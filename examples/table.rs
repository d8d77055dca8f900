//! Trains on a table in memory, fills the gaps of a long record, scores the fills and draws whole curves.
//!
//!     cargo run --release --example table

use cnp_wgpu::{
    Axis, Columns, Device, EvalOptions, Event, Job, Length, PredictOptions, Random, Result, SampleOptions,
    Table, TrainSettings,
};

const HOUR: f64 = 3600.0;
/// 2024-03-01, in seconds from 1970.
const START: f64 = 1_709_251_200.0;

fn log(levels: &[f64]) -> Result<Table> {
    let times = (0..levels.len()).map(|hour| START + hour as f64 * HOUR);
    Table::new()
        .with_times("time", times, Axis::Date { offset: None })?
        .with_numbers("level", levels.iter().copied())
}

fn main() -> Result<()> {
    // Ninety days of a daily cycle on a drifting level. The logger is down for nine hours in every hundred.
    let (mut random, mut drift) = (Random::new(1, 0), 20.0);
    let mut level = |hour: usize| {
        drift += 0.1 * random.normal();
        drift + 3.0 * (std::f64::consts::TAU * hour as f64 / 24.0).sin() + 0.1 * random.normal()
    };
    let truth: Vec<f64> = (0..90 * 24).map(&mut level).collect();
    let readings: Vec<f64> = truth
        .iter()
        .enumerate()
        .map(|(hour, &level)| if (40..49).contains(&(hour % 100)) { f64::NAN } else { level })
        .collect();
    let observed = log(&readings)?;

    let mut job = Job::new(&Device::on_demand()).on_event(|event| match event {
        Event::Started(device) => eprintln!("on {device}"),
        Event::Warning(warning) => eprintln!("warning: {warning}"),
        _ => {}
    });
    let settings = TrainSettings::default()
        .columns(Columns::new(&["time"], &["level"]))
        .window(Length::Seconds(24.0 * HOUR))
        .steps(400);
    let model = job.train(&observed, &settings)?.model;

    // The model knows its columns and its window, so the record goes in whole, with its own times.
    let filled = job.predict(&model, &observed, &PredictOptions::default())?;
    let column = |name| filled.numbers(name).expect("predict adds it");
    println!(
        "hour 44: {:.2} ± {:.2}, truly {:.2}",
        column("level_filled")[44],
        column("level_sd")[44],
        truth[44]
    );

    let scores = job.eval(&model, &log(&truth)?, &EvalOptions::default().observed(&observed))?;
    println!("\n{scores}\n");
    let rmse = |method: &str| {
        let row = scores.table().text("method")?.iter().position(|name| name == method)?;
        Some(scores.table().numbers("rmse")?[row])
    };
    assert!(
        rmse("model").is_some() && rmse("model") < rmse("interpolation"),
        "the cycle beats straight lines"
    );

    // Errors within a gap are correlated, so the doubt about its total comes from whole curves.
    let samples = job.sample(&model, &observed, &SampleOptions::default())?;
    for name in &samples.names()[2..] {
        let total: f64 = samples.numbers(name).expect("a curve is numbers")[40..49].iter().sum();
        println!("{name}: the first gap sums to {total:.1}, truly {:.1}", truth[40..49].iter().sum::<f64>());
    }
    Ok(())
}

#[test]
fn runs() -> Result<()> {
    main()
}
