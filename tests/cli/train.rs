//! `train`: its flags, its files, and stopping and starting again.

use std::process::Child;

use crate::samples::{TINY, sites, with_model};
use crate::support::{Folder, Run};

const SITES: &str = "train sites.csv --series site --x hour --y level";

fn train(folder: &Folder, flags: &str) -> Run {
    folder.run(&format!("{SITES} {TINY} {flags}"))
}

#[test]
fn the_seed_fixes_the_file_whatever_the_threads_or_the_order_of_rows() {
    let folder = with_model();
    let model = |threads: &str, seed: u64| {
        let mut command =
            folder.command(&format!("{SITES} --categorical tide {TINY} --steps 30 --seed {seed} -o m"));
        Run::from(command.env("RAYON_NUM_THREADS", threads).output().unwrap()).succeeds();
        folder.bytes("m")
    };
    let first = model("1", 1);
    let table = sites();
    let (header, rows) = table.split_once('\n').unwrap();
    folder.write("sites.csv", rows.lines().rev().fold(header.to_owned(), |table, row| table + "\n" + row));
    assert!(model("3", 1) == first);
    assert!(model("1", 2) != first);
}

#[test]
fn flags_reach_the_model_and_the_history() {
    let folder = with_model();
    let flags = "--steps 40 --slots 48 --floor 0.2 --context 2:5 --no-centring --history h.csv -o m --quiet";
    let run = train(&folder, flags).succeeds();
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("", ""));
    let info = folder.run("info m").succeeds().stdout;
    for fact in ["\"site\"", "from 0 to 11", "48 slots", "0.2", "2 to 5 points", "can grow", "[16, 16]"] {
        assert!(info.contains(fact), "no {fact} in {info}");
    }
    assert!(folder.run("info model").stdout.contains("cannot grow"));
    let history = Run { stdout: folder.text("h.csv"), ..run };
    assert_eq!(history.numbers("step").last(), Some(&40.0));
    assert!(
        history.numbers("loss").iter().chain(&history.numbers("validation")).all(|loss| loss.is_finite())
    );
}

#[test]
fn generated_curves_train_with_no_bar_in_a_pipe() {
    let folder = Folder::new();
    let run = folder.run(&format!("train --gp notebook {TINY} --steps 20 -o m")).succeeds();
    assert!(!run.stderr.contains(['\r', '\x1b']));
    assert_eq!(
        folder.run_with_input("predict m - --grid -2:2:9", "x,y\n0,1\n").succeeds().numbers("y_sd").len(),
        9
    );
    folder.run("train --gp rbf --y level -o m").fails(2, &["--y"]);
    folder.run("train -o m").fails(2, &["DATA.csv"]);
}

#[test]
fn bad_input_stops_before_training_and_leaves_the_old_model() {
    let folder = with_model();
    let old = folder.bytes("model");
    folder.write("bare.csv", "site,hour,level\n").write("blank.csv", "site,hour,level\na,1,\nb,2,NA\n");
    for (args, status, words) in [
        ("sites.csv --x hour --y levl -o model", 1, "nearest is \"level\""),
        ("sites.csv --x hour --y hour -o model", 1, "twice"),
        ("sites.csv --x hour -o model", 2, "--y"),
        ("sites.csv --x hour --y level --log flow -o model", 2, "--log"),
        ("bare.csv --x hour --y level -o model", 1, "no rows"),
        ("blank.csv --x hour --y level -o model", 1, "no values"),
        ("sites.csv --x hour --y level --device abacus -o model", 1, "abacus"),
        ("sites.csv --x hour --y level --rate 0 -o model", 1, "rate"),
        ("sites.csv --x hour --y level -o no/model", 1, "cannot write no/model"),
        ("sites.csv --x hour --y level -o .", 1, "folder"),
        ("sites.csv --x hour --y level -o sites.csv", 1, "cannot write sites.csv"),
        ("sites.csv --x hour --y level -o model --history no/h.csv", 1, "cannot write no/h.csv"),
    ] {
        let run =
            folder.run(&format!("train --series site --steps 1000000000 {args}")).fails(status, &[words]);
        assert_eq!(run.stderr.lines().count(), 1, "{args}");
    }
    train(&folder, "--steps 200 --rate 1e30 -o model").fails(1, &["not finite"]);
    assert!(folder.bytes("model") == old);
}

#[test]
fn fine_tuning_starts_from_the_model_and_its_columns() {
    let folder = with_model();
    let means = |model: &str| {
        folder.run(&format!("predict {model} sites.csv --device cpu")).succeeds().numbers("level_mean")
    };
    folder.run("train sites.csv --init model --steps 5 --rate 1e-5 --device cpu -o tuned").succeeds();
    let change = means("model").iter().zip(means("tuned")).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
    assert!(change > 0.0 && change < 0.05, "{change}");

    // Other units get their own scaling.
    folder.run("train sites.csv --init model --y flow --steps 5 --device cpu -o flow").succeeds();
    assert_eq!(folder.run("predict flow sites.csv -q").succeeds().stderr, "");
    folder.run("train sites.csv --init model --slots 16 -o m").fails(2, &["--slots"]);
}

const LONG: &str = "--steps 1500 --checkpoint-every 0 --history h.csv";

/// Starts a run, and waits for its first checkpoint.
fn started(folder: &Folder) -> Child {
    let mut child = folder.command(&format!("{SITES} {TINY} {LONG} -o m")).spawn().unwrap();
    while !folder.path("m.checkpoint").exists() {
        assert!(child.try_wait().unwrap().is_none(), "the run ended before a checkpoint was seen");
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    child
}

fn resumes_as_if_unbroken(folder: &Folder) {
    train(folder, "--steps 1499 -o m --resume").fails(1, &["other options"]);
    train(folder, &format!("{LONG} -o m --resume --na 17")).fails(1, &["other data"]);
    train(folder, &format!("{LONG} -o m --resume")).succeeds().says(&["resuming at step"]);
    assert!(!folder.path("m.checkpoint").exists());
    let history = folder.text("h.csv");
    train(folder, "--steps 1500 --history h.csv -o whole --resume").succeeds().says(&["no checkpoint"]);
    assert!(folder.bytes("m") == folder.bytes("whole"));
    assert_eq!(folder.text("h.csv"), history);
}

#[test]
fn a_killed_run_resumes() {
    let folder = with_model();
    let mut child = started(&folder);
    child.kill().unwrap();
    child.wait().unwrap();
    resumes_as_if_unbroken(&folder);
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_the_best_model_and_resumes() {
    let folder = with_model();
    let child = started(&folder);
    let interrupt = format!("kill -INT {}", child.id());
    assert!(std::process::Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
    Run::from(child.wait_with_output().unwrap()).fails(130, &["--resume"]);
    folder.run("predict m sites.csv").succeeds();
    resumes_as_if_unbroken(&folder);
}

/// The file is of `train --gp rbf --encoder 16,16 --decoder 16 --batch 2 --steps 200`, stopped early.
#[test]
fn a_checkpoint_of_version_1_resumes() {
    let folder = Folder::new();
    folder.write("m.checkpoint", include_bytes!("../data/version-1.checkpoint"));
    folder
        .run("train --gp rbf --device cpu --resume -o m")
        .succeeds()
        .says(&["resuming at step", "200 steps"]);
    assert!(folder.run("info m").succeeds().stdout.contains("[16, 16]"));
}

/// The files are of `train --gp rbf --aggregate neighbours --decoder 16 --batch 8`. Each score is that of the program
/// that saved the model.
#[test]
fn saved_models_with_neighbours_keep_their_scores_and_resume() {
    let files: [(&[u8], &[u8], f64); 2] = [
        (
            include_bytes!("../data/version-2-neighbours.safetensors"),
            include_bytes!("../data/version-2-neighbours.checkpoint"),
            1.326,
        ),
        (
            include_bytes!("../data/version-3.safetensors"),
            include_bytes!("../data/version-3.checkpoint"),
            1.314,
        ),
    ];
    for (model, checkpoint, score) in files {
        let folder = Folder::new();
        folder.write("saved", model).write("m.checkpoint", checkpoint);
        folder
            .run("train --gp rbf --device cpu --resume -o m")
            .succeeds()
            .says(&["resuming at step", "600 steps"]);
        for model in ["saved", "m"] {
            let report = folder
                .run(&format!("eval {model} --gp rbf --draws 200 --json --device cpu"))
                .succeeds()
                .stdout;
            let found = serde_json::from_str::<serde_json::Value>(&report).unwrap()["log_likelihood"]
                .as_f64()
                .unwrap();
            assert!((found - score).abs() < 0.03, "{model}: {found}, where it was {score}");
        }
    }
}

/// A limit on the size of files fails a write half way, as a full disk does.
#[cfg(unix)]
#[test]
fn a_full_disk_leaves_the_checkpoint_and_the_model_whole() {
    let folder = Folder::new();
    let checkpoint = include_bytes!("../data/version-1.checkpoint");
    folder.write("m.checkpoint", checkpoint).write("m", "old");
    let script = "trap '' XFSZ; ulimit -f 1; exec \"$0\" train --gp rbf --device cpu --resume --checkpoint-every 0 -o m";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script]).arg(crate::support::binary()).current_dir(folder.path(""));
    Run::from(shell.output().unwrap())
        .fails(1, &["warning: cannot write m.checkpoint", "error: cannot write m:"]);
    assert!(folder.bytes("m.checkpoint") == checkpoint && folder.text("m") == "old");
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 2);
}
