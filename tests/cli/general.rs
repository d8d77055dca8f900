//! `general` in every command, and what it and `curves` say where the data cannot tell.

use approx::assert_abs_diff_eq;
use cnp_wgpu::Random;

use crate::support::{Folder, rmse, table};

fn depth(east: f64, north: f64) -> f64 {
    50.0 + 10.0 * (east / 9.0).sin() * (north / 7.0).cos()
}

/// A grid of 40 by 20 with a round hole, whose rows are absent.
fn survey() -> Folder {
    let nodes = (0..800).map(|node| (f64::from(node % 40), f64::from(node / 40)));
    let seen = nodes.filter(|(east, north)| (east - 20.0).hypot(north - 10.0) > 4.0);
    let rows: String =
        seen.map(|(east, north)| format!("{east},{north},{},{}\n", depth(east, north), 1e6 * east)).collect();
    let folder = Folder::new();
    folder.write("map.csv", format!("east,north,depth,other\n{rows}"));
    folder
}

#[test]
fn a_bare_grid_covers_a_survey_and_its_map_is_drawn() {
    let folder = survey();
    let run = folder
        .run("predict general map.csv --x east,north --y depth,other --grid 14 --plot map.svg")
        .succeeds();
    let [east, north, found, other] =
        ["east", "north", "depth_mean", "other_mean"].map(|name| run.numbers(name));
    assert_eq!((east.len(), east[0], east[195], north[0], north[195]), (196, 0.0, 39.0, 0.0, 19.0));
    for row in 0..196 {
        assert_abs_diff_eq!(found[row], depth(east[row], north[row]), epsilon = 0.3);
        assert_abs_diff_eq!(other[row], 1e6 * east[row], epsilon = 1e5);
    }
    assert!(folder.text("map.svg").contains("depth: standard deviation"));
}

#[test]
fn eval_hides_parts_like_the_gaps_or_else_tenths() {
    let run = survey().run("eval general map.csv --x east,north --y depth").succeeds();
    assert!(
        run.stdout.contains("shaped like the data's own gaps") && run.stdout.contains("fitted GP"),
        "{run:#?}"
    );
    let whole = table("x,y", 50, |x| format!("{x},{}", (x / 5.0).sin())).run("eval general t.csv").succeeds();
    assert!(whole.stdout.contains("over 50 values of 1 series, hiding a random tenth"), "{whole:#?}");
}

#[test]
fn samples_are_whole_curves_and_suggestions_go_into_the_hole() {
    // The survey's own depths are so smooth that its hole is as well known as its edges.
    let hilly = table("east,north,depth", 800, |node| {
        let (east, north) = (node % 40.0, (node / 40.0).floor());
        if (east - 20.0).hypot(north - 10.0) > 4.0 {
            format!("{east},{north},{}", depth(5.0 * east, 5.0 * north))
        } else {
            String::new()
        }
    });
    let run = hilly.run("suggest general t.csv --x east,north --y depth -k 1").succeeds();
    assert!((run.numbers("east")[0] - 20.0).hypot(run.numbers("north")[0] - 10.0) < 3.0, "{run:#?}");

    let (mut random, mut level) = (Random::new(0, 0), 0.0);
    let folder = table("x,y", 2000, |x| {
        level += random.normal();
        if (500.0..1500.0).contains(&x) { format!("{x},") } else { format!("{x},{level}") }
    });
    let drawn = folder.run("sample general t.csv -n 9").succeeds();
    let step = |sample: usize| {
        rmse(drawn.numbers(&format!("y_{sample}"))[500..1500].windows(2).map(|pair| pair[1] - pair[0]))
    };
    let mut steps: Vec<f64> = (1..=9).map(step).collect();
    steps.sort_by(f64::total_cmp);
    let step = steps[4];
    assert!(steps[8] < 2.0, "{steps:?}");
    assert!((0.8..1.25).contains(&step), "a random walk's steps are 1, not {step}");
}

#[test]
fn the_sphere_joins_across_the_date_line() {
    let folder = table("lat,lon,v", 200, |row| {
        let (lat, lon) = (row % 10.0, (row / 10.0).floor());
        // Values east of the line only, and unlike ones far to the west of it.
        if lon < 10.0 {
            format!("{lat},{},{}", 170.0 + lon, 5.0 + lat / 10.0)
        } else {
            format!("{lat},{},{}", -110.0 - lon, -lat)
        }
    });
    folder.write("at.csv", "lon,lat\n-180,5\n180,5\n");
    let found =
        folder.run("predict general t.csv --sphere lon,lat --y v --at at.csv").succeeds().numbers("v_mean");
    assert_eq!(found[0], found[1]);
    assert_abs_diff_eq!(found[0], 5.5, epsilon = 0.3);
    let grid = folder.run("predict general t.csv --sphere lon,lat --y v --grid 2 --plot map.png").succeeds();
    assert_eq!(grid.numbers("lon"), [170.0, 170.0, 240.0, 240.0]);
    folder.run("predict general t.csv --sphere lat,lon --y v").fails(1, &["no latitude"]);
    folder.run("predict curves t.csv --sphere lon,lat --y v").fails(2, &["--sphere", "general"]);
}

#[test]
fn limits_and_wrong_models_are_named() {
    let folder = survey();
    folder.run("predict general map.csv --x east --y depth --neighbours 81").fails(1, &["8 to 80"]);
    folder.run("predict curves map.csv --x east --y depth --neighbours 20").fails(2, &["general"]);
    folder
        .run(&format!(
            "predict general map.csv --x {} --y depth",
            Vec::from_iter((0..101).map(|column| format!("x{column}"))).join(",")
        ))
        .fails(1, &["1 to 100"]);
    folder.run("predict general map.csv --x east,east --y depth").fails(2, &["twice"]);
    folder.run("train map.csv --x east,north --y depth -o m").fails(1, &["one series", "general"]);
}

#[test]
fn with_no_context_cells_stay_empty() {
    let folder =
        table("site,x,a,b", 12, |x| if x < 9.0 { format!("p,{x},{},", x * x) } else { format!("q,{x},,") });
    for model in ["general", "curves"] {
        let run = folder.run(&format!(
            "predict {model} t.csv --series site --x x --y a,b --fill --quantiles 0.1 --plot p.png"
        ));
        let run = run.succeeds().says(&["\"b\" of series \"p\" has no observed point", "1 more"]);
        for column in ["b_mean", "b_sd", "b_q0.1", "b_filled"] {
            assert_eq!(run.column(column), [""; 12], "{model}");
        }
        let means = run.column("a_mean");
        assert!(means[..9].iter().all(|cell| !cell.is_empty()) && means[9..] == [""; 3], "{means:?}");
        let drawn = folder
            .run(&format!("sample {model} t.csv --series site --x x --y a -n 1"))
            .succeeds()
            .says(&["\"q\""]);
        assert_eq!(drawn.column("a_1")[9..], [""; 3]);
    }
}

#[test]
fn a_constant_stays_and_a_far_band_is_as_wide_as_the_data() {
    let folder = table("x,flat,line", 30, |x| format!("{x},{},{x}", if x == 7.0 { "" } else { "1013.2" }));
    for model in ["general", "curves"] {
        let flat = folder.run(&format!("predict {model} t.csv --y flat --fill")).succeeds();
        assert_eq!(flat.numbers("flat_filled"), [1013.2; 30]);
        let far = folder.run(&format!("predict {model} t.csv --y line --grid 60:1200:20")).succeeds();
        assert!(far.numbers("line_sd").iter().all(|&sd| sd >= 8.65), "{far:#?}");
    }
}

#[test]
fn curves_names_general_once_it_loses_detail() {
    let wave = |period: f64, rows| {
        table("x,y", rows, move |x| format!("{x},{}", (std::f64::consts::TAU * x / period).sin()))
    };
    wave(12.0, 300).run("predict curves t.csv").succeeds().says(&["more detail", "`general`"]);
    assert!(!wave(40.0, 50).run("predict curves t.csv").succeeds().stderr.contains("warning"));
    assert!(!wave(12.0, 3000).run("predict general t.csv").succeeds().stderr.contains("warning"));
}

#[test]
fn a_family_trains_with_neighbours_or_a_mixture() {
    let mut random = Random::new(0, 0);
    // Each value is near -1 or near 1, which one Gaussian cannot say.
    let folder = table("series,x,y", 600, |row| {
        format!(
            "{},{},{}",
            (row / 10.0).floor(),
            row % 10.0,
            random.normal().signum() + 0.05 * random.normal()
        )
    });
    let train = "train t.csv --series series --x x --y y --device cpu -o m --decoder 16 --rate 0.02";
    folder.run(&format!("{train} --encoder 8 --aggregate mean --mixture 2 --steps 600")).succeeds();
    let run = folder.run("predict m t.csv --grid 4:4:1 --quantiles 0.15,0.85").succeeds();
    for (column, expected) in [("y_q0.15", -1.0), ("y_q0.85", 1.0), ("y_sd", 1.0)] {
        assert_abs_diff_eq!(run.numbers(column)[0], expected, epsilon = 0.1);
    }
    folder.run(&format!("{train} --aggregate neighbours --neighbours 8 --steps 20")).succeeds();
    assert!(folder.run("info m").succeeds().stdout.contains("neighbours"));
    assert_eq!(folder.run("predict m t.csv").succeeds().numbers("y_sd").len(), 600);
    let far = folder.run("predict m t.csv --grid 1e4:1e30:2").succeeds().says(&["far outside"]);
    assert!(far.numbers("y_mean").iter().all(|mean| mean.abs() < 10.0), "{far:#?}");
}
