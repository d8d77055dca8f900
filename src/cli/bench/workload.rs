//! What is timed: a task, its sizes, and the notebook network with made-up series of those sizes.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use cnp_wgpu::internal::batch::{Batch, Packer};
use cnp_wgpu::internal::plan::Plan;
use cnp_wgpu::internal::reference::cases;
use cnp_wgpu::{Aggregate, Column, Config, Episode, Model};

const MOST_POINTS: usize = 10_000_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Task {
    Train,
    Predict,
    /// `general` on the cells of a square map, from scattered points.
    Raster,
}

/// A task with its sizes: the number of series, and the context points and targets of each.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Workload {
    pub task: Task,
    pub series: usize,
    pub context: usize,
    pub targets: usize,
}

pub const STANDARD: [(&str, Workload); 5] = [
    ("train-small", Workload::new(Task::Train, [64, 8, 16])),
    ("train-image", Workload::new(Task::Train, [16, 200, 784])),
    ("train-large", Workload::new(Task::Train, [256, 256, 256])),
    ("predict-curve", Workload::new(Task::Predict, [1, 10, 400])),
    ("predict-bulk", Workload::new(Task::Predict, [1, 100_000, 1_000_000])),
];

pub const RASTER: (&str, Workload) = ("raster", Workload::new(Task::Raster, [1, 10_000, 1_000_000]));
const TASKS: [(&str, Task); 3] =
    [("train", Task::Train), ("predict", Task::Predict), ("raster", Task::Raster)];

impl Workload {
    pub const fn new(task: Task, [series, context, targets]: [usize; 3]) -> Self {
        Self { task, series, context, targets }
    }

    /// Returns workloads of one series with as many targets as context points, from 10 points in all to a million.
    pub fn cost_curve() -> Vec<Self> {
        let sizes =
            || (0..5).flat_map(|power| [5, 15].map(|half| half * 10usize.pow(power))).chain([500_000]);
        let curve = |task| sizes().map(move |half| Self::new(task, [1, half, half]));
        curve(Task::Predict).chain(curve(Task::Train)).collect()
    }

    /// Returns the name of a standard workload, or else its task and sizes.
    pub fn name(self) -> String {
        let standard = STANDARD.iter().chain([&RASTER]).find(|(_, workload)| *workload == self);
        standard.map_or_else(|| self.to_string(), |(name, _)| (*name).into())
    }

    pub fn points(self) -> usize {
        self.series * (self.context + self.targets)
    }

    /// Returns whether it takes seconds on a software adapter.
    pub fn is_large(self) -> bool {
        self.points() > 100_000
    }

    /// Returns this workload, cut down if need be so that the reference finishes it in about a second.
    pub fn for_reference(self) -> Self {
        const POINTS: usize = 2000;
        if self.points() <= POINTS {
            return self;
        }
        Self::new(self.task, [self.series.min(2), self.context.min(POINTS / 8), self.targets.min(POINTS / 8)])
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let task = TASKS.iter().find(|(_, task)| *task == self.task).map_or("", |(name, _)| name);
        write!(formatter, "{task}:{}x{}x{}", self.series, self.context, self.targets)
    }
}

impl FromStr for Workload {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let sized = || {
            let (task, sizes) = text.split_once(':')?;
            let task = TASKS.into_iter().find(|t| t.0 == task)?.1;
            let sizes: Vec<usize> = sizes.split('x').map(|size| size.parse().ok()).collect::<Option<_>>()?;
            Some(Self::new(task, sizes.try_into().ok()?))
        };
        let named =
            STANDARD.iter().chain([&RASTER]).find(|(name, _)| *name == text).map(|(_, workload)| *workload);
        let Some(workload @ Self { series, context, targets, .. }) = named.or_else(sized) else {
            let names = STANDARD.map(|(name, _)| name).join(", ");
            return Err(format!(
                "give one of {names}, raster, or sizes such as train:64x8x16 or predict:1x10x400"
            ));
        };
        if series == 0 || targets == 0 || series.saturating_mul(context.saturating_add(targets)) > MOST_POINTS
        {
            return Err(format!("a workload needs a series and a target, and at most {MOST_POINTS} points"));
        }
        Ok(workload)
    }
}

/// A workload with its model and its data, drawn before any timing.
pub struct Case {
    pub workload: Workload,
    pub model: Model,
    pub episodes: Vec<Episode>,
}

impl Case {
    /// Returns the case with the default network and this aggregate. A raster always takes `general`.
    pub fn new(workload: Workload, aggregate: Aggregate) -> Result<Self> {
        if workload.task == Task::Raster {
            return Self::general(workload);
        }
        let mut config = Config::new(vec![Column::new("x")], vec![Column::new("y")]);
        config.aggregate = aggregate;
        Self::of(workload, config)
    }

    /// Returns the case with random weights of this configuration.
    pub fn of(workload: Workload, config: Config) -> Result<Self> {
        Ok(Self::with(workload, cases::model(config, 0)?))
    }

    /// Returns the case with `general`. Training gets random weights, since the gradient at the shipped ones is too
    /// near 0 to compare.
    pub fn general(workload: Workload) -> Result<Self> {
        let general = cases::general(2)?;
        match workload.task {
            Task::Train => Self::of(workload, general.config().clone()),
            Task::Predict | Task::Raster => Ok(Self::with(workload, general)),
        }
    }

    /// Returns the case with this model, and draws its data.
    pub fn with(workload: Workload, model: Model) -> Self {
        let (sizes, mut case) =
            ([workload.context, workload.targets], Self { workload, model, episodes: Vec::new() });
        let field = |seed| cases::smooth_field(2, sizes, [false, workload.task == Task::Raster], seed);
        case.episodes = match case.is_general() {
            true => (0..workload.series as u64).map(field).collect(),
            false => cases::episodes(case.model.config(), &vec![sizes; workload.series], 0),
        };
        case
    }

    /// Returns whether its results are `general`'s predictions, which are compared in units of their sds.
    pub fn is_general(&self) -> bool {
        self.workload.task != Task::Train && self.model.config().takes_any_columns()
    }

    pub fn batch(&self) -> Result<Batch> {
        Ok(Packer::new(self.model.config()).episodes(&self.episodes)?)
    }

    /// Returns the number of operations in a back end's matrix products.
    pub fn operations(&self) -> usize {
        let ([context, target, series], workload) = (self.operations_per_row(), self.workload);
        workload.series * (workload.context * context + workload.targets * target + series)
    }

    /// Returns the number of operations in the reference's products. A back end applies two equal layers once for each
    /// series, where the reference applies one of them at every point.
    pub fn reference_operations(&self) -> usize {
        let [_, _, series] = self.operations_per_row();
        self.operations() - self.workload.series * series + self.workload.points() * series / 2
    }

    fn operations_per_row(&self) -> [usize; 3] {
        Plan::new(self.model.config()).operations_per_row(self.workload.task == Task::Train)
    }
}
