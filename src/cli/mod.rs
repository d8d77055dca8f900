//! Arguments, dispatch and exit status. Results go to standard output, all else to standard error.
//!
//! The Python package calls `main` for its `cnp` command. It also uses the public modules, which write files and
//! plots.

mod bench;
mod columns;
mod complete;
pub mod device;
mod eval;
mod fill;
mod format;
mod hints;
mod interrupt;
mod memory;
mod messages;
pub mod model;
pub mod output;
pub mod plot;
mod predict;
mod replace;
mod sample;
mod selftest;
mod setup;
mod suggest;
mod total;
mod train;
pub mod values;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::{CommandFactory, Parser, Subcommand};
use cnp_wgpu::Error;
pub use memory::Allocator;
pub use train::history_table;

const EXAMPLES: &str = "\
Examples:
  Fill the gaps of a log, and forecast it, with nothing to train:
    cnp fill log.csv -o filled.csv
    cnp predict general log.csv --x time --y level --horizon 2d
  Learn from many series, then predict new ones from a few points each:
    cnp train days.csv --series date --x hour --y temp -o temp.safetensors
    cnp predict temp.safetensors today.csv --grid 0:23:24";

/// Predict a series from a few of its points, with a band, by a Conditional Neural Process.
#[derive(Parser)]
#[command(name = "cnp", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print only results, warnings and errors
    #[arg(short, long, global = true, display_order = 900)]
    quiet: bool,
    /// Fail at the first warning, and write no result
    #[arg(long, global = true, display_order = 901)]
    strict: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Write a log with its gaps filled, with nothing to train
    #[command(after_help = fill::EXAMPLES)]
    Fill(Box<fill::Args>),
    /// Learn from a table of many series, from one long record, or from images
    #[command(after_help = train::EXAMPLES)]
    Train(Box<train::Args>),
    /// Predict a mean and a standard deviation from the points observed so far
    #[command(after_help = predict::EXAMPLES)]
    Predict(Box<predict::Args>),
    /// Add up readings and fills, a forecast or a map, with a standard deviation
    #[command(after_help = total::EXAMPLES)]
    Total(Box<total::Args>),
    /// Score a model on new series, beside simple baselines
    #[command(after_help = eval::EXAMPLES)]
    Eval(Box<eval::Args>),
    /// Draw whole plausible curves through the points observed so far
    #[command(after_help = sample::EXAMPLES)]
    Sample(Box<sample::Args>),
    /// Say where to measure next
    #[command(after_help = suggest::EXAMPLES)]
    Suggest(Box<suggest::Args>),
    /// Complete an image from some of its pixels
    #[command(after_help = complete::EXAMPLES)]
    Complete(Box<complete::Args>),
    /// Describe a model: its columns, its sizes and what it was trained on
    #[command(after_help = "Example:\n  cnp info curves")]
    Info {
        /// A model file, or the name of a built-in model
        model: PathBuf,
    },
    /// List the devices that --device takes
    Devices,
    /// Check every kernel against the reference on one device, and print a report
    #[command(after_help = "Example:\n  cnp selftest --device gpu")]
    Selftest(device::DeviceArg),
    /// Time training and prediction on this machine's devices
    #[command(after_help = bench::EXAMPLES)]
    Bench(bench::Args),
    /// Find the fastest tiles for this GPU, and keep them for later runs
    #[command(after_help = "Example:\n  cnp tune")]
    Tune(bench::tune::Args),
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  cnp completions bash > ~/.local/share/bash-completion/completions/cnp"
    )]
    Completions { shell: clap_complete::Shell },
}

impl Command {
    fn run(self) -> Result<()> {
        match self {
            Self::Fill(args) => fill::run(&args),
            Self::Train(args) => train::run(&args),
            Self::Predict(args) => predict::run(&args),
            Self::Total(args) => total::run(&args),
            Self::Eval(args) => eval::run(&args),
            Self::Sample(args) => sample::run(&args),
            Self::Suggest(args) => suggest::run(&args),
            Self::Complete(args) => complete::run(&args),
            Self::Info { model } => output::print(model::load(&model)?),
            Self::Devices => device::list(),
            Self::Selftest(device) => selftest::run(&device),
            Self::Bench(args) => bench::run(&args),
            Self::Tune(args) => bench::tune::run(&args),
            Self::Completions { shell } => completions(shell),
        }
    }
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    // The generator panics if its writer fails, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "cnp", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

/// Returns the error for wrong usage that shows only after parsing, such as flags that contradict each other. Its exit
/// status is 2.
fn usage(message: impl Into<String>) -> Error {
    Error::Usage(message.into())
}

/// The error of a command that Ctrl-C stopped, after it saved what it could.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Interrupted(String);

/// What a shell reports for any command that Ctrl-C ends.
const INTERRUPTED_STATUS: u8 = 130;

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        matches!(cause.downcast_ref(), Some(Error::Io { kind: ErrorKind::BrokenPipe, .. }))
            || cause
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    })
}

/// Runs the `cnp` command with these arguments, and returns its exit status.
///
/// # Safety
///
/// It sets an environment variable, so no other thread may have started.
pub unsafe fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    // SAFETY: the caller promises that no other thread has started.
    unsafe { device::quieten_mesa() };
    let cli = Cli::parse_from(arguments);
    messages::configure(cli.quiet, cli.strict);
    interrupt::listen();
    // Where the system allows no more threads, rayon would panic at its first use.
    let threads = rayon::ThreadPoolBuilder::new()
        .build_global()
        .map_err(|error| anyhow!("cannot start threads: {error}"));
    match threads.and_then(|()| cli.command.run()) {
        _ if messages::has_failed() => {
            messages::error("--strict makes that warning a failure");
            1
        }
        Ok(()) => 0,
        // The reader, such as `head`, has all it wants.
        Err(error) if is_closed_pipe(&error) => 0,
        Err(error) if error.is::<Interrupted>() => {
            messages::warn(error);
            INTERRUPTED_STATUS
        }
        Err(error) => {
            messages::error(format_args!("{error:#}"));
            if matches!(error.downcast_ref(), Some(Error::Usage(_))) { 2 } else { 1 }
        }
    }
}
