//! Behaviour in a shell: exit status, help, completions, pipes.

use crate::support::{Folder, Run};

#[test]
fn wrong_usage_exits_with_2() {
    Folder::new().run("").fails(2, &["Usage"]);
    Folder::new().run("completion bash").fails(2, &["completions"]);
}

#[test]
fn help_has_examples() {
    assert!(Folder::new().run("--help").succeeds().stdout.contains("cnp predict curves"));
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(Folder::new().run(&format!("completions {shell}")).succeeds().stdout.contains("quiet"));
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run: Run = Folder::new().command("completions bash").stdout(writer).output().unwrap().into();
    assert_eq!(run.succeeds().stderr, "");
}
