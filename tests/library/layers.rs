//! Imports point down the layers of `docs/architecture.md`.

use std::fs;
use std::path::Path;

/// From the bottom up. A module may use its own layer and those before it.
const LAYERS: [&[&str]; 8] = [
    &[
        "error",
        "text",
        "mention",
        "random",
        "points",
        "statistics",
        "spacing",
        "model",
        "plan",
        "batch",
        "neighbours",
        "cpu",
    ],
    &["backend", "gpu"],
    &["device", "data", "predict", "train", "embed", "job", "reference", "baselines"],
    &["estimator", "gis"],
    &["score", "table"],
    &["verbs"],
    &["images"],
    &["builders", "cli", "main", "lib"],
];

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|modules| modules.contains(&module))
}

/// The code of a file or a folder, without comments and unit tests.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines.filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect()
}

#[test]
fn imports_point_down() {
    let (mut upward, mut seen) = (Vec::new(), 0);
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let level = layer(name).unwrap_or_else(|| panic!("{name} has no layer"));
        for rest in code(&path).split("crate::").skip(1) {
            let used = rest.split(|letter: char| !letter.is_ascii_lowercase()).next().unwrap();
            seen += usize::from(layer(used).is_some());
            // The fit of a metric borrows the CPU's solve, so those two share a layer, and the CPU is a back end.
            if layer(used).is_some_and(|used| used > level) && (name, used) != ("cpu", "backend") {
                upward.push(format!("{name} uses {used}"));
            }
        }
    }
    assert!(seen > 200 && upward.is_empty(), "{seen} imports, of which these point up: {upward:?}");
}

#[test]
fn the_librarys_text_names_no_flag() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.ends_with("cli"));
    let all: String = paths.map(|path| code(&path)).collect();
    let has_flag =
        |line: &&str| line.split("--").skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_lowercase()));
    // Models and checkpoints store this name of their training data, and resuming compares it.
    let lines = Vec::from_iter(all.lines().filter(has_flag).filter(|line| !line.contains("\"--gp {}\"")));
    assert!(all.contains("`max_gap`") && lines.is_empty(), "{lines:#?}");
}
