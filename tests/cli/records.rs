//! One long record: `--window`, gaps, `--every` and `<y>_filled`.

use approx::abs_diff_eq;

use crate::samples::{TINY, log, reading, timestamp, with_log_model, with_model};
use crate::support::{Folder, Run};

fn predict(folder: &Folder, observed: &str, flags: &str) -> Run {
    folder.write("in.csv", observed).run(&format!("predict model in.csv --device cpu -q {flags}")).succeeds()
}

#[test]
fn a_gap_across_midnight_is_added_and_filled() {
    let (hours, gap) = (48..120, 66..78);
    let run =
        predict(&with_log_model(), &log(hours.clone().filter(|hour| !gap.contains(hour))), "--every 1h");
    assert_eq!(run.stderr, "");
    assert_eq!(run.column("time"), hours.clone().map(timestamp).collect::<Vec<_>>());
    let (typed, means) = (run.column("temp"), run.numbers("temp_mean"));
    for ((hour, filled), (typed, mean)) in hours.zip(run.numbers("temp_filled")).zip(typed.iter().zip(means))
    {
        assert_eq!(typed.is_empty(), gap.contains(&hour));
        assert_eq!(filled, typed.parse().unwrap_or(mean));
        assert!(abs_diff_eq!(filled, reading(hour), epsilon = 1.0), "{filled} at {hour}");
    }
}

#[test]
fn readings_on_both_sides_of_an_edge_count_and_far_ones_do_not() {
    let folder = with_log_model();
    let mean = |others: &str| {
        predict(&folder, &format!("time,temp\n2024-03-05 12:00,\n{others}"), "").numbers("temp_mean")[0]
    };
    assert!(mean("2024-03-04 23:00,25\n") > mean("2024-03-04 23:00,15\n") + 3.0);
    assert!(mean("2024-03-06 01:00,25\n") > mean("2024-03-06 01:00,15\n") + 3.0);
    assert_eq!(mean("2024-03-06 01:00,25\n"), mean("2024-03-06 01:00,25\n2024-03-09 01:00,15\n"));
    assert_eq!(mean("2024-03-06 01:00,25\n"), mean("2024-03-06 01:00,25\n2024-03-05 11:00,-9999\n"));
}

#[test]
fn a_grid_of_dates_follows_the_record() {
    let folder = with_log_model();
    let days = predict(&folder, &log(0..72), "--grid 2024-03-01:2024-03-03:3");
    assert_eq!(days.column("time"), ["2024-03-01", "2024-03-02", "2024-03-03"]);
    assert_eq!(days.numbers("temp_mean")[1], predict(&folder, &log(0..72), "").numbers("temp_mean")[24]);
    let local = predict(
        &folder,
        "time,temp\n2024-03-01T09:00+10:00,20\n",
        "--grid 2024-03-01T09:00:2024-03-01T10:00:2",
    );
    assert_eq!(local.column("time"), ["2024-03-01T09:00:00+10:00", "2024-03-01T10:00:00+10:00"]);
}

#[test]
fn added_rows_follow_their_neighbours() {
    let folder = with_model();
    let run = predict(
        &folder,
        "site,hour,level,note\na,0.1,11,x\nb,3,12,y\na,0.4,11,z\nb,2.7,13,w\n",
        "--every 0.1",
    );
    assert_eq!(run.column("hour"), ["0.1", "0.2", "0.3", "3", "2.9", "2.8", "0.4", "2.7"]);
    assert_eq!(run.column("site").concat(), "aaabbbab");
    assert_eq!(run.column("note").concat(), "xyzw");
    assert_eq!(
        predict(&folder, "hour;level\n0,5;11\n2,5;12\n", "--every 1").column("hour"),
        ["0,5", "1,5", "2,5"]
    );
    assert_eq!(predict(&folder, "hour,level\n0,11\n1.1,12\n1.9,12\n", "--every 1").column("hour").len(), 3);
    folder.run("predict model sites.csv --every 10min").fails(1, &["numbers, not times"]);

    let run = predict(
        &with_log_model(),
        "time,temp\n2024-03-01T09:00:00Z,20\n2024-03-01T11:00:00Z,21\n",
        "--every 1h",
    );
    assert_eq!(run.column("time")[1], "2024-03-01T10:00:00Z");
}

#[test]
fn windows_combine_with_series_and_numbers() {
    let folder = with_model();
    folder
        .run(&format!(
            "train sites.csv --series site --x hour --y level,flow --window 4 {TINY} --steps 5 -o w"
        ))
        .succeeds();
    let info = folder.run("info w").succeeds().stdout;
    assert!(info.contains("in windows of 4") && info.contains("120 series"), "{info}");
    assert_eq!(folder.run("predict w sites.csv").succeeds().numbers("flow_filled").len(), 480);
}

#[test]
fn one_series_is_told_what_to_do() {
    let folder = with_log_model();
    let train = |flags: &str| folder.run(&format!("train log.csv --x time --y temp -o m {flags}"));
    train("").fails(1, &["--window", "general"]);
    train("--window 24").fails(1, &["24h"]);
    train("--window 1s").fails(1, &["longer --window"]);
    train("--window 5000w").fails(1, &["shorter --window"]);
}
