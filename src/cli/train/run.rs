//! One training run: where it starts, its progress bar, its checkpoints, Ctrl-C, and the files that it leaves.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use cnp_wgpu::{Checkpoint, Config, Device, Episode, Model, Report, Source, TrainOptions, Trainer};

use super::settings::Settings;
use super::{Args, DATA_NOTE};
use crate::cli::device::announce;
use crate::cli::messages::{note, printable, progress_bar, warn};
use crate::cli::output::Output;
use crate::cli::plot::{self, Plot};
use crate::cli::table::CsvWriter;
use crate::cli::{INTERRUPTED_STATUS, Interrupted, model};

/// Fine-tuning takes this share of the recipe's rate, so as not to undo what was learned.
const FINE_TUNING_RATE: f64 = 0.25;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub struct Run<'a> {
    settings: &'a Settings,
    pub device: Device,
    /// The model to fine-tune.
    pub init: Option<Model>,
    output: Output,
    history: Option<Output>,
    plot: Option<Plot>,
    /// None where the model goes to a pipe or a device.
    checkpoint: Option<Output>,
}

/// The settled configuration and options, which the source of series may depend on.
pub struct Start {
    pub model: Model,
    pub options: TrainOptions,
    resumed: Option<Checkpoint>,
}

impl<'a> Run<'a> {
    /// Checks all that can fail before the data is read.
    pub fn prepare(args: &'a Args) -> Result<Self> {
        let writable = |path: &Path| {
            args.data
                .iter()
                .chain(&args.images)
                .try_fold(Output::new(Some(path))?, |out, data| out.apart_from(data))
        };
        let output = writable(&args.output)?;
        let history =
            args.history.as_deref().map(|path| writable(path)?.apart_from(&args.output)).transpose()?;
        let checkpoint = output.file().map(|path| {
            let mut name = path.as_os_str().to_owned();
            name.push(".checkpoint");
            writable(name.as_ref())
        });
        Ok(Self {
            settings: &args.settings,
            plot: Plot::new(
                args.plot.as_deref(),
                &[Some(&args.output), args.history.as_deref(), args.data.as_deref()],
            )?,
            checkpoint: checkpoint.transpose()?,
            init: args.settings.init.as_deref().map(model::load).transpose()?,
            device: args.device.select()?,
            output,
            history,
        })
    }

    /// Applies the flags to a recipe. `data` describes the training data well enough to tell it from other data.
    pub fn start(&self, mut config: Config, mut options: TrainOptions, data: String) -> Result<Start> {
        config.notes.insert(DATA_NOTE.into(), data);
        if let Some(init) = &self.init {
            config = fine_tuned(init.config(), config)?;
            options.rate *= FINE_TUNING_RATE;
        }
        match (self.saved_checkpoint(), self.settings.resume) {
            (Some(path), true) => {
                return self
                    .resumed(path, &config)
                    .with_context(|| format!("cannot resume {}", path.display()));
            }
            (Some(path), false) => {
                warn(format_args!("{} will be replaced; --resume would continue it", path.display()))
            }
            (None, true) => warn("there is no checkpoint to resume, so training starts from the beginning"),
            (None, false) => {}
        }
        self.settings.apply(&mut config, &mut options);
        let model = match &self.init {
            Some(init) => init.with_config(config)?,
            None => Model::new(config, options.seed)?,
        };
        Ok(Start { model, options, resumed: None })
    }

    fn saved_checkpoint(&self) -> Option<&Path> {
        self.checkpoint.as_ref()?.file().filter(|path| path.exists())
    }

    /// The checkpoint's own settings hold, whatever the defaults are by now; a flag may only repeat them.
    fn resumed(&self, path: &Path, wanted: &Config) -> Result<Start> {
        let checkpoint = model::read(path, Checkpoint::from_bytes)?;
        let (model, options) = (checkpoint.model().clone(), checkpoint.options().clone());
        let data = model.config().notes.get(DATA_NOTE);
        let kinds = |config: &Config| config.y.iter().map(|y| (y.log, y.labels.clone())).collect::<Vec<_>>();
        ensure!(
            data == wanted.notes.get(DATA_NOTE) && kinds(model.config()) == kinds(wanted),
            "it was trained on other data or columns ({}); repeat that command, or leave out --resume",
            printable(data.map_or("unknown", String::as_str))
        );
        let mut flagged = (model.config().clone(), options.clone());
        self.settings.apply(&mut flagged.0, &mut flagged.1);
        ensure!(
            (&flagged.0, &flagged.1) == (model.config(), &options),
            "it was started with other flags; repeat that command, or leave out --resume"
        );
        Ok(Start { model, options, resumed: Some(checkpoint) })
    }

    /// Trains, and writes the model: the weights that do best on `validation`, or with none the last.
    pub fn fit(&self, start: Start, source: &dyn Source, validation: &[Episode]) -> Result<Model> {
        let trainer = match start.resumed {
            Some(checkpoint) => Trainer::resume(&self.device, checkpoint, source)?,
            None => Trainer::new(&self.device, &start.model, source, start.options)?,
        };
        let mut trainer = trainer.validate_on(validation)?;
        ctrlc::set_handler(|| {
            // A second Ctrl-C does not wait.
            if INTERRUPTED.swap(true, Ordering::Relaxed) {
                std::process::exit(INTERRUPTED_STATUS.into());
            }
        })?;
        announce(&self.device);
        if trainer.step() > 0 {
            note(format_args!("resuming at step {}", trainer.step()));
        }
        let began = Instant::now();
        let finished = self.advance(&mut trainer)?;

        let last = trainer.checkpoint()?;
        if !finished && let Some(checkpoint) = &self.checkpoint {
            checkpoint.write_bytes(&last.to_bytes()).unwrap_or_else(|error| warn(format_args!("{error:#}")));
        }
        self.output.write_bytes(&last.model().to_bytes())?;
        if let Some(history) = &self.history {
            history.write(|out| Ok(write_history(CsvWriter::new(out), trainer.history())?))?;
        }
        if let Some(plot) = &self.plot {
            plot.write(&plot::losses(trainer.history()))?;
        }
        if !finished {
            let (step, steps) = (trainer.step(), trainer.options().steps);
            bail!(Interrupted(format!(
                "interrupted at step {step} of {steps}: the best model so far is saved, and --resume continues"
            )));
        }
        if let Some(path) = self.saved_checkpoint() {
            std::fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        let (steps, seconds) = (trainer.step(), began.elapsed().as_secs_f64());
        note(format_args!("trained for {steps} steps in {seconds:.1} s: {}", losses(trainer.history())));
        Ok(last.model().clone())
    }

    /// Runs to the end or to Ctrl-C, and says whether it was the end.
    fn advance(&self, trainer: &mut Trainer) -> Result<bool> {
        let bar = progress_bar(trainer.options().steps).with_position(trainer.step());
        bar.reset_eta();
        let (mut saved, mut warned) = (Instant::now(), false);
        while trainer.advance()? {
            bar.set_position(trainer.step());
            bar.set_message(losses(trainer.history()));
            if INTERRUPTED.load(Ordering::Relaxed) {
                return Ok(false);
            }
            let due = saved.elapsed() >= Duration::from_secs(self.settings.checkpoint_every);
            let Some(checkpoint) = self.checkpoint.as_ref().filter(|_| due) else { continue };
            // Space may be freed before the end, so a full disk does not stop the run.
            if let Err(error) = checkpoint.write_bytes(&trainer.checkpoint()?.to_bytes())
                && !std::mem::replace(&mut warned, true)
            {
                bar.suspend(|| {
                    warn(format_args!("{error:#}; training goes on, and any earlier checkpoint stands"))
                });
            }
            saved = Instant::now();
        }
        Ok(true)
    }
}

/// The network of `init` on the columns of `fresh`. A column keeps its scaling unless the new data does not fit it.
fn fine_tuned(init: &Config, fresh: Config) -> Result<Config> {
    let mut config = init.clone();
    let (x, y) = (init.x.len(), init.y.len());
    ensure!(
        (x, y) == (fresh.x.len(), fresh.y.len()),
        "the model of --init has {x} x and {y} y columns, unlike this data"
    );
    for (old, new) in config.x.iter_mut().chain(&mut config.y).zip(fresh.x.into_iter().chain(fresh.y)) {
        let fits = (new.centre - old.centre).abs() < 5.0 * old.spread
            && (0.1..10.0).contains(&(new.spread / old.spread));
        if fits {
            old.range = old.range.zip(new.range).map(|(a, b)| [a[0].min(b[0]), a[1].max(b[1])]).or(new.range);
            old.name = new.name;
        } else {
            *old = new;
        }
    }
    (config.context_sizes, config.notes) = (fresh.context_sizes, fresh.notes);
    Ok(config)
}

fn losses(history: &[Report]) -> String {
    let best = history.iter().filter_map(|report| report.validation).reduce(f64::min);
    let best = best.map(|best| format!(", best validation {best:.3}")).unwrap_or_default();
    history.last().map(|report| format!("loss {:.3}{best}", report.loss)).unwrap_or_default()
}

fn write_history(mut csv: CsvWriter, history: &[Report]) -> std::io::Result<()> {
    csv.texts(["step", "loss", "validation"])?;
    csv.end_row()?;
    for report in history {
        let values = [report.step as f64, report.loss, report.validation.unwrap_or(f64::NAN)];
        values.into_iter().try_for_each(|value| csv.number(value))?;
        csv.end_row()?;
    }
    csv.finish()
}
