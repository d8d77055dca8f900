//! Image files as people save them, and damaged ones.

use std::io::{Cursor, Write};

use cnp_wgpu::Random;
use image::{DynamicImage, GrayImage, ImageFormat, Luma, LumaA, Rgb, RgbImage};

use crate::images::{HEIGHT, TINY, WIDTH, completed, idx, with_image_model};
use crate::support::Folder;

/// Every pixel differs.
fn ramp() -> GrayImage {
    GrayImage::from_fn(WIDTH, HEIGHT, |col, row| Luma([(5 * (row * WIDTH + col)) as u8]))
}

fn saved(image: impl Into<DynamicImage>, kind: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, kind).unwrap();
    bytes.into_inner()
}

fn png(image: impl Into<DynamicImage>) -> Vec<u8> {
    saved(image, ImageFormat::Png)
}

/// The ramp, with a palette that runs backwards.
fn palette_png() -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, WIDTH, HEIGHT);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette((0..=255).rev().flat_map(|shade| [shade; 3]).collect::<Vec<u8>>());
    let indices: Vec<u8> = ramp().iter().map(|shade| 255 - shade).collect();
    encoder.write_header().unwrap().write_image_data(&indices).unwrap();
    bytes
}

/// The ramp as a camera on its side saves it, with an end marker in its metadata as a thumbnail has.
fn turned_jpeg() -> Vec<u8> {
    let jpeg = saved(image::imageops::rotate270(&ramp()), ImageFormat::Jpeg);
    let exif = b"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0\xff\xda\xff\xd9";
    [&jpeg[..2], &[0xff, 0xe1, 0, exif.len() as u8 + 2], exif, &jpeg[2..]].concat()
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn ramp_idx() -> Vec<u8> {
    idx(&[1, HEIGHT, WIDTH], &ramp())
}

#[test]
fn every_way_of_saving_gives_the_same_pixels() {
    let (folder, grey) = (with_image_model(), DynamicImage::from(ramp()));
    let white_fading =
        image::GrayAlphaImage::from_fn(WIDTH, HEIGHT, |col, row| LumaA([255, ramp()[(col, row)][0]]));
    let doubled = image::imageops::resize(&ramp(), 2 * WIDTH, 2 * HEIGHT, image::imageops::Nearest);
    for (name, bytes, tolerance) in [
        ("grey", png(ramp()), 0),
        ("RGBA", png(grey.to_rgba8()), 0),
        ("16-bit grey", png(grey.to_luma16()), 0),
        ("16-bit RGB", png(grey.to_rgb16()), 0),
        ("alpha", png(white_fading), 0),
        ("palette", palette_png(), 0),
        ("IDX", ramp_idx(), 0),
        ("gzipped IDX", gzipped(&ramp_idx()), 0),
        ("IDX with a channel", idx(&[1, HEIGHT, WIDTH, 1], &ramp()), 0),
        ("JPEG", saved(grey.to_rgb8(), ImageFormat::Jpeg), 8),
        ("turned JPEG with data appended", [&turned_jpeg()[..], b"\xff\xda a video"].concat(), 8),
        ("twice the size", png(doubled), 8),
    ] {
        let found = completed(folder.write("any.png", bytes), "model any.png --pixels 48 --only context");
        let worst = found.iter().zip(grey.to_rgb8().iter()).map(|(a, b)| a.abs_diff(*b)).max();
        assert!(worst <= Some(tolerance), "{name}: off by {worst:?}");
    }
}

/// The model's bytes, which hold a checksum of the images as they were read.
#[track_caller]
fn trained(folder: &Folder, images: &str, words: &[&str]) -> Vec<u8> {
    folder.run(&format!("train --images {images} -o model --steps 1 {TINY}")).succeeds().says(words);
    folder.bytes("model")
}

#[test]
fn an_untidy_folder_trains_the_same_model_as_an_idx_file() {
    let folder = Folder::new();
    std::fs::create_dir_all(folder.path("set/b")).unwrap();
    folder
        .write("set/a.PNG", png(DynamicImage::from(ramp()).to_rgba16()))
        .write("set/b/c.jpg", palette_png());
    folder.write("set/d.png", png(GrayImage::new(WIDTH, HEIGHT))).write("set/._a.png", "resource fork");
    folder.write("set/labels.txt", "").write("set/Thumbs.db", "");
    #[cfg(unix)]
    std::os::unix::fs::symlink(folder.path("set"), folder.path("set/b/loop")).unwrap();
    let grey = [ramp().into_raw(), ramp().into_raw(), vec![0; 48]].concat();
    folder.write("grey.idx", idx(&[3, HEIGHT, WIDTH], &grey));
    assert!(trained(&folder, "set", &["not PNG or JPEG: 2"]) == trained(&folder, "grey.idx", &[]));

    // One image in colour puts those before and after it in colour too.
    folder.write("set/b/c.jpg", png(RgbImage::from_pixel(WIDTH, HEIGHT, Rgb([9, 8, 7]))));
    let colour =
        [DynamicImage::from(ramp()).into_rgb8().into_raw(), [9, 8, 7].repeat(48), vec![0; 144]].concat();
    folder.write("colour.idx", idx(&[3, HEIGHT, WIDTH, 3], &colour));
    assert!(trained(&folder, "set", &[]) == trained(&folder, "colour.idx", &[]));
}

#[test]
fn mixed_sizes_need_a_size() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("set")).unwrap();
    folder.run("train --images set -o model").fails(1, &["holds no images"]);
    folder.write("set/train.idx", ramp_idx()).run("train --images set -o model").fails(1, &["its own path"]);
    folder.write("set/a.png", png(ramp())).write("set/b.png", png(GrayImage::new(5, 9)));
    folder.run("train --images set -o model").fails(1, &["a.png is 8x6", "b.png is 5x9", "--size 8x6"]);
    trained(&folder, "set --size 4x3", &[]);
    assert!(folder.run("info model").succeeds().stdout.contains("2 images of 4x3 grey"));
}

/// The ramp's PNG with other sides in its header, under a right checksum.
fn lying_png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = png(ramp());
    bytes[16..24].copy_from_slice([width.to_be_bytes(), height.to_be_bytes()].as_flattened());
    let mut checksum = flate2::Crc::new();
    checksum.update(&bytes[12..29]);
    bytes[29..33].copy_from_slice(&checksum.sum().to_be_bytes());
    bytes
}

fn lying_jpeg() -> Vec<u8> {
    let mut bytes = saved(ramp(), ImageFormat::Jpeg);
    let frame = bytes.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    bytes[frame + 5..frame + 9].copy_from_slice(&[0x10, 0, 0x10, 0]);
    bytes
}

#[test]
fn a_bad_file_gets_one_line_that_names_the_cause() {
    let folder = Folder::new();
    let less = |bytes: Vec<u8>, count: usize| bytes[..bytes.len() - count].to_vec();
    let mut wrong_sum = gzipped(&ramp_idx());
    *wrong_sum.iter_mut().nth_back(6).unwrap() ^= 1;
    for (bytes, words) in [
        (Vec::new(), "empty"),
        (b"GIF89a and so on".to_vec(), "not a PNG, a JPEG or an IDX file"),
        (gzipped(b"some archive"), "unpack"),
        (ramp_idx()[..10].to_vec(), "header is cut off"),
        (less(ramp_idx(), 1), "cut off"),
        (less(gzipped(&ramp_idx()), 20), "cut off"),
        (wrong_sum, "damaged"),
        (idx(&[1_000_000, HEIGHT, WIDTH], &ramp()), "claims 1000000 images of 8x6 grey, and it holds 1"),
        (idx(&[1, 2, 2], &ramp()), "holds more"),
        (idx(&[u32::MAX, 4096, 4096, 3], &[]), "1 GiB"),
        (idx(&[u32::MAX; 3], &[]), "1 to 4096"),
        (idx(&[5, 0, 3], &[]), "1 to 4096"),
        (idx(&[0, 2, 2], &[]), "no images"),
        (idx(&[3], &[1, 2, 3]), "labels"),
        (idx(&[1, 3, 4, 4], &ramp()), "[1, 3, 4, 4]"),
        ([&[0, 0, 0x0d], &ramp_idx()[3..]].concat(), "unsigned bytes"),
        (less(png(ramp()), 30), "cut off"),
        (less(turned_jpeg(), 6), "cut off"),
        (lying_png(4096, 4096), "damaged"),
        (lying_jpeg(), "claims 4096x4096"),
        (lying_png(100_000, 100_000), "1 to 4096"),
        (saved(GrayImage::new(4097, 1), ImageFormat::Jpeg), "1 to 4096"),
    ] {
        let run = folder.write("bad", bytes).run("train --images bad -o model --device cpu");
        assert_eq!(run.fails(1, &["cannot read bad", words]).stderr.lines().count(), 1);
    }
}

#[test]
fn a_damaged_file_is_read_or_refused_and_never_panics() {
    let (folder, mut random) = (with_image_model(), Random::new(7, 0));
    let colour = saved(DynamicImage::from(ramp()).into_rgb8(), ImageFormat::Jpeg);
    let mut refused = 0;
    for whole in
        [ramp_idx(), gzipped(&ramp_idx()), palette_png(), turned_jpeg(), colour].iter().cycle().take(150)
    {
        let mut bytes = whole.clone();
        for _ in 0..random.integer(1, 3) {
            let place = random.integer(0, bytes.len() - 1);
            match random.integer(0, 5) {
                0 => bytes.truncate(place + 1),
                1 => bytes.insert(place, 0xff),
                _ => bytes[place] = random.integer(0, 255) as u8,
            }
        }
        let run = folder.write("bad", &bytes).run("complete model bad --only mean --device cpu");
        assert!(matches!(run.status, Some(0 | 1)), "{run:#?} on {bytes:?}");
        if run.status == Some(1) {
            assert_eq!(run.fails(1, &["cannot read bad"]).stderr.lines().count(), 1);
            refused += 1;
        }
    }
    assert!((50..150).contains(&refused), "{refused} were refused");
}
