//! The flags that say what is known of the data.

use cnp_wgpu::{Hints, Length};

#[derive(clap::Args)]
#[command(next_help_heading = "What you know of the data (all but --bounds need `general`)")]
pub struct HintArgs {
    /// The lengths of the cycles, such as 1d,1w or 24; `none` switches cycles and trends off [default: found]
    #[arg(long, value_name = "LENGTH,..", value_parser = periods)]
    period: Option<Periods>,
    /// Columns that are known at the targets too, and may help to predict the outputs
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    helpers: Vec<String>,
    /// Positive, skewed outputs, to model as logarithms
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    log: Vec<String>,
    /// An output's least and greatest value, such as rain=0: or rh=0:100; may be repeated
    #[arg(long, value_name = "COL=LO:HI", value_parser = bounds)]
    bounds: Vec<(String, [f64; 2])>,
    /// An output that is an angle, with its full turn, such as wind=360; may be repeated
    #[arg(long, value_name = "COL=TURN", value_parser = angle)]
    angle: Vec<(String, f64)>,
    /// Outputs that hold classes
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    categorical: Vec<String>,
}

#[derive(Clone)]
struct Periods(Vec<Length>);

impl HintArgs {
    /// Returns these flags as the library's hints.
    pub fn hints(&self) -> Hints {
        let mut hints = Hints::default().helpers(&self.helpers).log(&self.log).categorical(&self.categorical);
        hints.periods = self.period.clone().map(|Periods(lengths)| lengths);
        (hints.bounds, hints.angles) = (self.bounds.clone(), self.angle.clone());
        hints
    }
}

fn periods(text: &str) -> cnp_wgpu::Result<Periods> {
    let lengths = text.split(',').filter(|_| !matches!(text, "none" | "off"));
    lengths.map(|length| length.trim().parse()).collect::<Result<_, _>>().map(Periods)
}

fn bounds(text: &str) -> Result<(String, [f64; 2]), &'static str> {
    let end =
        |text: &str, open: f64| if text.trim().is_empty() { Some(open) } else { text.trim().parse().ok() };
    let parsed = text.rsplit_once('=').and_then(|(name, range)| {
        let (low, high) = range.split_once(':')?;
        Some((name.into(), [end(low, f64::NEG_INFINITY)?, end(high, f64::INFINITY)?]))
    });
    parsed.ok_or("expected COLUMN=LO:HI, such as rh=0:100; an end that is left out is open")
}

fn angle(text: &str) -> Result<(String, f64), &'static str> {
    let parsed =
        text.rsplit_once('=').and_then(|(name, turn)| Some((name.into(), turn.trim().parse().ok()?)));
    parsed.ok_or("expected COLUMN=TURN, such as wind=360")
}
