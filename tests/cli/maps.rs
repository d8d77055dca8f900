//! Cells, regions and GeoTIFF. `python/tests/test_geotiff.py` checks the files against GDAL.

use cnp_wgpu::Random;

use crate::support::{Folder, table};

const MAP: &str = "general t.csv --x east,north --y z";

fn square(name: &str, [west, south]: [i32; 2], side: i32) -> String {
    let ring = [[0, 0], [side, 0], [side, side], [0, side], [0, 0]].map(|[x, y]| [west + x, south + y]);
    format!(
        r#"{{"type":"Feature","properties":{{"name":"{name}"}},"geometry":{{"type":"Polygon","coordinates":[{ring:?}]}}}}"#
    )
}

/// A slope from 1,000 to 1,100 east and from 2,000 to 2,060 north, with two zones that overlap.
fn survey() -> Folder {
    let mut random = Random::new(0, 0);
    let folder = table("east,north,z,kind", 300, |_| {
        let (east, north) = (random.uniform(0.0, 100.0), random.uniform(0.0, 60.0));
        let z = east + 2.0 * north + 0.1 * random.normal();
        format!("{},{},{z},{}", 1000.0 + east, 2000.0 + north, if east < 50.0 { "clay" } else { "sand" })
    });
    let features = [square("a", [1010, 2010], 20), square("b", [1020, 2020], 30)].join(",");
    let crs = r#""crs":{"type":"name","properties":{"name":"urn:ogc:def:crs:EPSG::32632"}}"#;
    folder.write("zones.geojson", format!(r#"{{"type":"FeatureCollection",{crs},"features":[{features}]}}"#));
    folder
}

#[test]
fn cells_have_round_edges_and_a_region_only_blanks_them() {
    let folder = survey();
    let all = folder.run(&format!("predict {MAP} --cell 10")).succeeds();
    let (east, north) = (all.numbers("east"), all.numbers("north"));
    assert_eq!((east.len(), east[0], north[0], east[59], north[59]), (60, 1005.0, 2055.0, 1095.0, 2005.0));

    let some = folder.run(&format!("predict {MAP} --cell 10 --within zones.geojson")).succeeds();
    let inside = Vec::from_iter(some.stdout.lines().skip(1).filter(|line| !line.ends_with(",,")));
    assert_eq!((some.column("east").len(), inside.len()), (16, 4 + 9 - 1));
    assert!(inside.iter().all(|line| all.stdout.contains(line)));

    let readings = folder.run(&format!("predict {MAP}")).succeeds();
    let places = Vec::from_iter(readings.numbers("east").into_iter().zip(readings.numbers("north")));
    let near = folder.run(&format!("predict {MAP} --cell 1 --reach 2.5")).succeeds();
    for ((x, y), mean) in
        near.numbers("east").into_iter().zip(near.numbers("north")).zip(near.column("z_mean"))
    {
        assert_eq!(places.iter().any(|(a, b)| (a - x).hypot(b - y) <= 2.5), !mean.is_empty(), "{x} {y}");
    }
}

#[test]
fn zones_get_their_areas_and_averages() {
    let run = survey().run(&format!("total {MAP} --cell 2 --zones zones.geojson")).succeeds();
    assert_eq!((run.column("zone"), run.numbers("area")), (vec!["a".into(), "b".into()], vec![400.0, 900.0]));
    let averages = run.numbers("z_average");
    assert!((averages[0] - 60.0).abs() < 0.2 && (averages[1] - 105.0).abs() < 0.2, "{averages:?}");
    survey()
        .run(&format!("total {MAP} --cell 1 --reach 2 --zones zones.geojson"))
        .succeeds()
        .says(&["only a part"]);
}

#[test]
fn a_geotiff_reads_back_as_the_table_that_it_stands_for() {
    let folder = survey();
    for (x, targets) in
        [("east,north", "--cell 10"), ("north,east", "--cell 10"), ("east,north", "--grid 2005:2055:6")]
    {
        let targets = targets.replace("--grid ", "--grid 1005:1095:10,");
        folder
            .run(&format!("predict general t.csv --x {x} --y z,kind --categorical kind {targets} -o m.tif"))
            .succeeds();
        let map = folder.run("fill m.tif").succeeds();
        let [x, y, z, kind] = ["x", "y", "z_mean", "kind_class"].map(|name| map.numbers(name));
        assert_eq!((x.len(), x[0], y[0], kind[0], kind[59]), (60, 1005.0, 2055.0, 1.0, 2.0));
        assert!(
            (0..60).all(|cell| (z[cell] - (x[cell] - 1000.0) - 2.0 * (y[cell] - 2000.0)).abs() < 1.0),
            "{z:?}"
        );
    }
}

#[test]
fn what_cannot_be_mapped_is_refused_and_leaves_no_file() {
    let folder = survey();
    folder.write("far.geojson", square("far", [8, 50], 1)).write("text.tif", "east,north\n1,2\n");
    folder.write("point.geojson", r#"{"type":"Point","coordinates":[1,2]}"#);
    for (flags, status, words) in [
        ("", 2, "needs cells"),
        ("--cell 0", 2, "positive size"),
        ("--cell 0.001", 1, "more than the limit"),
        (
            "--cell 10 --within zones.geojson --crs EPSG:25832",
            1,
            "is in EPSG:32632, but --crs says EPSG:25832",
        ),
        ("--cell 10 --crs EPSG:4326", 1, "in degrees"),
        ("--cell 10 --within far.geojson", 1, "not converted"),
        ("--cell 10 --within point.geojson", 1, "no polygon"),
        ("--cell 10 --within t.csv", 1, "not GeoJSON"),
        ("--at text.tif", 1, "no TIFF"),
    ] {
        folder.run(&format!("predict {MAP} {flags} -o m.tif")).fails(status, &[words]);
        assert!(!folder.path("m.tif").exists());
    }
    folder.run(&format!("total {MAP} --cell 10 -o m.tif")).fails(2, &["only predict, fill and sample"]);
}

#[test]
fn a_report_gives_the_direction_of_continuity_and_the_noise() {
    // Ridges run from the south-west to the north-east.
    let mut random = Random::new(0, 0);
    let folder = table("east,north,z", 1500, |_| {
        let (x, y) = (random.uniform(0.0, 100.0), random.uniform(0.0, 100.0));
        let z =
            ((x - y) / 5.0 + ((x + y) / 40.0).sin()).sin() + ((x - y) / 8.3).cos() + 0.2 * random.normal();
        format!("{x},{y},{z}")
    });
    folder.run(&format!("predict {MAP} --cell 20 --report r.json")).succeeds();
    let report: serde_json::Value = serde_json::from_str(&folder.text("r.json")).unwrap();
    let variogram = &report["series"][0]["outputs"][0]["variogram"];
    let [azimuth, noise] =
        [&variogram["major"]["azimuth"], &variogram["noise_sd"]].map(|value| value.as_f64().unwrap());
    assert!((35.0..55.0).contains(&azimuth) && (0.14..0.26).contains(&noise), "{report:#}");
}
