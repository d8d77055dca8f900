//! Matching a table's columns to a model's.

use std::collections::HashSet;

use super::names::fold;
use super::open::Wanted;
use super::{
    DateOrder, Decimal, Names, OpenTable, Schema, Tabular, XColumn, YColumn, YKind, categories, parts,
    same_name,
};
use crate::error::{bail, require};
use crate::text::{listed, quoted};
use crate::{Column, Config, Job, Model, Raster, Result, Scaling};

/// Which columns of a table to use, and what its text leaves open. A trained model has its own names for its columns,
/// which hold where a list is empty. Names match whatever their letter case and spaces.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Columns {
    /// The columns that tell one series from another. A table that lacks the model's own is one series.
    pub series: Vec<String>,
    /// The inputs: numbers, dates, times of day or timestamps; beside one of those, also text, as a category.
    pub x: Vec<String>,
    /// The outputs, whose values may be missing.
    pub y: Vec<String>,
    /// For a model of neighbours: the x columns that are longitude and latitude in degrees, so that distance is measured
    /// on the globe. They count as inputs even if `x` leaves them out.
    pub sphere: Option<[String; 2]>,
    /// The columns that one time is split over, such as a date and a time of day, or a year and a month. It comes before `x`.
    /// A model of one x column takes such columns in `x` as well.
    pub time: Vec<String>,
    /// Whether each row is a series, with its x in the header. `x` and `y` then name the header's cells and the values.
    pub wide: bool,
    /// Keeps an x column such as 20230120, 20230121 as numbers, which are otherwise read as times.
    pub no_stamps: bool,
    /// Further markers of a missing output, such as `-9999`, or for one column only, `rain=-1`.
    pub na: Vec<String>,
    /// The decimal mark, where text such as 1,234 leaves it open.
    pub decimal: Option<Decimal>,
    /// The order of day, month and year, where text such as 03/04/2020 leaves it open.
    pub dates: Option<DateOrder>,
}

impl Columns {
    /// These inputs and outputs.
    pub fn new(x: &[impl AsRef<str>], y: &[impl AsRef<str>]) -> Self {
        Self { x: trimmed(x), y: trimmed(y), ..Self::default() }
    }

    /// The same, with these series columns.
    #[must_use]
    pub fn by(self, series: &[impl AsRef<str>]) -> Self {
        Self { series: trimmed(series), ..self }
    }

    /// The names of the inputs, those of the sphere included.
    pub(crate) fn input_names(&self) -> Vec<String> {
        let x = trimmed(&self.x);
        let sphere = self.sphere.iter().flat_map(|both| trimmed(both));
        let time = (!self.time.is_empty()).then(|| trimmed(&self.time).join(" "));
        time.into_iter()
            .chain(sphere.filter(|name| !x.iter().any(|own| same_name(own, name))))
            .chain(x.clone())
            .collect()
    }

    /// Opens a table whose header has the `wanted` names, laid out as these columns say. `[x, y]` name those that a wide
    /// one gains, unless it has that x.
    pub(crate) fn open<'t>(
        &self,
        job: &mut Job,
        table: &'t dyn Tabular,
        wanted: &[&str],
        [x, y]: [&str; 2],
    ) -> Result<OpenTable<'t>> {
        // A wide table's own cells may well hold those names.
        let wanted =
            Vec::from_iter(wanted.iter().copied().filter(|name| !self.wide || ![x, y].contains(name)));
        let mut table = table.open_for(Wanted { names: &wanted, is_wide: self.wide }, job)?;
        if self.wide && !table.has_column(x) {
            table = table.widened(x, y)?;
        }
        let used: HashSet<String> = wanted.iter().chain(&[x, y]).map(|name| fold(name)).collect();
        let is_used = |column: &usize| used.contains(&fold(&table.header[*column]));
        table.units = table.find_units((0..table.header.len()).filter(is_used));
        Ok(table)
    }

    /// Opens a table for a first look. Whatever is odd or wrong with it is said when it is read.
    pub(crate) fn peek<'t>(&self, job: &Job, table: &'t dyn Tabular) -> Option<OpenTable<'t>> {
        self.peek_or_fail(job, table).ok()
    }

    pub(crate) fn peek_or_fail<'t>(&self, job: &Job, table: &'t dyn Tabular) -> Result<OpenTable<'t>> {
        let lists = [&self.series, &self.time, &self.x, &self.y];
        let runs = lists
            .into_iter()
            .flat_map(|names| (1..=names.len().min(4)).flat_map(|count| names.windows(count)));
        let wanted: Vec<String> =
            runs.map(<[String]>::concat).chain(self.sphere.iter().flatten().cloned()).collect();
        let gained = [self.x.first().map_or("x", String::as_str), self.y.first().map_or("y", String::as_str)];
        self.open(
            &mut Job::new(job.device()),
            table,
            &Vec::from_iter(wanted.iter().map(String::as_str)),
            gained,
        )
    }

    /// Another list of this table's columns, with the names that hold commas made whole.
    pub(crate) fn whole_names(&self, job: &Job, table: &dyn Tabular, pieces: &[String]) -> Vec<String> {
        (pieces.len() > 1)
            .then(|| self.peek(job, table))
            .flatten()
            .map_or(pieces.into(), |table| table.whole_names(pieces))
    }

    /// With what only the header tells: names that hold commas, a wide table's series and, for a model of `one_x`, a time
    /// that is split over the x columns.
    pub(crate) fn settled(&self, job: &mut Job, table: &dyn Tabular, one_x: bool) -> Result<Self> {
        let mut own = self.clone();
        if table.raster().is_some() && self.input_names().is_empty() {
            own.x = trimmed(&Raster::PLACE);
        }
        let has_list = [&self.series, &self.time, &self.x, &self.y].iter().any(|names| names.len() > 1);
        let Some(table) = (has_list || self.wide).then(|| self.peek(job, table)).flatten() else {
            return Ok(own);
        };
        for names in [&mut own.series, &mut own.time, &mut own.x, &mut own.y] {
            *names = table.whole_names(names);
        }
        if self.wide {
            require!(
                own.x.len() <= 1 && own.y.len() <= 1,
                Usage,
                "`wide` takes one name in `x`, for the header's cells, and one in `y`"
            );
            own.series
                .extend((own.series.is_empty() && table.header.len() > 2).then(|| table.header[0].clone()));
        }
        if let (true, [], Ok(x)) = (
            one_x && own.sphere.is_none(),
            &own.time[..],
            own.x.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>(),
        ) && x.len() > 1
            && parts::found(&table, &x).is_ok_and(|parts| parts.len() == x.len())
        {
            job.note(format_args!("taking {} as one time", listed(&own.x)));
            own.time = std::mem::take(&mut own.x);
        }
        Ok(own)
    }

    /// The model for these columns of `table`, and how to read tables for it. With `each_y`, a model of one output takes
    /// several y columns, each on its own.
    pub(crate) fn fit(
        &self,
        job: &mut Job,
        model: &Model,
        table: &dyn Tabular,
        each_y: bool,
    ) -> Result<(Model, Schema)> {
        let mut own = self.settled(job, table, model.config().x.len() == 1)?;
        if let Some(raster) = table.raster().filter(|_| own.y.is_empty()) {
            own.y.clone_from(&raster.bands);
        }
        let model = own.adapt(job, model, table)?;
        let schema = if each_y { own.schema_for_each_y(model.config()) } else { own.schema(model.config()) }?;
        Ok((model, schema))
    }

    /// Where the columns of the sphere stand among these inputs.
    pub(crate) fn sphere_among(&self, x: &[Column]) -> Option<[usize; 2]> {
        let place = |name: &String| x.iter().position(|own| same_name(&own.name, name)).unwrap_or_default();
        self.sphere.as_ref().map(|both| both.each_ref().map(place))
    }

    /// The model for these columns of `table`: one that takes any is set to as many as are named.
    pub(crate) fn adapt(&self, job: &Job, model: &Model, table: &dyn Tabular) -> Result<Model> {
        let (names, mut config) = (self.input_names(), model.config().clone());
        if !config.takes_any_columns() {
            require!(
                self.sphere.is_none()
                    || (config.sphere.is_some()
                        && self.sphere_among(&renamed("`x`", &names, &config.x)?) == config.sphere),
                Usage,
                "`sphere` needs `general`, or a model that was trained with it"
            );
            return Ok(model.clone());
        }
        if let Some(twice) =
            (1..names.len()).find(|&last| names[..last].iter().any(|name| same_name(name, &names[last])))
        {
            bail!(Usage, "`x` names {} twice", quoted(&names[twice]));
        }
        if !names.is_empty() {
            let x = categories::inputs(job, table, self)?;
            let same = config.sphere.filter(|_| x.len() == config.x.len());
            (config.sphere, config.x) = (self.sphere_among(&x).or(same), x);
        }
        if !self.y.is_empty() && self.y.len() != config.y.len() {
            config.y =
                trimmed(&self.y).into_iter().map(|name| Column { name, ..config.y[0].clone() }).collect();
        }
        model.for_table(config)
    }

    /// How to read tables for a trained model, which has been [adapted](Self::adapt).
    pub(crate) fn schema(&self, config: &Config) -> Result<Schema> {
        config.check_table_note()?;
        // A model that takes its scale from the context takes any kind of x.
        let bound = config.scaling != Scaling::Context || config.window.is_some();
        let mut x = renamed("`x`", &self.input_names(), &config.x)?;
        if !self.input_names().is_empty() {
            x[0].parts = trimmed(&self.time);
        }
        let y = renamed("`y`", &self.y, &config.y)?.into_iter().map(|column| {
            let kind = match column {
                _ if column.is_class() => YKind::Class(column.labels.iter().collect()),
                _ if column.log => YKind::Positive,
                _ => YKind::Number,
            };
            YColumn { name: column.name, kind }
        });
        Ok(Schema {
            series: if self.series.is_empty() { config.series.clone() } else { trimmed(&self.series) },
            x: x.iter().map(|column| XColumn::of(column, bound)).collect(),
            sphere: config.sphere,
            helpers: Vec::new(),
            ignored: Vec::new(),
            suspects: Default::default(),
            sets_suspects_aside: config.takes_any_columns(),
            y: y.collect(),
            names: Names::default(),
            trained: true,
            series_optional: self.series.is_empty(),
            options: Self { na: [&config.na[..], &self.na].concat(), ..self.clone() },
        })
    }

    fn schema_for_each_y(&self, config: &Config) -> Result<Schema> {
        if config.y.len() > 1 || self.y.len() < 2 {
            return self.schema(config);
        }
        let mut schema = Self { y: Vec::new(), ..self.clone() }.schema(config)?;
        let kind = schema.y.remove(0).kind;
        schema.y.extend(trimmed(&self.y).into_iter().map(|name| YColumn { name, kind: kind.clone() }));
        Ok(schema)
    }
}

pub fn trimmed(names: &[impl AsRef<str>]) -> Vec<String> {
    names.iter().map(|name| name.as_ref().trim().to_owned()).collect()
}

/// The columns under these names, if there are any. A category takes one name.
fn renamed(option: &str, names: &[String], columns: &[Column]) -> Result<Vec<Column>> {
    let groups: Vec<&[Column]> = columns.chunk_by(Column::same_category).collect();
    if names.is_empty() {
        return Ok(columns.into());
    }
    let (given, own) = (names.len(), groups.len());
    let listed = listed(groups.iter().map(|group| &group[0].name));
    require!(given == own, Usage, "{option} names {given} columns, but the model has {own}: {listed}");
    let rename = |(group, name): (&&[Column], &String)| {
        Vec::from_iter(group.iter().map(|column| Column { name: name.trim().into(), ..column.clone() }))
    };
    Ok(groups.iter().zip(names).flat_map(rename).collect())
}
