//! Groups of values that are hidden together, and the folds that the groups are dealt into.

use std::collections::HashMap;
use std::hash::Hash;

use crate::Random;

/// The usual number of folds.
pub const FOLDS: usize = 10;

/// What a draw does with a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The value is in the context.
    Shown,
    /// The value is hidden and scored.
    Scored,
    /// The value is hidden, but not scored.
    Dropped,
}

/// The role of each value in each draw, as `[draws][values]`.
pub type Masks = Vec<Vec<Role>>;

/// A division of values into groups.
#[derive(Clone)]
pub struct Partition {
    /// The group of each value. Groups are numbered from 0, and none is empty.
    pub group: Vec<usize>,
    /// Each value's role in the draw that hides its group.
    pub roles: Vec<Role>,
}

impl Partition {
    /// Returns the partition in which values with the same key make a group.
    pub fn by<K: Hash + Eq>(keys: impl Iterator<Item = K>) -> Self {
        let mut numbers = HashMap::new();
        let number = |key| {
            let next = numbers.len();
            *numbers.entry(key).or_insert(next)
        };
        let group = Vec::from_iter(keys.map(number));
        Self { roles: vec![Role::Scored; group.len()], group }
    }

    /// Returns the number of groups.
    pub fn groups(&self) -> usize {
        self.group.iter().max().map_or(0, |last| last + 1)
    }

    /// Deals the groups at random into `folds` folds, and returns a mask that hides each fold. A group with nothing to
    /// score is never hidden, nor is the only group.
    fn deal(&self, folds: usize, random: &mut Random) -> Masks {
        let scored = self.group.iter().zip(&self.roles).filter(|(_, role)| **role == Role::Scored);
        let mut dealt = Vec::from_iter(scored.map(|(&group, _)| group));
        if self.groups() < 2 {
            dealt.clear();
        }
        dealt.sort_unstable();
        dealt.dedup();
        let mut fold_of = vec![None; self.groups()];
        for (turn, index) in random.choose(dealt.len(), dealt.len()).into_iter().enumerate() {
            fold_of[dealt[index]] = Some(turn % folds);
        }
        let role = |fold, (&group, &role): (&usize, &Role)| {
            if fold_of[group] == Some(fold) { role } else { Role::Shown }
        };
        (0..folds)
            .map(|fold| self.group.iter().zip(&self.roles).map(|value| role(fold, value)).collect())
            .collect()
    }
}

/// Returns the masks of `draws` draws, in rounds of `folds`. Each round hides every group of a new `partition` once.
pub fn in_rounds(
    draws: usize,
    folds: usize,
    random: &mut Random,
    partition: impl Fn(&mut Random) -> Partition,
) -> Masks {
    (0..draws.div_ceil(folds)).flat_map(|_| partition(random).deal(folds, random)).take(draws).collect()
}
