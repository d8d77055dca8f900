//! Describes what cross-validation hid.

use serde_json::{Value, json};

use super::folds::{Folds, Hiding};
use crate::score::provenance::DistanceUnit;
use crate::statistics::quantile;
use crate::text::listed;

/// If the mean distances of the hidden values and of a map differ by a greater factor, the report says what that
/// implies.
const LIKE_DISTANCES: f64 = 1.5;

/// Returns the words for the head of the report, and the JSON. `groups` are the columns that the option `groups` names.
pub fn describe(folds: &Folds, groups: &[String], unit: DistanceUnit) -> (String, Value) {
    let side = quantile(folds.sides.clone(), 0.5);
    let describe = |hiding: &Hiding| match hiding {
        Hiding::Gaps => "parts shaped like the data's own gaps".into(),
        Hiding::Groups => format!("whole groups of {}", listed(groups)),
        Hiding::Blocks => format!("blocks {} wide, to match a grid over the data", unit.show(side)),
        Hiding::ThinnedBlocks => format!(
            "all but a few readings in blocks {} wide, to match a grid over the data",
            unit.show(side)
        ),
        Hiding::Places => "all the readings at a tenth of the places at a time".into(),
        Hiding::Tenths => "a random tenth at a time".into(),
    };
    let how = Vec::from_iter(folds.hidings.keys().map(describe)).join(", or ");
    let mut subject = format!("{} series, hiding {how}", folds.series);
    let mut hidden = json!({ "kinds": folds.hidings });
    if !side.is_nan() {
        hidden["block_side"] = json!(side);
    }
    if !folds.distances.is_empty() {
        let mean = |of: usize| {
            folds.distances.iter().map(|both| both[of]).sum::<f64>() / folds.distances.len() as f64
        };
        (hidden["mean_distance"], hidden["grid_mean_distance"]) = (json!(mean(0)), json!(mean(1)));
        subject += &compare_distances(mean(0), mean(1), unit);
    }
    (subject, hidden)
}

/// Returns a line on how well the hidden values stand for a grid's places, given their mean distances to a reading.
fn compare_distances(hidden: f64, grid: f64, unit: DistanceUnit) -> String {
    let verdict = match hidden / grid {
        ratio if ratio > LIKE_DISTANCES => ", so a grid's error is probably smaller",
        ratio if ratio < LIKE_DISTANCES.recip() => ", so a grid's error is probably larger",
        _ => "",
    };
    let [hidden, grid] = [hidden, grid].map(|distance| unit.show(distance));
    format!(
        "\nthe nearest reading is on average {hidden} from a hidden value and {grid} from a place of a grid{verdict}"
    )
}
