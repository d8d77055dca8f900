//! The table verbs: the same results from memory as from a file, and what reaches the caller as values.

use std::cell::Cell;

use approx::assert_abs_diff_eq;
use cnp_wgpu::*;

const DAY: f64 = 86_400.0;
const START: f64 = 19_800.0 * DAY;
const DATES: Axis = Axis::Date { offset: None };

/// Two sites, hourly for eight days, with missing values and absent rows.
fn record() -> Table {
    let rows =
        || (0..2).flat_map(|site| (0..192).filter(|hour| hour % 50 != 7).map(move |hour| (site, hour)));
    let level = |(site, hour): (i32, i32)| match hour % 17 {
        3 => f64::NAN,
        _ => f64::from(site) + (f64::from(hour) * std::f64::consts::TAU / 24.0).sin(),
    };
    let table =
        Table::new().with_text("site", rows().map(|(site, _)| ["north", "=south"][site as usize])).unwrap();
    let table =
        table.with_times("time", rows().map(|(_, hour)| START + 3600.0 * f64::from(hour)), DATES).unwrap();
    let table = table.with_numbers("level", rows().map(level)).unwrap();
    table.with_numbers("pump", rows().map(|(_, hour)| f64::from(hour / 12 % 2))).unwrap()
}

fn settings(steps: u64) -> TrainSettings {
    let mut settings = TrainSettings::default();
    (settings.columns, settings.categorical) =
        (Columns::new(&["time"], &["level"]).by(&["site"]), vec!["pump".into()]);
    (settings.window, settings.steps) = (Some("1d".parse().unwrap()), Some(steps));
    (settings.encoder, settings.decoder, settings.slots) = (Some(vec![16, 16]), Some(vec![16]), Some(16));
    settings
}

fn job() -> Job<'static> {
    Job::new(&Device::cpu())
}

fn text(table: &Table) -> String {
    let mut bytes = Vec::new();
    table.write_csv(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn curve_options<'a>() -> PredictOptions<'a> {
    let mut options = PredictOptions::default();
    options.columns = Columns::new(&["t"], &["v"]);
    options
}

#[test]
fn every_verb_gives_the_same_from_memory_as_from_a_file() {
    let (table, mut job) = (record(), job());
    let file = Csv::from_reader("log.csv", text(&table).as_bytes()).unwrap();
    let model = job.train(&table, &settings(30)).unwrap().model;
    assert_eq!(model, job.train(&file, &settings(30)).unwrap().model);

    let grid = Targets::Grid(vec!["2024-03-19:2024-03-21:3".parse().unwrap()]);
    for targets in [Targets::Observed, Targets::At(&table), Targets::Every(Length::Seconds(3600.0)), grid] {
        let (mut options, mut streamed) = (PredictOptions::default(), Vec::new());
        (options.targets, options.quantiles) = (targets.clone(), vec![0.1]);
        job.predict_csv(&model, &file, &options, &mut streamed).unwrap();
        assert_eq!(text(&job.predict(&model, &table, &options).unwrap()).as_bytes(), streamed);

        let (mut options, mut streamed) = (SampleOptions::default(), Vec::new());
        (options.targets, options.samples) = (targets, 2);
        job.sample_csv(&model, &file, &options, &mut streamed).unwrap();
        assert_eq!(text(&job.sample(&model, &table, &options).unwrap()).as_bytes(), streamed);
    }
    let [a, b] =
        [&table as &dyn Tabular, &file].map(|data| job.suggest(&model, data, &Default::default()).unwrap());
    assert_eq!((a.len(), a.axis("time"), &a), (6, Some(DATES), &b));
    let [a, b] =
        [&table as &dyn Tabular, &file].map(|data| job.eval(&model, data, &Default::default()).unwrap());
    assert_eq!((a.to_string(), a.to_json()), (b.to_string(), b.to_json()));
    let json: serde_json::Value = serde_json::from_str(&a.to_json()).unwrap();
    assert_eq!(
        a.table().numbers("rmse").unwrap()[0],
        json["outputs"][0]["methods"]["model"]["rmse"]["value"]
    );
}

#[test]
fn the_verbs_apply_the_window_that_the_predictor_leaves_to_its_caller() {
    let mut config = Config::new(vec![Column::new("t")], vec![Column::new("v")]);
    config.window = Some(10.0);
    let model = Model::from_bytes(&Model::new(config, 1).unwrap().to_bytes()).unwrap();
    // The window from 1000 sees from 995 to 1015.
    let table = Table::new().with_numbers("t", [994.0, 996.0, 1003.0, 1014.0, 1015.0]).unwrap();
    let table = table.with_numbers("v", [9.0, 1.0, f64::NAN, 2.0, 9.0]).unwrap();
    let found = job().predict(&model, &table, &Default::default()).unwrap();
    let mut predictor = Predictor::new(&Device::cpu(), &model).unwrap();
    let expected = predictor.predict(Points { x: &[-4.0, 14.0], y: &[1.0, 2.0] }, &[3.0]).unwrap();
    assert_abs_diff_eq!(
        found.numbers("v_filled").unwrap()[2],
        expected.number(0, 0).unwrap().mean(),
        epsilon = 1e-6
    );
}

#[test]
fn errors_and_warnings_are_values() {
    let (model, mut job) = (Model::built_in("curves").unwrap(), job());
    let times = Table::new().named("log").with_numbers("t", [1.0, 2.0, 3.0]).unwrap();
    let mut refusal =
        |table: Result<Table>| job.predict(&model, &table.unwrap(), &curve_options()).unwrap_err();
    let error = refusal(times.clone().with_text("v", ["1", "broken", "3"]));
    assert!(matches!(&error, Error::Cell { row: 1, column: Some(name), .. } if name == "v"), "{error:?}");
    assert!(error.to_string().starts_with("log, row 1, column \"v\": \"broken\""), "{error}");
    let error = refusal(times.clone().with_numbers("v", [1.0, 2.0, f64::INFINITY]));
    assert!(matches!(error, Error::Cell { row: 2, .. }), "{error:?}");
    let error = refusal(times.clone().with_numbers("v2", [1.0; 3]));
    assert!(matches!(&error, Error::NoColumn { nearest: Some(name), .. } if name == "v2"), "{error:?}");
    let error = refusal(Table::new().with_numbers("t", [f64::NAN]).unwrap().with_numbers("v", [1.0]));
    assert!(error.to_string().contains("every row needs its x"), "{error}");
    assert!(times.clone().with_numbers("v", [1.0]).is_err());
    assert!(matches!(
        Csv::open("no such file.csv"),
        Err(Error::Io { kind: std::io::ErrorKind::NotFound, .. })
    ));

    let table = times.with_numbers("v", [1.0, 3.0, 2.0]).unwrap().with_numbers("v_sd", [0.0; 3]).unwrap();
    let mut options = curve_options();
    assert!(job.predict(&model, &table, &options).unwrap().numbers("v_sd").unwrap()[0] > 0.0);
    assert!(matches!(job.warnings(), [Warning { kind: WarningKind::Result, .. }]), "{job:?}");
    options.targets = Targets::Every(Length::Number(1e-9));
    assert!(matches!(job.predict(&model, &table, &options), Err(Error::Limit { limit: 10_000_000, .. })));
    options.quantiles = vec![1.0];
    assert!(matches!(job.predict(&model, &table, &options), Err(Error::Usage(_))));
}

#[test]
fn cancelled_training_resumes_to_the_same_model_and_other_verbs_stop() {
    let (table, mut settings, step) = (record(), settings(60), Cell::new(0));
    let whole = job().train(&table, &settings).unwrap();
    assert!(whole.unfinished.is_none() && whole.scores.is_some());
    let listen = |event: Event| {
        if let Event::Progress { done, .. } = event {
            step.set(done);
        }
    };
    let mut stopping = Job::new(&Device::cpu()).on_event(listen).cancel_when(|| step.get() >= 20);
    settings.resume = stopping.train(&table, &settings).unwrap().unfinished;
    assert_eq!(settings.resume.as_ref().map(Checkpoint::step), Some(20));
    assert_eq!(job().train(&table, &settings).unwrap().model, whole.model);
    settings.steps = Some(61);
    assert!(matches!(job().train(&table, &settings), Err(Error::CannotResume(_))));

    let (model, mut job) = (&whole.model, job().cancel_when(|| true));
    assert_eq!(job.predict(model, &table, &Default::default()), Err(Error::Cancelled));
    assert_eq!(job.sample(model, &table, &Default::default()), Err(Error::Cancelled));
    assert_eq!(job.suggest(model, &table, &Default::default()), Err(Error::Cancelled));
    assert_eq!(job.eval(model, &table, &Default::default()), Err(Error::Cancelled));
}

#[test]
fn a_fitted_model_gives_predicts_result_however_the_targets_are_cut() {
    let (table, general, mut job) = (record(), Model::built_in("general").unwrap(), job());
    let at = |hours: std::ops::Range<i32>| {
        let sites =
            Table::new().with_text("site", hours.clone().map(|hour| ["north", "=south"][hour as usize % 2]));
        sites.unwrap().with_times("time", hours.map(|hour| START + 3500.0 * f64::from(hour)), DATES).unwrap()
    };
    let (all, mut options) = (at(0..260), PredictOptions::default());
    (options.columns, options.targets, options.quantiles) =
        (settings(0).columns, Targets::At(&all), vec![0.9]);
    let (whole, fitted) =
        (job.predict(&general, &table, &options).unwrap(), job.fit(&general, &table, &options).unwrap());
    for cut in [0..1, 1..1, 1..200, 200..260] {
        let part = job.predict_from(&fitted, &at(cut.clone()), &[0.9]).unwrap();
        for name in ["level_mean", "level_sd", "level_q0.9"] {
            assert_eq!(
                part.numbers(name).unwrap_or_default(),
                &whole.numbers(name).unwrap()[cut.start as usize..cut.end as usize]
            );
        }
    }
}

#[test]
fn a_results_cells_are_traced_to_their_source() {
    let (table, mut options) = (record(), FillOptions::default());
    options.columns = settings(0).columns;
    let filled = job().fill(&table, &options).unwrap();
    assert!(filled.source_rows().unwrap().iter().copied().eq(0..table.len() as u32));
    let readings =
        (0..).zip(table.numbers("level").unwrap()).map(|(row, level)| (!level.is_nan()).then_some(row));
    assert_eq!(filled.trace("level", &table), Some((2, readings.collect())));
    assert_eq!(filled.trace("level_sd", &table), None);
}

#[cfg(feature = "parquet")]
#[test]
fn a_lazy_parquet_file_gives_the_same_file_and_no_empty_columns() {
    let (folder, mut options) = (tempfile::tempdir().unwrap(), FillOptions::default());
    let (path, rows) = (folder.path().join("log.parquet"), record().len());
    let table = record().with_text("remark", (0..rows).map(|row| format!("remark {row}"))).unwrap();
    table.write_parquet(&Columns::default(), &mut std::fs::File::create(&path).unwrap()).unwrap();
    options.columns = settings(0).columns;
    let files = [cnp_wgpu::Parquet::open(&path).unwrap(), cnp_wgpu::Parquet::open_lazy(&path).unwrap()];
    let [(held, from_held), (lazy, from_lazy)] = files.map(|file| {
        let (result, mut bytes) = (job().fill(&file, &options).unwrap(), Vec::new());
        file.write_result(&result, &mut bytes).unwrap();
        (result, bytes)
    });
    assert_eq!(from_held, from_lazy);
    assert_eq!((held.text("remark"), lazy.text("remark")), (table.text("remark"), None));
    assert!(matches!(lazy.write_parquet(&Columns::default(), &mut Vec::new()), Err(Error::Usage(_))));
}

#[test]
fn options_are_built_in_one_expression_and_messages_name_them_as_data() {
    let table =
        Table::new().with_numbers("x", [0.0, 1.0, 2.0]).unwrap().with_numbers("y", [1.0, 3.0, 2.0]).unwrap();
    let (mut job, model) = (Job::new(&Device::cpu()), Model::general());
    let options = PredictOptions::default()
        .columns(Columns::default().x(["x"]).y(["y"]))
        .hints(cnp_wgpu::Hints::default().bounds("y", 0.0, 3.0))
        .targets(Targets::Horizon(cnp_wgpu::Length::Number(2.0)))
        .quantiles([0.999]);
    assert_eq!(job.predict(&model, &table, &options).unwrap().numbers("y_q0.999"), Some(&[3.0; 2][..]));

    let error = job.predict(&model, &table, &options.clone().leave_out(true)).unwrap_err();
    assert_eq!(error.options(), ["leave_out"]);

    job.take_warnings();
    job.fit(&model, &table, &options).unwrap();
    let [warning] = job.warnings() else { panic!("{:?}", job.warnings()) };
    assert!(warning.message.ends_with("ignores targets, quantiles"), "{warning}");
}
