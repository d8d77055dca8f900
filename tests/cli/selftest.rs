//! `cnp selftest`, and machines whose GPU driver is absent or broken.

use crate::support::Folder;

fn passes(device: &str, checks: usize) -> String {
    let report = Folder::new().run(&format!("selftest --device {device}")).succeeds().stdout;
    let last = report.lines().last().unwrap();
    assert!(last.starts_with(&format!("PASSED: {checks} of {checks} checks")), "{report}");
    report
}

#[test]
fn passes_on_the_cpu_and_says_that_no_wgsl_ran() {
    assert!(passes("cpu", 34).contains("--device gpu"));
}

#[test]
fn passes_and_names_the_driver_on_the_gpu() {
    assert!(passes("gpu", 44).contains("driver: "));
}

/// Vulkan is the only API on Linux, and its loader can be told which drivers there are.
#[cfg(target_os = "linux")]
#[test]
fn with_no_driver_or_a_broken_one_the_cpu_predicts() {
    use crate::support::Run;

    let folder = Folder::new();
    let manifest = |library: &str| {
        format!(
            r#"{{"file_format_version":"1.0.0","ICD":{{"library_path":"./{library}","api_version":"1.3.0"}}}}"#
        )
    };
    folder
        .write("points.csv", "x,y\n0,1\n1,2\n")
        .write("cut.json", "{\"file_format")
        .write("junk.so", "no library");
    folder.write("removed.json", manifest("removed.so")).write("junk.json", manifest("junk.so"));
    let expected = folder.run("predict gp-rbf points.csv --device cpu").succeeds().stdout;
    for driver in ["absent.json", "cut.json", "removed.json", "junk.json"] {
        let run = |args| {
            let variables = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].map(|name| (name, folder.path(driver)));
            Run::from(folder.command(args).envs(variables).output().unwrap())
        };
        assert_eq!(run("predict gp-rbf points.csv").succeeds().says(&["device: CPU"]).stdout, expected);
        assert!(run("devices").succeeds().stdout.contains("mesa-vulkan-drivers"));
        run("selftest --device gpu").fails(1, &["no GPU adapter", "mesa-vulkan-drivers"]);
    }
}

#[test]
fn passes_without_vector_instructions() {
    let output = Folder::new().command("selftest --device cpu").env("CNP_SIMD", "None").output().unwrap();
    assert!(output.status.success(), "{output:#?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains("vectors: none"), "{output:#?}");
}
