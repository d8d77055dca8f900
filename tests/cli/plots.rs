//! `--plot`.

use crate::samples::{TINY, log, with_log_model, with_map_model, with_mixed_model, with_model};
use crate::support::Folder;

/// Runs a command with `--plot`, and returns the SVG.
fn plot(folder: &Folder, command: &str) -> String {
    folder.run(&format!("{command} --plot out.svg")).succeeds();
    folder.text("out.svg")
}

#[track_caller]
fn has_texts(svg: &str, texts: &[&str]) {
    for text in texts {
        assert!(svg.lines().any(|line| line == *text), "no text {text:?}");
    }
}

/// An attribute's number in each line that starts with `tag` and holds `mark`.
fn attribute(svg: &str, tag: &str, mark: &str, name: &str) -> Vec<f64> {
    let lines = svg.lines().filter(|line| line.starts_with(tag) && line.contains(mark));
    lines
        .map(|line| {
            line.split(&format!(" {name}=\"")).nth(1).unwrap().split('"').next().unwrap().parse().unwrap()
        })
        .collect()
}

#[test]
fn observed_points_stand_where_the_axes_say() {
    let folder = with_model();
    folder.write("in.csv", "hour,level\n2,12\n8,16\n");
    let svg = plot(&folder, "predict model in.csv --grid 0:11:12 --device cpu");
    has_texts(&svg, &["hour", "level", "mean", "90% band", "observed"]);
    let lines: Vec<&str> = svg.lines().collect();
    let label = |text: &str, anchor: &str, name: &str| {
        let pair = lines.windows(2).find(|pair| pair[1] == text && pair[0].contains(anchor)).unwrap();
        attribute(pair[0], "<text", "", name)[0]
    };
    // The first dark dot is the legend's.
    let [x, y] = ["cx", "cy"].map(|name| attribute(&svg, "<circle", "#212529", name));
    assert_eq!(x[1..], [label("2", "middle", "x"), label("8", "middle", "x")]);
    assert_eq!(y[1..], [label("12", "end", "y"), label("16", "end", "y")]);
}

#[test]
fn a_png_is_a_picture_and_the_table_is_unchanged() {
    let folder = with_model();
    let plain = folder.run("predict model sites.csv --device cpu").succeeds().stdout;
    assert_eq!(folder.run("predict model sites.csv --device cpu --plot out.PNG").succeeds().stdout, plain);
    let picture = image::load_from_memory(&folder.bytes("out.PNG")).unwrap().into_rgb8();
    for colour in [[255, 255, 255], [0, 114, 178], [33, 37, 41]] {
        assert!(picture.pixels().any(|pixel| pixel.0 == colour), "no {colour:?}");
    }
}

#[test]
fn names_stay_text() {
    let folder = with_model();
    folder.write("in.csv", "site,hour,a&b\n<script>\u{1}\u{ffff},2,12\n");
    let svg = plot(&folder, "predict model in.csv --y a&b --device cpu");
    has_texts(&svg, &["a&amp;b", "&lt;script&gt;\\u{1}\u{fffd}"]);
}

#[test]
fn dates_classes_maps_and_many_series_are_labelled() {
    let folder = with_log_model();
    folder.write("in.csv", log(48..200));
    has_texts(&plot(&folder, "predict model in.csv --device cpu"), &["Mar 4", "time (2024)"]);
    let svg = plot(&with_mixed_model(), "predict model sites.csv --device cpu");
    has_texts(&svg, &["s5", "probability of tide", "rising", "The first 6 of 40 series."]);
    let svg = plot(&with_map_model(), "predict model sites.csv --device cpu");
    has_texts(&svg, &["s0, flow: standard deviation", "s2, tide: likeliest label", "level"]);
}

#[test]
fn training_scoring_and_sampling_have_pictures() {
    let folder = with_mixed_model();
    let svg =
        plot(&folder, &format!("train sites.csv --series site --x hour --y level --steps 50 {TINY} -o new"));
    has_texts(&svg, &["step", "training", "validation"]);
    has_texts(
        &plot(&folder, "eval model sites.csv --draws 1 --device cpu"),
        &["flow", "fitted GP", "label counts"],
    );
    has_texts(&plot(&folder, "sample model sites.csv --device cpu"), &["samples"]);
}

#[test]
fn a_bad_destination_is_refused_before_any_work() {
    let folder = with_model();
    for command in ["predict model absent.csv", "eval model absent.csv", "train --gp rbf -o new"] {
        folder.run(&format!("{command} --plot out.pdf")).fails(2, &[".svg or .png"]);
        folder.run(&format!("{command} --plot no/out.svg")).fails(1, &["no folder"]);
    }
    folder.write("old.svg", "kept");
    folder.run("train --gp rbf -o old.svg --plot old.svg").fails(1, &["another name"]);
    folder.run("predict model absent.csv --plot old.svg --device cpu").fails(1, &["absent.csv"]);
    assert_eq!(folder.text("old.svg"), "kept");
}
