//! The generated fields and records that the `general` model is trained on.
//!
//! They have every roughness and up to two scales, and may be warped, stepped, noisy or counted. They are observed on
//! grids, at random, in clusters, along lines and in replicates. Targets lie among the points, in holes, ahead and far
//! outside. Units do not matter, since that model scales by its context.
//!
//! A field of fewer dimensions than [`COLUMNS`] leaves the other columns at zero.

mod events;
mod matern;
mod places;
mod values;

use events::eventful;
use places::{even_record, lines, replicates, sites};
use values::{counts, values};

use crate::{Episode, Random};

/// The number of x columns of every episode.
pub const COLUMNS: usize = 4;
const TARGETS: usize = 24;

/// Returns one random field or record, split into context and targets.
pub fn draw(random: &mut Random) -> Episode {
    std::iter::repeat_with(|| try_draw(random)).flatten().next().expect("the draws never end")
}

/// Returns a random episode, or `None` if the draw has too few points or a constant context.
fn try_draw(random: &mut Random) -> Option<Episode> {
    if random.chance(0.05) {
        return eventful(random);
    }
    let dimensions = [1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 4][random.integer(0, 12)];
    let size = match random.uniform(0.0, 1.0) {
        ..0.06 => random.log_integer(2, 12),
        0.7.. if dimensions == 2 => random.log_integer(2000, 40_000),
        0.95.. => random.log_integer(3000, 8000),
        _ => random.log_integer(12, 3000),
    };
    let lined = size > 40 && random.chance([0.0, 0.22, 0.45, 0.25][dimensions - 1]);
    let is_even_record = dimensions == 1 && random.chance(0.3);
    let (places, context) = match lined {
        _ if is_even_record => even_record(random),
        true => lines(random, dimensions, size),
        false if size > 8 && random.chance(0.1) => replicates(random, dimensions, size)?,
        false => sites(random, dimensions, size)?,
    };
    let is_counted = random.chance(if is_even_record {
        0.65
    } else if dimensions == 1 {
        0.2
    } else {
        0.05
    });
    let values = if is_counted { counts(random, &places) } else { values(random, &places) };
    if values[..context].iter().all(|&value| value == values[0]) {
        return None;
    }
    let mut episode = Episode::default();
    for (point, &value) in values.iter().enumerate() {
        let x = padded(places.columns.iter().map(|x| x[point].into()));
        if point < context { episode.push_context(&x, &[value]) } else { episode.push_target(&x, &[value]) }
    }
    Some(episode)
}

/// Returns a place's coordinates, filled up with zeros.
fn padded(x: impl IntoIterator<Item = f64>) -> [f64; COLUMNS] {
    let mut x = x.into_iter();
    std::array::from_fn(|_| x.next().unwrap_or(0.0))
}
