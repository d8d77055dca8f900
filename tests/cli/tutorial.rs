//! Runs the commands of `docs/tutorial.md` as they are written.

use crate::support::{Folder, Run};

#[test]
fn the_tutorial_fills_the_log() {
    let folder = Folder::new();
    std::fs::create_dir_all(folder.path("examples/data")).unwrap();
    folder.write("examples/data/stations.csv", include_str!("../../examples/data/stations.csv"));
    let blocks =
        include_str!("../../docs/tutorial.md").split("```").filter_map(|block| block.strip_prefix("sh"));
    for command in blocks.flat_map(|block| block.trim().lines()) {
        let run = folder.run(command.strip_prefix("cnp ").unwrap()).succeeds();
        assert!(!run.stderr.contains("warning"), "{command}: {}", run.stderr);
    }

    assert!(folder.bytes("stations.png").starts_with(b"\x89PNG"));
    let filled = Run { status: Some(0), stdout: folder.text("filled.csv"), stderr: String::new() };
    let ridge = filled.numbers("Ridge");
    assert_eq!(ridge.len(), 42 * 24);
    // Gaps join their neighbours smoothly: no marker is left, and no jump to a general mean.
    let largest_step = ridge.windows(2).map(|pair| (pair[1] - pair[0]).abs()).fold(0.0, f64::max);
    assert!(largest_step < 2.5, "{largest_step}");
}
