//! Reverse-mode automatic differentiation, so that the reference's gradient for neighbours follows from its forward
//! equations alone.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Sub};

/// A record of operations. For each number it holds the indices of its two operands, and its derivative for each.
#[derive(Default)]
pub struct Tape(RefCell<Vec<[(usize, f64); 2]>>);

/// A number whose operations are recorded on a tape.
#[derive(Clone, Copy)]
pub struct Traced<'a> {
    pub value: f64,
    index: usize,
    tape: &'a Tape,
}

impl Tape {
    /// Returns a number that depends on no other.
    pub fn input(&self, value: f64) -> Traced<'_> {
        self.push(value, [(0, 0.0); 2])
    }

    pub fn inputs(&self, values: &[f64]) -> Vec<Traced<'_>> {
        values.iter().map(|&value| self.input(value)).collect()
    }

    pub fn sum<'a>(&'a self, terms: impl IntoIterator<Item = Traced<'a>>) -> Traced<'a> {
        terms.into_iter().fold(self.input(0.0), Add::add)
    }

    /// Propagates the `gradient` of some `outputs` backwards, and returns a function that gives the gradient for any
    /// number on the tape.
    pub fn back(&self, outputs: &[Traced], gradient: &[f64]) -> impl Fn(&Traced) -> f64 + use<> {
        let steps = self.0.borrow();
        let mut slopes = vec![0.0; steps.len()];
        outputs.iter().zip(gradient).for_each(|(output, slope)| slopes[output.index] += slope);
        for (index, sources) in steps.iter().enumerate().rev() {
            sources.iter().for_each(|&(source, slope)| slopes[source] += slope * slopes[index]);
        }
        move |number| slopes[number.index]
    }

    fn push(&self, value: f64, sources: [(usize, f64); 2]) -> Traced<'_> {
        let mut steps = self.0.borrow_mut();
        steps.push(sources);
        Traced { value, index: steps.len() - 1, tape: self }
    }
}

impl Traced<'_> {
    /// Records a function of this number, given the function's value and derivative here.
    fn map(self, value: f64, slope: f64) -> Self {
        self.tape.push(value, [(self.index, slope), (0, 0.0)])
    }

    pub fn exp(self) -> Self {
        self.map(self.value.exp(), self.value.exp())
    }

    pub fn ln(self) -> Self {
        self.map(self.value.ln(), self.value.recip())
    }

    pub fn powf(self, power: f64) -> Self {
        self.map(self.value.powf(power), power * self.value.powf(power - 1.0))
    }

    pub fn asinh(self) -> Self {
        self.map(self.value.asinh(), self.value.hypot(1.0).recip())
    }

    pub fn clamp(self, least: f64, most: f64) -> Self {
        self.map(self.value.clamp(least, most), f64::from(least < self.value && self.value < most))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident |$a:ident, $b:ident| $slopes:expr;)*) => {$(
        impl $name for Traced<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                let ($a, $b) = (self.value, other.value);
                let [left_slope, right_slope] = $slopes;
                self.tape.push($a.$method($b), [(self.index, left_slope), (other.index, right_slope)])
            }
        }

        impl $name<f64> for Traced<'_> {
            type Output = Self;

            fn $method(self, $b: f64) -> Self {
                let $a = self.value;
                self.map($a.$method($b), $slopes[0])
            }
        }
    )*};
}

operators! {
    Add add |a, b| [1.0, 1.0];
    Sub sub |a, b| [1.0, -1.0];
    Mul mul |a, b| [b, a];
    Div div |a, b| [1.0 / b, -a / (b * b)];
}
