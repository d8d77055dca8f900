//! Predicts from slices, with a built-in model: `cargo run --release --example predict`.

use cnp_wgpu::{Device, Model, Normal, Points, Predictor, Result};

const HOURS: [f64; 6] = [0.0, 3.0, 6.0, 9.0, 12.0, 15.0];
const DEGREES: [f64; 6] = [11.2, 9.8, 10.5, 14.9, 18.6, 19.7];

fn predict(at: &[f64]) -> Result<Vec<Normal>> {
    // `curves` scales by its context, so any units work.
    let mut predictor = Predictor::new(&Device::select("auto")?, &Model::built_in("curves")?)?;
    Ok(predictor.predict(Points { x: &HOURS, y: &DEGREES }, at)?.numbers(0).collect())
}

fn main() -> Result<()> {
    let at = [1.5, 7.5, 13.5, 18.0, 24.0];
    for (hour, degrees) in at.iter().zip(predict(&at)?) {
        println!("hour {hour:4}: {:.1} ± {:.1}", degrees.mean(), degrees.sd());
    }
    Ok(())
}

#[test]
fn it_follows_the_points_and_is_less_sure_beyond_them() {
    let [between, beyond] = predict(&[10.5, 24.0]).unwrap()[..] else { panic!("two were asked for") };
    assert!((DEGREES[3]..DEGREES[4]).contains(&between.mean()), "{between:?}");
    assert!(beyond.sd() > between.sd(), "{beyond:?} {between:?}");
}
