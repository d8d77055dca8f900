//! `cnp train`: its flags, Ctrl-C, and the files that a run leaves.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use cnp_wgpu::images::Size;
use cnp_wgpu::{
    Aggregate, Checkpoint, Columns, Error, Event, Job, Length, Model, Protocol, Report, Scaling, Table,
    TrainSettings, Trained,
};

use super::columns::ColumnArgs;
use super::device::DeviceArg;
use super::format::TableOutput;
use super::messages::{Listener, has_failed, losses, note, warn};
use super::output::Files;
use super::plot::{self, Plot};
use super::values::{aggregates, context_sizes, protocols};
use super::{Interrupted, interrupt, model};

pub const EXAMPLES: &str = "\
Examples:
  cnp train days.csv --series date --x hour --y temp,wind --categorical wind -o weather.safetensors
  cnp train log.csv --x time --y north,south --window 1d --na -9999 -o log.safetensors
  cnp train --images photos --size 32x32 -o photos.safetensors
  cnp train --gp rbf -o rbf.safetensors";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct Args {
    /// A table of many series, or of one long record; - is standard input
    #[arg(value_name = "DATA.csv", group = "source")]
    data: Option<PathBuf>,
    /// Train on curves drawn from a Gaussian process instead
    #[arg(long, value_name = "NAME", group = "source", value_parser = protocols(), conflicts_with_all = TABLE_FLAGS, conflicts_with = "context")]
    gp: Option<Protocol>,
    /// Train on images instead: an IDX file, gzipped or not, or a folder of PNG or JPEG
    #[arg(long, value_name = "PATH", group = "source", conflicts_with_all = TABLE_FLAGS)]
    images: Option<PathBuf>,
    /// Stretch every image to this width and height, such as 32x32
    #[arg(long, value_name = "WxH", conflicts_with_all = ["data", "gp", "init"])]
    size: Option<Size>,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Cut each record into series of this length along the first x column, such as 1d, 6h or 100
    #[arg(long, value_name = "LENGTH")]
    window: Option<Length>,
    /// Outputs that are classes, not numbers
    #[arg(long, value_name = "COLS", value_delimiter = ',', conflicts_with = "init")]
    categorical: Vec<String>,
    /// Positive, skewed outputs, to model as logarithms
    #[arg(long, value_name = "COLS", value_delimiter = ',', conflicts_with = "init")]
    log: Vec<String>,
    /// Also write the losses over the run
    #[arg(long, value_name = "LOSSES.csv")]
    history: Option<PathBuf>,
    /// Also draw the losses over the run, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    columns: ColumnArgs,
    #[command(flatten)]
    settings: Settings,
}

/// The flags that apply only to a table, and so conflict with `--gp` and `--images`.
const TABLE_FLAGS: [&str; 15] = [
    "sphere",
    "sheet",
    "time",
    "wide",
    "no_stamps",
    "encoding",
    "series",
    "x",
    "y",
    "categorical",
    "log",
    "window",
    "na",
    "decimal",
    "dates",
];

#[derive(clap::Args)]
#[command(next_help_heading = "Training (the defaults follow the data)")]
struct Settings {
    /// Steps of training
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    steps: Option<u64>,
    /// Series in each step
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    batch: Option<u32>,
    /// The seed of the first weights and of every draw [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The peak learning rate
    #[arg(long, value_name = "RATE")]
    rate: Option<f64>,
    /// The least and greatest number of context points to train with
    #[arg(long, value_name = "LO:HI", value_parser = context_sizes)]
    context: Option<[usize; 2]>,
    /// How the context is pooled: the paper's mean, the local mean, which keeps detail, or kernels solved on each
    /// target's neighbours
    #[arg(long, value_name = "KIND", value_parser = aggregates(), conflicts_with = "init")]
    aggregate: Option<Aggregate>,
    /// The width of each encoder layer, such as 128,128,128,128
    #[arg(long, value_name = "N,..", value_delimiter = ',', conflicts_with = "init")]
    encoder: Option<Vec<usize>>,
    /// The width of each decoder layer before the head, such as 128,128
    #[arg(long, value_name = "N,..", value_delimiter = ',', conflicts_with = "init")]
    decoder: Option<Vec<usize>>,
    /// Slots in each group of the local mean, a multiple of 16; more keep finer detail
    #[arg(long, value_name = "N", conflicts_with = "init")]
    slots: Option<usize>,
    /// With --aggregate neighbours, the most that a target sees: 8 to 80
    #[arg(long, value_name = "N")]
    neighbours: Option<usize>,
    /// Predict a mixture of this many Gaussians, for skew, heavy tails or several modes [default: 1]
    #[arg(long, value_name = "K", conflicts_with = "init")]
    mixture: Option<usize>,
    /// The least standard deviation, as a share of the output's
    #[arg(long, value_name = "SHARE")]
    floor: Option<f64>,
    /// Do not centre y on the context's mean, so that contexts can grow and merge
    #[arg(long, conflicts_with = "init")]
    no_centring: bool,
    /// Fine-tune this model instead of starting afresh; it keeps its shape and, unless given, its columns
    #[arg(long, value_name = "MODEL")]
    init: Option<PathBuf>,
    /// Continue the same command from MODEL.checkpoint, after Ctrl-C or a crash
    #[arg(long)]
    resume: bool,
    /// Seconds from one checkpoint to the next
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    checkpoint_every: u64,
}

impl Args {
    /// Returns the library's settings for these flags, apart from those for checkpoints.
    fn settings(&self, init: Option<Model>) -> TrainSettings {
        let (mut settings, flags) = (TrainSettings::default(), &self.settings);
        (settings.columns, settings.window) = (self.columns.columns(), self.window);
        (settings.categorical, settings.log) = (self.categorical.clone(), self.log.clone());
        (settings.steps, settings.batch) = (flags.steps, flags.batch.map(|batch| batch as usize));
        (settings.seed, settings.rate, settings.context) = (flags.seed, flags.rate, flags.context);
        (settings.encoder, settings.decoder) = (flags.encoder.clone(), flags.decoder.clone());
        (settings.aggregate, settings.slots, settings.floor) = (flags.aggregate, flags.slots, flags.floor);
        (settings.neighbours, settings.mixture) = (flags.neighbours, flags.mixture);
        settings.scaling = flags.no_centring.then_some(Scaling::Fixed);
        settings.init = init;
        settings
    }

    /// Returns the full settings, loading the model of `--init` and the checkpoint to resume. `saved` is the checkpoint
    /// of an earlier run, if there is one.
    fn settings_with_files(&self, saved: Option<&Path>) -> Result<TrainSettings> {
        let flags = &self.settings;
        let mut settings = self.settings(flags.init.as_deref().map(model::load).transpose()?);
        settings.checkpoint_every = Some(Duration::from_secs(flags.checkpoint_every));
        if let Some(path) = saved.filter(|_| flags.resume) {
            settings.resume =
                Some(model::read(path, Checkpoint::from_bytes).with_context(|| cannot_resume(path))?);
        }
        Ok(settings)
    }

    /// Trains on the images, the generated curves or the table that the flags name.
    fn train(&self, job: &mut Job, settings: &TrainSettings) -> Result<Trained> {
        if let Some(path) = &self.images {
            let images = match &settings.init {
                Some(init) => job.read_images_for(init, path)?,
                None => job.read_images(path, self.size)?,
            };
            return Ok(job.train_on_images(&images, settings)?);
        }
        Ok(match self.gp {
            Some(protocol) => job.train_on_curves(protocol, settings)?,
            None => job.train(
                self.columns.open(self.data.as_deref().context("DATA.csv is missing")?)?.table(),
                settings,
            )?,
        })
    }
}

pub fn run(args: &Args) -> Result<()> {
    let mut files = Files::reading(args.data.iter().chain(&args.images));
    let output = files.output(Some(&args.output))?;
    // The model may replace the one that it starts from; nothing else may.
    files.also_reading(&args.settings.init);
    let history = args.history.as_deref().map(|path| TableOutput::new(Some(path), &mut files)).transpose()?;
    // There is no checkpoint where the model goes to a pipe or a device.
    let checkpoint = output.file().map(|_| {
        let mut name = args.output.as_os_str().to_owned();
        name.push(".checkpoint");
        files.output(Some(name.as_ref()))
    });
    let (checkpoint, plot) = (checkpoint.transpose()?, Plot::new(args.plot.as_deref(), &mut files)?);
    let saved = || checkpoint.as_ref()?.file().filter(|path| path.exists());
    let (settings, device) = (args.settings_with_files(saved())?, args.device.select()?);

    let (mut listener, mut warned) = (Listener::default(), false);
    let (mut began, mut seconds, mut last_line_at) = (Instant::now(), 0.0, 0.0);
    let between_lines = 6.0 * args.settings.checkpoint_every.min(5) as f64;
    let listen = |event: Event| {
        match event {
            Event::Started(_) => {
                on_start(saved(), args.settings.resume);
                began = Instant::now();
            }
            Event::Progress { task: "training", done, total, history, .. } => {
                seconds = began.elapsed().as_secs_f64();
                // Where standard error is not a terminal there is no bar, so a line is printed now and then.
                if seconds >= last_line_at + between_lines
                    && !history.is_empty()
                    && done < total
                    && !std::io::stderr().is_terminal()
                {
                    note(format_args!("step {done} of {total} after {seconds:.0} s: {}", losses(history)));
                    last_line_at = seconds;
                }
            }
            // Space may be freed before the end, so a full disk does not stop the run.
            Event::Checkpoint(run) => {
                if let Some(Err(error)) = checkpoint.as_ref().map(|file| file.refresh(&run.to_bytes()))
                    && !std::mem::replace(&mut warned, true)
                {
                    listener
                        .warn(format_args!("{error:#}; training goes on, and any earlier checkpoint stands"));
                }
            }
            _ => {}
        }
        listener.hear(event);
    };
    let trained = args.train(
        &mut Job::new(&device).on_event(listen).cancel_when(|| interrupt::is_asked() || has_failed()),
        &settings,
    );
    drop(listener);
    let trained = trained.map_err(|error| match (error.downcast_ref(), saved()) {
        (Some(Error::CannotResume(_)), Some(path)) => error.context(cannot_resume(path)),
        _ => error,
    })?;

    anyhow::ensure!(!has_failed(), "there was a warning");
    if let (Some(run), Some(file)) = (&trained.unfinished, &checkpoint) {
        file.refresh(&run.to_bytes()).unwrap_or_else(|error| warn(format_args!("{error:#}")));
    }
    // An unfinished model may replace only the one that an earlier stop of the same run left.
    let earlier = settings.resume.as_ref().map(|run| run.model().to_bytes());
    if let (Some(run), Some(path)) = (&trained.unfinished, output.file())
        && std::fs::read(path).is_ok_and(|bytes| Some(bytes) != earlier)
    {
        let (step, steps, name) = (run.step(), run.options().steps, args.output.display());
        bail!(Interrupted(format!(
            "interrupted at step {step} of {steps}: {name} stays as it was, and --resume continues"
        )));
    }
    output.write_bytes(&trained.model.to_bytes())?;
    if let Some(history) = history {
        history.write(None, &Columns::default(), |_| Ok(Some(history_table(&trained.history)?)))?;
    }
    if let Some(plot) = plot {
        plot.write(&plot::losses(&trained.history))?;
    }
    if let Some(run) = trained.unfinished {
        let (step, steps) = (run.step(), run.options().steps);
        bail!(Interrupted(format!(
            "interrupted at step {step} of {steps}: the best model so far is saved, and --resume continues"
        )));
    }
    if let Some(path) = saved() {
        std::fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    let steps = trained.history.last().map_or(0, |report| report.step);
    note(format_args!("trained for {steps} steps in {seconds:.1} s: {}", losses(&trained.history)));
    trained.scores.into_iter().for_each(note);
    Ok(())
}

/// Warns of a checkpoint that does not match `--resume`, and defers Ctrl-C. It is called once the data has been
/// checked: until then there is nothing to save, so Ctrl-C ends the program at once.
fn on_start(saved: Option<&Path>, resume: bool) {
    match (saved, resume) {
        (Some(path), false) => {
            warn(format_args!("{} will be replaced; --resume would continue it", path.display()))
        }
        (None, true) => warn("there is no checkpoint to resume, so training starts from the beginning"),
        _ => {}
    }
    interrupt::defer();
}

fn cannot_resume(path: &Path) -> String {
    format!("cannot resume {}", path.display())
}

/// Returns the losses of a run as a table with the columns `step`, `loss` and `validation`.
pub fn history_table(history: &[Report]) -> cnp_wgpu::Result<Table> {
    Table::new()
        .with_numbers("step", history.iter().map(|report| report.step as f64))?
        .with_numbers("loss", history.iter().map(|report| report.loss))?
        .with_numbers("validation", history.iter().map(|report| report.validation.unwrap_or(f64::NAN)))
}
