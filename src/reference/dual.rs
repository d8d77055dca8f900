//! Forward-mode automatic differentiation by dual numbers, for the features of the local mean.

use std::ops::{Add, Div, Mul, Sub};

/// A number with its derivative along one input. The features are differentiated with these, so that the back ends'
/// hand-derived formulas are checked against the chain rule itself.
#[derive(Clone, Copy)]
pub struct Dual {
    pub value: f64,
    pub slope: f64,
}

impl From<f64> for Dual {
    fn from(value: f64) -> Self {
        Self { value, slope: 0.0 }
    }
}

impl Dual {
    pub fn ln(self) -> Self {
        Self { value: self.value.ln(), slope: self.slope / self.value }
    }

    pub fn sqrt(self) -> Self {
        Self { value: self.value.sqrt(), slope: self.slope / (2.0 * self.value.sqrt()) }
    }
}

macro_rules! rule {
    ($trait:ident, $method:ident, |$a:ident, $b:ident| $slope:expr) => {
        impl<T: Into<Dual>> $trait<T> for Dual {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                let ($a, $b): (Self, Self) = (self, other.into());
                Self { value: $a.value.$method($b.value), slope: $slope }
            }
        }
    };
}
rule!(Add, add, |a, b| a.slope + b.slope);
rule!(Sub, sub, |a, b| a.slope - b.slope);
rule!(Mul, mul, |a, b| a.slope * b.value + a.value * b.slope);
rule!(Div, div, |a, b| (a.slope - a.value / b.value * b.slope) / b.value);
