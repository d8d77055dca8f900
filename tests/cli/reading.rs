//! Text files whose meaning is easy to mistake: dates that look like units, several times, no header, limits of detection.

use approx::assert_abs_diff_eq;

use crate::support::{Folder, table};

#[test]
fn a_date_is_never_a_number_with_a_unit() {
    let forms: [fn(u32, &str) -> String; 6] = [
        |day, month| format!("{day:02} {month} 2024"),
        |day, month| format!("{day} {month} 24"),
        |day, month| format!("{day:02}{}2024", month.to_uppercase()),
        |day, month| format!("{day}. {month} 2024"),
        |day, month| format!("{day} {month} 2024 00:00"),
        |day, month| format!("{day:02}-{month}-2024"),
    ];
    for form in forms {
        // A line that gains 1 each day, so 2 June is day 33.
        let folder = table("date,y", 28, |row| format!("{},{}", form(row as u32 + 1, "May"), row + 1.0));
        folder.write("at.csv", format!("date\n{}\n{}\n", form(1, "Jun"), form(2, "Jun")));
        let run = folder.run("predict general t.csv --x date --at at.csv").succeeds();
        assert_abs_diff_eq!(run.numbers("y_mean")[1], 33.0, epsilon = 0.5);
    }
    for ending in [" März 2024", " March", " PM", "h30"] {
        let folder = table("date,y", 9, |row| format!("{}{ending},{row}", row + 1.0));
        folder.run("predict general t.csv --x date").fails(1, &["line 2", "is not a number, a date"]);
    }
}

#[test]
fn units_with_digits_are_still_units_but_must_agree() {
    for unit in ["m3/s", "mg/100g", "kg m-2"] {
        let folder = table("x,y", 9, |row| format!("{row} {unit},{row}"));
        assert_abs_diff_eq!(
            folder.run("predict general t.csv").succeeds().numbers("y_mean")[4],
            4.0,
            epsilon = 0.1
        );
        folder
            .write("at.csv", "x\n1 km\n2 km\n")
            .run("predict general t.csv --at at.csv")
            .fails(1, &["km", unit]);
    }
}

#[test]
fn the_finest_time_column_wins() {
    let cell = |name: &str, row: usize| match name {
        "date" => format!("2024-01-{:02}", 1 + row / 24),
        "clock" => format!("{:02}:00", row % 24),
        "stamp" => format!("2024-01-{:02} {:02}:00", 1 + row / 24, row % 24),
        "epoch" => (1_704_067_200 + 3600 * row).to_string(),
        "serviced" if row.is_multiple_of(2) => format!("2023-{:02}-{:02}", 1 + row % 12, 1 + row % 27),
        "uploaded" => format!("2024-02-{:02} {:02}:00", 1 + row * 77 % 240 / 24, row * 77 % 24),
        "installed" => "2020-01-01".into(),
        "temp" if row != 102 => {
            format!("{:.2}", 10.0 + 5.0 * (row as f64 * std::f64::consts::PI / 12.0).sin())
        }
        _ => String::new(),
    };
    for (header, time) in [
        ("date,stamp,temp", "stamp"),
        ("clock,stamp,temp", "stamp"),
        ("date,clock,stamp,temp", "stamp"),
        ("serviced,stamp,temp", "stamp"),
        ("uploaded,stamp,temp", "stamp"),
        ("installed,date,clock,temp", "date\", \"clock"),
        ("date,epoch,temp", "epoch"),
        ("date,clock,temp", "date\", \"clock"),
    ] {
        let folder = table(header, 240, |row| {
            Vec::from_iter(header.split(',').map(|name| cell(name, row as usize))).join(",")
        });
        let run =
            folder.run("fill t.csv --strict").succeeds().says(&[&format!("taking \"{time}\" as the time")]);
        assert_abs_diff_eq!(run.numbers("temp")[102], 15.0, epsilon = 0.1);
    }
}

#[test]
fn numbered_sensors_beside_a_time_are_no_wide_table() {
    let folder = table("101,102,time,103,104,105", 40, |row| {
        let gap = if row == 20.0 { String::new() } else { (2.0 * row).to_string() };
        format!("{},{gap},{row},{},{},{}", row.sin(), row.cos(), row % 3.0, row % 5.0)
    });
    assert_abs_diff_eq!(folder.run("fill t.csv").succeeds().numbers("102")[20], 40.0, epsilon = 0.2);
}

/// The rows of a small survey, with `separator` between the cells. The first ones are whole numbers, as names could be.
fn survey(separator: &str) -> String {
    let row = |index: u32| {
        let (east, north) = (f64::from(2 + index * 7 % 11), f64::from(1 + index * 5 % 13));
        [east, north, 1.0 + east * north / 8.0].map(|value| value.to_string()).join(separator) + "\n"
    };
    (0..40).map(row).collect()
}

#[test]
fn files_with_no_header_and_gslib_give_the_plain_files_map() {
    let folder = Folder::new();
    let map = |name: &str, text: String, [x, y]: [&str; 2]| {
        let run = folder
            .write(name, text)
            .run(&format!("predict general {name} --x {x} --y {y} --grid 4 --strict"));
        run.succeeds().column(&format!("{y}_mean"))
    };
    let plain = map("plain.csv", format!("e,n,v\n{}", survey(",")), ["e,n", "v"]);
    let gslib = format!("A title, with a comma\n3 1 1\nEast\nNorth\nGrade (ppm)\n{}", survey(" \t"));
    let others = [
        map("t.csv", survey(","), ["1,2", "3"]),
        map("t.csv", survey(";").replace('.', ","), ["1,2", "3"]),
        map("t.txt", format!("Field 7\n{}", survey("\t")), ["1,2", "3"]),
        map("t.xyz", survey("  "), ["x,y", "z"]),
        map("t.XYZ", format!("# made up\n{}", survey(",")), ["1,2", "z"]),
        map("t.dat", gslib.replace(" (ppm)", ""), ["east,north", "grade"]),
        // pandas' own header is numbers, from 0.
        map("t.csv", format!("0,1,2\n{}", survey(",")), ["0,1", "2"]),
        map("t.csv", format!("2019,2020,2021\n{}", survey(",")), ["2019,2020", "2021"]),
    ];
    for (index, other) in others.iter().enumerate() {
        assert_eq!(*other, plain, "case {index}");
    }
    folder
        .write("t.csv", survey(","))
        .run("predict general t.csv --x e,n --y v")
        .fails(1, &["has no header"]);
}

#[test]
fn fill_keeps_the_first_row_of_a_log_with_no_header() {
    let line = |row: usize| {
        format!("2024-01-01 {row:02}:00,ok,{}\n", if row == 5 { "".into() } else { row.to_string() })
    };
    let run = Folder::new().write("t.csv", String::from_iter((0..20).map(line))).run("fill t.csv").succeeds();
    assert!(run.stdout.starts_with("1,2,3,3_sd\n2024-01-01 00:00,ok,0,\n"), "{run:#?}");
    assert_abs_diff_eq!(run.numbers("3")[5], 5.0, epsilon = 0.2);
}

#[test]
fn fill_finds_no_header_among_titles_gaps_or_units() {
    for (title, separator, gap, unit) in [
        ("Mast seven, as read out in May\n", " ", "NaN", ""),
        ("Mast seven\n", ",", "", ""),
        ("# a comment, too\nMast seven\n", ",", "", ""),
        ("", ",", "", " °C"),
    ] {
        let cell = |row: u32| if row == 7 { gap.into() } else { format!("{}.5{unit}", 2 * row) };
        let rows = String::from_iter((0..20).map(|row| format!("{}{separator}{}\n", row + 3, cell(row))));
        let run = Folder::new().write("t.txt", format!("{title}{rows}")).run("fill t.txt").succeeds();
        assert_eq!(run.says(&["filling \"2\""]).stdout.lines().count(), 21, "{title}");
    }
}

#[test]
fn a_value_below_a_limit_of_detection_is_half_of_it() {
    let folder = Folder::new();
    let rows = |low: &str, gap: &str| {
        let cell = |row: u32| {
            if row == 4 {
                gap.into()
            } else if row < 10 {
                low.into()
            } else {
                format!("{row},5")
            }
        };
        format!("x;y\n{}", String::from_iter((0..20).map(|row| format!("{row};{}\n", cell(row)))))
    };
    let mean =
        |low: &str| folder.write("t.csv", rows(low, "")).run("predict general t.csv --strict").succeeds();
    for low in ["<0,5", "< 0,5", "≤0,5"] {
        assert_eq!(mean(low).says(&[low, "half the limit"]).column("y_mean"), mean("0,25").column("y_mean"));
    }
    let filled = folder.write("t.csv", rows("<0,5", "")).run("fill t.csv").succeeds();
    assert!(filled.stdout.contains("\n3;<0,5;\n4;0,2"), "{filled:#?}");
    for cell in [">100", "<LOD", "n.d."] {
        folder
            .write("t.csv", rows("1", cell))
            .run("predict general t.csv")
            .fails(1, &["line 6", "would bias"]);
    }
    folder.write("t.csv", "x,y\n<1,2\n2,3\n").run("predict general t.csv").fails(1, &["line 2", "<1"]);
}
