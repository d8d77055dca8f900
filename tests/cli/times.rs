//! Times as loggers and portals write them, and steps by the calendar.

use approx::assert_abs_diff_eq;

use crate::support::{Folder, Run};

fn fill(table: &str, flags: &str) -> Run {
    Folder::new().write("t.csv", table).run(&format!("fill t.csv {flags}"))
}

/// Times with the values 0, 1, 2, ... by their place in `all`, of which those `absent` have no row.
fn log(header: &str, all: &[&str], absent: &[usize]) -> String {
    let rows = all.iter().enumerate().filter(|(row, _)| !absent.contains(row));
    format!("{header},v\n{}", rows.map(|(row, time)| format!("{time},{row}\n")).collect::<String>())
}

#[test]
fn absent_rows_come_back_in_the_files_own_form() {
    let cases: [(&str, &str, [&str; 6]); 13] = [
        ("t", "1mo", ["2022-12-30", "2023-01-30", "2023-02-28", "2023-03-30", "2023-04-30", "2023-05-30"]),
        (
            "year,doy,hhmm",
            "30min",
            ["2023,365,2230", "2023,365,2300", "2023,365,2330", "2024,1,0", "2024,1,30", "2024,1,100"],
        ),
        ("t", "1d", ["20230129", "20230130", "20230131", "20230201", "20230202", "20230203"]),
        ("t", "1h", ["2023053121", "2023053122", "2023053123", "2023060100", "2023060101", "2023060102"]),
        (
            "t",
            "30min",
            ["202212312230", "202212312300", "202212312330", "202301010000", "202301010030", "202301010100"],
        ),
        ("t", "1mo", ["2020-11-01", "2020-12-01", "2021-01-01", "2021-02-01", "2021-03-01", "2021-04-01"]),
        ("t", "1mo", ["2023-11-30", "2023-12-31", "2024-01-31", "2024-02-29", "2024-03-31", "2024-04-30"]),
        ("t", "1q", ["2019-Q2", "2019-Q3", "2019-Q4", "2020-Q1", "2020-Q2", "2020-Q3"]),
        ("t", "1y", ["2002-01-01", "2003-01-01", "2004-01-01", "2005-01-01", "2006-01-01", "2007-01-01"]),
        (
            "t",
            "1d",
            [
                "2023-10-29 00:00:00+02:00",
                "2023-10-30 00:00:00+01:00",
                "2023-10-31 00:00:00+01:00",
                "2023-11-01 00:00:00+01:00",
                "2023-11-02 00:00:00+01:00",
                "2023-11-03 00:00:00+01:00",
            ],
        ),
        (
            "Date,Time",
            "1h",
            [
                "2021-03-20,21:00",
                "2021-03-20,22:00",
                "2021-03-20,23:00",
                "2021-03-21,00:00",
                "2021-03-21,01:00",
                "2021-03-21,02:00",
            ],
        ),
        ("year,month", "1mo", ["2021,10", "2021,11", "2021,12", "2022,1", "2022,2", "2022,3"]),
        (
            "YYYYMMDD,HH",
            "1h",
            ["20211231,21", "20211231,22", "20211231,23", "20220101,0", "20220101,1", "20220101,2"],
        ),
    ];
    for (header, step, all) in cases {
        let run = fill(&log(header, &all, &[2, 3]), &format!("--every {step}")).succeeds();
        let times: Vec<&str> =
            run.stdout.lines().skip(1).filter_map(|line| line.rsplitn(3, ',').last()).collect();
        assert_eq!(times, all);
        assert_abs_diff_eq!(run.numbers("v")[..], [0.0, 1.0, 2.0, 3.0, 4.0, 5.0][..], epsilon = 0.2);
    }
}

#[test]
fn stamps_can_be_refused_and_a_model_trained_on_numbers_keeps_them() {
    let folder = Folder::new();
    let rows = (0..24).map(|row| format!("{},202301{:02},{}\n", row / 6, 26 + row % 6, row % 6));
    folder.write("t.csv", format!("series,x,y\n{}", rows.collect::<String>()));
    let grid = "t.csv --grid 20230131:20230201:2";
    let read = folder.run(&format!("predict general {grid}")).succeeds().says(&["as times", "--no-stamps"]);
    assert_eq!(read.column("x")[..2], ["2023-01-31", "2023-02-01"]);
    assert_eq!(
        folder.run(&format!("predict general {grid} --no-stamps")).succeeds().column("x")[1],
        "20230201"
    );
    folder.run("train t.csv --series series --x x --y y --no-stamps --steps 1 --device cpu -o m").succeeds();
    assert_eq!(folder.run(&format!("predict m {grid}")).succeeds().column("x")[1], "20230201");
}

#[test]
fn a_split_time_is_joined_for_one_x_or_by_the_flag() {
    let folder = Folder::new();
    let rows =
        (0..48).map(|row| format!("{},{},{},{}\n", row / 12, 2020 + row % 12 / 6, 7 + row % 6, row % 12));
    folder.write("t.csv", format!("series,year,month,y\n{}", rows.collect::<String>()));
    let run = folder.run("predict curves t.csv --x year,month --horizon 1").succeeds();
    assert_eq!(run.column("year month")[0], "2022-01-01");
    for (flag, inputs) in [("--x", 2), ("--time", 1)] {
        folder
            .run(&format!("train t.csv --series series {flag} year,month --y y --steps 1 --device cpu -o m"))
            .succeeds();
        assert_eq!(
            folder.run("info m").succeeds().stdout.lines().filter(|line| line.starts_with("x ")).count(),
            inputs
        );
        assert_eq!(folder.run("predict m t.csv").succeeds().numbers("y_mean").len(), 48);
    }
    fill("year,month,v\n2020,12,1\n2020,13,\n", "").fails(1, &["line 3", "\"13\" is no month"]);
}

#[test]
fn an_even_grid_is_asked_for_by_its_step() {
    let folder = Folder::new();
    folder.write("t.csv", "x,y\n2023-06-01 08:00:37,1\n2023-06-01 08:07:10,2\n2023-06-01 08:16:00,3\n");
    let run = folder.run("predict general t.csv --step 5min").succeeds();
    assert_eq!(run.column("x"), ["05", "10", "15"].map(|minute| format!("2023-06-01 08:{minute}:00")));
    folder.write("t.csv", "x,y\n2023-01-15,1\n2023-05-03,2\n2023-10-20,3\n");
    assert_eq!(
        folder.run("predict general t.csv --step 1q").succeeds().column("x"),
        ["2023-04-01", "2023-07-01", "2023-10-01"]
    );
}

#[test]
fn doubtful_times_get_a_warning_that_names_the_cause() {
    let months = log("t", &["2021-01-01", "2021-02-01", "2021-03-01"], &[]);
    fill(&months, "--every 1m --strict").fails(1, &["far finer", "1mo"]);
    let night =
        ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"].map(|time| format!("2023-10-29 {time}"));
    let run = fill(&log("t", &night.each_ref().map(String::as_str), &[]), "").succeeds();
    assert!(!run.says(&["hour from 2023-10-29 02:00"]).stderr.contains("--series"));
    fill(&log("t", &["23:57", "23:58", "23:59", "00:00", "00:01"], &[]), "")
        .succeeds()
        .says(&["past midnight"]);
}
