//! Small generated tables, and small models trained on them once for all tests.

use std::fmt::Write;
use std::sync::OnceLock;

use crate::support::Folder;

/// A network that trains in a moment.
pub const TINY: &str = "--encoder 16,16 --decoder 16 --batch 8 --device cpu";

/// The level of a site at an hour: a wave that each site shifts up by its own amount.
pub fn level(site: usize, hour: f64) -> f64 {
    10.0 + (site * 7 % 10) as f64 + 2.0 * (hour / 2.0).sin()
}

/// 40 series of 12 rows: `site`, `hour`, `level`, a skewed `flow` with gaps, and the class `tide`.
pub fn sites() -> String {
    let mut table = "site,hour,level,flow,tide\n".to_owned();
    for (site, hour) in (0..40).flat_map(|site| (0..12).map(move |hour| (site, hour))) {
        let level = level(site, hour.into());
        let flow = if hour % 5 == 4 { String::new() } else { format!("{:.2}", (level / 3.0).exp()) };
        writeln!(table, "s{site},{hour},{level:.2},{flow},{}", if hour < 6 { "rising" } else { "falling" })
            .unwrap();
    }
    table
}

/// A folder with `sites.csv`, and `model`, which predicts its `level` from `hour`.
pub fn with_model() -> Folder {
    static MODEL: OnceLock<Vec<u8>> = OnceLock::new();
    trained(&MODEL, "sites.csv", sites(), "--series site --x hour --y level --steps 400 --rate 0.01")
}

/// The reading of a logger `hours` after the start of March 2024: a daily wave on a drifting level.
pub fn reading(hours: usize) -> f64 {
    let days = hours as f64 / 24.0;
    20.0 + 3.0 * (std::f64::consts::TAU * days).sin() + 5.0 * (0.9 * days).sin()
}

pub fn timestamp(hours: usize) -> String {
    format!("2024-03-{:02} {:02}:00", 1 + hours / 24, hours % 24)
}

/// `time` and `temp` at these hours.
pub fn log(hours: impl Iterator<Item = usize>) -> String {
    hours.fold("time,temp\n".to_owned(), |log, hour| {
        log + &format!("{},{:.2}\n", timestamp(hour), reading(hour))
    })
}

/// A folder with a month's `log.csv`, and `model`, trained on its days.
pub fn with_log_model() -> Folder {
    static MODEL: OnceLock<Vec<u8>> = OnceLock::new();
    trained(
        &MODEL,
        "log.csv",
        log(0..31 * 24),
        "--x time --y temp --window 1d --na -9999 --steps 500 --rate 0.01",
    )
}

fn trained(model: &OnceLock<Vec<u8>>, name: &str, table: String, flags: &str) -> Folder {
    let folder = Folder::new();
    folder.write(name, table);
    let bytes = model.get_or_init(|| {
        folder.run(&format!("train {name} {flags} {TINY} -o model")).succeeds();
        folder.bytes("model")
    });
    folder.write("model", bytes);
    folder
}

/// A folder with `sites.csv`, and `model`, which predicts the logarithm of its `flow` and the class `tide`.
pub fn with_mixed_model() -> Folder {
    static MODEL: OnceLock<Vec<u8>> = OnceLock::new();
    let flags = "--series site --x hour --y flow,tide --log flow --categorical tide --steps 300 --rate 0.01";
    trained(&MODEL, "sites.csv", sites(), flags)
}

/// A folder with `sites.csv`, and `model`, which predicts its `flow` and `tide` from two x columns.
pub fn with_map_model() -> Folder {
    static MODEL: OnceLock<Vec<u8>> = OnceLock::new();
    trained(
        &MODEL,
        "sites.csv",
        sites(),
        "--series site --x hour,level --y flow --categorical tide --steps 20",
    )
}
