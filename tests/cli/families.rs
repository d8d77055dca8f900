//! Categories among the inputs, columns that are constant within a series, and seeking an optimum.

use approx::assert_abs_diff_eq;
use cnp_wgpu::Random;

use crate::support::table;

#[test]
fn text_is_a_category_and_constant_columns_need_no_grid() {
    let mut random = Random::new(0, 0);
    let folder = table("trial,drug,age,dose,y", 1200, |row| {
        let (trial, dose) = ((row / 6.0) as usize, row % 6.0);
        let (drug, slope) = [("up", 1.0), ("down", -1.0), ("flat", 0.0)][trial % 3];
        format!("{trial},{drug},{},{dose},{}", 20 + trial % 7, slope * dose + 0.05 * random.normal())
    });
    folder.run("train t.csv --series trial --x drug,dose,age --y y --aggregate mean --encoder 16 --decoder 32,32 --steps 800 --rate 0.01 --device cpu -o m").succeeds();
    assert!(folder.run("info m").succeeds().stdout.contains("categories \"down\", \"flat\", \"up\""));
    folder.write("new.csv", "trial,drug,age,dose,y\na,down,22,0,0\nb,up,25,0,0\n");
    let run = folder.run("predict m new.csv --grid 0:5:2 --plot p.svg").succeeds();
    assert!(run.stdout.starts_with("trial,drug,dose,age,y_mean"), "{run:#?}");
    assert_eq!(
        (run.column("drug"), run.numbers("age")),
        (["down", "down", "up", "up"].map(String::from).into(), vec![22.0, 22.0, 25.0, 25.0])
    );
    assert_abs_diff_eq!(run.numbers("y_mean")[..], [0.0, -5.0, 0.0, 5.0][..], epsilon = 0.5);
    assert!(folder.text("p.svg").contains("90% band") && folder.text("p.svg").contains("a, down"));
    folder.write("bad.csv", "trial,drug,age,dose,y\na,sideways,22,0,0\n");
    folder.run("predict m bad.csv").fails(1, &["line 2", "\"sideways\"", "\"flat\""]);

    let pooled = folder.run("predict general t.csv --x dose,drug --y y --grid 4:4:1").succeeds();
    assert_eq!(pooled.column("drug"), ["down", "flat", "up"]);
    assert_abs_diff_eq!(pooled.numbers("y_mean")[..], [-4.0, 0.0, 4.0][..], epsilon = 0.1);
    folder.run("predict general t.csv --x drug --y y").fails(1, &["is not a number"]);
}

#[test]
fn suggest_seeks_the_optimum_and_keeps_the_candidates_columns() {
    let folder = table("x,y,other", 7, |x| format!("{x},{},{x}", (x - 0.93).sin()));
    let rows: String = (0..60).map(|well| format!("w{well},{}\n", f64::from(well) / 10.0)).collect();
    folder.write("at.csv", format!("well,x\n{rows}"));
    for (flag, optimum) in [("--maximise", 2.5), ("--minimise=y", 5.64)] {
        let run = folder.run(&format!("suggest general t.csv --at at.csv -k 2 {flag}")).succeeds();
        assert!(run.stdout.starts_with("x,rank,y_mean,y_sd,well\n"), "{run:#?}");
        assert_abs_diff_eq!(run.numbers("x")[0], optimum, epsilon = 0.25);
        assert_eq!(
            run.column("well"),
            Vec::from_iter(run.numbers("x").iter().map(|x| format!("w{}", (10.0 * x).round())))
        );
    }
    folder.run("suggest general t.csv --y y,other --maximise").fails(2, &["--maximise=COLUMN"]);
}
