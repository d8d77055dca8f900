//! Asks the network for views. A view is its prediction from one presentation of the readings, such as the readings
//! without their cycles.

use std::sync::Arc;

use rayon::prelude::*;

use crate::model::{Layout, parameters};
use crate::neighbours::{Index, Survey};
use crate::predict::Watch;
use crate::{Column, Config, Device, Distribution, Model, Points, Predictions, Predictor, Result};

/// How distances are measured over the x columns of a view.
#[derive(Clone, Copy)]
pub enum Metric<'a> {
    /// The metric is fitted to the readings. The two columns, if given, are a longitude and a latitude.
    Fitted(Option<[usize; 2]>),
    /// No metric is fitted, and the columns are used as they are.
    AsGiven,
    /// The metric is taken from a fit to nearly the same readings.
    Like(&'a Arc<Survey>),
}

/// A model such as `general`, applied to one numeric output at a time.
#[derive(Clone)]
pub struct General(Model);

impl General {
    pub fn new(model: &Model) -> Self {
        Self(model.clone())
    }

    fn config(&self, columns: usize, sphere: Option<[usize; 2]>) -> Config {
        let x = (0..columns).map(|column| Column::new(format!("x{column}"))).collect();
        Config { x, y: vec![Column::new("y")], sphere, ..self.0.config().clone() }
    }

    /// Builds the index of neighbours that the network predicts from, for `points` with this many x `columns`.
    pub fn index(&self, columns: usize, points: Points, metric: Metric) -> Arc<Index> {
        let settings = &parameters(&self.0)[Layout::of(&self.config(1, None)).aggregate_offset..];
        Arc::new(match metric {
            Metric::Fitted(sphere) => Index::new(&self.config(columns, sphere), points, 0, Some(settings)),
            Metric::AsGiven => Index::new(&self.config(columns, None), points, 0, None),
            Metric::Like(survey) => Index::like(&self.config(columns, survey.sphere), points, 0, survey),
        })
    }
}

/// A request for one view at some targets.
pub struct Question {
    /// The number of the view.
    pub view: usize,
    /// The readings, as this view presents them.
    pub index: Arc<Index>,
    /// The targets' places, as `[targets, columns]`.
    pub at: Vec<f64>,
    /// Each target's number, with the shift and scale that restore what the view removed from the readings.
    pub targets: Vec<(usize, [f64; 2])>,
}

impl Question {
    /// Returns a question about all `count` targets, whose predictions need no shift or scale.
    pub fn plain(view: usize, index: &Arc<Index>, at: Vec<f64>, count: usize) -> Self {
        Self {
            view,
            index: Arc::clone(index),
            at,
            targets: (0..count).map(|target| (target, [0.0, 1.0])).collect(),
        }
    }

    /// Returns the number of x columns and the sphere's columns. Questions that agree in both share a predictor.
    fn kind(&self) -> (usize, Option<[usize; 2]>) {
        let sphere = self.index.survey.sphere;
        (self.index.shape.dimensions - usize::from(sphere.is_some()), sphere)
    }
}

/// The network's predictions, as `[views, targets]`.
pub type Views = Vec<Vec<Distribution>>;

/// The network's predictions for one question.
pub struct Answer<'a> {
    question: &'a Question,
    /// The predictions, which may be shared with other questions. Those of this question start at `first`.
    pub predictions: Arc<Predictions>,
    pub first: usize,
}

impl Answer<'_> {
    /// Returns the prediction at a position among the question's targets.
    #[inline]
    pub fn at(&self, position: usize) -> Distribution {
        let (_, [shift, scale]) = self.question.targets[position];
        self.predictions.distribution(self.first + position, 0).expect("it is a number").mapped(shift, scale)
    }
}

/// Returns the views that a set of answers make. The first answer has all targets, and stands in wherever a later view
/// lacks one.
pub fn views(answers: &[Answer]) -> Views {
    let Some((first, others)) = answers.split_first() else { return Vec::new() };
    let all = (0..first.question.targets.len()).into_par_iter().with_min_len(4096);
    let mut views: Views = vec![all.map(|target| first.at(target)).collect()];
    for answer @ Answer { question, .. } in others {
        while views.len() <= question.view {
            views.push(views[0].clone());
        }
        for (position, &(target, _)) in question.targets.iter().enumerate() {
            views[question.view][target] = answer.at(position);
        }
    }
    views
}

/// Runs the network on a device. It keeps a predictor for each number of columns that it has been asked about.
pub struct Viewer {
    device: Device,
    pub general: General,
    predictors: Vec<Predictor>,
}

impl Viewer {
    pub fn new(device: &Device, general: &General) -> Self {
        Self { device: device.clone(), general: general.clone(), predictors: Vec::new() }
    }

    /// Returns the [`views`] of each set of questions.
    pub fn views(&mut self, sets: &[&[Question]]) -> Result<Vec<Views>> {
        Ok(self.answer(sets, &mut |_| Ok(()))?.iter().map(|answers| views(answers)).collect())
    }

    /// Returns the answers to each set of questions. `watch` is told how many of all their targets are done.
    pub fn answer<'a>(&mut self, sets: &[&'a [Question]], watch: Watch) -> Result<Vec<Vec<Answer<'a>>>> {
        let all = || sets.iter().copied().flatten().enumerate();
        let (mut answers, mut done): (Vec<Option<Answer>>, _) = (all().map(|_| None).collect(), 0);
        while let Some((_, open)) = all().find(|&(number, _)| answers[number].is_none()) {
            let alike = Vec::from_iter(all().filter(|(_, question)| question.kind() == open.kind()));
            let queries =
                alike.iter().map(|(_, question)| Ok((vec![Arc::clone(&question.index)], &question.at[..])));
            let predictions =
                self.predictor(open.kind())?.predict_indexed(queries, &mut |more| watch(done + more))?;
            let (predictions, mut first) = (Arc::new(predictions), 0);
            for (number, question) in alike {
                answers[number] = Some(Answer { question, predictions: Arc::clone(&predictions), first });
                first += question.targets.len();
            }
            done += first;
        }
        let mut answers = answers.into_iter().flatten();
        Ok(sets.iter().map(|questions| answers.by_ref().take(questions.len()).collect()).collect())
    }

    /// Returns the predictor for a kind of question, and makes it on first use.
    fn predictor(&mut self, (columns, sphere): (usize, Option<[usize; 2]>)) -> Result<&mut Predictor> {
        let fits = |predictor: &Predictor| {
            (predictor.model().config().x.len(), predictor.model().config().sphere) == (columns, sphere)
        };
        let place = self.predictors.iter().position(fits).unwrap_or(self.predictors.len());
        if place == self.predictors.len() {
            let model = self.general.0.with_config(self.general.config(columns, sphere))?;
            self.predictors.push(Predictor::new(&self.device, &model)?);
        }
        Ok(&mut self.predictors[place])
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn a_view_gives_back_what_was_taken_and_the_first_stands_in_for_it() {
        let general = General::new(&Model::built_in("general").unwrap());
        let index = |columns, x: &[f64], y| general.index(columns, Points { x, y: &[y; 2] }, Metric::AsGiven);
        let first = Question::plain(0, &index(1, &[0.0, 1.0], 5.0), vec![0.2, 0.7], 2);
        let index = index(2, &[0.0, 0.0, 1.0, 1.0], 3.0);
        let second = Question { view: 1, index, at: vec![0.5, 0.5], targets: vec![(1, [10.0, 2.0])] };
        let views = Viewer::new(&Device::cpu(), &general).views(&[&[first, second]]).unwrap();
        let means = Vec::from_iter(views[0].iter().flatten().map(Distribution::mean));
        assert_abs_diff_eq!(means[..], [5.0, 5.0, 5.0, 16.0][..], epsilon = 1e-3);
    }
}
