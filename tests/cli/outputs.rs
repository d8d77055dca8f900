//! No output replaces an input, a log or a finished model.
#![cfg(unix)]

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::support::{Folder, Run, table};

const TRAIN: &str = "train t.csv --series series --x x --y y --encoder 8 --decoder 8 --device cpu";

fn days() -> Folder {
    table("series,x,y", 40, |row| format!("{},{},{}", (row / 10.0).floor(), row % 10.0, row.sin()))
}

#[test]
fn no_output_replaces_an_input_under_any_spelling() {
    let folder = days();
    folder.run(&format!("{TRAIN} --steps 1 -o m")).succeeds();
    fs::hard_link(folder.path("t.csv"), folder.path("hard")).unwrap();
    symlink("t.csv", folder.path("soft")).unwrap();
    fs::create_dir_all(folder.path("photos/more")).unwrap();
    folder.write("at.csv", "x\n1\n").write("photos/more/a.png", "picture");
    let before = [folder.bytes("t.csv"), folder.bytes("m")];
    for command in [
        "sample m t.csv --grid 3 -o ./t.csv".into(),
        "suggest m t.csv --at at.csv -o photos/../at.csv".into(),
        "predict m t.csv -o hard".into(),
        "fill t.csv -o soft".into(),
        "complete fashion photos -o photos/more/a.png".into(),
        "train --images photos -o n --plot photos/more/a.png".into(),
        "train t.csv --init m -o n --history m".into(),
        format!("{TRAIN} -o a --history a.checkpoint"),
    ] {
        folder.run(&command).fails(1, &["choose another name"]);
    }
    let piped =
        folder.command("predict m - -o t.csv").stdin(File::open(folder.path("t.csv")).unwrap()).output();
    Run::from(piped.unwrap()).fails(1, &["choose another name"]);
    assert_eq!([folder.bytes("t.csv"), folder.bytes("m")], before);
}

#[test]
#[cfg(target_os = "linux")]
fn a_link_to_a_descriptor_appends_to_the_log() {
    let folder = days();
    symlink("/proc/self/fd/1", folder.write("log", "first\n").path("stdout")).unwrap();
    for _ in 0..2 {
        let log = File::options().append(true).open(folder.path("log")).unwrap();
        assert!(
            folder.command("predict general t.csv -o stdout").stdout(log).output().unwrap().status.success()
        );
    }
    assert!(folder.text("log").starts_with("first\n") && folder.path("stdout").is_symlink());
    assert_eq!(folder.text("log").lines().count(), 1 + 2 * 41);
}

#[test]
fn a_dangling_link_is_written_through() {
    let folder = days();
    symlink("later.csv", folder.path("link")).unwrap();
    folder.run("predict general t.csv -o link").succeeds();
    assert!(folder.path("link").is_symlink() && folder.text("later.csv").contains("y_mean"));
}

/// Sends Ctrl-C once a file whose name has `sign` is there. Returns the run, and the names that are left.
fn interrupted(folder: &Folder, command: &str, sign: &str) -> (Run, Vec<String>) {
    let entries = || fs::read_dir(folder.path("")).unwrap().flatten();
    let is_sign = |entry: fs::DirEntry| {
        entry.file_name().to_string_lossy().contains(sign)
            && entry.metadata().is_ok_and(|file| file.len() > 1)
    };
    let mut child = folder.command(command).spawn().unwrap();
    while !entries().any(is_sign) && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success()
    );
    let run = child.wait_with_output().unwrap().into();
    let mut names: Vec<String> = entries().map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    (run, names)
}

#[test]
fn ctrl_c_leaves_no_hidden_file_and_keeps_a_finished_model() {
    let folder = days();
    folder.run(&format!("{TRAIN} --steps 1 -o m")).succeeds();
    let finished = folder.bytes("m");
    let (run, names) = interrupted(&folder, "predict m t.csv --grid 500000 --device cpu -o out.csv", ".cnp-");
    assert_eq!((run.status, names), (Some(130), vec!["m".into(), "t.csv".into()]));
    let (run, names) = interrupted(
        &folder,
        &format!("{TRAIN} --steps 9999999 --checkpoint-every 0 -q -o m"),
        "m.checkpoint",
    );
    assert_eq!(
        (run.says(&["stays as it was"]).status, names.len(), folder.bytes("m")),
        (Some(130), 3, finished)
    );
}

#[test]
fn training_into_a_log_says_how_far_it_is() {
    days()
        .run(&format!("{TRAIN} --steps 2000 --checkpoint-every 0 -o m"))
        .succeeds()
        .says(&[" of 2000 after "]);
}
