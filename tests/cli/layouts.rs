//! Tables in other layouts than a plain one, and values that are suspect.

use approx::assert_abs_diff_eq;

use crate::support::{Folder, table};

#[test]
fn each_layout_gives_the_plain_tables_result() {
    let rows = |row: &dyn Fn(&str, &str) -> String| {
        [("1", "10.5"), ("2", "11.5"), ("3", "NA"), ("4", "12.5"), ("5", "11")]
            .map(|(x, y)| row(x, y) + "\n")
            .concat()
    };
    let plain = rows(&|x, y| format!("{x},{y}"));
    let utf16: Vec<u8> = format!("\u{feff}x,y\n{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(Vec<u8>, &[&str]); 8] = [
        (format!("x,y\n{plain}").into(), &[]),
        (format!("TOA5,mast,CR300\nx,y\nRN,Deg C\n,Avg\n{plain}").into(), &[]),
        (format!("# x    y\n{}", rows(&|x, y| format!("  {x}   {y} "))).into(), &[]),
        (
            format!("x,y\n{}", rows(&|x, y| format!("{x} m,{y}{}", if y == "NA" { "" } else { " °C" })))
                .into(),
            &[],
        ),
        (format!("\"Time, s\",y\n{plain}").into(), &["--x", "Time, s"]),
        ([b"\xb0C\nx,y\n", plain.as_bytes()].concat(), &["--encoding", "latin1"]),
        (utf16, &["--encoding", "utf-16"]),
        ("Source,made up\n\nName,Code,What,1,2,3,4,5,\nA,a,Y,10.5,11.5,,12.5,11,\n".into(), &["--wide"]),
    ];
    let folder = Folder::new();
    let means = cases.map(|(content, flags)| {
        let output =
            folder.write("t.csv", content).command("predict general t.csv --device cpu").args(flags).output();
        crate::support::Run::from(output.unwrap()).succeeds().column("y_mean")
    });
    assert!(means[0].len() == 5 && means.iter().all(|found| *found == means[0]), "{means:#?}");
}

#[test]
fn fill_keeps_units_and_spaces() {
    let folder = Folder::new();
    folder
        .write("u.csv", "t,v\n1,2 kW\n2,4 kW\n3,\n4,8 kW\n5,10 kW\n")
        .write("s.txt", "t   v\n1   2\n2   NA\n3   6\n");
    assert!(folder.run("fill u.csv").succeeds().column("v")[2].ends_with(" kW"));
    assert!(folder.run("fill s.txt").succeeds().stdout.starts_with("t v v_sd\n1 2 NA\n2 "));
}

#[test]
fn fill_copies_a_stations_number_and_keeps_a_floods_peak() {
    let flow = |t: f64| 6.0 + (t * t).sin() + if t >= 50.0 { 196.0 * (0.7 * (50.0 - t)).exp() } else { 0.0 };
    let folder =
        table("t,site,T", 100, |t| if t == 52.0 { String::new() } else { format!("{t},0164,{}", flow(t)) });
    let run = folder.run("fill t.csv --every 1 --strict").succeeds();
    assert!(run.stdout.starts_with("t,site,T,T_sd\n") && run.column("site")[52] == "0164", "{run:#?}");
    assert!((flow(53.0)..flow(51.0)).contains(&run.numbers("T")[52]), "{run:#?}");
}

#[test]
fn each_refusal_names_the_way_out() {
    let cases: [(&[u8], &str, i32, &[&str]); 6] = [
        (b"x y z\n1 2 3\n2   4\n3 4 5\n", "", 1, &["line 3", "NA"]),
        (b"x,y \xb0C\n1,2\n", "", 1, &["--encoding"]),
        (b"x,y\n1,2\n", "--encoding klingon", 2, &["\"klingon\"", "windows-1252"]),
        (b"name,2001,2002,2003\na,1,2,3\n", "--series name", 1, &["--wide"]),
        (b"x,y\n1,950 W\n2,1.2 kW\n", "", 1, &["line 2", "whole column"]),
        (b"x,y\n1,2\n2,0\n", "--log y", 1, &["line 3", "--bounds", "add a small constant"]),
    ];
    for (content, flags, status, words) in cases {
        Folder::new()
            .write("t.csv", content)
            .run(&format!("predict general t.csv {flags}"))
            .fails(status, words);
    }
}

#[test]
fn a_marker_or_a_wild_value_is_named_and_moves_no_prediction() {
    for (bad, words) in [("-9999", "marker"), ("-55", "marker"), ("850", "far from")] {
        let folder = table("series,x,y", 48, |x| match x as i32 {
            20 => format!("a,{x},{bad}"),
            21..25 if bad != "850" => format!("a,{x},{bad}"),
            _ => format!("{},{x},{}", if x < 40.0 { "a" } else { "b" }, (x / 4.0).sin()),
        });
        let said = ["t.csv, line 22", words, &format!("--na {bad}")];
        let run = folder.run("predict general t.csv").succeeds().says(&said);
        assert_abs_diff_eq!(run.numbers("y_mean")[20], 5f64.sin(), epsilon = 0.05);
        folder
            .run("train t.csv --series series --x x --y y --steps 1 --device cpu -o m")
            .succeeds()
            .says(&said);
        folder.run(&format!("predict general t.csv --na {bad} --strict")).succeeds();
    }
}

#[test]
fn a_marker_may_be_of_one_column() {
    let folder = table("t,a,b", 9, |t| format!("{t},{0},{0}", t - 5.0));
    let run = folder.run("fill t.csv --na a=-1").succeeds();
    assert!(run.stdout.starts_with("t,a,b,a_sd\n") && !run.column("a_sd")[4].is_empty(), "{run:#?}");
    folder.run("fill t.csv --na c=-1").succeeds().says(&["\"c\"", "lacks"]);
}

#[test]
fn one_station_that_was_read_many_times_is_no_second_series() {
    let stations = table("x,y", 80, |row| {
        format!("{},{}", row.min(40.0), (row.min(40.0) / 5.0).sin() + 0.01 * row.cos())
    });
    stations.run("predict general t.csv --strict").succeeds();
}

#[test]
fn merged_sensors_are_noticed_but_a_status_column_is_no_series() {
    let sensors = table("entity_id,x,y", 40, |row| {
        let (sensor, hour) = ((row / 20.0).floor(), row % 20.0);
        format!("s{sensor},{},{}", hour + 0.1 * sensor, 50.0 * sensor + (hour / 3.0).sin())
    });
    sensors.run("predict general t.csv").succeeds().says(&["--series entity_id"]);
    let pump = table("pump,x,y", 60, |x| {
        if x % 20.0 < 10.0 { format!("on,{x},{}", 9.0 + x.sin()) } else { format!("off,{x},0") }
    });
    pump.run("predict general t.csv --strict").succeeds();
}

#[test]
fn strict_fails_at_a_warning_and_writes_nothing() {
    let folder = table("series,x,y", 40, |x| {
        format!("{},{x},{}", (x / 10.0).floor(), if x == 5.0 { -9999.0 } else { x.sin() })
    });
    folder.write("out", "old");
    for command in [
        "fill t.csv -o out",
        "predict general t.csv",
        "eval general t.csv",
        "sample general t.csv --grid 3 -o out",
        "train t.csv --series series --x x --y y -o out",
    ] {
        folder.run(&format!("{command} --strict --device cpu")).fails(1, &["warning", "--strict"]);
        assert_eq!(
            (folder.text("out").as_str(), std::fs::read_dir(folder.path("")).unwrap().count()),
            ("old", 2)
        );
    }
}
