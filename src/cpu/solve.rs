//! The stages that solve the kernels on neighbourhoods, and that blend a target's anchors.

use super::call::Call;
use super::scratch::View;
use super::simd::{Wide, ln, vectorised};
use super::system::{Kernels, Lanes, Neighbourhood, System};
use crate::model::neighbours::{
    BOUNDS, KERNELS, MOST_AXES, MOST_RUN, NeighbourShape, SOLVED, SUMMARY, header, link, target,
};
use crate::neighbours::links;

/// Returns the eight kernels with the model's current settings.
fn kernels(call: &Call) -> Kernels {
    Kernels::new(&call.weights.parameters[call.plan.layout.aggregate_offset..], call.plan.neighbours().jitter)
}

/// Writes each kernel's fit and log amplitude on each probe's neighbourhood.
pub fn probe(call: Call) {
    let ([rows], shape, kernels) = (call.inputs(), call.plan.neighbours(), kernels(&call));
    let mut system = System::default();
    for (row, output) in call.output.chunks_exact_mut(SUMMARY).enumerate() {
        let near = Neighbourhood::of(shape, rows.row(row));
        system.factorise(&kernels, near);
        system.solve(&kernels, near, &[], &mut []);
        output.copy_from_slice([system.fit, system.amplitude].map(|lanes| lanes.0).as_flattened());
    }
}

/// Writes each probe's gradient for the kernels' settings, from the gradient for its series' sums.
pub fn probe_back(call: Call) {
    let ([rows, gradients], shape, kernels) = (call.inputs(), call.plan.neighbours(), kernels(&call));
    let mut system = System::default();
    for (series, members) in call.series(0) {
        for row in members {
            let near = Neighbourhood::of(shape, rows.row(row));
            system.factorise(&kernels, near);
            system.solve(&kernels, near, &[], &mut []);
            let output = &mut call.output[row * call.columns..][..call.columns];
            system.settings_gradient(&kernels, near, gradients.row(series), output);
        }
    }
}

/// Returns the link with this number. Links are numbered through all target rows of the visit.
#[inline(always)]
fn link_of<'a>(shape: NeighbourShape, targets: View<'a>, number: usize) -> &'a [f32] {
    &targets.row(number / shape.links())[shape.link_at(number % shape.links())..][..link::LEN]
}

/// Calls `each` for every run of links that share an anchor. It is given the anchor's factorised system and
/// neighbourhood, the links' numbers, and their offsets from the anchor.
fn for_runs(
    call: &Call,
    [targets, anchors]: [View; 2],
    kernels: &Kernels,
    mut each: impl FnMut(&mut System, Neighbourhood, &[usize], &[[f32; MOST_AXES]]),
) {
    let (shape, mut system, mut factorised) = (call.plan.neighbours(), System::default(), -1.0);
    let (mut numbers, mut offsets, mut position) = (Vec::new(), Vec::new(), 0);
    while position < call.rows * shape.links() {
        let run = link_of(shape, targets, position)[link::RUN] as usize;
        if run == 0 {
            break;
        }
        numbers.clear();
        numbers.extend(
            (position..position + run).map(|entry| link_of(shape, targets, entry)[link::LISTED] as usize),
        );
        offsets.clear();
        offsets.extend(numbers.iter().map(|&number| links::offset(link_of(shape, targets, number))));
        let first = link_of(shape, targets, numbers[0]);
        let near = Neighbourhood::of(shape, links::anchor(shape, anchors.values, first));
        if std::mem::replace(&mut factorised, first[link::ANCHOR]) != first[link::ANCHOR] {
            system.factorise(kernels, near);
        }
        each(&mut system, near, &numbers, &offsets);
        position += run;
    }
}

/// Writes the [`SOLVED`] values of every link: what each kernel predicts at the target from that anchor's
/// neighbourhood.
pub fn solve(mut call: Call) {
    let (kernels, output) = (kernels(&call), std::mem::take(&mut call.output));
    let (output, mut found) = (output.as_chunks_mut::<SOLVED>().0, [[Lanes::ZERO; 2]; MOST_RUN]);
    for_runs(&call, call.inputs(), &kernels, |system, near, numbers, offsets| {
        system.solve(&kernels, near, offsets, &mut found);
        for (&number, &[mean, log_sd]) in numbers.iter().zip(&found) {
            let solved = [system.fit, system.amplitude, mean, log_sd, system.near];
            output[number].copy_from_slice(solved.map(|lanes| lanes.0).as_flattened());
        }
    });
}

/// Writes each target's gradient for the kernels' settings. In training, a target has only one link.
pub fn solve_back(mut call: Call) {
    let ([targets, gradients, anchors], kernels) = (call.inputs(), kernels(&call));
    let (output, links) = (std::mem::take(&mut call.output), call.plan.neighbours().links());
    for_runs(&call, [targets, anchors], &kernels, |system, near, numbers, offsets| {
        for (&number, &offset) in numbers.iter().zip(offsets) {
            system.solve(&kernels, near, &[offset], &mut [[Lanes::ZERO; 2]]);
            let output = &mut output[number / links * call.columns..][..call.columns];
            system.settings_gradient(&kernels, near, gradients.row(number / links), output);
        }
    });
}

/// Writes the weighted mean of each target's solves and of its anchors' headers, and then its [`BOUNDS`].
pub fn interpolate(call: Call) {
    let ([targets, anchors, linked], shape) = (call.inputs(), call.plan.neighbours());
    vectorised!(for (row, output) in call.output.chunks_exact_mut(BOUNDS + 4).enumerate() {
        let (target_row, solves) = (targets.row(row), linked.row(row).as_chunks::<SOLVED>().0);
        let frame = links::frame(shape, anchors.values, target_row);
        let (mut solved, mut head) = ([Lanes::ZERO; 5], Wide::<{ header::LEN }>::ZERO);
        let mut landmarks = Lanes::ZERO;
        for (link, solve) in links::of(shape, target_row).zip(solves) {
            let (anchor, weight) = (links::anchor(shape, anchors.values, link), link[link::WEIGHT]);
            // The means (part 2) and the landmarks are in the anchor's unit of y. This weight converts them to the
            // target's unit.
            let for_values = weight * anchor[header::FRAME + 3] / frame[3];
            for (part, sum) in solved.iter_mut().enumerate() {
                *sum = *sum
                    + Lanes::load(&solve[part * KERNELS..]) * if part == 2 { for_values } else { weight };
            }
            head = head + Wide::load(anchor) * weight;
            landmarks = landmarks + Lanes::load(&anchor[header::LANDMARKS..]) * for_values;
        }
        for (part, sum) in solved.into_iter().enumerate() {
            sum.store(&mut output[part * KERNELS..]);
        }
        head.store(&mut output[SOLVED..]);
        output[SOLVED + header::FRAME..][..4].copy_from_slice(&frame);
        landmarks.store(&mut output[SOLVED + header::LANDMARKS..]);
        let [least, most] =
            [target::LEAST_SD, target::MOST_SD].map(|bound| ln(target_row[bound].max(1e-30)) - ln(frame[3]));
        output[BOUNDS..].copy_from_slice(&[least, most, target_row[target::VARIES], 0.0]);
    });
}
