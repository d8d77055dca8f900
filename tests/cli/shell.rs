//! Behaviour in a shell: exit status, help, completions, pipes.

use crate::samples::with_model;
use crate::support::{Folder, Run};

#[test]
fn wrong_usage_exits_with_2() {
    Folder::new().run("").fails(2, &["Usage"]);
    Folder::new().run("completion bash").fails(2, &["completions"]);
}

#[test]
fn help_has_examples() {
    assert!(Folder::new().run("--help").succeeds().stdout.contains("cnp fill log.csv"));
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

#[test]
fn predictions_stop_quietly_at_a_closed_pipe() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let folder = with_model();
    let mut command = folder.command("predict model sites.csv --grid 0:11:200 --device cpu");
    Run::from(command.stdout(writer.try_clone().unwrap()).stderr(writer).output().unwrap()).succeeds();
}

#[cfg(unix)]
#[test]
fn an_output_keeps_its_link_and_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = with_model();
    folder.write("real.csv", "old");
    std::fs::set_permissions(folder.path("real.csv"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("real.csv", folder.path("link.csv")).unwrap();
    folder.run("predict model sites.csv --device cpu -o link.csv").succeeds();
    assert!(folder.text("real.csv").starts_with("site,"));
    assert_eq!(folder.path("real.csv").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[cfg(target_os = "linux")]
#[test]
fn a_machine_with_no_driver_or_a_broken_one_predicts_on_the_cpu() {
    let folder = with_model();
    let manifest =
        r#"{"file_format_version": "1.0.0", "ICD": {"library_path": "./sites.csv", "api_version": "1.3.0"}}"#;
    folder.write("broken.json", manifest);
    for driver in ["absent.json", "broken.json"] {
        let run = |args: &str| {
            let drivers =
                ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].map(|variable| (variable, folder.path(driver)));
            Run::from(folder.command(args).envs(drivers).output().unwrap())
        };
        run("predict model sites.csv").succeeds().says(&["device: CPU"]);
        run("predict model sites.csv --device gpu").fails(1, &["install"]);
        assert!(run("devices").succeeds().stdout.contains("install your GPU's Vulkan driver"));
    }
}
