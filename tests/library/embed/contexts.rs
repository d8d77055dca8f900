use cnp_wgpu::{Points, Query};

use super::*;
use crate::kernels::AGGREGATES;

#[test]
fn growing_merging_and_clearing_give_what_encoding_whole_does_gpu() {
    for aggregate in AGGREGATES {
        let model = mixed_model(aggregate, Scaling::Fixed);
        let (series, network) = (Series::new(&model, [30, 9]), Network::new(&gpu().device, &model).unwrap());
        let (expected, tolerance) = (series.expected(&model), cases::tolerance(model.config()));
        let points = |first: u64, end: u64| series.points.slice(24 * first..24 * end);
        let (context, other, mut first) = (network.context(), network.context(), encoder());
        network.extend(&mut first, &context, points(0, 1)).unwrap();
        network.extend(&mut first, &other, points(12, 30)).unwrap();
        network.extend(&mut first, &context, points(1, 1)).unwrap();
        network.extend(&mut first, &context, points(1, 12)).unwrap();
        network.merge(&mut first, &context, &other).unwrap();
        series.check(first, &network, &context, &expected, tolerance);
        series.check(encoder(), &network, &context, &expected, tolerance);
        assert_eq!((count(&context), count(&other)), (30, 18));

        let prior = recorded::results(&model, Query { context: Points::default(), ..series.episode.query() })
            .unwrap();
        let mut last = encoder();
        context.clear(&mut last);
        series.check(last, &network, &context, &prior, tolerance);
        assert_eq!(count(&context), 0);
    }
}

/// One f32 would not move at all: a single point is under half a unit in the last place of 2^25 others.
#[test]
fn single_points_still_count_beside_millions_gpu() {
    const SINGLES: u32 = 2048;
    let model = cases::model(cases::config(Aggregate::Mean, 1, 1, &[]), 3).unwrap();
    let (series, network) = (Series::new(&model, [1, 9]), Network::new(&gpu().device, &model).unwrap());
    let [one_by_one, together, far] = [(); 3].map(|()| network.context());
    let mut encoder = encoder();
    network.encode(&mut encoder, &one_by_one, series.points.slice(..)).unwrap();
    (0..25).for_each(|_| network.merge(&mut encoder, &one_by_one, &one_by_one).unwrap());
    network.merge(&mut encoder, &together, &one_by_one).unwrap();
    network.encode(&mut encoder, &far, buffer(&[2.0, 9.0]).slice(..)).unwrap();
    (0..SINGLES).for_each(|_| network.merge(&mut encoder, &one_by_one, &far).unwrap());
    (0..SINGLES.ilog2()).for_each(|_| network.merge(&mut encoder, &far, &far).unwrap());
    network.merge(&mut encoder, &together, &far).unwrap();

    let results = poisoned(18);
    network.decode(&mut encoder, &together, series.at.slice(..), results.slice(..)).unwrap();
    let expected = finish(encoder, results.slice(..));
    assert!(recorded::error(&expected, &series.expected(&model)) > 1e-5, "the single points must matter");
    let expected: Vec<f64> = expected.into_iter().map(f64::from).collect();
    series.check(super::encoder(), &network, &one_by_one, &expected, 1e-6);
    assert_eq!(count(&one_by_one), (1 << 25) + SINGLES);
}

/// `add` gets the encoder, the network, the context to grow, the point, and a context of that point alone.
fn million(
    aggregate: Aggregate,
    add: impl Fn(&mut CommandEncoder, &Network, &Context, BufferSlice, &Context),
) {
    const TIMES: usize = 1_000_000;
    let model = cases::model(cases::config(aggregate, 1, 1, &[]), 3).unwrap();
    let (series, network) = (Series::new(&model, [1, 50]), Network::new(&gpu().device, &model).unwrap());
    let (context, single, point) = (network.context(), network.context(), series.points.slice(..));
    for _ in 0..TIMES / 500 {
        let mut encoder = encoder();
        network.encode(&mut encoder, &single, point).unwrap();
        (0..500).for_each(|_| add(&mut encoder, &network, &context, point, &single));
        gpu().wait(Some(gpu().queue.submit([encoder.finish()]))).unwrap();
    }
    let Query { context: Points { x, y }, at } = series.episode.query();
    let many = Points { x: &x.repeat(TIMES), y: &y.repeat(TIMES) };
    let expected = recorded::results(&model, Query { context: many, at }).unwrap();
    let (results, mut encoder) = (poisoned(expected.len()), encoder());
    network.decode(&mut encoder, &context, series.at.slice(..), results.slice(..)).unwrap();
    let error = recorded::error(&finish(encoder, results.slice(..)), &expected);
    println!("{aggregate:?}: relative error {error:.1e}");
    assert!(error <= 1e-4);
    assert_eq!(count(&context) as usize, TIMES);
}

#[test]
#[ignore = "takes minutes: scripts/portability million"]
fn a_million_additions_to_the_plain_mean_gpu() {
    million(Aggregate::Mean, |encoder, network, context, point, _| {
        network.extend(encoder, context, point).unwrap()
    });
}

/// Merging adds the same sums as extending would, in one dispatch instead of six.
#[test]
#[ignore = "takes minutes: scripts/portability million"]
fn a_million_merges_into_the_local_mean_gpu() {
    million(Aggregate::Local, |encoder, network, context, _, single| {
        network.merge(encoder, context, single).unwrap()
    });
}
