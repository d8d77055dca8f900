//! Checks that the points which a caller gives fit a model's columns.

use super::Config;
use crate::error::{bail, require};
use crate::{Points, Result};

impl Config {
    /// Checks that `x` is `[points, x columns]` of finite values and valid latitudes, and returns the number of points.
    pub(crate) fn check_x(&self, x: &[f64]) -> Result<usize> {
        let (values, columns) = (x.len(), self.x.len());
        require!(
            values.is_multiple_of(columns),
            Input,
            "{values} x values are not whole points of {columns} columns"
        );
        if let Some(index) = x.iter().position(|value| !value.is_finite()) {
            let (name, point) = (&self.x[index % columns].name, index / columns);
            return Err(crate::Error::Input(format!(
                "{name:?} of point {point} is {}: x must be finite",
                x[index]
            )));
        }
        if let Some([_, latitude]) = self.sphere
            && let Some(found) = x.iter().skip(latitude).step_by(columns).find(|value| value.abs() > 90.0)
        {
            bail!(
                Input,
                "{:?} has {found}, which is no latitude: a sphere takes longitude first, then latitude, in degrees",
                self.x[latitude].name
            );
        }
        Ok(values / columns)
    }

    /// Checks x, and that each point has a valid value or NaN for every output.
    pub(crate) fn check_points(&self, points: Points) -> Result<()> {
        let (count, found) = (self.check_x(points.x)?, points.y.len());
        let needed = count * self.y.len();
        require!(found == needed, Input, "{count} points need {needed} y values, not {found}");
        for (index, (&value, column)) in points.y.iter().zip(self.y.iter().cycle()).enumerate() {
            let (fits, needed) = match column.labels.len() {
                0 if column.log => (value > 0.0 && value.is_finite(), "positive, for its logarithm"),
                0 => (value.is_finite(), "finite"),
                labels => {
                    (value.fract() == 0.0 && (0.0..labels as f64).contains(&value), "the index of a label")
                }
            };
            let name = &column.name;
            require!(
                fits || value.is_nan(),
                Input,
                "{name:?} of point {} is {value}: it must be {needed}",
                index / self.y.len()
            );
        }
        Ok(())
    }
}
