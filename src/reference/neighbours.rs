//! The neighbour aggregate: its search by sorting every point, and its network on a [`Tape`].

use super::tape::{Tape, Traced};
use super::{Series, heads};
use crate::model::neighbours::{NeighbourShape, header};
use crate::model::{Shape, Tensor};
use crate::neighbours::Index;
use crate::neighbours::tree::{Found, Pair};

/// A target's neighbours, ring by ring.
pub fn search(Index { tree, rings, .. }: &Index, place: &[Pair]) -> Found {
    let whole = |pair: &Pair| f64::from(pair[0]) + f64::from(pair[1]);
    let offsets = |point: usize| tree.point(point).iter().zip(place).map(move |(a, b)| whole(a) - whole(b));
    let product = |a: usize, b: usize| offsets(a).zip(offsets(b)).map(|(a, b)| a * b).sum::<f64>();
    let rounded = |squared: f64| ((squared as f32).to_bits() + 256) / 512;
    let mut order: Vec<usize> = (0..tree.len()).collect();
    order.sort_by_cached_key(|&point| (rounded(product(point, point)), point));
    let mut found: Vec<usize> = order.iter().copied().take(rings.near).collect();
    let Some(&nearest) = found.first() else { return Found::of(&found) };
    let squared = product(nearest, nearest);
    let mut further = &order[found.len()..];
    further = &further
        [..further.partition_point(|&point| rounded(product(point, point)) < rounded(24.0 * 24.0 * squared))];
    found.extend(
        further.iter().filter(|&&point| product(point, nearest) < -0.013 * squared).take(rings.outer),
    );
    for level in 1..=rings.levels as u32 {
        let stride = 8usize.pow(level);
        let fits =
            |rank: &usize| further[*rank] % stride == stride * 25 / 64 && !found.contains(&further[*rank]);
        let ranks: Vec<usize> = (0..further.len()).filter(fits).take(rings.outer).collect();
        found.extend(ranks.iter().map(|&rank| further[rank]));
        further = &further[ranks.last().map_or(0, |last| last + 1)..];
    }
    Found::of(&found)
}

/// `tensors` are the decoder's, then the kernels' settings.
pub struct Network<'a> {
    pub shape: NeighbourShape,
    pub tensors: &'a [Tensor<f64>],
}

/// What one kernel makes of a neighbourhood.
#[derive(Clone, Copy)]
struct Solved<'t> {
    fit: Traced<'t>,
    amplitude: Traced<'t>,
    mean: Traced<'t>,
    log_sd: Traced<'t>,
    near: Traced<'t>,
}

fn log_softmax<'t>(tape: &'t Tape, logits: impl Iterator<Item = Traced<'t>>) -> Vec<Traced<'t>> {
    let logits: Vec<_> = logits.collect();
    let top = logits.iter().map(|logit| logit.value).fold(f64::MIN, f64::max);
    let total = tape.sum(logits.iter().map(|&logit| (logit - top).exp())).ln() + top;
    logits.iter().map(|&logit| logit - total).collect()
}

impl Network<'_> {
    fn solve<'t>(&self, tape: &'t Tape, settings: &[Traced<'t>], kernel: usize, row: &[f64]) -> Solved<'t> {
        let [rough, smooth, share, noise, constant, odds] =
            std::array::from_fn(|index| (settings[8 * index + kernel] * 10.0).exp());
        let count = row[header::COUNT] as usize;
        // The target is point `count`.
        let along = |point: usize, dimension| {
            if point < count { row[self.shape.offsets(dimension) + point] } else { 0.0 }
        };
        let covariance = |i: usize, j: usize| {
            let squared: f64 = (0..self.shape.dimensions)
                .map(|dimension| (along(i, dimension) - along(j, dimension)).powi(2))
                .sum();
            let a = rough.powf(-1.0) * squared.sqrt();
            let own = constant
                + share * (odds / (odds + 1.0) * a + 1.0) * (a * -1.0).exp()
                + (smooth.powf(-2.0) * (squared.min(1e6) / 8.0) + 1.0).powf(-4.0);
            if i == j { own * (1.0 + 1e-5) + noise } else { own }
        };
        let dot = |a: &[Traced<'t>], b: &[Traced<'t>]| tape.sum(a.iter().zip(b).map(|(&a, &b)| a * b));
        let (mut factor, mut whitened): (Vec<Vec<Traced>>, _) = (Vec::new(), Vec::new());
        for i in 0..=count {
            let mut own = Vec::new();
            for (j, above) in factor.iter().enumerate() {
                own.push((covariance(i, j) - dot(&own, above)) / above[j]);
            }
            own.push((covariance(i, i) - dot(&own, &own)).powf(0.5));
            if i < count {
                whitened.push((dot(&whitened, &own) * -1.0 + row[header::LEN + i]) / own[i]);
            }
            factor.push(own);
        }
        let amplitude_of = |count: usize| {
            ((dot(&whitened[..count], &whitened) + row[header::PRIOR]) / (count as f64 + 1.0)).ln() / 2.0
        };
        let amplitude = amplitude_of(count);
        Solved {
            fit: amplitude * -(count as f64) - tape.sum((0..count).map(|i| factor[i][i].ln())),
            amplitude,
            mean: dot(&whitened, &factor[count]),
            log_sd: factor[count][count].ln() + amplitude,
            near: amplitude_of(count.min(8)) - amplitude,
        }
    }

    /// A probe's part in the summary: each kernel's fit, then its amplitude.
    fn probe<'t>(&self, tape: &'t Tape, settings: &[Traced<'t>], row: &[f64]) -> Vec<Traced<'t>> {
        let solved: Vec<_> = (0..8).map(|kernel| self.solve(tape, settings, kernel, row)).collect();
        solved.iter().map(|own| own.fit).chain(solved.iter().map(|own| own.amplitude)).collect()
    }

    fn summary(&self, series: &Series) -> Vec<f64> {
        let mut summary = vec![0.0; 16];
        for row in &series.context {
            let tape = Tape::default();
            let own = self.probe(&tape, &tape.inputs(&self.tensors[self.tensors.len() - 1].values), row);
            summary
                .iter_mut()
                .zip(own)
                .for_each(|(mean, own)| *mean += own.value / series.context.len() as f64);
        }
        summary
    }

    /// The head's columns for one target.
    fn decode<'t>(
        &self,
        tape: &'t Tape,
        tensors: &[Vec<Traced<'t>>],
        summary: &[Traced<'t>],
        row: &[f64],
    ) -> Vec<Traced<'t>> {
        let (layers, settings) = (tensors.as_chunks::<2>().0, &tensors[tensors.len() - 1]);
        let solved: Vec<_> = (0..8).map(|kernel| self.solve(tape, settings, kernel, row)).collect();
        let under = |choices: &[Traced<'t>], part: fn(&Solved<'t>) -> Traced<'t>| {
            let logits = (0..8)
                .map(|kernel| (solved[kernel].fit + summary[kernel]) * row[header::TRUST] + choices[kernel]);
            tape.sum(
                log_softmax(tape, logits)
                    .into_iter()
                    .zip(&solved)
                    .map(|(weight, own)| weight.exp() * part(own)),
            )
        };
        let none = tape.inputs(&[0.0; 8]);
        let (mean, log_sd) = (under(&none, |own| own.mean), under(&none, |own| own.log_sd));
        let away = |value: Traced<'t>| ((value - mean) / log_sd.exp()).asinh();

        let mut values: Vec<_> = solved.iter().map(|own| away(own.mean)).collect();
        values.extend(solved.iter().map(|own| own.log_sd - log_sd));
        values.extend(
            log_softmax(tape, solved.iter().map(|own| own.fit)).into_iter().map(|share| (share / 3.0).exp()),
        );
        values.extend(
            log_softmax(tape, summary[..8].iter().copied()).into_iter().map(|share| (share / 2.0).exp()),
        );
        values.extend(solved.iter().map(|own| own.near));
        values.extend(
            solved
                .iter()
                .zip(&summary[8..])
                .map(|(own, &usual)| (own.amplitude - usual + row[header::LIVELINESS]).asinh()),
        );
        values.extend(tape.inputs(&row[header::LANDMARKS..header::FACTS]).into_iter().map(away));
        values.push(log_sd / 3.0);
        values.extend(
            tape.inputs(&[&row[header::FACTS + 1..header::LEN], &row[self.shape.width()..]].concat()),
        );
        for (index, [weights, biases]) in layers.iter().enumerate() {
            let inputs: Vec<_> = values
                .iter()
                .map(|&value| if index > 0 { value.clamp(0.0, f64::MAX) } else { value })
                .collect();
            let rows = weights.chunks(inputs.len()).zip(biases);
            values = rows
                .map(|(row, &bias)| tape.sum(row.iter().zip(&inputs).map(|(&w, &x)| w * x)) + bias)
                .collect();
        }

        let (mean, log_sd) = (under(&values[..8], |own| own.mean), under(&values[8..16], |own| own.log_sd));
        let column = |(index, &own): (usize, &Traced<'t>)| match index / self.shape.components {
            0 => mean + own * log_sd.exp(),
            1 => {
                let widened = (log_sd + own).clamp(f64::MIN, 12.0);
                widened + widened.exp()
            }
            _ => own,
        };
        values[16..].iter().enumerate().map(column).collect()
    }

    fn traced<'t>(&self, tape: &'t Tape) -> Vec<Vec<Traced<'t>>> {
        self.tensors.iter().map(|tensor| tape.inputs(&tensor.values)).collect()
    }

    pub(super) fn predict(&self, series: &Series) -> Vec<f64> {
        let summary = self.summary(series);
        let target = |row: &Vec<f64>| {
            let tape = Tape::default();
            Vec::from_iter(
                self.decode(&tape, &self.traced(&tape), &tape.inputs(&summary), row)
                    .iter()
                    .map(|own| own.value),
            )
        };
        series.targets.iter().flat_map(target).collect()
    }

    /// Returns the series' summed loss.
    pub(super) fn add_gradient(
        &self,
        shape: &Shape,
        floor: f64,
        series: &Series,
        gradient: &mut [Tensor<f64>],
    ) -> f64 {
        let (summary, mut d_summary, mut total) = (self.summary(series), vec![0.0; 16], 0.0);
        let add = |sums: &mut [f64], numbers: &[Traced], slope: &dyn Fn(&Traced) -> f64| {
            sums.iter_mut().zip(numbers).for_each(|(sum, number)| *sum += slope(number));
        };
        for (row, truth) in series.targets.iter().zip(&series.truth) {
            let tape = Tape::default();
            let (tensors, summary) = (self.traced(&tape), tape.inputs(&summary));
            let outputs = self.decode(&tape, &tensors, &summary, row);
            let (loss, d_outputs) =
                heads::all(shape, floor, &Vec::from_iter(outputs.iter().map(|own| own.value)), truth);
            let slope = tape.back(&outputs, &d_outputs);
            gradient.iter_mut().zip(&tensors).for_each(|(sums, own)| add(&mut sums.values, own, &slope));
            add(&mut d_summary, &summary, &slope);
            total += loss;
        }
        d_summary.iter_mut().for_each(|slope| *slope /= series.context.len() as f64);
        for row in &series.context {
            let (tape, last) = (Tape::default(), self.tensors.len() - 1);
            let settings = tape.inputs(&self.tensors[last].values);
            add(
                &mut gradient[last].values,
                &settings,
                &tape.back(&self.probe(&tape, &settings, row), &d_summary),
            );
        }
        total
    }
}
