//! What the other cycles did at the same phase.
//!
//! A point's own cycle is always left out, so that a guide is as wrong at the readings as in the gaps, and the network
//! sees the true size of what it leaves.

use super::record::Spacing;
use super::trend::line;
use crate::baselines::Known;

/// Of taking out the level and fitting the shapes in turn.
const ROUNDS: usize = 4;
/// What each further cycle counts for in the guides that follow a changing shape, and whether they are fine.
const MEMORIES: [(f64, bool); 4] = [(1.0, true), (0.9, true), (0.55, true), (0.55, false)];
/// For each period: the lasting shape, a smoother form of it, and one for each memory.
pub const GUIDES: usize = 2 + MEMORIES.len();

/// The periods of a record, shortest first, and the weights of their guides.
#[derive(Debug, Clone)]
pub struct Cycles {
    pub periods: Vec<f64>,
    pub spacing: Spacing,
    pub weights: Vec<f64>,
}

/// A function of x as straight lines between even knots, from a cycle before the record to a cycle after it.
#[derive(Clone)]
pub struct Shape {
    start: f64,
    knots_a_unit: f64,
    knots_a_cycle: usize,
    /// Whether the points lie on the knots, but for the unequal months.
    aligned: bool,
    /// What is left of it after each further cycle beyond the knots.
    fade: f64,
    /// How much it grows from the record's middle to its end.
    growth: f64,
    values: Vec<f64>,
}

impl Cycles {
    /// With the lasting shapes alone.
    pub fn new(mut periods: Vec<f64>, spacing: Spacing) -> Self {
        periods.sort_by(f64::total_cmp);
        let weights = (0..GUIDES * periods.len()).map(|guide| f64::from(guide % GUIDES == 0)).collect();
        Self { periods, spacing, weights }
    }

    /// The weighted sum of the guides.
    pub fn guide(&self, known: &Known) -> impl Fn(f64) -> f64 + Sync + use<> {
        let (shapes, weights) = (self.shapes(known), self.weights.clone());
        move |x| shapes.iter().zip(&weights).map(|(shape, weight)| weight * shape.at(x)).sum()
    }

    /// [`GUIDES`] for each period. `known` is in order of x, and has a point.
    pub fn shapes(&self, known: &Known) -> Vec<Shape> {
        let Known { x, y, .. } = known;
        let less = |values: &[f64], shape: &Shape, sign: f64| -> Vec<f64> {
            values.iter().zip(x).map(|(value, &x)| value - sign * shape.at(x)).collect()
        };
        let knots: Vec<[usize; 3]> = self.periods.iter().map(|&period| self.knots(x, period)).collect();
        let mut lasting: Vec<Option<[Shape; 2]>> = vec![None; self.periods.len()];
        let mut rest = y.clone();
        for _ in 0..ROUNDS {
            let (height, explained) = line(x, &rest);
            rest.iter_mut().zip(x).for_each(|(rest, &x)| *rest -= height(x));
            let grows = explained > 0.5 || lasting.iter().flatten().any(|[shape, _]| shape.growth != 0.0);
            for ((&period, [_, usual, coarse]), own) in self.periods.iter().zip(&knots).zip(&mut lasting) {
                let mut swing = less(&rest, &self.level(x, &rest, period), 1.0);
                let mut growth = 0.0;
                if let Some([shape, _]) = own {
                    (swing, rest, growth) =
                        (less(&swing, shape, -1.0), less(&rest, shape, -1.0), shape.growth);
                }
                let mut shapes = [*usual, *coarse]
                    .map(|knots| self.empty(x, period, knots).of_others(x, &swing, 1.0, growth));
                if grows {
                    growth = shapes[0].fitted_growth(x, &swing);
                    shapes.iter_mut().for_each(|shape| shape.growth = growth);
                }
                rest = less(&rest, &shapes[0], 1.0);
                *own = Some(shapes);
            }
        }
        let mut all = Vec::new();
        for ((&period, [fine, _, coarse]), own) in self.periods.iter().zip(knots).zip(lasting) {
            let swing = less(&rest, &self.level(x, &rest, period), 1.0);
            all.extend(own.into_iter().flatten());
            all.extend(MEMORIES.map(|(memory, is_fine)| {
                self.empty(x, period, if is_fine { fine } else { coarse }).of_others(x, &swing, memory, 0.0)
            }));
        }
        all
    }

    /// Knots in a cycle: as many as the points allow, as many as the number of cycles allows, and a quarter of those.
    fn knots(&self, x: &[f64], period: f64) -> [usize; 3] {
        let (steps, cycles) = (period / self.spacing.step, (x[x.len() - 1] - x[0]) / period);
        let fine = match self.is_aligned(period, steps.round() as usize) {
            true => steps.round(),
            false => (2.0 * steps).max(32.0).min((x.len() as f64 / 4.0).max(8.0)),
        };
        let usual = fine.min(8.0 * cycles.max(3.0));
        [fine, usual, (usual / 4.0).max(usual.min(8.0))].map(|knots| knots as usize)
    }

    fn is_aligned(&self, period: f64, knots: usize) -> bool {
        self.spacing.even && (period / self.spacing.step - knots as f64).abs() < 0.02
    }

    fn empty(&self, x: &[f64], period: f64, knots_a_cycle: usize) -> Shape {
        let knots_a_unit = knots_a_cycle as f64 / period;
        let count = ((x[x.len() - 1] - x[0]) * knots_a_unit) as usize + 2 * knots_a_cycle + 4;
        Shape {
            start: x[0] - period,
            knots_a_unit,
            knots_a_cycle,
            aligned: self.is_aligned(period, knots_a_cycle),
            fade: 1.0,
            growth: 0.0,
            values: vec![0.0; count],
        }
    }

    /// The mean over a period around each place, or over as many as hold a few points.
    fn level(&self, x: &[f64], values: &[f64], period: f64) -> Shape {
        const KNOTS: usize = 8;
        let mut level = self.empty(x, period * (4.0 * self.spacing.step / period).ceil(), KNOTS);
        let sums = level.gather(x, values.iter().map(|&value| [value, 1.0]));
        for (mean, around) in level.values[KNOTS / 2..].iter_mut().zip(sums.windows(KNOTS + 1)) {
            let total = |part: usize| {
                around.iter().map(|sums| sums[part]).sum::<f64>()
                    - around[0][part].midpoint(around[KNOTS][part])
            };
            *mean = total(0) / total(1).max(1e-9);
        }
        level
    }
}

impl Shape {
    pub fn at(&self, x: f64) -> f64 {
        let (mut place, mut size) = ((x - self.start) * self.knots_a_unit, 1.0);
        if self.growth != 0.0 {
            size = (1.0 + self.growth * self.lateness(x)).max(0.0);
        }
        let (last, cycle) = ((self.values.len() - 2) as f64, self.knots_a_cycle as f64);
        if !(0.0..=last).contains(&place) {
            let cycles = ((-place).max(place - last) / cycle).ceil();
            place = (place - (cycles * cycle).copysign(place)).clamp(0.0, last);
            size *= self.fade.powf(cycles);
        }
        let (knot, share) = self.between(place);
        size * (self.values[knot] + share * (self.values[knot + 1] - self.values[knot]))
    }

    /// From -1 at the record's start to 1 at its end, and held half a record beyond.
    fn lateness(&self, x: f64) -> f64 {
        let knots = (self.values.len() - 2 * self.knots_a_cycle - 3) as f64;
        (2.0 * ((x - self.start) * self.knots_a_unit - self.knots_a_cycle as f64) / knots - 1.0)
            .clamp(-2.0, 2.0)
    }

    fn between(&self, place: f64) -> (usize, f64) {
        let knot = place as usize;
        let share = place - knot as f64;
        (knot, if self.aligned { (1.25 * share - 0.125).clamp(0.0, 1.0) } else { share })
    }

    /// Shares each point's weighted value and weight between its two knots.
    fn gather(&self, x: &[f64], points: impl Iterator<Item = [f64; 2]>) -> Vec<[f64; 2]> {
        let mut sums = vec![[0.0; 2]; self.values.len()];
        for (x, point) in x.iter().zip(points) {
            let (knot, share) = self.between((x - self.start) * self.knots_a_unit);
            for part in 0..2 {
                sums[knot][part] += (1.0 - share) * point[part];
                sums[knot + 1][part] += share * point[part];
            }
        }
        sums
    }

    /// At each knot, the mean of the other cycles' values, where k cycles away counts for `memory`^k.
    fn of_others(mut self, x: &[f64], values: &[f64], memory: f64, growth: f64) -> Self {
        let sized = |(&x, &value): (&f64, &f64)| {
            let size = if growth == 0.0 { 1.0 } else { 1.0 + growth * self.lateness(x) };
            [size * value, size * size]
        };
        let (own, cycle) = (self.gather(x, x.iter().zip(values).map(sized)), self.knots_a_cycle);
        let (mut before, mut after) = (vec![[0.0; 2]; own.len()], vec![[0.0; 2]; own.len()]);
        // What is all but forgotten is dropped, since subnormal numbers are slow.
        let carry = |far: [f64; 2], near: [f64; 2]| match far[1] + near[1] > 1e-20 {
            true => [0, 1].map(|part| memory * (far[part] + near[part])),
            false => [0.0; 2],
        };
        for knot in cycle..own.len() {
            let mirrored = own.len() - 1 - knot;
            before[knot] = carry(before[knot - cycle], own[knot - cycle]);
            after[mirrored] = carry(after[mirrored + cycle], own[mirrored + cycle]);
        }
        // A short memory fades where no cycle near by has the phase.
        let least = (0.1 * (1.0 - memory) * x.len() as f64 / own.len() as f64).max(1e-9);
        for ((value, before), after) in self.values.iter_mut().zip(before).zip(after) {
            *value = (before[0] + after[0]) / (before[1] + after[1] + least);
        }
        Self { fade: memory.sqrt(), growth, ..self }
    }

    /// The g of `values` = shape (1 + g lateness), by least squares.
    fn fitted_growth(&mut self, x: &[f64], values: &[f64]) -> f64 {
        self.growth = 0.0;
        let (mut product, mut square) = (0.0, f64::MIN_POSITIVE);
        for (&x, value) in x.iter().zip(values) {
            let (own, late) = (self.at(x), self.lateness(x));
            (product, square) = (product + own * late * (value - own), square + (own * late).powi(2));
        }
        (product / square).clamp(-0.9, 0.9)
    }
}
