//! A call's keywords as the library's options. `_options.py` has already given each value a plain type.

use std::path::PathBuf;
use std::time::Duration;

use cnp_wgpu::cli::values::{AGGREGATES, DATE_ORDERS, DECIMALS};
use cnp_wgpu::{
    Columns, EvalOptions, FillOptions, Goal, Grid, Hints, Length, Mention, Model, Per, PredictOptions,
    Region, SampleOptions, Scaling, SuggestOptions, Targets, TotalOptions, TrainSettings, Zones,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict};

use crate::exception;

/// Each of these chooses the targets.
const TARGETS: [&str; 6] = ["at", "grid", "horizon", "step", "cell", "every"];
/// The model that `init` gives settles each of these.
const NETWORK: [&str; 6] = ["aggregate", "encoder", "decoder", "slots", "mixture", "no_centring"];

type Value<'py> = Bound<'py, PyAny>;

/// It has only the keywords that were given.
#[derive(FromPyObject)]
pub struct Keywords<'py>(Bound<'py, PyDict>);

/// Returns an option of the library as it is typed in Python.
pub fn as_keyword(Mention { option, value, .. }: Mention) -> String {
    let literal = |text: &str| {
        if text.parse::<f64>().is_ok_and(f64::is_finite) { text.into() } else { format!("\"{text}\"") }
    };
    let value = match (option, value, value.and_then(|value| value.rsplit_once('='))) {
        ("wide" | "no_stamps" | "together" | "joint", ..) => "True".into(),
        (_, None, _) => String::new(),
        ("bounds", _, Some((column, _))) => format!("{{\"{column}\": (None, None)}}"),
        ("na" | "angle", _, Some((column, setting))) => format!("{{\"{column}\": {}}}", literal(setting)),
        ("x", Some(names), _) => format!("[{}]", Vec::from_iter(names.split(',').map(literal)).join(", ")),
        (_, Some(value), _) => literal(value),
    };
    format!("{option}={value}")
}

fn invalid(message: impl Into<String>) -> PyErr {
    PyValueError::new_err(message.into())
}

fn length(value: &Value) -> PyResult<Length> {
    if let Ok(text) = value.extract::<String>() {
        return text.trim().parse().map_err(exception);
    }
    match (value.extract::<Duration>(), value.extract::<f64>()) {
        (Ok(duration), _) if !duration.is_zero() => Ok(Length::Seconds(duration.as_secs_f64())),
        (_, Ok(number)) if number > 0.0 && number.is_finite() && !value.is_instance_of::<PyBool>() => {
            Ok(Length::Number(number))
        }
        _ => Err(invalid("expected a positive number, a timedelta, or text such as \"10min\"")),
    }
}

fn grid(value: &Value) -> PyResult<Grid> {
    match (value.extract(), value.extract(), value.extract::<String>()) {
        (Ok(count), ..) => Grid::covering(count).map_err(exception),
        (_, Ok((low, high, count)), _) => Grid::new(low, high, count).map_err(exception),
        (.., Ok(text)) => text.parse().map_err(exception),
        _ => Err(invalid("expected a number of places, or (low, high, number)")),
    }
}

/// Takes a path, or a name with the text of a GeoJSON file.
fn polygons(value: &Value) -> PyResult<Zones> {
    match value.extract::<(String, String)>() {
        Ok((name, text)) => Zones::from_geojson(name, &text),
        Err(_) => Zones::open(value.extract::<PathBuf>()?),
    }
    .map_err(exception)
}

fn each<T>(read: fn(&Value) -> PyResult<T>) -> impl Fn(&Value) -> PyResult<Vec<T>> {
    move |values| values.try_iter()?.map(|value| read(&value?)).collect()
}

impl<'py> Keywords<'py> {
    /// Reads a keyword if it was given. A wrong value is a `ValueError` that names it.
    fn read<T>(&self, key: &str, read: impl FnOnce(&Value<'py>) -> PyResult<T>) -> PyResult<Option<T>> {
        let Some(value) = self.0.get_item(key)? else { return Ok(None) };
        read(&value).map(Some).map_err(|error| {
            match error.is_instance_of::<pyo3::exceptions::PyOSError>(value.py()) {
                true => error,
                false => {
                    invalid(format!("{key}= has a value that cannot be used: {}", error.value(value.py())))
                }
            }
        })
    }

    fn get<T: FromPyObjectOwned<'py>>(&self, key: &str) -> PyResult<Option<T>> {
        self.read(key, |value| value.extract().map_err(Into::into))
    }

    /// Returns an empty list, `false` or 0 for a keyword that was not given.
    fn or_default<T: FromPyObjectOwned<'py> + Default>(&self, key: &str) -> PyResult<T> {
        self.get(key).map(Option::unwrap_or_default)
    }

    fn one_of<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> PyResult<Option<T>> {
        self.read(key, |value| {
            let name: String = value.extract()?;
            let chosen = choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1);
            chosen.ok_or_else(|| {
                invalid(format!(
                    "expected one of {:?}",
                    Vec::from_iter(choices.iter().map(|choice| choice.0))
                ))
            })
        })
    }

    fn has(&self, key: &str) -> bool {
        self.0.contains(key).unwrap_or(false)
    }

    /// Fails if `key` was given along with any of the `others`.
    fn refuse_both(&self, key: &str, others: &[&str]) -> PyResult<()> {
        match others.iter().find(|other| **other != key && self.has(key) && self.has(other)) {
            Some(other) => Err(invalid(format!("{key}= cannot be used with {other}="))),
            None => Ok(()),
        }
    }

    /// Returns the model with the number of neighbours that was asked for.
    pub fn adapt(&self, model: &Model) -> PyResult<Model> {
        self.get("neighbours")?
            .map_or(Ok(model.clone()), |count| model.with_neighbours(count))
            .map_err(exception)
    }

    pub fn columns(&self) -> PyResult<Columns> {
        let mut columns = Columns::default();
        (columns.series, columns.time) = (self.or_default("series")?, self.or_default("time")?);
        (columns.x, columns.y, columns.sphere) =
            (self.or_default("x")?, self.or_default("y")?, self.get("sphere")?);
        (columns.na, columns.wide, columns.no_stamps) =
            (self.or_default("na")?, self.or_default("wide")?, self.or_default("no_stamps")?);
        (columns.decimal, columns.dates) =
            (self.one_of("decimal", &DECIMALS)?, self.one_of("dates", &DATE_ORDERS)?);
        Ok(columns)
    }

    pub fn hints(&self) -> PyResult<Hints> {
        let mut hints = Hints::default();
        (hints.periods, hints.helpers) = (self.read("period", each(length))?, self.or_default("helpers")?);
        (hints.log, hints.categorical) = (self.or_default("log")?, self.or_default("categorical")?);
        (hints.bounds, hints.angles) = (self.or_default("bounds")?, self.or_default("angle")?);
        Ok(hints)
    }

    fn region(&self) -> PyResult<Region> {
        let mut region = Region::default();
        (region.within, region.reach) = (self.read("within", polygons)?, self.get("reach")?);
        region.crs = self.read("crs", |value| value.str()?.to_string().parse().map_err(exception))?;
        Ok(region)
    }

    /// For `at`, the caller puts in the table.
    fn targets(&self) -> PyResult<Targets<'static>> {
        TARGETS.iter().try_for_each(|key| self.refuse_both(key, &TARGETS))?;
        let choices = [
            self.read("grid", each(grid))?.map(Targets::Grid),
            self.read("horizon", length)?.map(Targets::Horizon),
            self.read("step", length)?.map(Targets::Step),
            self.read("every", length)?.map(Targets::Every),
            self.get("cell")?.map(Targets::Cell),
        ];
        Ok(choices.into_iter().flatten().next().unwrap_or_default())
    }

    pub fn quantiles(&self) -> PyResult<Vec<f64>> {
        self.or_default("quantiles")
    }

    pub fn fill(&self) -> PyResult<FillOptions> {
        let mut options =
            FillOptions::default().columns(self.columns()?).hints(self.hints()?).region(self.region()?);
        (options.every, options.max_gap) = (self.read("every", length)?, self.read("max_gap", length)?);
        Ok(options.together(self.or_default("together")?).overview(self.has("plot")))
    }

    pub fn predict(&self) -> PyResult<PredictOptions<'static>> {
        self.refuse_both("fill", &TARGETS[..5])?;
        let mut options = PredictOptions::default()
            .columns(self.columns()?)
            .hints(self.hints()?)
            .region(self.region()?)
            .targets(self.targets()?);
        let stretch = |value: &Value| (!value.is_instance_of::<PyBool>()).then(|| length(value)).transpose();
        (options.stretch, options.above) =
            (self.read("leave_out", stretch)?.flatten(), self.or_default("above")?);
        Ok(options
            .leave_out(self.has("leave_out"))
            .fill(self.or_default("fill")?)
            .quantiles(self.quantiles()?)
            .overview(self.has("plot")))
    }

    pub fn total(&self) -> PyResult<TotalOptions<'static>> {
        self.refuse_both("per", &["zones"])?;
        let mut options = TotalOptions::default()
            .columns(self.columns()?)
            .hints(self.hints()?)
            .region(self.region()?)
            .targets(self.targets()?);
        let per = |value: &Value| {
            value
                .extract::<String>()
                .map(|text| Per::from(&*text))
                .or_else(|_| length(value).map(Per::Period))
        };
        options.per = self.read("per", per)?.or(self.read("zones", polygons)?.map(Per::Zones));
        Ok(options)
    }

    pub fn sample(&self) -> PyResult<SampleOptions<'static>> {
        let options = SampleOptions::default()
            .columns(self.columns()?)
            .hints(self.hints()?)
            .region(self.region()?)
            .targets(self.targets()?);
        let samples = self.get("samples")?.unwrap_or(options.samples);
        Ok(options.samples(samples).seed(self.or_default("seed")?).overview(self.has("plot")))
    }

    pub fn suggest(&self) -> PyResult<SuggestOptions<'static>> {
        self.refuse_both("maximise", &["minimise"])?;
        let options = SuggestOptions::default()
            .columns(self.columns()?)
            .hints(self.hints()?)
            .region(self.region()?)
            .targets(self.targets()?);
        let output = |value: &Value| {
            Ok(if value.is_instance_of::<PyBool>() { None } else { Some(value.str()?.to_string()) })
        };
        let goal = self
            .read("maximise", output)?
            .map(Goal::Maximise)
            .or(self.read("minimise", output)?.map(Goal::Minimise));
        let count = self.get("count")?.unwrap_or(options.count);
        Ok(options.goal(goal.unwrap_or_default()).count(count))
    }

    /// For `observed`, the caller puts in the table.
    pub fn eval(&self) -> PyResult<EvalOptions<'static>> {
        let mut options = EvalOptions::default().columns(self.columns()?).hints(self.hints()?);
        (options.horizon, options.groups) = (self.read("horizon", length)?, self.or_default("groups")?);
        (options.context, options.draws) = (self.get("context")?, self.get("draws")?);
        Ok(options.seed(self.or_default("seed")?).joint(self.or_default("joint")?))
    }

    /// For `init`, the caller puts in the model.
    pub fn train(&self) -> PyResult<TrainSettings> {
        self.refuse_both("init", &NETWORK)?;
        let mut settings = TrainSettings::default().columns(self.columns()?);
        (settings.window, settings.context) = (self.read("window", length)?, self.get("context")?);
        (settings.categorical, settings.log) = (self.or_default("categorical")?, self.or_default("log")?);
        (settings.steps, settings.batch) = (self.get("steps")?, self.get("batch")?);
        (settings.seed, settings.rate, settings.floor) =
            (self.get("seed")?, self.get("rate")?, self.get("floor")?);
        (settings.aggregate, settings.slots) = (self.one_of("aggregate", &AGGREGATES)?, self.get("slots")?);
        (settings.encoder, settings.decoder) = (self.get("encoder")?, self.get("decoder")?);
        (settings.neighbours, settings.mixture) = (self.get("neighbours")?, self.get("mixture")?);
        settings.scaling = self.or_default::<bool>("no_centring")?.then_some(Scaling::Fixed);
        Ok(settings)
    }
}
