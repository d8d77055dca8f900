//! The neighbour aggregate: its search by sorting every point, and its network on a [`Tape`]. `docs/neighbours.md` has
//! the equations.

use super::tape::{Tape, Traced};
use super::{Series, heads};
use crate::model::neighbours::{NeighbourShape, REPEATS, UNIT, header, link, part, target};
use crate::model::{Shape, Tensor};
use crate::neighbours::Index;
use crate::neighbours::tree::{Found, Pair};

/// Returns an anchor's neighbours, ring by ring: the nearest points, points opposite the nearest one, and then cells of
/// each level.
pub fn search(Index { tree, rings, .. }: &Index, place: &[Pair]) -> Found {
    let whole = |pair: &Pair| f64::from(pair[0]) + f64::from(pair[1]);
    let offsets = |point: usize| tree.point(point).iter().zip(place).map(move |(a, b)| whole(a) - whole(b));
    let product = |a: usize, b: usize| offsets(a).zip(offsets(b)).map(|(a, b)| a * b).sum::<f64>();
    let rounded = |squared: f64| ((squared as f32).to_bits() + 256) / 512;
    let key = |point: usize| (rounded(product(point, point)), point);
    let sorted = |level: usize| {
        let mut entries = Vec::from_iter(tree.first_of(level)..tree.first_of(level + 1));
        entries.sort_by_cached_key(|&entry| key(entry));
        entries
    };
    let points = sorted(0);
    let mut found: Vec<usize> = points.iter().copied().take(rings.near).collect();
    let (Some(&nearest), Some(&last)) = (found.first(), found.last()) else { return Found::of(&found) };
    let (squared, mut beyond) = (product(nearest, nearest), key(last));
    let is_between =
        |entry: usize, beyond| beyond < key(entry) && key(entry).0 < rounded(24.0 * 24.0 * squared);
    let is_opposite =
        |&point: &usize| is_between(point, beyond) && product(point, nearest) < -0.013 * squared;
    found.extend(points.into_iter().filter(is_opposite).take(rings.outer));
    for level in 1..=rings.levels {
        let cells = Vec::from_iter(
            sorted(level).into_iter().filter(|&cell| is_between(cell, beyond)).take(rings.outer),
        );
        beyond = cells.last().map_or(beyond, |&last| key(last));
        found.extend(cells);
    }
    Found::of(&found)
}

/// The kernels and the decoder of a model with neighbours.
pub struct Network<'a> {
    pub shape: NeighbourShape,
    /// The decoder's tensors, and then the kernels' settings.
    pub tensors: &'a [Tensor<f64>],
}

/// The result of solving one kernel on a neighbourhood.
#[derive(Clone, Copy)]
struct Solved<'t> {
    /// The log-likelihood of the neighbours' values, up to a constant.
    fit: Traced<'t>,
    /// The logarithm of the fitted amplitude.
    amplitude: Traced<'t>,
    mean: Traced<'t>,
    log_sd: Traced<'t>,
    /// The logarithm of the closest neighbours' amplitude, relative to that of them all.
    near: Traced<'t>,
}

fn log_softmax<'t>(tape: &'t Tape, logits: impl Iterator<Item = Traced<'t>>) -> Vec<Traced<'t>> {
    let logits: Vec<_> = logits.collect();
    let top = logits.iter().map(|logit| logit.value).fold(f64::MIN, f64::max);
    let total = tape.sum(logits.iter().map(|&logit| (logit - top).exp())).ln() + top;
    logits.iter().map(|&logit| logit - total).collect()
}

impl Network<'_> {
    /// Solves one kernel on the neighbourhood in `row`, for a target at `offset` from its anchor.
    fn solve<'t>(
        &self,
        tape: &'t Tape,
        settings: &[Traced<'t>],
        kernel: usize,
        row: &[f64],
        offset: &[f64],
    ) -> Solved<'t> {
        let [rough, smooth, share, noise, constant, odds] =
            std::array::from_fn(|index| (settings[8 * index + kernel] * 10.0).exp());
        let count = row[header::COUNT] as usize;
        let jitter = f64::from(self.shape.jitter);
        let [freedom, repeated] = [row[REPEATS], row[REPEATS + 1]];
        // The target comes last, as point `count`, and counts as one reading.
        let of = |point: usize, part: usize| match part {
            _ if point < count => row[self.shape.start_of(part) + point],
            part::OFFSETS.. => {
                offset.get(part - part::OFFSETS).map_or(0.0, |offset| (offset / row[UNIT]).clamp(-1e4, 1e4))
            }
            _ => f64::from(part == part::WEIGHT),
        };
        let kernel = |squared: f64| {
            let a = rough.powf(-1.0) * squared.sqrt();
            constant
                + share * (odds / (odds + 1.0) * a + 1.0) * (a * -1.0).exp()
                + (smooth.powf(-2.0) * (squared.min(1e6) / 8.0) + 1.0).powf(-4.0)
        };
        let covariance = |i: usize, j: usize| {
            let parts = part::OFFSETS..part::OFFSETS + self.shape.dimensions;
            let squared: f64 = parts.map(|part| (of(i, part) - of(j, part)).powi(2)).sum();
            let (between, weight) =
                (kernel(squared + of(i, part::SPREAD) + of(j, part::SPREAD)), of(i, part::WEIGHT));
            if i == j {
                between * (1.0 - weight) + (kernel(0.0) + noise) * weight + kernel(0.0) * jitter
            } else {
                between
            }
        };
        let dot = |a: &[Traced<'t>], b: &[Traced<'t>]| tape.sum(a.iter().zip(b).map(|(&a, &b)| a * b));
        let (mut factor, mut whitened): (Vec<Vec<Traced>>, _) = (Vec::new(), Vec::new());
        for i in 0..=count {
            let mut factor_row = Vec::new();
            for (j, above) in factor.iter().enumerate() {
                factor_row.push((covariance(i, j) - dot(&factor_row, above)) / above[j]);
            }
            factor_row.push((covariance(i, i) - dot(&factor_row, &factor_row)).powf(0.5));
            if i < count {
                whitened.push((dot(&whitened, &factor_row) * -1.0 + of(i, part::VALUE)) / factor_row[i]);
            }
            factor.push(factor_row);
        }
        let squares = |count: usize| dot(&whitened[..count], &whitened) + row[header::PRIOR];
        let nugget = noise + kernel(0.0) * jitter;
        let (readings, closest) = (count as f64 + freedom, count.min(8));
        let amplitude = ((squares(count) + nugget.powf(-1.0) * repeated) / (readings + 1.0)).ln() / 2.0;
        Solved {
            fit: amplitude * -readings
                - tape.sum((0..count).map(|i| factor[i][i].ln()))
                - nugget.ln() * (freedom / 2.0),
            amplitude,
            mean: dot(&whitened, &factor[count]),
            log_sd: factor[count][count].ln() + amplitude,
            near: (squares(closest) / (closest as f64 + 1.0)).ln() / 2.0 - amplitude,
        }
    }

    /// Returns a probe's term in the summary: each kernel's fit, and then each kernel's amplitude.
    fn probe<'t>(&self, tape: &'t Tape, settings: &[Traced<'t>], row: &[f64]) -> Vec<Traced<'t>> {
        let solved: Vec<_> = (0..8).map(|kernel| self.solve(tape, settings, kernel, row, &[])).collect();
        solved
            .iter()
            .map(|solution| solution.fit)
            .chain(solved.iter().map(|solution| solution.amplitude))
            .collect()
    }

    /// Returns the mean of the probes' terms.
    fn summary(&self, series: &Series) -> Vec<f64> {
        let mut summary = vec![0.0; 16];
        for row in &series.context {
            let tape = Tape::default();
            let terms = self.probe(&tape, &tape.inputs(&self.tensors[self.tensors.len() - 1].values), row);
            summary
                .iter_mut()
                .zip(terms)
                .for_each(|(mean, term)| *mean += term.value / series.context.len() as f64);
        }
        summary
    }

    /// Returns the weighted means, over a target's links, of each kernel's solve and of the anchors' headers.
    fn interpolate<'t>(
        &self,
        tape: &'t Tape,
        settings: &[Traced<'t>],
        series: &Series,
        row: &[f64],
    ) -> (Vec<Solved<'t>>, Vec<f64>) {
        let links = (0..self.shape.links()).map(|link| &row[self.shape.link_at(link)..][..link::LEN]);
        let links = links.filter(|link| link[link::WEIGHT] > 0.0);
        let links = Vec::from_iter(links.map(|link| (link, &series.anchors[link[link::ANCHOR] as usize])));
        let scale: f64 =
            links.iter().map(|(link, anchor)| link[link::WEIGHT] * anchor[header::FRAME + 3]).sum();
        // Values of y are in each anchor's own unit.
        let weights = |is_value: bool| {
            let unit = move |anchor: &[f64]| if is_value { anchor[header::FRAME + 3] / scale } else { 1.0 };
            links.iter().map(move |(link, anchor)| link[link::WEIGHT] * unit(anchor))
        };
        let blended = |kernel: usize| {
            let solve = |(link, anchor): &(&[f64], &Vec<f64>)| {
                self.solve(tape, settings, kernel, anchor, &link[link::OFFSET..][..3])
            };
            let solves = Vec::from_iter(links.iter().map(solve));
            let mean = |is_value: bool, part: fn(&Solved<'t>) -> Traced<'t>| {
                tape.sum(
                    solves.iter().zip(weights(is_value)).map(|(solution, weight)| part(solution) * weight),
                )
            };
            Solved {
                fit: mean(false, |solution| solution.fit),
                amplitude: mean(false, |solution| solution.amplitude),
                mean: mean(true, |solution| solution.mean),
                log_sd: mean(false, |solution| solution.log_sd),
                near: mean(false, |solution| solution.near),
            }
        };
        let head = (0..header::LEN).map(|column| {
            let weights = weights((header::LANDMARKS..header::FACTS).contains(&column));
            links.iter().zip(weights).map(|((_, anchor), weight)| weight * anchor[column]).sum()
        });
        ((0..8).map(blended).collect(), head.collect())
    }

    /// Returns the head's columns for one target.
    fn decode<'t>(
        &self,
        tape: &'t Tape,
        tensors: &[Vec<Traced<'t>>],
        summary: &[Traced<'t>],
        series: &Series,
        target_row: &[f64],
    ) -> Vec<Traced<'t>> {
        let (layers, settings) = (tensors.as_chunks::<2>().0, &tensors[tensors.len() - 1]);
        let (solved, row) = self.interpolate(tape, settings, series, target_row);
        let over_kernels = |choices: &[Traced<'t>], part: fn(&Solved<'t>) -> Traced<'t>| {
            let logits = (0..8)
                .map(|kernel| (solved[kernel].fit + summary[kernel]) * row[header::TRUST] + choices[kernel]);
            tape.sum(
                log_softmax(tape, logits)
                    .into_iter()
                    .zip(&solved)
                    .map(|(weight, solution)| weight.exp() * part(solution)),
            )
        };
        let no_choices = tape.inputs(&[0.0; 8]);
        let (mean, log_sd) = (
            over_kernels(&no_choices, |solution| solution.mean),
            over_kernels(&no_choices, |solution| solution.log_sd),
        );
        let standardised = |value: Traced<'t>| ((value - mean) / log_sd.exp()).asinh();

        let mut values: Vec<_> = solved.iter().map(|solution| standardised(solution.mean)).collect();
        values.extend(solved.iter().map(|solution| solution.log_sd - log_sd));
        values.extend(
            log_softmax(tape, solved.iter().map(|solution| solution.fit))
                .into_iter()
                .map(|share| (share / 3.0).exp()),
        );
        values.extend(
            log_softmax(tape, summary[..8].iter().copied()).into_iter().map(|share| (share / 2.0).exp()),
        );
        values.extend(solved.iter().map(|solution| solution.near));
        values.extend(solved.iter().zip(&summary[8..]).map(|(solution, &usual)| {
            (solution.amplitude - usual + row[header::LOG_RELATIVE_SCALE]).asinh()
        }));
        values.extend(tape.inputs(&row[header::LANDMARKS..header::FACTS]).into_iter().map(standardised));
        values.push(log_sd / 3.0);
        let target_inputs = &target_row[self.shape.link_at(self.shape.links())..];
        values.extend(tape.inputs(&[&row[header::FACTS + 1..header::LEN], target_inputs].concat()));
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

        let (mean, log_sd) = (
            over_kernels(&values[..8], |solution| solution.mean),
            over_kernels(&values[8..16], |solution| solution.log_sd),
        );
        let [least, most] = [target::LEAST_SD, target::MOST_SD]
            .map(|bound| (target_row[bound].max(1e-30) / row[header::FRAME + 3]).ln());
        let (varies, ceiling) = (target_row[target::VARIES], (log_sd + 0.9).clamp(most, f64::MAX));
        let column = |(index, &raw): (usize, &Traced<'t>)| match index / self.shape.components {
            0 => mean + raw * log_sd.exp() * varies,
            1 => {
                let widened = if (log_sd + raw).value <= ceiling.value { log_sd + raw } else { ceiling };
                let widened =
                    widened.clamp(least, if varies == 0.0 { least } else { f64::MAX }).clamp(f64::MIN, 12.0);
                widened + widened.exp()
            }
            _ => raw,
        };
        values[16..].iter().enumerate().map(column).collect()
    }

    /// Returns the tensors as inputs on the tape.
    fn traced<'t>(&self, tape: &'t Tape) -> Vec<Vec<Traced<'t>>> {
        self.tensors.iter().map(|tensor| tape.inputs(&tensor.values)).collect()
    }

    /// Returns the head's columns for each target of a series.
    pub(super) fn predict(&self, series: &Series) -> Vec<f64> {
        let summary = self.summary(series);
        let target = |row: &Vec<f64>| {
            let tape = Tape::default();
            Vec::from_iter(
                self.decode(&tape, &self.traced(&tape), &tape.inputs(&summary), series, row)
                    .iter()
                    .map(|output| output.value),
            )
        };
        series.targets.iter().flat_map(target).collect()
    }

    /// Adds one series' gradient to `gradient`, and returns its summed loss.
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
            let mut outputs = self.decode(&tape, &tensors, &summary, series, row);
            let (mut loss, mut d_outputs) = heads::all(
                shape,
                floor,
                &Vec::from_iter(outputs.iter().map(|output| output.value)),
                &truth[..2],
            );
            if let components @ 2.. = self.shape.components {
                // Training also minimises the pseudo-Huber loss of the mixture's mean.
                let weights = log_softmax(&tape, outputs[2 * components..].iter().copied());
                let mean =
                    tape.sum(weights.into_iter().zip(&outputs).map(|(weight, &mean)| weight.exp() * mean));
                let error = (mean - truth[0]) * (truth[2] / 8.0);
                let huber = ((error * error + 1.0).powf(0.5) - 1.0) * 128.0;
                loss += huber.value;
                outputs.push(huber);
                d_outputs.push(1.0);
            }
            let slope = tape.back(&outputs, &d_outputs);
            gradient
                .iter_mut()
                .zip(&tensors)
                .for_each(|(sums, tensor)| add(&mut sums.values, tensor, &slope));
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
