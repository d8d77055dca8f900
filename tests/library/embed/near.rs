//! Models of neighbours, whose context comes from slices.

use cnp_wgpu::embed::{Network, Options};
use cnp_wgpu::internal::reference::{cases, recorded};
use cnp_wgpu::{Aggregate, Device, Error, Model, Points, Predictor, Query, Scaling};

use super::{Series, assert_close, buffer, count, encoder, finish, gpu, narrow, poisoned};
use crate::support::assert_within;

fn model(x: usize, outputs: usize, scaling: Scaling, sphere: Option<[usize; 2]>) -> Model {
    let mut config = cases::config(Aggregate::Neighbours, x, outputs, &[]);
    (config.scaling, config.sphere, config.mixture) = (scaling, sphere, 2);
    cases::model(config, 3).unwrap()
}

#[test]
fn any_columns_in_any_chunks_give_the_references_results_gpu() {
    for model in [model(1, 2, Scaling::Fixed, None), model(3, 2, Scaling::Context, None)] {
        let episodes = cases::episodes(model.config(), &[[300, 21], [0, 2], [1, 8], [40, 0]], 1);
        assert_within(&recorded::prediction_errors(&gpu(), &model, 8, &episodes).unwrap(), 5e-4, "near");
    }
}

#[test]
fn an_origin_applies_to_buffers_and_not_to_slices_also_on_the_sphere_gpu() {
    let model = model(3, 1, Scaling::Context, Some([2, 0]));
    let (episode, origin) =
        (cases::episodes(model.config(), &[[200, 30]], 2).remove(0), [10.0, 1.7e9, 170.0, 1e6]);
    let spread = |x: &[f64]| Vec::from_iter(x.iter().map(|x| (x * 30.0 * 64.0).round() / 64.0));
    let moved = |x: &[f64]| {
        Vec::from_iter(spread(x).iter().zip(origin[..3].iter().cycle()).map(|(x, origin)| x + origin))
    };
    let y: Vec<f64> = episode.context().y.iter().map(|y| y + origin[3]).collect();
    let context = Points { x: &moved(episode.context().x), y: &y };
    let mut expected = recorded::results(&model, Query { context, at: &moved(episode.targets().x) }).unwrap();
    expected.iter_mut().step_by(2).for_each(|mean| *mean -= origin[3]);

    let mut options = Options::default();
    options.origin = origin.into();
    let network = Network::with_options(&gpu().device, &model, &options).unwrap();
    let (at, results, mut encoder) = (buffer(&narrow(&spread(episode.targets().x))), poisoned(60), encoder());
    network
        .decode(&mut encoder, &network.context_from(context).unwrap(), at.slice(..), results.slice(..))
        .unwrap();
    assert_close(&finish(encoder, results.slice(..)), &expected, 5e-4);
}

#[test]
fn decoding_creates_nothing_and_a_cleared_context_is_an_empty_one_gpu() {
    let model = model(1, 1, Scaling::Fixed, None);
    let (series, network) = (Series::new(&model, [30, 5]), Network::new(&gpu().device, &model).unwrap());
    let context = network.context_from(series.episode.context()).unwrap();
    let created = network.counts().created;
    assert_eq!(count(&context), 30);
    series.check(encoder(), &network, &context, &series.expected(&model), 5e-4);

    let (mut encoder, empty) = (encoder(), Query { context: Points::default(), ..series.episode.query() });
    context.clear(&mut encoder);
    series.check(encoder, &network, &context, &recorded::results(&model, empty).unwrap(), 5e-4);
    assert_eq!((count(&context), network.counts().created), (0, created));
}

#[test]
fn calls_that_make_no_sense_give_a_typed_error_gpu() {
    let network = Network::new(&gpu().device, &model(1, 1, Scaling::Fixed, None)).unwrap();
    let (context, rows, encoder) = (network.context(), buffer(&[0.0; 4]), &mut encoder());
    let pooled = Network::new(&gpu().device, &Model::built_in("gp-rbf").unwrap()).unwrap();
    let refusals = [
        network.encode(encoder, &context, rows.slice(..)).err(),
        network.extend(encoder, &context, rows.slice(..)).err(),
        network.merge(encoder, &context, &context).err(),
        network.decode(encoder, &context, rows.slice(..4), rows.slice(8..)).err(),
        network.function(0).err(),
        network.training(&[[2, 2]], None).err(),
        pooled.context_from(Points::default()).err(),
    ];
    for refusal in refusals {
        assert!(matches!(refusal, Some(Error::Unsupported { .. })), "{refusal:?}");
    }
}

/// An app's buffer has no host to fall back on, so the search must stay within lavapipe's limit on loops.
#[test]
fn long_searches_run_to_their_end_gpu() {
    for columns in [6, 16] {
        let mut config = cases::config(Aggregate::Neighbours, columns, 1, &[]);
        config.neighbours = 80;
        let model = cases::model(config, 3).unwrap();
        let episode = cases::episodes(model.config(), &[[30_000, 32]], 1).remove(0);
        let (at, context) = (narrow(episode.targets().x), episode.context());
        let wide = Vec::from_iter(at.iter().copied().map(f64::from));
        let on_host = Predictor::new(&Device::cpu(), &model).unwrap().predict(context, &wide).unwrap();
        let expected = Vec::from_iter(on_host.numbers(0).flat_map(|number| [number.mean(), number.sd()]));

        let network = Network::new(&gpu().device, &model).unwrap();
        let (at, results, mut encoder) = (buffer(&at), poisoned(64), encoder());
        network
            .decode(&mut encoder, &network.context_from(context).unwrap(), at.slice(..), results.slice(..))
            .unwrap();
        assert_close(&finish(encoder, results.slice(..)), &expected, 5e-4);
    }
}
