//! What a user knows of a table that its numbers do not show.

use super::question::WIDE;
use crate::error::{bail, require};
use crate::estimator::Settings;
use crate::estimator::bounds::{self, NOT_NEGATIVE, PERCENT};
use crate::mention::with_value;
use crate::model::extent;
use crate::predict::Limits;
use crate::table::{Rows, Schema, YColumn, YKind, same_name};
use crate::text::{listed, quoted};
use crate::{Axis, Job, Length, Model, Result, Tabular, WarningKind};

/// The greatest number of labels in a class. Each label costs as much to predict as an output.
const MAX_LABELS: usize = 64;

/// What is known of the data beforehand. Every hint except the bounds needs a model such as `general`.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Hints {
    /// The lengths of the cycles along one x column. With `None` they are found, and an empty list switches cycles and
    /// trends off.
    pub periods: Option<Vec<Length>>,
    /// Columns of numbers that are known at the targets too, and may help to predict the outputs. Their cells may be
    /// empty.
    pub helpers: Vec<String>,
    /// Positive, skewed outputs, to model as logarithms.
    pub log: Vec<String>,
    /// Outputs with their least and greatest possible value, either of which may be infinite. Without an entry,
    /// `general` keeps an output from falling below zero if it never does so and comes close.
    pub bounds: Vec<(String, [f64; 2])>,
    /// Outputs that are angles, with the size of a full turn.
    pub angles: Vec<(String, f64)>,
    /// Outputs that hold classes, with 2 to 64 labels each.
    pub categorical: Vec<String>,
}

impl Hints {
    /// Checks the hints, and applies the logarithms, classes and helpers to `schema` before the `tables` are read.
    /// Returns the model adapted to them.
    pub(super) fn prepare(
        &self,
        job: &Job,
        model: &Model,
        schema: &mut Schema,
        tables: &[&dyn Tabular],
    ) -> Result<Model> {
        let mut config = model.config().clone();
        let given = [
            ("`period`", self.periods.as_ref().is_some_and(|periods| !periods.is_empty())),
            ("`helpers`", !self.helpers.is_empty()),
            ("`log`", !self.log.is_empty()),
            ("`angle`", !self.angles.is_empty()),
            ("`categorical`", !self.categorical.is_empty()),
        ];
        if let Some((option, _)) = given.iter().find(|(_, given)| *given && !config.takes_any_columns()) {
            bail!(Usage, "{option} needs the model `general`");
        }
        require!(!given[0].1 || config.x.len() == 1, Usage, "`period` needs one x column");
        schema.trained &= !config.takes_any_columns();
        for name in &self.categorical {
            let output = numeric_output(schema, "`categorical`", name)?;
            let labels = schema.labels(job, tables, name, MAX_LABELS)?;
            require!(
                (2..=MAX_LABELS).contains(&labels.len()),
                Input,
                "`categorical` takes a column with 2 to {MAX_LABELS} labels, but {} has {}",
                quoted(name),
                if labels.len() > MAX_LABELS { "more".into() } else { labels.len().to_string() }
            );
            config.y[output].labels = labels.iter().map(String::from).collect();
            schema.y[output].kind = YKind::Class(labels);
        }
        for name in &self.log {
            let output = numeric_output(schema, "`log`", name)?;
            (schema.y[output].kind, config.y[output].log) = (YKind::Positive, true);
        }
        for (name, [low, high]) in &self.bounds {
            let is_positive =
                matches!(schema.y[numeric_output(schema, "`bounds`", name)?].kind, YKind::Positive);
            require!(
                low < high && (*high > 0.0 || !is_positive),
                Usage,
                "`bounds` leaves {} no values",
                quoted(name)
            );
        }
        for (name, turn) in &self.angles {
            numeric_output(schema, "`angle`", name)?;
            require!(
                turn.is_normal() && *turn > 0.0,
                Usage,
                "`angle` takes the size of a full turn, such as 360"
            );
            let mut others = self.log.iter().chain(self.bounds.iter().map(|(name, _)| name));
            require!(
                !others.any(|other| same_name(other, name)),
                Usage,
                "the angle {} takes no `log` and no `bounds`",
                quoted(name)
            );
        }
        if let Some(name) = self.helpers.iter().find(|name| schema.x.iter().any(|x| x.name == name.trim())) {
            bail!(Usage, "{} is in `x`, and cannot be a helper too", quoted(name));
        }
        schema.helpers.clone_from(&self.helpers);
        model.for_table(config)
    }

    /// Returns the estimator's settings for the observed `rows`. It also notes guessed bounds, and warns of readings
    /// that conflict with an output's limits.
    pub(super) fn settings(
        &self,
        job: &mut Job,
        model: &Model,
        schema: &Schema,
        rows: &Rows,
    ) -> Result<Settings> {
        let along = |periods: &Vec<Length>| {
            periods.iter().map(|period| period.along(&schema.x[0], "`period`")).collect()
        };
        let helper_of = |y: &YColumn| {
            let exact = schema.helpers.iter().position(|name| *name == y.name);
            exact.or_else(|| schema.helpers.iter().position(|name| same_name(name, &y.name)))
        };
        let (guesses_bounds, all) = (model.config().takes_any_columns(), Vec::from_iter(0..rows.len()));
        let limits = Vec::from_iter(
            (0..schema.y.len()).map(|output| self.limits(guesses_bounds, schema, (rows, &all), output)),
        );
        for (output, &limits) in limits.iter().enumerate() {
            self.warn_of_conflicts(job, guesses_bounds, schema, rows, (output, limits));
        }
        self.note_guesses(job, schema, &limits, "");
        Ok(Settings {
            periods: self.periods.as_ref().map(along).transpose()?,
            in_seconds: schema.x[0].axis.is_some_and(|axis| axis != Axis::Number),
            helpers: schema.helpers.len(),
            named_helpers: true,
            helper_of_output: schema.y.iter().map(helper_of).collect(),
            limits,
        })
    }

    /// Notes which of the outputs' `limits` were guessed. A wide table gets one note for each kind of limit.
    pub(super) fn note_guesses(&self, job: &mut Job, schema: &Schema, limits: &[Limits], prefix: &str) {
        for (kind, words) in [(PERCENT, "from 0 to 100"), (NOT_NEGATIVE, "from falling below 0")] {
            let names =
                schema.y.iter().zip(limits).filter(|(y, output_limits)| {
                    **output_limits == kind && self.bounds_of(&y.name).is_none()
                });
            let names = Vec::from_iter(names.map(|(y, _)| &y.name));
            for names in names.chunks(if schema.y.len() > WIDE { usize::MAX } else { 1 }) {
                let verb = if names.len() == 1 { "is" } else { "are" };
                job.note(format_args!(
                    "{prefix}{} {verb} kept {words}; `bounds` changes that",
                    listed(names)
                ));
            }
        }
    }

    /// Warns of a reading outside an output's given bounds, or of an output that looks like an undeclared direction.
    fn warn_of_conflicts(
        &self,
        job: &mut Job,
        guesses_bounds: bool,
        schema: &Schema,
        rows: &Rows,
        (output, limits): (usize, Limits),
    ) {
        let (y, name) = (&schema.y[output], &schema.y[output].name);
        let values = rows.y.iter().copied().skip(output).step_by(rows.y_dim).filter(|y| !y.is_nan());
        if let Some([low, high]) = self.bounds_of(name) {
            if let Some(outside) = values.clone().find(|value| !(low..=high).contains(value)) {
                job.warn(
                    WarningKind::Reading,
                    format_args!("{} has the reading {outside}, outside its `bounds`", quoted(name)),
                );
            }
        } else if guesses_bounds
            && matches!(y.kind, YKind::Number)
            && !matches!(limits, Limits::Around { .. })
            && is_direction(values)
        {
            job.warn(
                WarningKind::Reading,
                format_args!(
                    "{} jumps between 0 and 360; if it is a direction, give {}",
                    quoted(name),
                    with_value("angle", format_args!("{name}=360"))
                ),
            );
        }
    }

    /// Returns the bounds that were given last for the output called `name`.
    pub(super) fn bounds_of(&self, name: &str) -> Option<[f64; 2]> {
        self.bounds.iter().rfind(|(other, _)| same_name(other, name)).map(|&(_, bounds)| bounds)
    }

    /// Returns an output's limits. If none were given and `guesses_bounds` is set, they are guessed from a `subset` of
    /// the rows.
    pub(super) fn limits(
        &self,
        guesses_bounds: bool,
        schema: &Schema,
        (rows, subset): (&Rows, &[usize]),
        output: usize,
    ) -> Limits {
        let (y, values) = (&schema.y[output], Vec::from_iter(subset.iter().map(|&row| rows.y(row)[output])));
        if let Some(&(_, turn)) = self.angles.iter().rfind(|(other, _)| same_name(other, &y.name)) {
            return Limits::Around {
                start: if values.iter().any(|&value| value < 0.0) { -turn / 2.0 } else { 0.0 },
                turn,
            };
        }
        if let Some(bounds) = self.bounds_of(&y.name) {
            return if bounds.iter().any(|end| end.is_finite()) {
                Limits::Between(bounds)
            } else {
                Limits::None
            };
        }
        let helpers =
            (schema.x.len()..rows.x_dim).map(|helper| move |index: usize| rows.x(subset[index])[helper]);
        if guesses_bounds && matches!(y.kind, YKind::Number) {
            bounds::guess(&values, helpers)
        } else {
            Limits::None
        }
    }
}

/// Returns whether the values look like a direction in degrees: they span nearly all of 0 to 360, and more than one
/// step in 50 jumps by over three quarters of a turn.
fn is_direction(values: impl Iterator<Item = f64> + Clone) -> bool {
    let [least, most] = extent(values.clone()).unwrap_or([f64::NAN; 2]);
    let wraps = values.clone().zip(values.clone().skip(1)).filter(|(a, b)| (a - b).abs() > 270.0);
    (340.0..=360.0).contains(&most) && (0.0..20.0).contains(&least) && wraps.count() * 50 > values.count()
}

/// Returns the index of the numeric output called `name`, or an error that names `option`.
fn numeric_output(schema: &Schema, option: &str, name: &str) -> Result<usize> {
    match schema.y.iter().position(|y| same_name(&y.name, name) && !matches!(y.kind, YKind::Class(_))) {
        Some(output) => Ok(output),
        None => {
            let outputs = listed(schema.y.iter().map(|y| &y.name));
            bail!(
                Usage,
                "{option} names {}, which is no output of numbers; the outputs are {outputs}",
                quoted(name)
            )
        }
    }
}
