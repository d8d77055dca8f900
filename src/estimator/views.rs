//! Views: predictions by the network, each from one way to present the readings.

use std::sync::Arc;

use rayon::prelude::*;

use crate::model::{Layout, parameters};
use crate::neighbours::{Index, Survey};
use crate::predict::Watch;
use crate::{Column, Config, Device, Distribution, Model, Points, Predictor, Result};

/// How the x columns of a view are measured.
#[derive(Clone, Copy)]
pub enum Metric<'a> {
    /// By a fit to the readings. These columns may be a longitude and a latitude.
    Fitted(Option<[usize; 2]>),
    AsGiven,
    /// As in readings that were nearly the same.
    Like(&'a Arc<Survey>),
}

/// A model such as `general`, for one plain output.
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

    pub fn index(&self, columns: usize, points: Points, metric: Metric) -> Arc<Index> {
        let settings = &parameters(&self.0)[Layout::of(&self.config(1, None)).own..];
        Arc::new(match metric {
            Metric::Fitted(sphere) => Index::new(&self.config(columns, sphere), points, 0, Some(settings)),
            Metric::AsGiven => Index::new(&self.config(columns, None), points, 0, None),
            Metric::Like(survey) => Index::like(&self.config(columns, survey.sphere), points, 0, survey),
        })
    }
}

/// Some targets of one view.
pub struct Question {
    pub view: usize,
    pub index: Arc<Index>,
    /// `[targets, columns]`
    pub at: Vec<f64>,
    /// Each target's number, and the shift and scale that give back what was taken from the readings.
    pub targets: Vec<(usize, [f64; 2])>,
}

impl Question {
    /// Of all targets, with nothing to give back.
    pub fn plain(view: usize, index: &Arc<Index>, at: Vec<f64>, count: usize) -> Self {
        Self {
            view,
            index: Arc::clone(index),
            at,
            targets: (0..count).map(|target| (target, [0.0, 1.0])).collect(),
        }
    }

    fn kind(&self) -> (usize, Option<[usize; 2]>) {
        let sphere = self.index.survey.sphere;
        (self.index.shape.dimensions - usize::from(sphere.is_some()), sphere)
    }
}

/// `[views, targets]`
pub type Views = Vec<Vec<Distribution>>;

/// The network on a device, for each number of columns that it has been asked about.
pub struct Viewer {
    device: Device,
    pub general: General,
    predictors: Vec<Predictor>,
}

impl Viewer {
    pub fn new(device: &Device, general: &General) -> Self {
        Self { device: device.clone(), general: general.clone(), predictors: Vec::new() }
    }

    /// The views of each set of questions. Its first has all targets, and stands in wherever a later view lacks one.
    pub fn answer(&mut self, sets: &[&[Question]], watch: Watch) -> Result<Vec<Views>> {
        let all = || sets.iter().copied().flatten().enumerate();
        let mut answers: Vec<Option<Vec<Distribution>>> = all().map(|_| None).collect();
        while let Some((_, first)) = all().find(|&(number, _)| answers[number].is_none()) {
            let alike = Vec::from_iter(all().filter(|(_, question)| question.kind() == first.kind()));
            let queries =
                alike.iter().map(|(_, question)| Ok((vec![Arc::clone(&question.index)], &question.at[..])));
            let (predictions, mut done) = (self.predictor(first.kind())?.predict_indexed(queries, watch)?, 0);
            for (number, Question { targets, .. }) in alike {
                let found = targets.par_iter().enumerate().with_min_len(4096).map(
                    |(target, &(_, [shift, scale]))| {
                        predictions
                            .distribution(done + target, 0)
                            .expect("it is a number")
                            .mapped(shift, scale)
                    },
                );
                (answers[number], done) = (Some(found.collect()), done + targets.len());
            }
        }
        let mut answers = answers.into_iter().flatten();
        let gather = |questions: &&[Question]| {
            let mut views: Views = answers.by_ref().take(questions.len().min(1)).collect();
            for (question, found) in questions.iter().skip(1).zip(answers.by_ref()) {
                while views.len() <= question.view {
                    views.push(views[0].clone());
                }
                question
                    .targets
                    .iter()
                    .zip(found)
                    .for_each(|(&(target, _), answer)| views[question.view][target] = answer);
            }
            views
        };
        Ok(sets.iter().map(gather).collect())
    }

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
        let views =
            Viewer::new(&Device::cpu(), &general).answer(&[&[first, second]], &mut |_| Ok(())).unwrap();
        let means = Vec::from_iter(views[0].iter().flatten().map(Distribution::mean));
        assert_abs_diff_eq!(means[..], [5.0, 5.0, 5.0, 16.0][..], epsilon = 1e-3);
    }
}
