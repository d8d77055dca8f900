//! The columns and cells that `cnp fill` takes for gaps.

use crate::support::{Folder, table};

fn level(t: f64) -> String {
    format!("{:.2}", 3.0 + (t / 4.0).sin() + 0.05 * (t * t).sin())
}

fn unless(is_gap: bool, cell: impl ToString) -> String {
    if is_gap { String::new() } else { cell.to_string() }
}

#[test]
fn flags_ids_and_codes_are_left_and_counts_are_filled() {
    let folder = table("t,door,batch_id,sky,birds", 120, |t| {
        let is_gap = (50.0..54.0).contains(&t);
        let cells = [
            unless(t % 7.0 > 0.0, 1),
            unless(is_gap, 4000.0 + 3.0 * t),
            unless(is_gap, [0, 2, 3, 9][t as usize / 6 % 4]),
            unless(is_gap, (2.0 + 2.0 * (t * t).sin()).round()),
        ];
        format!("{t},{}", cells.join(","))
    });
    let said = ["a flag: \"door\"", "IDs: \"batch_id\"", "codes: \"sky\"", "filling \"birds\"\n"];
    let run = folder.run("fill t.csv --strict").succeeds().says(&said);
    assert!(
        run.stdout.starts_with("t,door,batch_id,sky,birds,birds_sd\n") && run.stdout.contains("\n51,,,,")
    );
    assert_eq!(run.numbers("birds").len(), 120);
    assert_eq!(folder.run("fill t.csv --y sky").succeeds().numbers("sky").len(), 120);
}

#[test]
fn added_rows_get_no_invented_id() {
    let folder = table("t,site,v", 40, |row| {
        let (t, site) = if row < 20.0 { (row, 12) } else { (row + 2.0, 340) };
        format!("{t},{site},{}", level(t))
    });
    let run = folder.run("fill t.csv --every 1").succeeds().says(&["codes: \"site\""]);
    assert_eq!(run.column("site")[19..23], ["12", "", "", "340"]);
    assert_eq!(run.numbers("v").len(), 42);
}

#[test]
fn a_table_whose_only_gaps_are_in_codes_comes_back_as_it_is() {
    let folder = table("t,v,user_id", 30, |t| format!("{t},{},{}", level(t), unless(t == 9.0, 70.0 + t)));
    let run = folder.run("fill t.csv").succeeds().says(&["no other column"]);
    assert_eq!(run.stdout, folder.text("t.csv"));
}

#[test]
fn filling_again_gives_what_the_raw_log_gives() {
    let row = |t: f64| {
        let other = format!("{:.2}", 5.0 * (t / 4.0).sin());
        format!("{t},{},{}", unless((74.0..80.0).contains(&t), level(t)), unless(t == 30.0, other))
    };
    let (first, whole) = (table("t,a,b", 80, row), table("t,a,b", 100, row));
    let appended: String = (80..100).map(|t| row(t.into()) + ",,\n").collect();
    whole.write("again.csv", first.run("fill t.csv").succeeds().stdout + &appended);
    for flags in ["", "--max-gap 3", "--every 0.5"] {
        let again =
            whole.run(&format!("fill again.csv --strict {flags}")).succeeds().says(&["redoing 7 earlier"]);
        assert_eq!(again.stdout, whole.run(&format!("fill t.csv {flags}")).succeeds().stdout, "{flags}");
    }
    // A column that is not named keeps its fills, and their marks.
    let one = whole.run("fill again.csv --y A").succeeds().says(&["redoing 6 earlier"]);
    assert!(one.stdout.starts_with("t,a,b,b_sd,a_sd\n") && !one.column("b_sd")[30].is_empty());
}

#[test]
fn fills_are_redone_even_where_they_outnumber_the_readings() {
    let folder = table("t,v", 40, |t| format!("{t},{}", level(t)));
    let first = folder.run("fill t.csv --every 0.25").succeeds().stdout;
    let again = folder.write("again.csv", &first).run("fill again.csv").succeeds().says(&["redoing 117"]);
    assert!(again.stdout.starts_with("t,v,v_sd\n"));
}

#[test]
fn an_instruments_sds_leave_its_readings_alone() {
    for lacks_some in [false, true] {
        let folder = table("t,v,v_sd", 60, |t| {
            let sd = unless(t == 20.0 || (lacks_some && t % 6.0 == 0.0), 0.05);
            format!("{t},{},{sd}", unless(t == 20.0, level(t)))
        });
        let run = folder.run("fill t.csv").succeeds().says(&["filled 1 of 1", "already has a column"]);
        let typed = folder.text("t.csv");
        let changed =
            typed.lines().zip(run.stdout.lines()).filter(|(typed, written)| !written.starts_with(typed));
        assert_eq!(changed.count(), 1);
        let again = Folder::new().write("t.csv", &run.stdout).run("fill t.csv").succeeds();
        assert_eq!(again.says(&["redoing 1 earlier"]).stdout, run.stdout);
    }
}
