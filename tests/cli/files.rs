//! Tables as people save them: each form gives the clean file's result, or a message that names the cause.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::samples::{with_log_model, with_model};
use crate::support::{Folder, Run};

const CLEAN: &str = "site,hour,level\nnorth,0.5,12.25\nsüd,1,15\nnorth,2,\nsüd,3.5,17.5\n";

fn predict(folder: &Folder, table: impl AsRef<[u8]>, flags: &str) -> Run {
    folder.write("in.csv", table).run(&format!("predict model in.csv --device cpu -q {flags}"))
}

#[test]
fn saved_forms_give_the_clean_result() {
    let folder = with_model();
    let rows = |edit: &dyn Fn(usize, &str) -> String| -> String {
        CLEAN.lines().enumerate().map(|(number, line)| edit(number, line) + "\n").collect()
    };
    let quoted = |line: &str| format!("\"{}\"", line.replace(',', "\",\""));
    let mut forms = vec![
        ("byte-order mark", format!("\u{feff}{CLEAN}")),
        ("mark, then quotes", format!("\u{feff}{}", rows(&|_, line| quoted(line)))),
        ("CRLF", CLEAN.replace('\n', "\r\n")),
        ("CR", CLEAN.replace('\n', "\r")),
        ("no last line end", CLEAN.trim_end().into()),
        ("tabs", CLEAN.replace(',', "\t")),
        ("bars", CLEAN.replace(',', "|")),
        ("semicolons", CLEAN.replace(',', ";")),
        ("decimal commas", CLEAN.replace(',', ";").replace('.', ",")),
        ("quoted decimal commas", rows(&|_, line| quoted(line).replace('.', ","))),
        ("sep line", format!("sep=;\n{}", CLEAN.replace(',', ";"))),
        ("titles", format!("Levels, by site and hour\n# exported today\n,,\nsite,all\n{CLEAN}")),
        ("empty rows", CLEAN.replace("15\n", "15\n\n  \n,,\n") + "\n,,\n"),
        ("joined files", CLEAN.replace("15\n", "15\nsite,hour,level\n")),
        ("code fence", format!("```csv\n{CLEAN}```\n")),
        ("pandas index", rows(&|i, line| if i == 0 { format!(",{line}") } else { format!("{i},{line}") })),
        ("R row names", rows(&|i, line| if i == 0 { quoted(line) } else { format!("\"{i}\",{line}") })),
        (
            "R row names, tabs",
            rows(&|i, l| if i == 0 { l.into() } else { format!("{i},{l}") }).replace(',', "\t"),
        ),
        ("header case", CLEAN.replace("site,hour,level", " SITE ,Hour\u{a0},le vel")),
        ("spaces", CLEAN.replace(',', " , ")),
        ("spaces before quotes", rows(&|_, line| quoted(line).replace(',', ", "))),
        ("trailing separator", CLEAN.replace('\n', ",\n")),
        ("trailing separator below", rows(&|i, line| format!("{line}{}", if i > 0 { "," } else { "" }))),
        ("short row", CLEAN.replace("2,\n", "2\n")),
        ("separate accent", CLEAN.replacen('ü', "u\u{308}", 1)),
        ("exponent", CLEAN.replace("12.25", "+1.225E+01")),
    ];
    for marker in ["NA", "NaN", "#N/A", "n/a", "null", "-"] {
        forms.push((marker, CLEAN.replace("2,\n", &format!("2,{marker}\n"))));
    }
    let clean = predict(&folder, CLEAN, "").succeeds().numbers("level_mean");
    assert_eq!(clean.len(), 4);
    for (name, form) in forms {
        assert_eq!(predict(&folder, form, "").succeeds().numbers("level_mean"), clean, "{name}");
    }
    assert_eq!(
        folder.run_with_input("predict model - --device cpu", CLEAN).succeeds().numbers("level_mean"),
        clean
    );
    let index = predict(&folder, CLEAN.replace("hour", ""), "--x=").succeeds();
    assert_eq!(index.numbers("level_mean"), clean);
    for (marker, flag) in [("-9999.0", "-9999"), ("ERR", "-1,ERR"), ("1e308", "1e308")] {
        let run = predict(&folder, CLEAN.replace("2,\n", &format!("2,{marker}\n")), &format!("--na {flag}"));
        assert_eq!(run.succeeds().numbers("level_mean"), clean, "{marker}");
    }
}

#[test]
fn a_single_column_may_have_decimal_commas_or_row_names() {
    let folder = with_model();
    let at = |targets: &str| {
        folder.write("at.csv", targets);
        predict(&folder, "hour,level\n1,12\n", "--at at.csv").succeeds().numbers("level_mean")
    };
    assert_eq!(at("hour\n0,5\n2,5\n"), at("hour\n0.5\n2.5\n"));
    assert_eq!(at("\"hour\"\n\"1\",5\n\"2\",7\n"), at("hour\n5\n7\n"));
}

#[test]
fn an_ambiguous_number_follows_the_file_or_names_the_flag() {
    let folder = with_model();
    let first = |table, flags| {
        predict(&folder, table, &format!("--fill {flags}")).succeeds().numbers("level_filled")[0]
    };
    for table in ["hour,level\n1,\"1,234\"\n", "hour;level\n1;1,234\n", "hour;level\n1;1.234\n"] {
        predict(&folder, table, "").fails(1, &["line 2", "ambiguous", "--decimal"]);
    }
    assert_eq!(first("hour;level\n1;1,234\n", "--decimal comma"), 1.234);
    assert_eq!(first("hour;level\n1;1,234\n", "--decimal point"), 1234.0);
    assert_eq!(first("hour;level\n1;1,234\n2;3,5\n", ""), 1.234);
    assert_eq!(first("hour;level\n1;1,234\n2;2,000.5\n", ""), 1234.0);
    assert_eq!(first("hour;level\n1;1,234\n2,5;3\n", ""), 1.234);
    assert_eq!(first("hour,level\n1,1.234\n2,\"3,5\"\n", ""), 1234.0);
    assert_eq!(first("hour,level\n1,1.234\n", ""), 1.234);
    predict(&folder, "hour;level\n1;1,5\n2;2.5\n", "").fails(1, &["line 3", "\"2.5\"", "decimal comma"]);
}

#[test]
fn dates_in_any_spelling_give_one_result() {
    let folder = with_log_model();
    let means = |times: [&str; 2], flags| {
        let table = format!("time;temp\n{};20\n{};23\n", times[0], times[1]);
        predict(&folder, table, flags).succeeds().numbers("temp_mean")
    };
    let clean = means(["2024-03-12 22:00", "2024-03-13 03:00"], "");
    assert_eq!(means(["12/03/2024 22:00", "13/03/2024 3:00"], ""), clean);
    assert_eq!(means(["3/12/2024 10:00 PM", "3/13/2024 3:00 AM"], ""), clean);
    assert_eq!(means(["12.03.2024 22:00:00", "13 Mar 2024 03:00"], ""), clean);
    assert_eq!(means(["2024-03-12T23:00+01:00", "2024-03-13T03:00:00Z"], ""), clean);
    assert_eq!(means(["24/03/12 22:00", "24/03/13 03:00"], "--dates ymd"), clean);

    let fails = |table: &str, words| predict(&folder, format!("time,temp\n{table}"), "").fails(1, words);
    fails("03/04/2020,20\n", &["line 2", "\"03/04/2020\"", "--dates dmy"]);
    fails("24/03/13,20\n", &["two digits", "--dates"]);
    fails("13/03/2024,20\n03/14/2024,20\n", &["line 3", "the day first"]);
    fails("2024-03-12 22:00Z,20\n2024-03-12 23:00,20\n", &["line 3", "offset"]);
    fails("45352.5,20\n", &["numbers", "dates"]);
    fails("2023-02-29,20\n", &["\"2023-02-29\"", "a date"]);
    let filled = |flags| {
        predict(&folder, "time,temp\n03/04/2020,20\n03/06/2020,\n", flags).succeeds().column("time").len()
    };
    assert_eq!((filled("--every 1d --dates mdy"), filled("--every 1d --dates dmy")), (3, 62));
}

#[test]
fn bad_tables_get_one_line_with_the_place_and_the_cause() {
    let folder = with_model();
    let cases: [(&[u8], &[&str]); 14] = [
        (b"", &["in.csv is empty"]),
        (b"site,hour,levle\na,1,2\n", &["no column \"level\"", "nearest is \"levle\"", "\"site\", \"hour\""]),
        (
            b"title\r\n\r\nhour,level\r\n\r\n1,2\r\n2,high\r\n",
            &["line 6", "column \"level\"", "\"high\"", "--na"],
        ),
        (b"hour,level\r1,2\rsoon,3\r", &["line 3", "column \"hour\"", "\"soon\""]),
        (b"hour,level\n1,2\n,5\n", &["line 3", "needs its x"]),
        (b"site,hour,level\na,1,2\n,2,5\n", &["line 3", "no name"]),
        (b"hour,level\n1,inf\n", &["line 2", "limit"]),
        (b"hour,level\n1,12,5\n2,13,5\n", &["line 2", "3 cells"]),
        (b"hour,level,note\n1,2,\"open\n2,3,ok\n", &["line 2", "quote"]),
        (b"hour,level,level\n1,2,3\n", &["columns 2 and 3"]),
        (b"site,hour,level\ns\xfcd,1,2\n", &["line 2", "CSV UTF-8"]),
        (b"\xff\xfeh\0o\0u\0r\0\n\0", &["CSV UTF-8"]),
        (b"h\0o\0u\0r\0\n\0", &["CSV UTF-8"]),
        (b"hour,level\n1,\"\x1b[31mred\nink\"\n", &["\\u{1b}[31mred\\nink"]),
    ];
    for (table, words) in cases {
        assert_eq!(predict(&folder, table, "").fails(1, words).stderr.lines().count(), 1);
    }
    folder.run("predict model absent.csv").fails(1, &["cannot read absent.csv"]);
    folder.run_with_input("predict model - --at -", CLEAN).fails(1, &["only one file"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    let folder = with_model();
    predict(&folder, format!("hour,level\n1,{}", "9".repeat(5 << 20)), "").fails(1, &["line 2", "4 MiB"]);
    predict(&folder, format!("hour,level{}\n", ",c".repeat(20_000)), "").fails(1, &["20000"]);
    predict(&folder, CLEAN, "--grid 0:1:10000001").fails(2, &["10000000"]);
    predict(&folder, CLEAN, "--grid 0:1:6000000").fails(1, &["10000000"]);
    predict(&folder, CLEAN, "--every 1e-9").fails(1, &["10000000"]);
    let train = "train in.csv --series s --x x --y y -o m";
    let labels = (0..4097).fold("s,x,y\n".to_owned(), |table, i| table + &format!("{},{i},c{i}\n", i % 2));
    folder.write("in.csv", labels).run(&format!("{train} --categorical y")).fails(1, &["line 4098", "4096"]);
    folder.run("train --gp rbf --encoder 1000000 -o m").fails(1, &["4096"]);
}

#[test]
fn a_formula_is_disarmed_and_reads_back_as_the_same_series() {
    let folder = with_model();
    let table = "site,hour,level,=note\n=cmd(),1,12,@x\n=cmd(),-2,-3.5,+1\n";
    let first = predict(&folder, table, "").succeeds();
    assert_eq!(first.column("site"), ["'=cmd()"; 2]);
    assert_eq!(first.column("'=note"), ["'@x", "+1"]);
    assert_eq!(first.column("level"), ["12", "-3.5"]);
    folder.write("at.csv", "site,hour\n'=cmd(),1\n'=cmd(),-2\n");
    let second = predict(&folder, table, "--at at.csv").succeeds();
    assert_eq!(
        (second.column("site"), second.numbers("level_mean")),
        (first.column("site"), first.numbers("level_mean"))
    );
}

#[test]
fn names_stay_text_and_lookalikes_get_a_warning() {
    let folder = with_model();
    let run = predict(&folder, "site,hour,level\n007,1,10\n7,1,19\nNA,1,15\n2024-1-2,1,12\n", "--grid 1:1:1")
        .succeeds();
    assert_eq!(run.column("site"), ["007", "7", "NA", "2024-1-2"]);
    assert_eq!(run.stderr, "");
    let long =
        "site,hour,level\nthe long river at A,1,10\nthe long river at B,1,19\nthe long river at A,2,11\n";
    assert_eq!(predict(&folder, long, "--grid 1:1:1").succeeds().column("site").len(), 2);
    predict(&folder, "site,hour,level\nNorth,1,10\nnorth,2,19\n", "")
        .succeeds()
        .says(&["\"North\" and \"north\""]);
}

#[test]
fn rows_that_may_be_misread_get_a_warning() {
    let folder = with_model();
    predict(&folder, format!("{CLEAN}Total,7,44.75\n"), "").succeeds().says(&["totals"]);
    predict(&folder, "hour,level\n1,12\n2\n", "").succeeds().says(&["line 3", "too few cells"]);
    predict(&folder, "hour\tlevel\n1\t5\t12\n", "").succeeds().says(&["row names"]);
    assert_eq!(predict(&folder, "site,hour,level\nTotal,1,12\nTotal,2,13\n", "").succeeds().stderr, "");
}

#[test]
fn damaged_tables_give_finite_results_or_one_error() {
    let pieces =
        [",", ";", "\"", "\n", "\r", "\0", "-", ":", "/", ".", "é", "e99", "NA", "=", "T", "+01", "9999999"];
    let piece = prop_oneof![
        prop::sample::select(pieces.to_vec()).prop_map(|piece| piece.as_bytes().to_vec()),
        prop::collection::vec(any::<u8>(), 0..2),
    ];
    let edits = prop::collection::vec((any::<prop::sample::Index>(), 0..4usize, piece), 1..4);
    let log = "time,temp\n2024-03-12T22:00+01:00,20.5\n13/03/2024 01:00:00Z,\n13 Mar 2024 3:00 AM UTC,\"1,021.5\"\n";
    for (folder, clean, flags) in [(with_model(), CLEAN, "--fill"), (with_log_model(), log, "--every 1000w")]
    {
        let config = Config {
            cases: 150,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let check = |edits: Vec<(prop::sample::Index, usize, Vec<u8>)>| {
            let mut table = clean.as_bytes().to_vec();
            for (place, cut, piece) in edits {
                let start = place.index(table.len());
                table.splice(start..table.len().min(start + cut), piece);
            }
            let run = predict(&folder, table, flags);
            if run.status == Some(0) {
                let mean = if clean == CLEAN { "level_mean" } else { "temp_mean" };
                prop_assert!(run.numbers(mean).iter().all(|mean| mean.is_finite()));
            } else {
                let errors =
                    run.fails(1, &[]).stderr.lines().filter(|line| !line.starts_with("warning: ")).count();
                prop_assert_eq!(errors, 1);
            }
            Ok(())
        };
        TestRunner::new(config).run(&edits, check).unwrap();
    }
}
