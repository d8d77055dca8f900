//! The verb `train`. Each kind of data proposes a recipe, and a [`Run`] applies the settings to it and trains.

mod settings;
mod table;

use std::time::Instant;

pub use self::settings::TrainSettings;
use crate::error::require;
use crate::model::DATA_NOTE;
use crate::model::config::check_context_sizes;
use crate::text::printable;
use crate::train::recipe;
use crate::{
    Aggregate, Checkpoint, Config, Episode, Error, Event, Job, Model, Protocol, Report, Result, Scores,
    Source, Tabular, TrainOptions, Trainer, WarningKind, score,
};

/// Fine-tuning takes this share of the recipe's learning rate, so as not to undo what was learned.
const FINE_TUNING_RATE: f64 = 0.25;
/// In fine-tuning, a column keeps its scaling only if the new data's centre is within this many of the old spreads.
const MAX_CENTRE_SHIFT: f64 = 5.0;
/// It also needs the ratio of the new spread to the old to lie in this range.
const SPREAD_RATIOS: std::ops::Range<f64> = 0.1..10.0;

/// The outcome of training.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Trained {
    /// The model with the weights that did best on the held-out series, or with the last weights if none were held out.
    pub model: Model,
    /// The losses over the run.
    pub history: Vec<Report>,
    /// The scores of the model and of baselines on the held-out series, which also chose the weights. It is `None` if
    /// no series were held out, or if the job was cancelled.
    pub scores: Option<Scores>,
    /// The checkpoint to [resume](TrainSettings::resume) from, if the run was cancelled. The model is then the best so
    /// far.
    pub unfinished: Option<Checkpoint>,
}

impl Job<'_> {
    /// Learns from a table of many series or, with a [window](TrainSettings::window), from long records. The same
    /// settings on the same device give the same model, whatever the order of the rows.
    pub fn train(&mut self, data: &dyn Tabular, settings: &TrainSettings) -> Result<Trained> {
        table::train(self, data, settings)
    }

    /// Learns from generated curves.
    pub fn train_on_curves(&mut self, protocol: Protocol, settings: &TrainSettings) -> Result<Trained> {
        settings.refuse_columns()?;
        require!(settings.context.is_none(), Usage, "a protocol draws its own contexts: leave out `context`");
        require!(
            protocol != Protocol::Fields
                || settings.aggregate.is_none_or(|aggregate| aggregate == Aggregate::Neighbours),
            Usage,
            "`gp=fields` needs `aggregate=neighbours`"
        );
        let (config, options) = recipe::for_gp(protocol, settings.aggregate);
        let mut trained = Run::new(settings, config, options, format!("--gp {}", protocol.name()))?.fit(
            self,
            &protocol,
            &[],
        )?;
        if protocol == Protocol::Fields {
            trained.model = trained.model.with_columns(&["x"], &["y"])?;
        }
        Ok(trained)
    }
}

impl TrainSettings {
    /// Fails if a setting that applies only to tables is given.
    pub(crate) fn refuse_columns(&self) -> Result<()> {
        let unset = self.columns == Default::default()
            && self.window.is_none()
            && self.categorical.is_empty()
            && self.log.is_empty();
        require!(unset, Usage, "columns, `window`, `categorical` and `log` are for training on a table");
        Ok(())
    }
}

/// A training run whose configuration and options are final, so that the source of series can be built from them.
pub struct Run<'a> {
    settings: &'a TrainSettings,
    pub model: Model,
    pub options: TrainOptions,
}

impl<'a> Run<'a> {
    /// Applies the settings to a recipe. `data` describes the training data well enough to tell it from other data.
    pub fn new(
        settings: &'a TrainSettings,
        mut config: Config,
        mut options: TrainOptions,
        data: String,
    ) -> Result<Self> {
        settings.context.map_or(Ok(()), check_context_sizes)?;
        config.notes.insert(DATA_NOTE.into(), data);
        if let Some(init) = &settings.init {
            config = fine_tuned(init.config(), config)?;
            options.rate *= FINE_TUNING_RATE;
        }
        if let Some(checkpoint) = &settings.resume {
            return Self::resumed(settings, checkpoint, &config);
        }
        settings.apply(&mut config, &mut options);
        let has_neighbours = config.aggregate == Aggregate::Neighbours;
        require!(
            has_neighbours || settings.neighbours.is_none(),
            Usage,
            "`neighbours` goes with `aggregate=neighbours`"
        );
        require!(
            !has_neighbours || (settings.encoder.is_none() && settings.slots.is_none()),
            Usage,
            "a model of neighbours has no encoder and no slots"
        );
        let model = match &settings.init {
            Some(init) => init.with_config(config)?,
            None => Model::new(config, options.seed)?,
        };
        Ok(Self { settings, model, options })
    }

    /// Returns the run that continues a checkpoint. The checkpoint's settings hold even if the defaults have changed,
    /// and any settings that are given must agree with them.
    fn resumed(settings: &'a TrainSettings, checkpoint: &Checkpoint, wanted: &Config) -> Result<Self> {
        let (model, options) = (checkpoint.model().clone(), checkpoint.options().clone());
        let data = model.config().notes.get(DATA_NOTE);
        let kinds = |config: &Config| config.y.iter().map(|y| (y.log, y.labels.clone())).collect::<Vec<_>>();
        require!(
            data == wanted.notes.get(DATA_NOTE) && kinds(model.config()) == kinds(wanted),
            CannotResume,
            "it was trained on other data or columns ({}); give the same again, or leave out `resume`",
            printable(data.map_or("unknown", String::as_str))
        );
        let (mut given_config, mut given_options) = (model.config().clone(), options.clone());
        settings.apply(&mut given_config, &mut given_options);
        require!(
            (&given_config, &given_options) == (model.config(), &options),
            CannotResume,
            "it was started with other options; give the same again, or leave out `resume`"
        );
        Ok(Self { settings, model, options })
    }

    /// Estimates the number of operations in the whole run from a few series.
    fn operations(&self, source: &dyn Source) -> f64 {
        const DRAWS: u64 = 8;
        let (config, mut random) = (self.model.config(), crate::Random::new(0, 0));
        let [context, target, _] = crate::plan::Plan::new(config).operations_per_row(true);
        let series = |_| {
            let episode = source.draw(&mut random);
            (episode.context().x.len() * context + episode.targets().x.len() * target) as f64
                / config.x.len() as f64
        };
        (0..DRAWS).map(series).sum::<f64>() / DRAWS as f64
            * self.options.batch as f64
            * self.options.steps as f64
    }

    /// Trains to the end, or until the job is cancelled.
    pub fn fit(self, job: &mut Job, source: &dyn Source, validation: &[Episode]) -> Result<Trained> {
        job.choose_device(&self.model, self.operations(source));
        let trainer = match &self.settings.resume {
            Some(checkpoint) => Trainer::resume(job.device(), checkpoint.clone(), source)?,
            None => Trainer::new(job.device(), &self.model, source, self.options)?,
        };
        let mut trainer = trainer.validate_on(validation)?;
        job.announce();
        if trainer.step() > 0 {
            job.note(format_args!("resuming at step {}", trainer.step()));
        }
        let mut due = self.settings.checkpoint_every.map(|every| (every, Instant::now()));
        let finished = loop {
            let remains = trainer.advance()?;
            let (done, total, history) = (trainer.step(), trainer.options().steps, trainer.history());
            job.emit(Event::Progress { task: "training", done, total, history });
            if !remains || job.check_cancelled().is_err() {
                break !remains;
            }
            if let Some((every, saved)) = &mut due
                && saved.elapsed() >= *every
            {
                job.emit(Event::Checkpoint(&trainer.checkpoint()?));
                *saved = Instant::now();
            }
        };
        let last = trainer.checkpoint()?;
        Ok(Trained {
            model: last.model().clone(),
            history: trainer.history().to_vec(),
            scores: None,
            unfinished: (!finished).then_some(last),
        })
    }
}

impl Trained {
    /// Adds the scores from [`score::summarise`]. A failure to score is only a warning, so that the trained model is
    /// not lost.
    pub(crate) fn scored(
        mut self,
        job: &mut Job,
        training: &dyn Source,
        validation: &[Episode],
        held_out: usize,
    ) -> Self {
        if self.unfinished.is_none() {
            match score::summarise(job, &self.model, training, validation, held_out) {
                Ok(scores) => self.scores = scores,
                Err(Error::Cancelled) => {}
                Err(error) => {
                    job.warn(WarningKind::Result, format_args!("the new model cannot be scored: {error}"))
                }
            }
        }
        self
    }
}

/// Returns the configuration for the network of `init` on the columns of `fresh`. A column keeps its scaling unless the
/// new data does not fit it.
fn fine_tuned(init: &Config, fresh: Config) -> Result<Config> {
    let mut config = init.clone();
    if init.takes_any_columns() {
        (config.x, config.y, config.sphere) = (fresh.x.clone(), fresh.y.clone(), fresh.sphere);
    }
    let (x, y) = (config.x.len(), config.y.len());
    require!(
        (x, y) == (fresh.x.len(), fresh.y.len()),
        Input,
        "the model of `init` has {x} x and {y} y columns, unlike this data"
    );
    for (old, new) in config.x.iter_mut().chain(&mut config.y).zip(fresh.x.into_iter().chain(fresh.y)) {
        let fits = (new.centre - old.centre).abs() < MAX_CENTRE_SHIFT * old.spread
            && SPREAD_RATIOS.contains(&(new.spread / old.spread));
        if fits {
            old.range = old.range.zip(new.range).map(|(a, b)| [a[0].min(b[0]), a[1].max(b[1])]).or(new.range);
            (old.name, old.axis, old.parts) = (new.name, new.axis, new.parts);
        } else {
            *old = new;
        }
    }
    (config.context_sizes, config.notes) = (fresh.context_sizes, fresh.notes);
    (config.series, config.window, config.na) = (fresh.series, fresh.window, fresh.na);
    Ok(config)
}
