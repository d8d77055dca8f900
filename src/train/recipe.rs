//! The defaults: which model to train on some data, and how.

use crate::data::{Cut, Dataset, Protocol, Sampling, fields};
use crate::plan::Plan;
use crate::{Aggregate, Column, Config, Job, Random, Scaling, TrainOptions};

/// The largest context drawn from a table by default. Predictions may use more.
const MOST_CONTEXT: usize = 512;
const MOST_TARGETS: usize = 32;
/// The operations that a default run on a table may cost: about a minute on two cores.
const OPERATIONS: f64 = 8e12;
/// The local mean keeps `outputs * (1 + x columns)` vectors of moments in each slot. With more than this many, the
/// default is the plain mean.
const MOST_LOCAL_MOMENTS: usize = 64;

/// The model to train on a table, and how to train it.
#[derive(Debug, Clone, PartialEq)]
pub struct TableRecipe {
    pub config: Config,
    pub options: TrainOptions,
    pub sampling: Sampling,
    /// How many episodes to draw from the held-out series.
    pub validation_episodes: usize,
}

/// Returns the default settings for a table. `x` and `y` are the dataset's columns, whose scaling is fitted here.
///
/// With no `aggregate` given, the model is the local mean with centring, or the plain mean where there are too many
/// columns for that. `Some(Mean)` is the paper's model, with no centring.
pub fn for_table(
    dataset: &Dataset,
    x: Vec<Column>,
    y: Vec<Column>,
    aggregate: Option<Aggregate>,
) -> TableRecipe {
    let x = x.into_iter().enumerate().map(|(index, column)| column.fitted(dataset.x_values(index))).collect();
    let y = y.into_iter().enumerate().map(|(index, column)| column.fitted(dataset.y_values(index))).collect();
    let lengths = || (0..dataset.len()).map(|series| dataset.rows(series));
    let (rows, longest) = (lengths().sum::<usize>(), lengths().max().unwrap_or(0));
    let context = [1, longest.saturating_sub(1).clamp(1, MOST_CONTEXT)];
    let sampling = Sampling { context, targets: MOST_TARGETS, empty: 0.03, gaps: 0.15, hidden: 0.3 };

    let mut config = Config { floor: 0.01, context_sizes: Some([0, context[1]]), ..Config::new(x, y) };
    config.slots = if dataset.x_columns == 1 { 32 } else { 64 };
    let few_columns = dataset.outputs * (1 + dataset.x_columns) <= MOST_LOCAL_MOMENTS;
    config.aggregate = aggregate.unwrap_or(if few_columns { Aggregate::Local } else { Aggregate::Mean });
    match aggregate {
        Some(Aggregate::Mean) => {}
        Some(Aggregate::Neighbours) => take_neighbours(&mut config),
        Some(Aggregate::Local) | None => config.scaling = Scaling::Centred,
    }
    let mut options = TrainOptions { rate: 2e-3, ..TrainOptions::default() };
    let affordable =
        OPERATIONS / (options.batch as f64 * operations_per_series(&config, rows / dataset.len().max(1)));
    options.steps = ((60.0 * (rows as f64).sqrt()).min(affordable.max(3000.0)) as u64)
        .clamp(1000, 12_000)
        .next_multiple_of(100);
    TableRecipe { config, options, sampling, validation_episodes: 512 }
}

/// Switches to the neighbour aggregate. A model of one family of series needs few neighbours, and its floor is a share
/// of their spread.
fn take_neighbours(config: &mut Config) {
    (config.aggregate, config.neighbours, config.floor) = (Aggregate::Neighbours, 24, 1e-3);
}

/// Returns about how many operations it takes to train on one draw from a series of this many rows. It returns zero for
/// a configuration past the limits.
fn operations_per_series(config: &Config, rows: usize) -> f64 {
    let [context, target, _] = config.check().map_or([0; 3], |()| Plan::new(config).operations_per_row(true));
    // The mean of a log-uniform context size is about most / ln(most).
    let most = rows.clamp(3, MOST_CONTEXT) as f64;
    most / most.ln() * context as f64 + (rows.min(MOST_TARGETS) * target) as f64
}

/// Adjusts a recipe to the windows of a long record. Their contexts are dense and span two windows, so a step costs
/// more, and short gaps need finer slots.
pub fn adapt_to_windows(recipe: &mut TableRecipe, windows: &Dataset, job: &mut Job) {
    recipe.config.slots = 64;
    recipe.options.batch = 16;
    recipe.options.steps = recipe.options.steps.min(6000);
    // Prediction thins a context to this size, so it must hold a whole window where it can.
    let longest = (0..windows.len()).map(|window| windows.rows(window)).max().unwrap_or(0);
    recipe.config.context_sizes = Some([0, longest.clamp(64, MOST_CONTEXT)]);
    if longest > 2 * MOST_CONTEXT {
        job.note(format_args!(
            "a window and its margins hold {longest} rows, which are thinned; a shorter one keeps more detail"
        ));
    }
}

/// Returns the indices of the windows to train on, and of the last tenth in time, which is held out.
pub fn hold_out_last(places: &[Cut]) -> (Vec<usize>, Vec<usize>) {
    let mut training: Vec<usize> = (0..places.len()).collect();
    training.sort_by(|&a, &b| places[a].start.total_cmp(&places[b].start));
    let held_out = training.split_off(places.len() - held_out_count(places.len()));
    (training, held_out)
}

/// Splits series `0..count` into those to train on and a tenth held out (none, if there is only one).
pub fn hold_out(count: usize, seed: u64) -> (Vec<usize>, Vec<usize>) {
    let mut training = Random::new(seed, u64::MAX - 2).choose(count, count);
    let held_out = training.split_off(count - held_out_count(count));
    (training, held_out)
}

/// Returns how many of `count` series to hold out: a tenth, but at most a thousand, and leaving one to train on.
fn held_out_count(count: usize) -> usize {
    count.div_ceil(10).min(1000).min(count.saturating_sub(1))
}

/// Returns the settings for generated curves. `Notebook` with the plain mean is exactly the published recipe.
pub fn for_gp(protocol: Protocol, aggregate: Option<Aggregate>) -> (Config, TrainOptions) {
    let mut config = Config::new(vec![Column::new("x")], vec![Column::new("y")]);
    if protocol == Protocol::Fields {
        config.x = (1..=fields::COLUMNS).map(|number| Column::new(format!("x{number}"))).collect();
        (config.aggregate, config.scaling) = (Aggregate::Neighbours, Scaling::Context);
        // Exact fields take a kernel's noise down to the jitter. With less, f32 would move results by over 0.03 sd.
        (config.mixture, config.floor, config.jitter) = (3, 1e-6, 4.8e-5);
        return (config, TrainOptions { steps: 60_000, batch: 16, rate: 2e-3, ..TrainOptions::default() });
    }
    config.context_sizes = Some(protocol.context_sizes());
    if protocol == Protocol::Mixed {
        config.scaling = Scaling::Context;
    } else {
        config.x[0].range = Some([-2.0, 2.0]);
    }
    if aggregate == Some(Aggregate::Neighbours) {
        take_neighbours(&mut config);
        return (config, TrainOptions { steps: 12_000, batch: 16, rate: 3e-3, ..TrainOptions::default() });
    }
    if protocol == Protocol::Notebook {
        config.aggregate = aggregate.unwrap_or(Aggregate::Mean);
        return (
            config,
            TrainOptions { steps: 200_000, batch: 64, seed: 0, rate: 1e-4, decay: false, clip: None },
        );
    }
    (config.aggregate, config.floor) = (aggregate.unwrap_or(Aggregate::Local), 0.01);
    (config, TrainOptions { steps: 100_000, batch: 16, rate: 1e-3, ..TrainOptions::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn validation_takes_the_last_windows_of_all_records() {
        let places: Vec<_> =
            (0..2).flat_map(|record| (0..10).map(move |day| Cut { record, start: f64::from(day) })).collect();
        let (training, held_out) = hold_out_last(&places);
        assert_eq!((training.len(), held_out), (18, vec![9, 19]));
    }
}
