//! Parquet, gzip and endings that are refused. `python/tests` has other programs' files, and workbooks.

use std::io::{Read, Write};

use crate::support::{Folder, table};

fn log() -> Folder {
    table("time,site,level", 200, |row| {
        let level = if (90.0..99.0).contains(&row) {
            String::new()
        } else {
            format!("{:.3}", 5.5 + (row / 4.0).sin())
        };
        format!("2024-01-{:02}T{:02}:00:00,007,{level}", 1 + row as usize / 24, row as usize % 24)
    })
}

#[test]
fn gzip_is_read_in_all_its_members_and_written() {
    let folder = log();
    let mut zipped = Vec::new();
    for part in folder.bytes("t.csv").chunks(1000) {
        let mut member = flate2::write::GzEncoder::new(&mut zipped, flate2::Compression::fast());
        member.write_all(part).unwrap();
        member.finish().unwrap();
    }
    folder.write("t.csv.gz", &zipped).run("fill t.csv.gz -o out.CSV.GZ").succeeds();
    let mut text = String::new();
    flate2::read::GzDecoder::new(&folder.bytes("out.CSV.GZ")[..]).read_to_string(&mut text).unwrap();
    assert_eq!(text, folder.run("fill t.csv").succeeds().stdout);

    folder.write("cut.csv.gz", &zipped[..zipped.len() - 30]).run("fill cut.csv.gz").fails(1, &["cut.csv.gz"]);
}

#[test]
fn parquet_gives_the_results_of_its_csv() {
    let folder = log();
    folder.run("predict general t.csv --x time --y level -o t.parquet").succeeds();
    assert!(folder.bytes("t.parquet").starts_with(b"PAR1"));
    let [text, typed] = ["t.csv", "t.parquet"].map(|file| {
        folder.run(&format!("predict general {file} --series site --x time --y level --horizon 5")).succeeds()
    });
    assert_eq!(typed.stdout, text.stdout);
    assert_eq!(typed.column("site"), ["007"; 5]);
}

#[test]
fn a_damaged_file_is_an_error_that_names_it() {
    let folder = log();
    folder.run("fill t.csv -o t.parquet").succeeds();
    let whole = folder.bytes("t.parquet");
    folder
        .write("cut.parquet", &whole[..whole.len() / 2])
        .run("fill cut.parquet")
        .fails(1, &["cut.parquet", "damaged"]);
    folder.write("text.xlsx", "x,y\n1,2\n").run("fill text.xlsx").fails(1, &["text.xlsx", "workbook"]);
    for place in (4..whole.len()).step_by(whole.len() / 60) {
        let mut bytes = whole.clone();
        bytes[place] ^= 0x55;
        let run = folder
            .write("hurt.parquet", bytes)
            .run("predict curves hurt.parquet --x time --y level --grid 2 --device cpu");
        assert!(
            matches!(run.status, Some(0 | 1)) && !run.stderr.contains("panicked"),
            "byte {place}: {run:#?}"
        );
    }
}

#[test]
fn other_formats_endings_are_refused_before_the_work() {
    let folder = log();
    for name in [
        "out.xlsx",
        "out.feather",
        "out.csv.zst",
        "out.parquet.gz",
        "out.NC",
        "out.geojson",
        "out.asc",
        "out.json.gz",
    ] {
        for command in [
            "fill absent.csv -o",
            "sample general absent.csv -o",
            "train --gp rbf --steps 99999999 -o m --history",
        ] {
            folder.run(&format!("{command} {name}")).fails(2, &[name, ".csv, .csv.gz or .parquet"]);
            assert!(!folder.path(name).exists());
        }
    }
    folder.write("old.xls", "").run("fill old.xls").fails(1, &["old.xls", ".xlsx"]);
}

#[test]
fn tsv_is_written_with_tabs() {
    let folder = log();
    for command in ["fill t.csv", "suggest general t.csv --x time --y level"] {
        folder.run(&format!("{command} -o out.tsv")).succeeds();
        assert_eq!(folder.text("out.tsv"), folder.run(command).succeeds().stdout.replace(',', "\t"));
    }
}

#[test]
fn gzip_that_unpacks_past_the_limit_is_refused() {
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    member.write_all(&b"1,2\n".repeat(1 << 20)).unwrap();
    let zipped = member.finish().unwrap().repeat(65);
    Folder::new().write("t.csv.gz", zipped).run("fill t.csv.gz").fails(1, &["t.csv.gz", "limit of 256 MiB"]);
}

#[cfg(unix)]
#[test]
fn a_limit_on_the_size_of_files_leaves_none_behind() {
    let folder = log();
    let script = format!("ulimit -f 1; exec '{}' fill t.csv -o out.csv", crate::support::binary().display());
    let output = std::process::Command::new("sh").args(["-c", &script]).current_dir(folder.path("")).output();
    crate::support::Run::from(output.unwrap()).fails(1, &["cannot write out.csv"]);
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 1);
}
