//! The flags that override a recipe.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use cnp_wgpu::{Aggregate, Config, Scaling, TrainOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "Training (the defaults follow the data)")]
pub struct Settings {
    /// Steps of training
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    steps: Option<u64>,
    /// Series in each step
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    batch: Option<u32>,
    /// Fixes the first weights and every draw [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The peak learning rate
    #[arg(long, value_name = "RATE")]
    rate: Option<f64>,
    /// The least and greatest number of context points to train with
    #[arg(long, value_name = "LO:HI", value_parser = context_sizes)]
    context: Option<[usize; 2]>,
    /// How the context is pooled: the paper's mean, or the local mean, which keeps detail
    #[arg(long, value_name = "KIND", value_parser = aggregates(), conflicts_with = "init")]
    pub aggregate: Option<Aggregate>,
    /// The width of each encoder layer, such as 128,128,128,128
    #[arg(long, value_name = "N,..", value_delimiter = ',', conflicts_with = "init")]
    encoder: Option<Vec<usize>>,
    /// The width of each decoder layer before the head, such as 128,128
    #[arg(long, value_name = "N,..", value_delimiter = ',', conflicts_with = "init")]
    decoder: Option<Vec<usize>>,
    /// Slots in each group of the local mean, a multiple of 16; more keep finer detail
    #[arg(long, value_name = "N", conflicts_with = "init")]
    slots: Option<usize>,
    /// The least standard deviation, as a share of the output's
    #[arg(long, value_name = "SHARE")]
    floor: Option<f64>,
    /// Do not centre y on the context's mean, so that contexts can grow and merge
    #[arg(long, conflicts_with = "init")]
    no_centring: bool,
    /// Fine-tune this model instead of starting afresh; it keeps its shape and, unless given, its columns
    #[arg(long, value_name = "MODEL")]
    pub init: Option<PathBuf>,
    /// Continue the same command from MODEL.checkpoint, after Ctrl-C or a crash
    #[arg(long)]
    pub resume: bool,
    /// Seconds from one checkpoint to the next
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    pub checkpoint_every: u64,
}

impl Settings {
    pub fn apply(&self, config: &mut Config, options: &mut TrainOptions) {
        fn set<T>(value: &mut T, flag: Option<T>) {
            if let Some(given) = flag {
                *value = given;
            }
        }
        set(&mut options.steps, self.steps);
        set(&mut options.batch, self.batch.map(|batch| batch as usize));
        set(&mut options.seed, self.seed);
        set(&mut options.rate, self.rate);
        set(&mut config.context_sizes, self.context.map(Some));
        set(&mut config.aggregate, self.aggregate);
        set(&mut config.encoder, self.encoder.clone());
        set(&mut config.decoder, self.decoder.clone());
        set(&mut config.slots, self.slots);
        set(&mut config.floor, self.floor);
        set(&mut config.scaling, self.no_centring.then_some(Scaling::Fixed));
    }
}

pub fn aggregates() -> impl TypedValueParser<Value = Aggregate> {
    PossibleValuesParser::new(["mean", "local"])
        .map(|name| if name == "mean" { Aggregate::Mean } else { Aggregate::Local })
}

pub fn context_sizes(text: &str) -> Result<[usize; 2], &'static str> {
    let sizes =
        text.split_once(':').and_then(|(low, high)| Some([low.parse::<u32>().ok()?, high.parse().ok()?]));
    let sizes =
        sizes.filter(|[low, high]| low <= high && *high > 0).map(|sizes| sizes.map(|size| size as usize));
    sizes.ok_or("expected two whole numbers in order, such as 1:20")
}
