//! Training on generated images, completing them and scoring them.

use std::sync::OnceLock;

use approx::{abs_diff_eq, assert_abs_diff_eq};
use cnp_wgpu::Random;
use image::{GrayImage, Luma, Rgb, RgbImage};
use serde_json::Value;

use crate::support::Folder;

/// Not square, so that rows and columns cannot be swapped unnoticed.
pub const WIDTH: u32 = 8;
pub const HEIGHT: u32 = 6;
pub const TINY: &str = "--encoder 32,32 --decoder 32,32 --slots 16 --batch 16 --device cpu";

/// Black in the two left columns, and one shade in each of the other two stripes.
fn stripes(middle: u8, right: u8) -> GrayImage {
    GrayImage::from_fn(WIDTH, HEIGHT, |col, _| Luma([[0, middle, right][(col as usize + 1) / 3]]))
}

pub fn idx(shape: &[u32], values: &[u8]) -> Vec<u8> {
    let lengths = shape.iter().flat_map(|length| length.to_be_bytes());
    [0, 0, 8, shape.len() as u8].into_iter().chain(lengths).chain(values.iter().copied()).collect()
}

fn many_stripes(count: u32, seed: u64) -> Vec<u8> {
    let mut random = Random::new(seed, 0);
    let mut shade = || random.integer(0, 255) as u8;
    let values: Vec<u8> = (0..count).flat_map(|_| stripes(shade(), shade()).into_raw()).collect();
    idx(&[count, HEIGHT, WIDTH], &values)
}

/// A folder with `model`, trained on stripes, and `new.png`, which has the shades 60 and 200.
pub fn with_image_model() -> Folder {
    static MODEL: OnceLock<Vec<u8>> = OnceLock::new();
    let folder = Folder::new();
    let train = || {
        folder.write("train.idx", many_stripes(200, 1));
        let run = folder.run(&format!("train --images train.idx -o model --steps 400 --floor 0.1 {TINY}"));
        run.succeeds().says(&["20 held-out"]);
        folder.bytes("model")
    };
    folder.write("model", MODEL.get_or_init(train));
    stripes(60, 200).save(folder.path("new.png")).unwrap();
    folder
}

/// Runs `cnp complete` with these arguments and opens what it wrote.
#[track_caller]
pub fn completed(folder: &Folder, args: &str) -> RgbImage {
    folder.run(&format!("complete {args} --device cpu -o out.png")).succeeds();
    image::open(folder.path("out.png")).unwrap().into_rgb8()
}

/// The places in a context panel of a grey image that are not painted as unknown.
fn known(panel: &RgbImage) -> Vec<(u32, u32)> {
    let grey = panel.enumerate_pixels().filter(|(_, _, pixel)| pixel[0] == pixel[2]);
    grey.map(|(col, row, _)| (col, row)).collect()
}

fn mean_error(found: &RgbImage, truth: &GrayImage) -> f64 {
    assert_eq!(found.dimensions(), truth.dimensions());
    let errors =
        found.pixels().zip(truth.pixels()).map(|(found, truth)| f64::from(found[0].abs_diff(truth[0])));
    errors.sum::<f64>() / truth.len() as f64
}

#[test]
fn the_top_half_tells_the_bottom_half() {
    let folder = with_image_model();
    let context = known(&completed(&folder, "model new.png --top-half --only context"));
    assert!(context.len() == 24 && context.iter().all(|&(_, row)| row < 3), "{context:?}");
    let error = |keep| {
        mean_error(&completed(&folder, &format!("model new.png {keep} --only mean")), &stripes(60, 200))
    };
    let (half, prior) = (error("--top-half"), error("--pixels 0"));
    assert!(half < 12.0 && prior > 35.0, "{half} from the top half, {prior} from nothing");
}

#[test]
fn a_mask_of_any_size_keeps_its_white_pixels_and_the_rest_stays_uncertain() {
    let folder = with_image_model();
    let mask = GrayImage::from_fn(4 * WIDTH, 4 * HEIGHT, |col, _| Luma([if col < 20 { 255 } else { 0 }]));
    mask.save(folder.path("mask.png")).unwrap();
    let context = known(&completed(&folder, "model new.png --mask mask.png --only context"));
    assert!(context.len() == 30 && context.iter().all(|&(col, _)| col < 5), "{context:?}");
    let sd = completed(&folder, "model new.png --mask mask.png --only sd");
    assert!(
        u32::from(sd[(7, 3)][0]) > 2 * u32::from(sd[(3, 3)][0]),
        "{:?} against {:?}",
        sd[(7, 3)],
        sd[(3, 3)]
    );
}

#[test]
fn random_pixels_follow_the_seed() {
    let folder = with_image_model();
    let context =
        |seed| known(&completed(&folder, &format!("model new.png --pixels 9 --seed {seed} --only context")));
    assert_eq!(context(1).len(), 9);
    assert_eq!(context(1), context(1));
    assert_ne!(context(1), context(2));
}

#[test]
fn choosing_by_variance_looks_once_at_each_stripe() {
    let folder = with_image_model();
    let context = known(&completed(&folder, "model new.png --pixels 2 --choose variance --only context"));
    let mut stripes: Vec<u32> = context.iter().map(|(col, _)| (col + 1) / 3).collect();
    stripes.sort_unstable();
    assert_eq!(stripes, [1, 2]);
    assert_eq!(
        known(&completed(&folder, "model new.png --pixels 48 --choose variance --only context")).len(),
        48
    );
}

#[test]
fn a_finer_grid_covers_the_same_area() {
    let folder = with_image_model();
    let mean = |scale| completed(&folder, &format!("model new.png --pixels 12 --scale {scale} --only mean"));
    let (coarse, fine) = (mean(1), mean(3));
    assert_eq!(fine.dimensions(), (3 * WIDTH, 3 * HEIGHT));
    for (col, row, pixel) in coarse.enumerate_pixels() {
        assert!(pixel[0].abs_diff(fine[(3 * col + 1, 3 * row + 1)][0]) <= 1, "at {col}, {row}");
    }
}

#[test]
fn the_sheet_has_a_row_for_each_image_and_three_panels_for_each_context() {
    let folder = with_image_model();
    folder.write(
        "two.idx",
        idx(&[2, HEIGHT, WIDTH], &[stripes(1, 2).into_raw(), stripes(3, 4).into_raw()].concat()),
    );
    let sheet = completed(&folder, "model two.idx --index 1,0 --pixels 5 --top-half");
    let column = |col| (0..sheet.height()).map(|row| sheet[(col, row)]).collect::<Vec<_>>();
    let shades: Vec<u8> = column(110).chunk_by(|a, b| a == b).map(|run| run[0][0]).collect();
    assert_eq!(shades, [255, 4, 255, 2, 255]);
    let row: Vec<bool> = (0..sheet.width()).map(|col| sheet[(col, 60)] == Rgb([255; 3])).collect();
    assert_eq!(row.chunk_by(|a, b| a == b).filter(|white| !white[0]).count(), 7);
}

#[test]
fn eval_scores_each_context_size_beside_the_baselines() {
    let folder = with_image_model();
    folder.write("test.idx", many_stripes(40, 2));
    let command = "eval model --images test.idx --pixels 48,2,0 --limit 30 --choose variance --device cpu";
    let json: Value =
        serde_json::from_str(&folder.run(&format!("{command} --json")).succeeds().stdout).unwrap();
    let score = |size: usize, method: &str, key: &str| {
        json["by_context_size"][size]["methods"][method][key]["value"].as_f64()
    };
    let mse = |size, method| score(size, method, "mse").unwrap();
    assert_eq!((&json["images"], &json["by_context_size"][1]["context"][0]), (&30.into(), &2.into()));

    assert!(
        mse(1, "model") < mse(1, "nearest_neighbours") && mse(1, "model_by_variance") < mse(1, "model") / 2.0,
        "{json:#}"
    );
    assert!(mse(2, "nearest_neighbours") < 1e-12 && mse(2, "fitted_gp") < 1e-3, "{json:#}");
    assert_eq!(score(2, "model", "log_likelihood"), None, "every pixel is in the context");
    let weighted = (48.0 * score(0, "model", "log_likelihood").unwrap()
        + 46.0 * score(1, "model", "log_likelihood").unwrap())
        / 94.0;
    assert_abs_diff_eq!(json["log_likelihood"].as_f64().unwrap(), weighted, epsilon = 1e-9);
    assert!(folder.run(command).succeeds().stdout.contains(&format!("{:.4} ±", mse(1, "model"))));
}

#[test]
fn eval_agrees_with_the_predictions_for_the_same_pixels() {
    let (folder, truth) = (with_image_model(), stripes(60, 200));
    let context = known(&completed(&folder, "model new.png --pixels 4 --only context"));
    let rows = truth.enumerate_pixels().map(|(col, row, shade)| {
        let value = if context.contains(&(col, row)) {
            (f64::from(shade[0]) / 255.0).to_string()
        } else {
            String::new()
        };
        format!("a,{row},{col},{value}\n")
    });
    folder.write("pixels.csv", format!("image,row,col,value\n{}", rows.collect::<String>()));
    let run = folder.run("predict model pixels.csv --device cpu").succeeds();
    let (means, sds) = (run.numbers("value_mean"), run.numbers("value_sd"));
    let (mut mse, mut log_likelihood) = (0.0, 0.0);
    for ((col, row, shade), (mean, sd)) in truth.enumerate_pixels().zip(means.iter().zip(sds)) {
        let error = mean - f64::from(shade[0]) / 255.0;
        mse += error * error / 48.0;
        if !context.contains(&(col, row)) {
            log_likelihood -= ((error / sd).powi(2) + (std::f64::consts::TAU * sd * sd).ln()) / 2.0 / 44.0;
        }
    }
    let run = folder.run("eval model --images new.png --pixels 4 --json --device cpu").succeeds();
    let json: Value = serde_json::from_str(&run.stdout).unwrap();
    for (key, expected) in [("mse", mse), ("log_likelihood", log_likelihood)] {
        let found = json["by_context_size"][0]["methods"]["model"][key]["value"].as_f64().unwrap();
        assert!(abs_diff_eq!(found / expected, 1.0, epsilon = 1e-3), "{key}: {found} against {expected}");
    }
}

#[test]
fn colour_images_train_with_either_aggregate_and_keep_their_channels_apart() {
    let (folder, mut random) = (Folder::new(), Random::new(3, 0));
    let values: Vec<u8> =
        (0..60).flat_map(|_| [0; 3].map(|_| random.integer(0, 255) as u8).repeat(12)).collect();
    folder.write("colours.idx", idx(&[60, 3, 4, 3], &values));
    RgbImage::from_pixel(4, 3, Rgb([210, 120, 40])).save(folder.path("new.png")).unwrap();
    for aggregate in ["mean", "local"] {
        folder
            .run(&format!("train --images colours.idx -o model --steps 150 --aggregate {aggregate} {TINY}"))
            .succeeds();
        let Rgb(found) = completed(&folder, "model new.png --pixels 3 --only mean")[(2, 2)];
        assert!(found.iter().zip([210, 120, 40]).all(|(a, b)| a.abs_diff(b) < 25), "{aggregate}: {found:?}");
    }
    assert!(folder.run("info model").succeeds().stdout.contains("\"green\""));
}

#[test]
fn fashion_completes_a_drawing_of_a_shirt() {
    let folder = Folder::new();
    let shirt = GrayImage::from_fn(28, 28, |col, row| {
        let inside = matches!((col, row), (7..=20, 1..=27) | (3..=24, 3..=9));
        Luma([if inside { 180 } else { 0 }])
    });
    shirt.save(folder.path("shirt.png")).unwrap();
    let error =
        |keep| mean_error(&completed(&folder, &format!("fashion shirt.png {keep} --only mean")), &shirt);
    let errors = ["--pixels 0", "--pixels 100", "--top-half"].map(error);
    assert!(errors[1].max(errors[2]) < errors[0] / 2.0, "{errors:?}");
}

#[test]
fn fine_tuning_keeps_the_models_size() {
    let folder = with_image_model();
    folder.write("large.idx", idx(&[4, 12, 16], &[90; 4 * 12 * 16]));
    folder
        .run("train --images large.idx --init model -o tuned --steps 2 --device cpu")
        .succeeds()
        .says(&["16x12", "8x6"]);
    assert_eq!(completed(&folder, "tuned new.png --only mean").dimensions(), (WIDTH, HEIGHT));
}

#[test]
fn what_cannot_be_done_is_refused_before_anything_is_written() {
    let folder = with_image_model();
    GrayImage::new(WIDTH, HEIGHT).save(folder.path("black.png")).unwrap();
    folder.write("table.csv", "s,x,y\na,0,1\na,1,2\nb,0,3\nb,1,4\n");
    folder.run(&format!("train table.csv --series s --x x --y y -o curve --steps 1 {TINY}")).succeeds();
    for (args, status, words) in [
        ("complete curve new.png", 1, "not a model of images"),
        ("complete model new.png --pixels 49", 1, "48 pixels"),
        ("complete model new.png --index 1", 1, "no image 1"),
        ("complete model new.png --mask black.png", 1, "keeps no pixel"),
        ("complete model new.png --scale 513", 1, "4096"),
        ("complete model new.png --scale 500 --pixels 1,2", 1, "over the limit"),
        ("complete model new.png -o new.png", 1, "another name"),
        ("complete model new.png --top-half --choose variance", 2, "--pixels"),
        ("complete model new.png --pixels 1,2 --only mean", 2, "one context"),
        ("eval curve --images new.png", 1, "not a model of images"),
        ("eval curve table.csv --pixels 3", 2, "--pixels"),
        ("eval model --images new.png --x a", 2, "--x"),
        ("train --images new.png -o other", 1, "one image"),
        ("train --images new.png --size 0x4 -o other", 2, "1 to 4096"),
    ] {
        folder.run(args).fails(status, &[words]);
    }
    assert!(!folder.path("completed.png").exists() && !folder.path("other").exists());
}
