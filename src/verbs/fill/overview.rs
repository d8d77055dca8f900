//! The overview of what `fill` wrote, for drawing.

use super::gaps::Fills;
use crate::verbs::overview::{LONG_SERIES, MAX_VIEWS};
use crate::verbs::question::Question;
use crate::{Normal, Overview, View};

/// Returns the overview of a table with one x column. Its places are the rows. A reading has no band, and a cell that
/// stays empty is NaN.
pub fn overview(question: &Question, fills: Option<&Fills>) -> Overview {
    let (schema, rows, all) = (&question.schema, question.rows(), question.rows().in_order());
    let outputs = rows.y_dim.min(MAX_VIEWS);
    let shown = &all[..all.len().min(MAX_VIEWS / outputs)];
    let mut views = Vec::new();
    for members in shown {
        let members = around_longest_gap(members, |row| rows.y(row)[..outputs].iter().any(|y| y.is_nan()));
        let x = |row: &usize| rows.x(*row)[0];
        for output in 0..outputs {
            let y = |row: &usize| rows.y(*row)[output];
            let number = |row: &usize| match fills.and_then(|fills| fills.get(*row, output)) {
                Some(fill) if y(row).is_nan() => Normal::new(fill.mean, fill.sd, false).into(),
                _ => Normal::new(y(row), 0.0, false).into(),
            };
            let labels = schema.y[output].column().labels.len();
            let chances = |row: &usize| match fills.and_then(|fills| fills.get(*row, output)) {
                Some(fill) if y(row).is_nan() => fill.probabilities.to_vec(),
                _ => (0..labels).map(|label| f64::from(y(row) == label as f64)).collect(),
            };
            let read = members.iter().filter(|row| !y(row).is_nan());
            views.push(View {
                series: schema.name(rows.series[members[0]] as usize),
                y: schema.y[output].column(),
                ranges: vec![[x(&members[0]), x(&members[members.len() - 1])]],
                cells: vec![members.len()],
                aspect: None,
                at: members.iter().map(x).collect(),
                numbers: members.iter().filter(|_| labels == 0).map(number).collect(),
                probabilities: members.iter().flat_map(chances).collect(),
                observed_x: read.clone().map(x).collect(),
                observed_y: read.map(y).collect(),
                samples: Vec::new(),
            });
        }
    }
    Overview {
        x: vec![schema.x[0].column()],
        views,
        series: [shown.len(), all.len()],
        outputs: [outputs, rows.y_dim],
        windowed: false,
        crowded: false,
        above: Vec::new(),
        excerpt: shown.iter().any(|members| members.len() > LONG_SERIES),
    }
}

/// Returns the rows to show: all those of a short series, or an excerpt of a long one around its longest gap.
fn around_longest_gap(members: &[usize], has_gap: impl Fn(usize) -> bool) -> &[usize] {
    let (mut end, mut longest) = (0, 0..0);
    for run in members.chunk_by(|&a, &b| has_gap(a) == has_gap(b)) {
        end += run.len();
        if has_gap(run[0]) && run.len() > longest.len() {
            longest = end - run.len()..end;
        }
    }
    let count =
        if members.len() > LONG_SERIES { (4 * longest.len()).max(LONG_SERIES / 4) } else { usize::MAX }
            .min(members.len());
    &members[longest.start.midpoint(longest.end).saturating_sub(count / 2).min(members.len() - count)..]
        [..count]
}
