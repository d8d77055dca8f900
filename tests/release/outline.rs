//! What must stay of a result whose predictions may improve.
//!
//! A table keeps its columns, its rows and every cell that is no prediction. JSON keeps its keys. A model that the
//! release trained keeps its score, and a model that is trained anew keeps its columns.

use anyhow::{Context, Result, ensure};
use cnp_wgpu::Model;
use serde_json::Value;

/// How far the mean log density of a saved model may fall, in nats.
const SCORE_TOLERANCE: f64 = 0.03;

pub fn same(arguments: &[&str], file: &str, old: &[u8], new: &[u8]) -> Result<()> {
    if file.ends_with(".safetensors") {
        let (old, new) = (Model::from_bytes(old)?, Model::from_bytes(new)?);
        let (old, new) = (old.config(), new.config());
        ensure!((&old.series, &old.x, &old.y) == (&new.series, &new.x, &new.y), "it has other columns");
        ensure!((old.aggregate, old.mixture) == (new.aggregate, new.mixture), "it is another kind of model");
        return Ok(());
    }
    if !arguments.contains(&"--json") && arguments[0] == "eval" {
        return same_report(str::from_utf8(old)?, str::from_utf8(new)?);
    }
    if !arguments.contains(&"--json") {
        return same_table(arguments[0], str::from_utf8(old)?, str::from_utf8(new)?);
    }
    let (old, new): (Value, Value) = (serde_json::from_slice(old)?, serde_json::from_slice(new)?);
    if arguments[1].ends_with(".safetensors") {
        let score = |report: &Value| report["log_likelihood"].as_f64().context("there is no log_likelihood");
        let (old, new) = (score(&old)?, score(&new)?);
        ensure!(new >= old - SCORE_TOLERANCE, "the log-likelihood fell from {old} to {new}");
    }
    same_keys(&old, &new)
}

/// The table of methods keeps its rows. Only the nearest neighbours may score otherwise, since on a grid they tie.
fn same_report(old: &str, new: &str) -> Result<()> {
    for old in old.lines().take_while(|line| !line.starts_with("  context")) {
        let is_kept = |new: &str| match old.starts_with("  nearest neighbours") {
            true => new.starts_with("  nearest neighbours"),
            false => super::same_line(old, new, true),
        };
        ensure!(new.lines().any(is_kept), "`{old}` is gone");
    }
    Ok(())
}

fn same_keys(old: &Value, new: &Value) -> Result<()> {
    match old {
        Value::Object(fields) => fields.iter().try_for_each(|(key, old)| {
            same_keys(old, new.get(key).with_context(|| format!("{key} is gone"))?).context(key.clone())
        }),
        // The items of a list are alike, and their number may depend on the results.
        Value::Array(items) if !items.is_empty() => same_keys(&items[0], new.get(0).context("it is empty")?),
        _ => Ok(()),
    }
}

fn same_table(command: &str, old: &str, new: &str) -> Result<()> {
    let separator = if old.lines().next().is_some_and(|header| header.contains(';')) { ';' } else { ',' };
    let [old, new] =
        [old, new].map(|text| Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split(separator)))));
    ensure!(old.first() == new.first(), "the header is now {:?}", new.first());
    ensure!(old.len() == new.len(), "it has {} lines, and had {}", new.len(), old.len());
    let header = &old[0];
    for (line, (old, new)) in old.iter().zip(&new).enumerate() {
        for (column, name) in header.iter().enumerate() {
            // The inputs have no underscore in their names. `fill` marks each cell that it filled by an sd.
            let sd = header.iter().position(|other| *other == format!("{name}_sd"));
            let is_filled = command == "fill" && sd.is_some_and(|sd| !old[sd].is_empty());
            let (old, new) = (old[column], *new.get(column).context("a row is short")?);
            let is_same =
                if name.contains('_') || is_filled { old.is_empty() == new.is_empty() } else { old == new };
            ensure!(is_same, "in line {}, {name} was `{old}` and is now `{new}`", line + 1);
        }
    }
    Ok(())
}
