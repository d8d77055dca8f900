//! The model file: what was saved comes back, and nothing else panics.

use cnp_wgpu::internal::model::{Layout, Tensor, file, parameters};
use cnp_wgpu::internal::reference::{cases, relative_error};
use cnp_wgpu::{Aggregate, Axis, Checkpoint, Device, Error, Job, Model, Points, Predictor, Scaling, Table};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Uses every part of the format.
fn full_model() -> Model {
    let mut config = cases::config(Aggregate::Local, 1, 2, &[3]);
    (config.encoder, config.decoder) = (vec![3, 5], vec![3]);
    (config.scaling, config.floor, config.context_sizes) = (Scaling::Centred, 0.05, Some([0, 9]));
    config.x[0] = config.x[0].clone().fitted([1.7e9, 1.7e9 + 0.1].into_iter());
    config.y[1].log = true;
    config.notes.insert("made by".into(), "a \"test\"".into());
    cases::model(config, 0).unwrap()
}

fn refusal(bytes: &[u8]) -> String {
    Model::from_bytes(bytes).unwrap_err().to_string()
}

#[test]
fn a_model_comes_back_whole() {
    assert_eq!(Model::from_bytes(&full_model().to_bytes()).unwrap(), full_model());
}

/// The file is what the first release wrote for `full_model`. It must open, and predict the same, for ever.
#[test]
fn format_version_1_still_opens() {
    let model = Model::from_bytes(include_bytes!("../data/version-1.safetensors")).unwrap();
    assert_eq!(model.config(), full_model().config());
    let context = Points { x: &[1.7e9, 1.7e9 + 0.08], y: &[0.5, 2.0, 1.0, -0.5, f64::NAN, 2.0] };
    let predictions =
        Predictor::new(&Device::cpu(), &model).unwrap().predict(context, &[1.7e9 + 0.05]).unwrap();
    let [plain, logged] = [0, 1].map(|output| predictions.number(0, output).unwrap());
    let found =
        [plain.mean(), plain.sd(), logged.mean(), logged.sd(), predictions.probabilities(0, 2).unwrap()[0]];
    assert!(
        relative_error(&found, &[0.984_578, 1.151_893, 2.396_373, 1.754_571, 0.429_372]) < 1e-5,
        "{found:?}"
    );
}

#[test]
fn version_1_notes_on_the_table_become_fields_and_stay() {
    let saved_with = |note: &str| {
        let model = full_model();
        let mut config = model.config().clone();
        config.notes.insert("table".into(), note.into());
        let model = Model::from_bytes(&file::pack(
            file::KEY,
            1,
            &config,
            &Layout::of(&config).tensors(parameters(&model)),
        ))
        .unwrap();
        assert_eq!(model.config().notes, config.notes);
        assert_eq!(Model::from_bytes(&model.to_bytes()).unwrap(), model);
        model
    };
    let model = saved_with(
        r#"{"series":["site"],"axes":[{"kind":"date","offset":3600}],"window":86400.0,"na":["-9"]}"#,
    );
    let config = model.config();
    assert_eq!((config.x[0].axis, config.window), (Axis::Date { offset: Some(3600) }, Some(86_400.0)));
    assert_eq!((&*config.series, &*config.na), (&["site".to_owned()][..], &["-9".to_owned()][..]));

    assert_eq!(saved_with("oak, with four legs").config().series, ["series"]);
    let refusal =
        Job::new(&Device::cpu()).predict(&saved_with(r#"{"window":-1}"#), &Table::new(), &Default::default());
    assert!(refusal.unwrap_err().to_string().contains("damaged"));
}

/// Both are from `cnp train --series site --x time --y level --window 1d --na -9`, with tiny layers.
#[test]
fn format_version_2_still_opens() {
    let model = Model::from_bytes(include_bytes!("../data/version-2.safetensors")).unwrap();
    let checkpoint = Checkpoint::from_bytes(include_bytes!("../data/version-2.checkpoint")).unwrap();
    assert_eq!(checkpoint.model(), &model);
    let config = model.config();
    assert_eq!((config.x[0].axis, config.window), (Axis::Date { offset: None }, Some(86_400.0)));
    assert_eq!((&*config.series, &*config.na), (&["site".to_owned()][..], &["-9".to_owned()][..]));
}

#[test]
fn every_built_in_model_opens_with_its_columns() {
    for name in Model::built_in_names() {
        let config = Model::built_in(name).unwrap().config().clone();
        let names: Vec<&str> = config.x.iter().chain(&config.y).map(|column| column.name.as_str()).collect();
        assert_eq!(names, if name == "fashion" { &["row", "col", "value"][..] } else { &["x", "y"] });
    }
    assert!(Model::built_in("curve").unwrap_err().to_string().contains("curves"));
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let bytes = file::pack(file::KEY, 7, &serde_json::json!({"x": "changed beyond recognition"}), &[]);
    assert_eq!(Model::from_bytes(&bytes), Err(Error::NewerFormat { found: 7, known: file::VERSION }));
}

#[test]
fn wrong_tensors_are_refused_by_name() {
    let model = full_model();
    let changed = |change: &dyn Fn(&mut Vec<Tensor>)| {
        let mut tensors = Layout::of(model.config()).tensors(parameters(&model));
        change(&mut tensors);
        refusal(&file::pack(file::KEY, file::VERSION, model.config(), &tensors))
    };
    assert!(changed(&|tensors| drop(tensors.remove(1))).contains("\"encoder.0.bias\" is missing"));
    assert!(changed(&|tensors| tensors[2].values[0] = f32::NAN).contains("\"encoder.2.weight\" holds NaN"));
    assert!(changed(&|tensors| tensors[0].shape.reverse()).contains("\"encoder.0.weight\" has shape"));
    assert!(
        changed(&|tensors| tensors[1].name = "norm.bias".into())
            .contains("\"norm.bias\" is no part of a CNP")
    );
    assert!(changed(&|tensors| tensors.clear()).contains("not a CNP model"));
}

#[test]
fn a_header_that_claims_huge_tensors_is_refused() {
    let header =
        br#"{"encoder.0.weight":{"dtype":"F32","shape":[1000000,1000000],"data_offsets":[0,4000000000000]}}"#;
    assert!(refusal(&[&(header.len() as u64).to_le_bytes()[..], header].concat()).contains("cut off"));
    // With no inputs, a layer of any width takes no bytes.
    let layer = |name: &str| Tensor { name: name.into(), shape: vec![1 << 30, 0], values: Vec::new() };
    let empty = file::pack(
        file::KEY,
        file::VERSION,
        full_model().config(),
        &["encoder.0.weight", "decoder.0.weight"].map(layer),
    );
    assert!(refusal(&empty).contains("units in a layer"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_file_is_refused_or_still_predicts(
        changes in prop::collection::vec((0..1500usize, prop::sample::select(b"0129-e.,\"[]{}\x00\x7f\xff".to_vec())), 1..3),
        cut in prop::option::weighted(0.1, 0..4000usize),
    ) {
        let mut bytes = include_bytes!("../data/version-1.safetensors").to_vec();
        changes.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        bytes.truncate(cut.unwrap_or(usize::MAX));
        prop_assert!(Checkpoint::from_bytes(&bytes).is_err());
        if let Ok(model) = Model::from_bytes(&bytes) {
            prop_assert!(cut.is_none());
            let predictions = Predictor::new(&Device::cpu(), &model).unwrap().predict(Points::default(), &[0.0]);
            prop_assert!(predictions.iter().flat_map(|found| found.numbers(0)).all(|number| number.mean().is_finite()));
        }
    }
}

#[test]
fn wrapped_state_dicts_of_any_float_type_load() {
    use safetensors::tensor::TensorView;
    use safetensors::{Dtype, serialize};
    // 1.5 in each.
    let kinds: [(Dtype, &[u8]); 4] = [
        (Dtype::F32, &1.5f32.to_le_bytes()),
        (Dtype::F64, &1.5f64.to_le_bytes()),
        (Dtype::F16, &[0, 0x3e]),
        (Dtype::BF16, &[0xc0, 0x3f]),
    ];
    let shapes = [
        ("encoder.0.weight", vec![1, 2]),
        ("encoder.0.bias", vec![1]),
        ("decoder.0.weight", vec![2, 2]),
        ("decoder.0.bias", vec![2]),
    ];
    let load = |((kind, value), prefix): ((Dtype, &[u8]), &str)| {
        let bytes = value.repeat(4);
        let tensor = |(name, shape): &(&str, Vec<usize>)| {
            let data = &bytes[..value.len() * shape.iter().product::<usize>()];
            (format!("{prefix}{name}"), TensorView::new(kind, shape.clone(), data).unwrap())
        };
        Model::from_bytes(&serialize(shapes.iter().map(tensor), None).unwrap()).unwrap()
    };
    let models: Vec<Model> =
        kinds.into_iter().zip(["", "_orig_mod.", "module.", "module._orig_mod."]).map(load).collect();
    assert!(parameters(&models[0]).contains(&1.5) && models.iter().all(|model| *model == models[0]));
}
