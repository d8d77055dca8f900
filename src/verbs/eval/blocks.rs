//! Chooses blocks to hide, by k-fold nearest-neighbour distance matching (kNNDM).
//!
//! A reading on a survey line has another beside it, while most places of a map lie between the lines. So the readings
//! are cut into square blocks of several sizes. They grow until the hidden readings lie as far from the others as the
//! map's places lie from them all.
//!
//! A gap in a line is still easier than the space between lines, since the readings at its ends show the slope into it.
//! So a block may be thinned instead: lone readings stay in it, about as far apart as the lines are.

use std::collections::HashMap;

use rayon::prelude::*;

use super::hull::Hull;
use super::partition::{FOLDS, Masks, Partition, Role, in_rounds};
use super::space::Space;
use crate::Random;
use crate::statistics::quantile;

/// The least and the greatest number of places that stand for the map.
const PLACES: [usize; 2] = [100, 2000];
/// The least and the greatest ratio of one size of block to the one before.
const GROWTH: [f64; 2] = [1.05, 1.4];
/// Hidden values that lie nearer than this share of the map's mean distance flatter the model.
const FAR_ENOUGH: f64 = 0.85;
/// The side of a thinned block, in spacings of the readings that stay.
const SPACINGS: f64 = 4.0;
/// A whole block is preferred to a thinned one only if it matches better by this share of the map's mean distance.
const CLEARLY_BETTER: f64 = 0.1;
/// The number of folds for thinned blocks. Thinning leaves no hole, so more can be hidden at a time. Several rounds
/// then vary the readings that stay.
const THINNED_FOLDS: usize = 3;
/// The least number of blocks. With fewer, hiding one leaves too little of the survey.
const MIN_BLOCKS: usize = 4;
/// A size of block is judged by fewer draws where they would index more readings than this.
const INDEXED: usize = 100_000;

/// How the readings are grouped. A side is in the unit of the space's points.
#[derive(Clone, Copy)]
pub enum Design {
    /// The readings at each place make a group.
    Places,
    /// The readings in each block make a group.
    Whole { side: f64 },
    /// The readings in each block make a group, but a few of them are never hidden.
    Thinned { side: f64 },
}

/// The design that best matches a map, and the masks that it gives.
pub struct Matched {
    pub design: Design,
    pub masks: Masks,
    /// Whether some place has several readings.
    pub has_repeats: bool,
    /// The mean distance to the nearest reading from the hidden values, and from the map's places, in the space's unit.
    pub distances: [f64; 2],
}

/// A design, and how well its hidden values match the map's distances.
struct Candidate {
    design: Design,
    mean_distance: f64,
    misfit: f64,
}

/// Returns the design whose hidden values lie about as far from the readings as a map's places do, or `None` if the
/// readings span no map.
pub fn matched(space: &Space, coordinates: &[f64], draws: usize, random: &mut Random) -> Option<Matched> {
    let (points, dimensions) = (space.points(coordinates), space.dimensions());
    let (hull, readings) = (Hull::of(coordinates, space.columns()), points.len() / dimensions);
    let places = space.points(&hull.places((4 * readings).clamp(PLACES[0], PLACES[1]), random));
    let map = sorted(space.to_nearest(points.clone(), &places));
    let wanted = mean(&map);
    if map.len() < PLACES[0] / 2 || wanted == 0.0 {
        return None;
    }
    let by_place = by_place(&hull, coordinates, space.columns());
    let partition = |design: Design, random: &mut Random| match design {
        Design::Places => by_place.clone(),
        Design::Whole { side } => cut(&points, dimensions, side, false, random),
        Design::Thinned { side } => cut(&points, dimensions, side, true, random),
    };
    let masks = |design: Design, draws: usize, random: &mut Random| {
        let folds = if let Design::Thinned { .. } = design { THINNED_FOLDS } else { FOLDS };
        in_rounds(draws, folds, random, |random| declustered(partition(design, random), random))
    };
    // Each design is judged by the first few of the draws that it would give if it were chosen.
    let judge = |design: Design| {
        let masks = masks(design, (INDEXED / readings).clamp(1, FOLDS), &mut random.clone());
        let hidden = sorted(hidden_distances(space, &points, &masks));
        // The second term keeps a few values from winning by chance.
        let misfit = wasserstein(&hidden, &map) / wanted + 2.0 / (hidden.len() as f64).sqrt();
        let bonus = if let Design::Thinned { .. } = design { CLEARLY_BETTER } else { 0.0 };
        Candidate { design, mean_distance: mean(&hidden), misfit: misfit - bonus }
    };

    let is_near = |candidate: &Candidate| candidate.mean_distance < FAR_ENOUGH * wanted;
    let mut candidates = vec![judge(Design::Places)];
    let kinds: &[fn(f64) -> Design] =
        &[|side| Design::Whole { side }, |side| Design::Thinned { side: SPACINGS * side }];
    // Along one column a hidden gap is just like the gaps that are predicted, so no block is thinned.
    for kind in kinds.iter().take(if is_near(&candidates[0]) { space.columns() } else { 0 }) {
        let mut length = 2.0 * wanted;
        while partition(kind(length), &mut random.clone()).groups() >= MIN_BLOCKS {
            let candidate = judge(kind(length));
            let shortfall = wanted / candidate.mean_distance;
            candidates.push(candidate);
            if shortfall <= 1.0 {
                break;
            }
            length *= shortfall.clamp(GROWTH[0], GROWTH[1]);
        }
    }
    let Candidate { design, mean_distance, .. } = candidates
        .into_iter()
        .min_by(|a, b| is_near(a).cmp(&is_near(b)).then(a.misfit.total_cmp(&b.misfit)))?;
    Some(Matched {
        design,
        masks: masks(design, draws, random),
        has_repeats: by_place.groups() < readings,
        distances: [mean_distance, wanted].map(|distance| space.in_unit(distance)),
    })
}

/// Groups the readings by place. Those at the hull's corners stay, unless they are most of the readings: hiding them
/// would ask for extrapolation, which a map within the hull does not.
fn by_place(hull: &Hull, coordinates: &[f64], columns: usize) -> Partition {
    let places = coordinates.chunks(columns);
    let mut partition = Partition::by(places.clone().map(|place| key(place.iter().copied())));
    let roles =
        Vec::from_iter(places.map(|place| if hull.is_corner(place) { Role::Shown } else { Role::Scored }));
    if 2 * roles.iter().filter(|&&role| role == Role::Scored).count() > roles.len() {
        partition.roles = roles;
    }
    partition
}

/// Returns the bits of some numbers as a key for hashing. Adding zero makes -0 equal to 0.
fn key(numbers: impl Iterator<Item = f64>) -> Vec<u64> {
    numbers.map(|number| (number + 0.0).to_bits()).collect()
}

/// Cuts the points into blocks along a grid that is shifted at random.
fn cut(points: &[f64], dimensions: usize, side: f64, is_thinned: bool, random: &mut Random) -> Partition {
    let shifts = Vec::from_iter((0..dimensions).map(|_| random.uniform(0.0, 1.0)));
    let scaled = Vec::from_iter(points.iter().zip(shifts.iter().cycle()).map(|(x, shift)| x / side + shift));
    let mut partition =
        Partition::by(scaled.chunks(dimensions).map(|point| key(point.iter().map(|x| x.floor()))));
    if is_thinned {
        thin(&mut partition, &scaled, dimensions);
    }
    partition
}

/// Keeps the reading nearest to each node of a finer grid in the context. `points` are in units of a block's side.
fn thin(partition: &mut Partition, points: &[f64], dimensions: usize) {
    let mut nearest = HashMap::new();
    for (index, point) in points.chunks(dimensions).enumerate() {
        let node = point.iter().map(|x| (x * SPACINGS).round());
        let distance: f64 =
            point.iter().zip(node.clone()).map(|(x, node)| (x * SPACINGS - node).powi(2)).sum();
        // The readings beyond a block's edge show the slope to those just inside it, so these are not scored.
        if node.clone().any(|node| node % SPACINGS == 0.0) {
            partition.roles[index] = Role::Dropped;
        }
        let best = nearest.entry(key(node)).or_insert((distance, index));
        if distance < best.0 {
            *best = (distance, index);
        }
    }
    nearest.into_values().for_each(|(_, index)| partition.roles[index] = Role::Shown);
}

/// Limits the scored values of a block to about twice the size of the median block, since a map weighs a crowded area
/// like any other.
fn declustered(mut partition: Partition, random: &mut Random) -> Partition {
    let mut sizes = HashMap::new();
    partition.group.iter().for_each(|&group| *sizes.entry(group).or_insert(0.0) += 1.0);
    let most = 2.0 * quantile(sizes.values().copied().collect(), 0.5);
    for (role, group) in partition.roles.iter_mut().zip(&partition.group) {
        if *role == Role::Scored && !random.chance(most / sizes[group]) {
            *role = Role::Dropped;
        }
    }
    partition
}

/// Returns the distances from a sample of the scored points to the nearest one that their draw shows.
fn hidden_distances(space: &Space, points: &[f64], masks: &Masks) -> Vec<f64> {
    let scored = masks.iter().flatten().filter(|&&role| role == Role::Scored).count();
    let of_draw = |mask: &Vec<Role>| {
        let with = |wanted: Role| {
            let all = points.chunks(space.dimensions()).zip(mask);
            all.filter(move |(_, role)| **role == wanted).map(|(point, _)| point)
        };
        let targets = with(Role::Scored).step_by(scored.div_ceil(PLACES[1]).max(1));
        space.to_nearest(
            with(Role::Shown).flatten().copied().collect(),
            &Vec::from_iter(targets.flatten().copied()),
        )
    };
    masks.par_iter().flat_map_iter(of_draw).collect()
}

/// Returns the mean absolute difference between the quantiles of two sorted samples. It is infinite if the first is
/// empty.
fn wasserstein(first: &[f64], second: &[f64]) -> f64 {
    let difference = |(rank, value): (usize, &f64)| {
        first.get(rank * first.len() / second.len()).map_or(f64::INFINITY, |other| (other - value).abs())
    };
    mean(&Vec::from_iter(second.iter().enumerate().map(difference)))
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}
