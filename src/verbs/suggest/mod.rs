//! The verb `suggest`, which says where to measure next.

mod explore;
mod optimum;

use self::explore::Explorer;
use self::optimum::Objective;
use super::observed::Observed;
use super::question::Question;
use super::results::Results;
use super::targets::{Places, grid};
use crate::error::{bail, require};
use crate::model::extent;
use crate::table::{Rows, Schema, YKind, same_name};
use crate::text::listed;
use crate::{Columns, Grid, Hints, Job, Model, Region, Result, Table, Tabular, Targets, WarningKind};

const MAX_COUNT: usize = 1000;
/// The number of candidates along each side of a map, where none are named.
const MAP_PLACES: usize = 41;

/// What the next measurements are for.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum Goal {
    /// To learn the whole series.
    #[default]
    Explore,
    /// To find the greatest value of the output of this name, which may be left out if there is only one.
    Maximise(Option<String>),
    /// To find the least value of the output of this name, which may be left out if there is only one.
    Minimise(Option<String>),
}

impl Goal {
    /// Returns the output and the direction to optimise, or `None` for exploring.
    fn objective(&self, schema: &Schema) -> Result<Option<Objective>> {
        let (name, sign, option) = match self {
            Self::Explore => return Ok(None),
            Self::Maximise(name) => (name, 1.0, "maximise"),
            Self::Minimise(name) => (name, -1.0, "minimise"),
        };
        let numbers =
            || (0..schema.y.len()).filter(|&output| !matches!(schema.y[output].kind, YKind::Class(_)));
        let named = numbers()
            .filter(|&output| name.as_ref().is_none_or(|name| same_name(name, &schema.y[output].name)));
        let [output] = named.collect::<Vec<_>>()[..] else {
            bail!(
                Usage,
                "name one output of numbers, as `{option}=COLUMN`; there are {}",
                listed(numbers().map(|output| &schema.y[output].name))
            )
        };
        Ok(Some(Objective { output, sign }))
    }
}

/// The options of [`Job::suggest`]. Start from the default and set what differs.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SuggestOptions<'a> {
    /// The table's columns.
    pub columns: Columns,
    /// What is known of the data.
    pub hints: Hints,
    /// What the measurements are for.
    pub goal: Goal,
    /// The candidates. By default they are the rows with missing values, or else even places over the model's range.
    pub targets: Targets<'a>,
    /// The part of a map that the candidates must lie in.
    pub region: Region,
    /// The number of places to suggest for each series, from 1 to 1,000. The default is 3.
    pub count: usize,
}

impl Default for SuggestOptions<'_> {
    fn default() -> Self {
        Self {
            columns: Columns::default(),
            hints: Hints::default(),
            goal: Goal::Explore,
            targets: Targets::Observed,
            region: Region::default(),
            count: 3,
        }
    }
}

impl Job<'_> {
    /// Says where to measure next in each series of `observed`. The result has each place's series and x, its `rank`,
    /// the columns that [`predict`](Self::predict) adds and, from [`Targets::At`], its other columns.
    pub fn suggest(
        &mut self,
        model: &Model,
        observed: &dyn Tabular,
        options: &SuggestOptions,
    ) -> Result<Table> {
        let count = options.count;
        require!((1..=MAX_COUNT).contains(&count), Usage, "ask for 1 to {MAX_COUNT} places, not {count}");
        let (model, schema) = options.columns.fit(self, model, observed, false)?;
        let objective = options.goal.objective(&schema)?;
        let question = Question::read(self, &model, schema, &options.hints, observed, &options.targets)?;
        question.model.config().check_plain("suggesting")?;
        let targets = match options.targets {
            Targets::Observed if !question.rows().y.iter().any(|y| y.is_nan()) => {
                Targets::Grid(vec![default_grid(self, &question)?])
            }
            _ => options.targets.clone(),
        };
        let question = question.at(self, &targets, &options.region, None)?.materialised()?;
        question.refuse_region_on_table()?;
        let is_picked = matches!(targets, Targets::At(_)) && question.targets.table().is_some();
        let (Question { schema, observed, .. }, rows) = (&question, question.rows());
        let series = candidates(observed, rows, schema.x.len());
        require!(
            !series.is_empty(),
            Input,
            "every candidate is observed already: name other places with `grid` or `at`"
        );
        let mut estimator = question.start(self, count)?;
        if series.iter().any(|candidates| candidates.len() < count) {
            self.warn(
                WarningKind::Result,
                format_args!("a series has fewer than {count} places left to choose among"),
            );
        }

        let (mut chosen, mut ranks) = (Vec::new(), Vec::new());
        for (done, candidates) in series.iter().enumerate() {
            self.progress("choosing", done, series.len())?;
            let count = candidates.len().min(count);
            if let Some(objective) = objective {
                chosen.extend(optimum::choose(
                    self,
                    &mut estimator,
                    observed,
                    rows,
                    candidates,
                    objective,
                    count,
                )?);
            } else {
                let mut explorer = Explorer::new(&estimator, observed, rows, candidates)?;
                for _ in 0..count {
                    self.check_cancelled()?;
                    chosen.push(explorer.choose(&mut estimator.predictor)?);
                }
            }
            ranks.extend(1..=count);
        }
        self.progress("choosing", series.len(), series.len())?;
        let (places, mut sorted) = (Places::made(rows.select(&chosen), schema), chosen.clone());
        let predicted = observed.predict(self, &mut estimator, &places.rows, 0..chosen.len())?;
        sorted.sort_unstable();
        let (picked, mut kept) =
            if is_picked { question.targets.pick(schema, &sorted)? } else { Default::default() };
        let picked_rows =
            Vec::from_iter(chosen.iter().map(|row| sorted.partition_point(|other| other < row)));
        let results = Results::new(schema, Default::default());
        let mut header = [places.header(schema), vec!["rank".into()], results.names()].concat();
        // A column of the candidates is dropped if it would hide a column of the results that has the same name.
        kept.retain(|&column| !header.contains(&picked.names()[column]));
        header.extend(kept.iter().map(|&column| picked.names()[column].clone()));
        let result = Table::collect(|out| {
            out.header(&header)?;
            places.write_rows(schema, out, |row, out| {
                out.number(ranks[row] as f64)?;
                results.write(out, &predicted, row)?;
                kept.iter().try_for_each(|&column| out.push(picked.cell(picked_rows[row], column)))
            })
        })?;
        Ok(if is_picked { result.picked_from(&picked, &picked_rows, kept.len()) } else { result })
    }
}

/// Returns the candidates to use where none are named: even places over the range of training, or else over that of the
/// observed points.
fn default_grid(job: &mut Job, question: &Question) -> Result<Grid> {
    let Question { model, schema, observed, .. } = question;
    let groups = schema.x_groups().into_iter().zip(grid::constant_groups(schema, question.rows()));
    let mut free: Vec<_> = groups
        .filter(|(group, _)| schema.x[group.start].level.is_none())
        .map(|(group, is_constant)| (group.start, is_constant))
        .collect();
    if free.iter().any(|(_, is_constant)| !is_constant) {
        free.retain(|(_, is_constant)| !is_constant);
    }
    if model.config().takes_any_columns() && free.len() == 2 {
        job.note(format_args!("choosing among `grid={MAP_PLACES}`"));
        return Grid::covering(MAP_PLACES);
    }
    let ((column, _), x) = (free[0], &schema.x[free[0].0]);
    let trained = model.config().x[column].range.filter(|_| observed.window.is_none());
    let range =
        trained.or_else(|| extent(observed.dataset.x_values(column))).filter(|[low, high]| low < high);
    let (Some([low, high]), 1) = (range, free.len()) else {
        bail!(Usage, "say where a measurement can be made: give `grid` or `at`, or rows with empty cells");
    };
    // A range of training between whole numbers, 10 to 200 apart, gets a place at each whole number.
    let whole = trained.is_some()
        && low.fract() == 0.0
        && high.fract() == 0.0
        && (10.0..=200.0).contains(&(high - low));
    let ends = [low, high].map(|end| x.axis.unwrap_or_default().format(end, false));
    let grid = format!("{}:{}", ends.join(":"), if whole { high - low + 1.0 } else { 101.0 });
    job.note(format_args!("choosing among `grid={grid}`"));
    grid.parse()
}

/// Returns the candidate rows of each series that has any, in order of x. Each place occurs once, and places at which
/// all outputs are observed are left out.
fn candidates(observed: &Observed, rows: &Rows, columns: usize) -> Vec<Vec<usize>> {
    let by_x =
        |a: &[f64], b: &[f64]| a[..columns].partial_cmp(&b[..columns]).unwrap_or(std::cmp::Ordering::Equal);
    let order = rows.by_series(0..rows.len());
    let of_series = |members: &[u32]| {
        let points = observed.series(rows.series[members[0] as usize] as usize);
        let points = points.x.chunks(rows.x_dim).zip(points.y.chunks(observed.dataset.outputs));
        let done: Vec<&[f64]> =
            points.filter(|(_, y)| y.iter().all(|y| !y.is_nan())).map(|(x, _)| x).collect();
        let mut open: Vec<usize> = members.iter().map(|&row| row as usize).collect();
        open.retain(|&row| !rows.is_stray(row) && done.binary_search_by(|x| by_x(x, rows.x(row))).is_err());
        open.sort_by(|&a, &b| by_x(rows.x(a), rows.x(b)));
        open.dedup_by_key(|row| &rows.x(*row)[..columns]);
        open
    };
    let series = order.chunk_by(|&a, &b| rows.series[a as usize] == rows.series[b as usize]);
    series.map(of_series).filter(|open| !open.is_empty()).collect()
}
