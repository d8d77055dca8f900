//! Replays the commands in each folder here against what that release wrote. `scripts/record-release` adds a folder,
//! and `commands.txt` explains its lines.
//!
//! Flags, output columns, JSON keys, exit statuses and numbers must keep working. JSON may gain keys and `info` lines;
//! the wording on standard error may change. Lines marked `~` are held more loosely, as `outline.rs` says.
//! `CNP_BINARY` names a binary to test in place of the one just built.
#![cfg(feature = "cli")]

mod outline;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use safetensors::SafeTensors;
use serde_json::Value;

/// Relative, or absolute below 1. Other vector instructions round differently.
const TOLERANCE: f64 = 1e-4;

/// JSON keys that must stay, but whose values depend on the version, the machine or the clock.
const MASKED: [&str; 10] = [
    "version",
    "threads",
    "device",
    "median_seconds",
    "spread",
    "samples",
    "points_per_second",
    "gflops",
    "speedup",
    "error",
];

#[test]
fn recorded_commands_give_the_recorded_results() -> Result<()> {
    let binary = std::env::var_os("CNP_BINARY").unwrap_or(env!("CARGO_BIN_EXE_cnp").into());
    let binary = std::path::absolute(binary)?;
    let (mut replayed, mut failures) = (0, Vec::new());
    for release in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/release"))? {
        if !release.is_dir() {
            continue;
        }
        let commands = fs::read_to_string(release.join("commands.txt"))?;
        for line in commands.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            replayed += 1;
            if let Err(error) = replay(&binary, &release, line) {
                failures.push(format!("{}: {line}\n    {error:#}", name_of(&release)));
            }
        }
    }
    assert!(replayed > 0, "there are no recordings");
    assert!(
        failures.is_empty(),
        "{} of {replayed} commands differ:\n{}",
        failures.len(),
        failures.join("\n")
    );
    Ok(())
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Runs one line in a copy of the release's folder that lacks the line's own results.
fn replay(binary: &Path, release: &Path, line: &str) -> Result<()> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let [name, expected, arguments @ ..] = &words[..] else { bail!("the line is too short") };
    if *expected == "130" {
        return Ok(()); // The recorder's way to a checkpoint.
    }
    let (expected, may_improve) = (expected.trim_end_matches('~'), expected.ends_with('~'));
    let (status, cause) = expected.split_once(':').unwrap_or((expected, ""));
    let (arguments, stdin) = match arguments {
        [arguments @ .., "<", file] => (arguments, File::open(release.join(file))?.into()),
        _ => (arguments, Stdio::null()),
    };
    let (results, inputs): (Vec<_>, Vec<_>) =
        entries(release)?.into_iter().partition(|path| path.file_stem().is_some_and(|stem| stem == *name));
    let folder = tempfile::tempdir()?;
    for input in &inputs {
        fs::copy(input, folder.path().join(name_of(input)))?;
    }

    let run = Command::new(binary).args(arguments).current_dir(&folder).stdin(stdin).output()?;
    let stderr = String::from_utf8_lossy(&run.stderr);
    ensure!(run.status.code() == Some(status.parse()?), "{}: {stderr}", run.status);
    ensure!(stderr.contains(cause), "standard error does not say {cause}: {stderr}");
    let stdout = format!("{name}.stdout");
    ensure!(run.stdout.is_empty() || release.join(&stdout).exists(), "standard output was empty before");
    fs::write(folder.path().join(stdout), run.stdout)?;

    for result in &results {
        let file = name_of(result);
        let new = fs::read(folder.path().join(file)).with_context(|| format!("{file} was not written"))?;
        if may_improve && !file.ends_with(".svg") {
            outline::same(arguments, file, &fs::read(result)?, &new).context(file.to_owned())?;
            continue;
        }
        same_file(arguments, file, &fs::read(result)?, &new).context(file.to_owned())?;
        if file.ends_with(".safetensors") {
            // Series columns, kinds of axes, windows and markers must be kept, wherever the format puts them.
            let info = |model: &Path| {
                let run = Command::new(binary).arg("info").arg(model).output()?;
                ensure!(run.status.success(), "info fails on {}", model.display());
                Ok(String::from_utf8(run.stdout)?)
            };
            same_text("info", &info(result)?, &info(&folder.path().join(file))?).context(file.to_owned())?;
        }
    }
    Ok(())
}

fn same_file(arguments: &[&str], file: &str, old: &[u8], new: &[u8]) -> Result<()> {
    match file.rsplit('.').next() {
        Some("safetensors") => same_model(old, new),
        Some("png") => same_picture(old, new),
        Some("svg") => str::from_utf8(new)?.find("<svg").map(drop).context("it is no SVG"),
        _ if arguments.contains(&"--json") => {
            same_json(&serde_json::from_slice(old)?, &serde_json::from_slice(new)?, &MASKED)
        }
        _ => same_text(arguments[0], str::from_utf8(old)?, str::from_utf8(new)?),
    }
}

fn is_close(old: f64, new: f64, slack: f64) -> bool {
    (old - new).abs() <= TOLERANCE * old.abs().max(1.0) + slack
}

fn same_text(command: &str, old: &str, new: &str) -> Result<()> {
    let mut lines = new.lines();
    for old in old.lines() {
        if command == "info" {
            ensure!(lines.any(|new| same_line(old, new, false)), "`{old}` is gone");
        } else {
            let new = lines.next().with_context(|| format!("`{old}` is gone"))?;
            ensure!(same_line(old, new, command == "eval"), "`{old}` is now `{new}`");
        }
    }
    ensure!(command == "info" || lines.next().is_none(), "it has more lines");
    Ok(())
}

/// Where numbers are `rounded` for reading, a last decimal may differ by one.
fn same_line(old: &str, new: &str, rounded: bool) -> bool {
    let tokens = |line: &str| -> Vec<String> {
        let spaced = line.replace(',', " , ").replace('(', " ( ").replace(')', " ) ");
        spaced.split_whitespace().map(String::from).collect()
    };
    let same = |(old, new): (&String, &String)| {
        let decimals = old.split_once('.').filter(|_| rounded).map(|(_, decimals)| decimals.len() as i32);
        let slack = decimals.map_or(0.0, |decimals| 0.1f64.powi(decimals));
        old == new || matches!((old.parse(), new.parse()), (Ok(old), Ok(new)) if is_close(old, new, slack))
    };
    let (old, new) = (tokens(old), tokens(new));
    old.len() == new.len() && old.iter().zip(&new).all(same)
}

fn same_json(old: &Value, new: &Value, masked: &[&str]) -> Result<()> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => old.iter().try_for_each(|(key, old)| {
            let new = new.get(key).with_context(|| format!("{key} is gone"))?;
            if masked.contains(&key.as_str()) {
                return Ok(());
            }
            same_json(old, new, masked).context(key.clone())
        }),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).try_for_each(|(old, new)| same_json(old, new, masked))
        }
        _ => {
            let close = old.as_f64().zip(new.as_f64()).is_some_and(|(old, new)| is_close(old, new, 0.0));
            ensure!(old == new || close, "{old} is now {new}");
            Ok(())
        }
    }
}

fn same_model(old: &[u8], new: &[u8]) -> Result<()> {
    let metadata = |bytes| {
        let (_, header) = SafeTensors::read_metadata(bytes)?;
        let text = header.metadata().as_ref().and_then(|keys| keys.get("cnp")).context("no metadata")?;
        let mut fields: serde_json::Map<_, _> = text.parse()?;
        fields.remove("notes"); // Compared through `info`.
        anyhow::Ok(Value::Object(fields))
    };
    same_json(&metadata(old)?, &metadata(new)?, &["version"])?;
    let (old, new) = (SafeTensors::deserialize(old)?, SafeTensors::deserialize(new)?);
    for (name, old) in old.iter() {
        let new = new.tensor(name)?;
        ensure!((old.dtype(), old.shape()) == (new.dtype(), new.shape()), "{name} has another type or shape");
        let floats = |bytes| bytemuck::pod_collect_to_vec::<u8, f32>(bytes).into_iter().map(f64::from);
        for (old, new) in floats(old.data()).zip(floats(new.data())) {
            ensure!(is_close(old, new, 0.0), "in {name}, {old} is now {new}");
        }
    }
    Ok(())
}

fn same_picture(old: &[u8], new: &[u8]) -> Result<()> {
    let (old, new) = (image::load_from_memory(old)?.to_rgb8(), image::load_from_memory(new)?.to_rgb8());
    ensure!(old.dimensions() == new.dimensions(), "its size is now {:?}", new.dimensions());
    let most = old.iter().zip(new.iter()).map(|(old, new)| old.abs_diff(*new)).max().unwrap_or(0);
    ensure!(most <= 1, "a pixel differs by {most}");
    Ok(())
}
