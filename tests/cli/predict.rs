//! `predict`: its rows, its columns and its warnings.

use approx::{abs_diff_eq, assert_abs_diff_eq};

use crate::samples::{TINY, level, sites, with_model};
use crate::support::{Folder, Run};

const OBSERVED: &str = "site,hour,level\na,1,11\nb,2,20.5\na,5,\nb,6,19\n";

fn predict(folder: &Folder, observed: &str, flags: &str) -> Run {
    folder.write("in.csv", observed).run(&format!("predict model in.csv --device cpu {flags}"))
}

#[test]
fn a_new_series_is_predicted_from_two_points() {
    let observed = format!("hour,level\n2,{}\n9,{}\n", level(1, 2.0), level(1, 9.0));
    let run = predict(&with_model(), &observed, "--grid 0:11:12").succeeds();
    for (hour, mean) in run.numbers("hour").into_iter().zip(run.numbers("level_mean")) {
        assert!(abs_diff_eq!(mean, level(1, hour), epsilon = 0.8), "{mean} at {hour}");
    }
    assert!(run.stderr.starts_with("device: CPU") && run.stderr.lines().count() == 1, "{}", run.stderr);
}

#[test]
fn targets_keep_their_order_and_their_cells() {
    let folder = with_model();
    folder.write("at.csv", "note,hour,site,level\n\"x, y\",03.50,b,word\n007,1e0,a,\n ,3.5,b,99\n");
    let run = predict(&folder, OBSERVED, "--at at.csv").succeeds();
    let starts =
        ["note,hour,site,level,level_mean,level_sd", "\"x, y\",03.50,b,word,", "007,1e0,a,,", " ,3.5,b,99,"];
    assert_eq!(run.stdout.lines().count(), starts.len());
    assert!(run.stdout.lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{}", run.stdout);
    let (means, at_readings) =
        (run.numbers("level_mean"), predict(&folder, OBSERVED, "").numbers("level_mean"));
    assert_eq!((means[0], means[1]), (means[2], at_readings[0]));

    assert_eq!(predict(&folder, OBSERVED, "--at at.csv -o out.csv").succeeds().stdout, "");
    assert_eq!(folder.text("out.csv"), run.stdout);
}

#[test]
fn a_grid_covers_each_series() {
    let run = predict(&with_model(), OBSERVED, "--grid -2:2:3").succeeds();
    assert!(run.stdout.starts_with("site,hour,level_mean,level_sd\n"));
    assert_eq!(run.column("site"), ["a", "a", "a", "b", "b", "b"]);
    assert_eq!(run.column("hour"), ["-2", "0", "2", "-2", "0", "2"]);
}

#[test]
fn a_series_with_no_point_gets_the_prior() {
    let folder = with_model();
    folder.write("at.csv", "site,hour\nnew,3\n");
    let sd = |observed, flags| {
        predict(&folder, observed, flags).succeeds().says(&["the prior"]).numbers("level_sd")
    };
    let prior = sd(OBSERVED, "--at at.csv");
    assert_eq!(sd("site,hour,level\n", "--at at.csv"), prior);
    assert_eq!(sd("hour,level\n", "--at at.csv"), prior);
    assert_eq!(sd("site,hour,level\n", "--grid 3:3:1"), prior);
    assert_eq!(sd("site,hour,level\nc,3,\n", ""), prior);
    assert_eq!(predict(&folder, "hour,level\n", "").succeeds().stdout, "hour,level,level_mean,level_sd\n");
}

#[test]
fn a_file_without_the_series_column_is_one_series() {
    let folder = with_model();
    folder.write("named.csv", "site,hour\nz,3\n").write("plain.csv", "hour\n3\n");
    let mean = |observed, flags| predict(&folder, observed, flags).succeeds().numbers("level_mean");
    let expected = mean("site,hour,level\nz,1,19\n", "--at named.csv");
    assert_eq!(mean("site,hour,level\nz,1,19\n", "--at plain.csv"), expected);
    assert_eq!(mean("hour,level\n1,19\n", "--at named.csv"), expected);
    predict(&folder, OBSERVED, "--at plain.csv").fails(1, &["2 series", "plain.csv has no column \"site\""]);
    predict(&folder, "id,hour,level\na,1,11\nb,1,12\n", "").succeeds().says(&["x values repeat", "--series"]);
    predict(&folder, OBSERVED, "--series id").fails(1, &["no column \"id\""]);
}

#[test]
fn columns_may_have_other_names_and_one_output_serves_several() {
    let folder = with_model();
    let expected = predict(&folder, OBSERVED, "").numbers("level_mean");
    let renamed = "id,t,up,down\na,1,15,11\nb,2,,20.5\na,5,14,\nb,6,12,19\n";
    for y in ["down", "up,down"] {
        let run = predict(&folder, renamed, &format!("--series id --x t --y {y}")).succeeds();
        assert_eq!(run.numbers("down_mean"), expected);
    }
    predict(&folder, renamed, "--x t,up").fails(2, &["--x names 2 columns"]);
}

#[test]
fn unusual_input_is_warned_of_once() {
    let folder = with_model();
    let crowd = (0..100).fold("hour,level\n".to_owned(), |table, i| table + &format!("{}.5e-1,12\n", i));
    let cases = [
        ("hour,level\n50,12\n60,12\n", "\"hour\" has 50"),
        ("hour,level\n1,500\n2,600\n", "\"level\" has 500"),
    ];
    for (observed, words) in cases.into_iter().chain([(crowd.as_str(), "100 points")]) {
        assert_eq!(predict(&folder, observed, "-q").succeeds().says(&[words]).stderr.lines().count(), 1);
    }
}

#[test]
fn classes_logarithms_and_quantiles_share_a_model() {
    let folder = Folder::new();
    let train = format!(
        "train sites.csv --series site --x hour --y tide,flow {TINY} --steps 300 --rate 0.01 -o model"
    );
    folder.write("sites.csv", sites()).run(&train).fails(1, &["line 2", "\"rising\"", "--categorical"]);
    folder.run(&format!("{train} --categorical tide --log flow")).succeeds();

    let run =
        predict(&folder, "hour,tide,flow\n1,,50\n10,,\n2,falling,\n", "--quantiles 0.05,0.5,0.95 --fill")
            .succeeds();
    let header = "hour,tide,flow,tide_class,tide_p_falling,tide_p_rising,flow_mean,flow_sd,\
        tide_filled,flow_q0.05,flow_q0.5,flow_q0.95,flow_filled";
    assert_eq!(run.stdout.lines().next(), Some(header));
    assert_eq!(run.column("tide_filled"), ["rising", "falling", "falling"]);
    let at = |name| run.numbers(name)[1];
    assert_abs_diff_eq!(at("tide_p_falling") + at("tide_p_rising"), 1.0, epsilon = 1e-12);
    assert_eq!(run.numbers("flow_filled")[..2], [50.0, at("flow_mean")]);
    // The log-normal's own relations, with the normal's 95% point from tables.
    let scale = (1.0 + (at("flow_sd") / at("flow_mean")).powi(2)).ln().sqrt();
    assert_abs_diff_eq!(at("flow_mean") / at("flow_q0.5"), (scale * scale / 2.0).exp(), epsilon = 1e-9);
    for ratio in [at("flow_q0.95") / at("flow_q0.5"), at("flow_q0.5") / at("flow_q0.05")] {
        assert_abs_diff_eq!(ratio.ln() / scale, 1.644_853_627, epsilon = 1e-6);
    }

    predict(&folder, "hour,tide,flow\n1,rising,5\n2,slack,5\n", "")
        .fails(1, &["line 3", "\"slack\"", "\"falling\""]);
    predict(&folder, "hour,tide,flow\n1,rising,0\n", "").fails(1, &["line 2", "--log"]);
    predict(&folder, "hour,tide,flow\n", "--quantiles 95").fails(2, &["between 0 and 1"]);
}

#[test]
fn large_offsets_keep_their_digits() {
    let folder = Folder::new();
    let row = |i: usize| format!("{},{},1000000000.00{}\n", i / 4, 1_700_000_000 + i % 4, 1 + i / 4 % 8);
    folder.write("far.csv", (0..160).fold("s,t,y\n".to_owned(), |table, i| table + &row(i)));
    folder.run(&format!("train far.csv --series s --x t --y y {TINY} --steps 200 -o model")).succeeds();
    let run = predict(&folder, "t,y\n1700000000,1000000000.007\n1700000002,\n", "--fill").succeeds();
    assert_eq!(run.column("y_filled")[0], "1000000000.007");
    assert_abs_diff_eq!(run.numbers("y_mean")[1], 1_000_000_000.007, epsilon = 5e-4);
}

#[test]
fn two_x_columns_take_two_grids_and_times_of_day() {
    let folder = Folder::new();
    let row = |i: usize| format!("{},{},{}:30,{}\n", i / 6, i % 2, 8 + i % 3, i % 5);
    folder.write("t.csv", (0..60).fold("s,depth,at,y\n".to_owned(), |table, i| table + &row(i)));
    folder.run(&format!("train t.csv --series s --x depth,at --y y {TINY} --steps 5 -o model")).succeeds();
    let run = predict(&folder, "depth,at,y\n0,8:30,1\n", "--grid 0:1:2 --grid 08:30:10:30:3").succeeds();
    assert_eq!(run.column("depth"), ["0", "0", "0", "1", "1", "1"]);
    assert_eq!(run.column("at")[2..4], ["10:30:00", "08:30:00"]);
    predict(&folder, "depth,at,y\n", "--grid 0:1:2").fails(2, &["one --grid for each"]);
    predict(&folder, "depth,at,y\n", "--grid 0:1:2,8:10:3").fails(1, &["--grid has numbers", "times of day"]);
}

#[test]
fn failures_are_one_line_and_leave_the_output_whole() {
    let folder = with_model();
    let model = folder.bytes("model");
    folder
        .write("cut", &model[..model.len() / 2])
        .write("out.csv", "kept")
        .write("bad.csv", "hour,level\n1,x\n");
    for (args, words) in [
        ("cut sites.csv -o out.csv", "cut off"),
        ("sites.csv sites.csv -o out.csv", "not a safetensors file"),
        ("absent sites.csv -o out.csv", "no model file absent"),
        ("model bad.csv -o out.csv", "line 2"),
        ("model sites.csv --device abacus -o out.csv", "\"abacus\""),
        ("model sites.csv -o no/out.csv", "cannot write no/out.csv"),
        ("model sites.csv --at out.csv -o ./out.csv", "cannot write ./out.csv"),
        ("model sites.csv -o model", "cannot write model"),
    ] {
        assert_eq!(
            folder.run(&format!("predict {args}")).fails(1, &[words]).stderr.lines().count(),
            1,
            "{args}"
        );
    }
    assert_eq!((folder.text("out.csv").as_str(), folder.bytes("model")), ("kept", model));
}
