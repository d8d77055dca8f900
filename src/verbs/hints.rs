//! What a user knows of a table that its numbers do not show.

use crate::error::{bail, require};
use crate::guide::Guides;
use crate::model::extent;
use crate::predict::Limits;
use crate::table::{Rows, Schema, YColumn, YKind, same_name};
use crate::text::{listed, printable, quoted};
use crate::{Axis, Job, Length, Model, Result, WarningKind};

/// A column comes close to zero if its least value is under this share of its greatest.
const CLOSE_TO_ZERO: f64 = 0.1;
const PERCENT: Limits = Limits::Between([0.0, 100.0]);
const NOT_NEGATIVE: Limits = Limits::Between([0.0, f64::INFINITY]);

/// What is known of the data beforehand. All but the bounds need a model such as `general`.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Hints {
    /// The lengths of the cycles along one x column. With `None` they are found, and an empty list switches cycles and
    /// trends off.
    pub periods: Option<Vec<Length>>,
    /// Columns of numbers that are known at the targets too, and may tell of the outputs. Their cells may be empty.
    pub helpers: Vec<String>,
    /// Positive, skewed outputs, to model as logarithms.
    pub log: Vec<String>,
    /// Outputs with their least and greatest possible value, either of which may be infinite. Without an entry, `general`
    /// keeps an output from falling below zero if it never does so and comes close.
    pub bounds: Vec<(String, [f64; 2])>,
    /// Outputs that are angles, with the size of a full turn.
    pub angles: Vec<(String, f64)>,
}

impl Hints {
    /// Sets the logarithms and the helpers, before the table is read.
    pub(super) fn prepare(&self, model: &Model, schema: &mut Schema) -> Result<Model> {
        let mut config = model.config().clone();
        let given = [
            ("--period", self.periods.as_ref().is_some_and(|periods| !periods.is_empty())),
            ("--helpers", !self.helpers.is_empty()),
            ("--log", !self.log.is_empty()),
            ("--angle", !self.angles.is_empty()),
        ];
        if let Some((flag, _)) = given.iter().find(|(_, given)| *given && !config.takes_any_columns()) {
            bail!(Usage, "{flag} needs the model `general`");
        }
        require!(!given[0].1 || config.x.len() == 1, Usage, "--period needs one x column");
        for name in &self.log {
            let output = output(schema, "--log", name)?;
            (schema.y[output].kind, config.y[output].log) = (YKind::Positive, true);
        }
        for (name, [low, high]) in &self.bounds {
            let is_positive = matches!(schema.y[output(schema, "--bounds", name)?].kind, YKind::Positive);
            require!(
                low < high && (*high > 0.0 || !is_positive),
                Usage,
                "--bounds leaves {} no values",
                quoted(name)
            );
        }
        for (name, turn) in &self.angles {
            output(schema, "--angle", name)?;
            require!(
                turn.is_normal() && *turn > 0.0,
                Usage,
                "--angle takes the size of a full turn, such as 360"
            );
            let mut others = self.log.iter().chain(self.bounds.iter().map(|(name, _)| name));
            require!(
                !others.any(|other| same_name(other, name)),
                Usage,
                "the angle {} takes no --log and no --bounds",
                quoted(name)
            );
        }
        if let Some(name) = self.helpers.iter().find(|name| schema.x.iter().any(|x| x.name == name.trim())) {
            bail!(Usage, "{} is in --x, and cannot be a helper too", quoted(name));
        }
        schema.helpers.clone_from(&self.helpers);
        model.with_config(config)
    }

    /// `rows` are the observed ones.
    pub(super) fn guides(
        &self,
        job: &mut Job,
        model: &Model,
        schema: &Schema,
        rows: &Rows,
    ) -> Result<Guides> {
        let along = |periods: &Vec<Length>| {
            periods.iter().map(|period| period.along(&schema.x[0], "--period")).collect()
        };
        let own = |y: &YColumn| {
            let exact = schema.helpers.iter().position(|name| *name == y.name);
            exact.or_else(|| schema.helpers.iter().position(|name| same_name(name, &y.name)))
        };
        let finds = model.config().takes_any_columns();
        Ok(Guides {
            periods: self.periods.as_ref().map(along).transpose()?,
            in_seconds: schema.x[0].axis.is_some_and(|axis| axis != Axis::Number),
            helpers: schema.helpers.len(),
            named_helpers: true,
            own: schema.y.iter().map(own).collect(),
            limits: (0..schema.y.len())
                .map(|output| self.told_limits(job, finds, schema, rows, output))
                .collect(),
            filling: false,
        })
    }

    /// Those of a whole column, with what there is to say of them.
    fn told_limits(&self, job: &mut Job, finds: bool, schema: &Schema, rows: &Rows, output: usize) -> Limits {
        let (y, name) = (&schema.y[output], &schema.y[output].name);
        let values = rows.y.iter().copied().skip(output).step_by(rows.y_dim).filter(|y| !y.is_nan());
        let limits = self.limits(finds, y, values.clone());
        if let Some([low, high]) = self.bounds_of(name) {
            if let Some(outside) = values.clone().find(|value| !(low..=high).contains(value)) {
                job.warn(
                    WarningKind::Reading,
                    format_args!("{} has the reading {outside}, outside its --bounds", quoted(name)),
                );
            }
        } else if finds && matches!(y.kind, YKind::Number) && !matches!(limits, Limits::Around { .. }) {
            if is_direction(values) {
                job.warn(
                    WarningKind::Reading,
                    format_args!(
                        "{} jumps between 0 and 360; if it is a direction, give --angle {}=360",
                        quoted(name),
                        printable(name)
                    ),
                );
            }
            kept(limits).into_iter().for_each(|words| job.note(format_args!("{} {words}", quoted(name))));
        }
        limits
    }

    pub(super) fn bounds_of(&self, name: &str) -> Option<[f64; 2]> {
        self.bounds.iter().rfind(|(own, _)| same_name(own, name)).map(|&(_, bounds)| bounds)
    }

    /// Those given or, for a model that `finds` them, those that an output's `values` suggest.
    pub(super) fn limits(
        &self,
        finds: bool,
        y: &YColumn,
        values: impl Iterator<Item = f64> + Clone,
    ) -> Limits {
        let [least, most] = extent(values.clone()).unwrap_or([f64::NAN; 2]);
        if let Some(&(_, turn)) = self.angles.iter().rfind(|(own, _)| same_name(own, &y.name)) {
            return Limits::Around { start: if least < 0.0 { -turn / 2.0 } else { 0.0 }, turn };
        }
        if let Some(bounds) = self.bounds_of(&y.name) {
            return if bounds.iter().any(|end| end.is_finite()) {
                Limits::Between(bounds)
            } else {
                Limits::None
            };
        }
        if !(finds && matches!(y.kind, YKind::Number) && least >= 0.0 && least < most) {
            return Limits::None;
        }
        // A share that runs up against 100, as humidity does.
        if most == 100.0 && values.clone().filter(|&value| value == most).count() > 2 {
            return PERCENT;
        }
        let usual_most =
            crate::neighbours::tamed(values).map_or(most, |own| most.min(own.mean + 4.0 * own.sd));
        if least < CLOSE_TO_ZERO * usual_most { NOT_NEGATIVE } else { Limits::None }
    }
}

/// What to say of an output whose limits were guessed.
pub(super) fn kept(limits: Limits) -> Option<&'static str> {
    match limits {
        PERCENT => Some("is kept from 0 to 100; --bounds changes that"),
        NOT_NEGATIVE => Some("is kept from falling below 0; --bounds changes that"),
        _ => None,
    }
}

fn is_direction(values: impl Iterator<Item = f64> + Clone) -> bool {
    let [least, most] = extent(values.clone()).unwrap_or([f64::NAN; 2]);
    let wraps = values.clone().zip(values.clone().skip(1)).filter(|(a, b)| (a - b).abs() > 270.0);
    (340.0..=360.0).contains(&most) && (0.0..20.0).contains(&least) && wraps.count() * 50 > values.count()
}

fn output(schema: &Schema, flag: &str, name: &str) -> Result<usize> {
    match schema.y.iter().position(|y| same_name(&y.name, name) && !matches!(y.kind, YKind::Class(_))) {
        Some(output) => Ok(output),
        None => {
            let outputs = listed(schema.y.iter().map(|y| &y.name));
            bail!(
                Usage,
                "{flag} names {}, which is no output of numbers; the outputs are {outputs}",
                quoted(name)
            )
        }
    }
}
