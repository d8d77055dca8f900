//! `--leave-out=LENGTH` finds sensors that stick or drift.

use cnp_wgpu::Random;

use crate::support::{rmse, table};

#[test]
fn a_stuck_sensor_and_a_drifting_one_stand_out_beside_sound_ones() {
    let (stuck, drifting) = (500..572, 1200..1368);
    let (mut random, mut weather, mut held) = (Random::new(3, 0), 0.0, 0.0);
    let folder = table("t,a,b,c,d", 2000, |t| {
        weather = 0.99 * weather + 0.3 * random.normal();
        let [a, mut b, c, d] = [10.0, 12.0, 7.0, 9.0].map(|level| {
            level + weather + 3.0 * (t * std::f64::consts::TAU / 24.0).sin() + 0.2 * random.normal()
        });
        if !stuck.contains(&(t as usize)) {
            held = a;
        }
        if drifting.contains(&(t as usize)) {
            b += 3.0 * (t - 1200.0) / 168.0;
        }
        format!("{t},{held:.2},{b:.2},{c:.2},{d:.2}")
    });
    let run =
        folder.run("predict general t.csv --x t --y a,b,c --helpers a,b,c,d --leave-out=168").succeeds();
    let [a, b, c] = ["a_z", "b_z", "c_z"].map(|name| run.numbers(name));
    let size = |z: &[f64]| rmse(z.iter().copied());
    assert!(
        size(&a[stuck]) > 5.0 && size(&b[1284..1368]) > 5.0,
        "{} {}",
        size(&a[500..572]),
        size(&b[1284..1368])
    );
    for sound in [&a[600..], &b[..1150], &c[..], &c[drifting]] {
        assert!((0.5..1.6).contains(&size(sound)), "{}", size(sound));
    }
    folder.run("predict general t.csv --x t --y a --leave-out=1500").fails(1, &["at most half the record"]);
}
