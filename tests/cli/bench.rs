//! `cnp bench` reports what it ran and does its sums right. No test here judges a time.

use serde_json::Value;

use crate::support::Folder;

fn results(args: &str) -> Vec<Value> {
    let run = Folder::new().run(&format!("bench --json --seconds 0 {args}")).succeeds();
    serde_json::from_str::<Value>(&run.stdout).unwrap()["results"].as_array().unwrap().clone()
}

fn number(row: &Value, key: &str) -> f64 {
    row[key].as_f64().unwrap_or_else(|| panic!("no {key} in {row}"))
}

fn texts<'a>(rows: &'a [Value], key: &str) -> Vec<&'a str> {
    rows.iter().filter_map(|row| row[key].as_str()).collect()
}

#[test]
fn every_device_is_checked_and_timed_beside_the_reference_with_a_gpu() {
    let rows = results("--workload train:3x5x7,predict:1x0x9");
    let groups: Vec<&[Value]> = rows.chunk_by(|_, row| row["device"] != "reference").collect();
    let cases: Vec<_> =
        groups.iter().map(|group| [texts(group, "shape")[0], texts(group, "aggregate")[0]]).collect();
    let (train, predict) = ("train:3x5x7", "predict:1x0x9");
    assert_eq!(cases, [[train, "mean"], [train, "local"], [predict, "mean"], [predict, "local"]]);
    for group in groups {
        assert!(group.len() >= 3, "no GPU adapter: `scripts/test` installs a software one");
        for row in &group[1..] {
            let seconds = number(row, "median_seconds");
            assert_eq!(number(row, "speedup"), number(&group[0], "median_seconds") / seconds);
            assert_eq!(number(row, "points_per_second"), number(row, "points") / seconds);
            assert_eq!(number(row, "gflops"), number(row, "operations") / seconds / 1e9);
            // f32 never matches f64 exactly, so zero would mean that nothing was compared.
            assert!((f64::MIN_POSITIVE..1e-3).contains(&number(row, "error")), "{row}");
        }
    }
}

/// The formulas of docs/performance.md. `benches/peers/step_cost.py` checks them against PyTorch's counter.
#[test]
fn operations_follow_the_documented_formulas() {
    let rows = results("--device cpu --aggregate mean --workload train:3x5x7,predict:3x5x7");
    assert_eq!(rows[0]["operations"], 3 * (197_632 * 5 + 100_352 * 7 + 196_608));
    assert_eq!(rows[1]["operations"], 3 * (66_048 * 5 + 33_536 * 7 + 65_536));
}

#[test]
fn the_table_names_each_workload_and_device() {
    let run = Folder::new().run("bench --seconds 0 --device cpu --workload predict-curve").succeeds();
    for words in ["GFLOP/s", "predict-curve, predict:1x10x400, plain mean", "local mean", "CPU ("] {
        assert!(run.stdout.contains(words), "no {words:?} in {}", run.stdout);
    }
}

#[test]
fn each_kernel_of_a_step_is_timed_on_a_gpu() {
    let rows = results("--kernels --aggregate mean --workload train:2x3x4");
    assert_eq!(rows[0]["operations"], 2 * 16_384 * 128 * 128);
    let kernels = texts(&rows, "kernel");
    assert_eq!(kernels[0], "01 linear");
    assert!(
        kernels.iter().any(|kernel| kernel.ends_with("gaussian"))
            && kernels.last().unwrap().ends_with("adam")
    );
}

#[test]
fn drawing_is_timed_for_both_published_recipes() {
    assert_eq!(texts(&results("--draw"), "workload"), ["draw-notebook", "draw-rbf"]);
}

#[test]
fn wrong_usage_is_refused_before_any_work() {
    for (args, word) in [
        ("--workload train:1x2", "train-small"),
        ("--workload predict:1x5x0", "a target"),
        ("--workload train:99999999999x99999999999x1", "at most"),
        ("--seconds nan", "0 to 3600"),
        ("--sweep --curve", "cannot be used with"),
        ("--sweep --device cpu", "need a GPU"),
    ] {
        Folder::new().run(&format!("bench {args}")).fails(2, &[word]);
    }
}

#[test]
fn tune_keeps_its_tiles_for_later_runs_until_they_are_forgotten_gpu() {
    let folder = Folder::new();
    let run = |line: &str| {
        crate::support::Run::from(folder.command(line).env("CNP_CACHE", "cache").output().unwrap())
    };
    let report = run("tune").succeeds().stdout;
    assert_eq!(report.lines().filter(|line| line.starts_with('*')).count(), 3, "{report}");
    let path = report.trim_end().rsplit_once("kept in ").unwrap().1;
    let mut record: serde_json::Value = serde_json::from_str(&folder.text(path)).unwrap();
    let layer = |report: &str| {
        let report: serde_json::Value = serde_json::from_str(report).unwrap();
        report["results"][0]["tile"].as_str().unwrap().to_owned()
    };
    let in_use =
        || layer(&run("bench --kernels --workload predict:1x1x1 --seconds 0 --json").succeeds().stdout);
    record["many"] = "8x2 by 4x16 threads, direct".into();
    folder.write(path, record.to_string());
    assert_eq!(in_use(), "8x2 by 4x16 threads, direct");
    run("tune --forget").succeeds();
    let usual = in_use();
    assert_ne!(usual, "8x2 by 4x16 threads, direct");
    record["of"] = "another driver".into();
    folder.write(path, record.to_string());
    assert_eq!(in_use(), usual);
}

#[test]
fn general_is_checked_and_timed_gpu() {
    let run =
        Folder::new().run("bench --general --workload predict:1x300x40 --device gpu --seconds 0").succeeds();
    assert!(run.stdout.contains("predict:1x300x40, neighbours"), "{run:#?}");
}
