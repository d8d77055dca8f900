//! A table's rows as numbers.

/// Row `i` belongs to `series[i]`, a number in the schema's names.
#[derive(Clone)]
pub struct Rows {
    pub x_dim: usize,
    pub y_dim: usize,
    pub series: Vec<u32>,
    /// `[rows, x_dim]`
    pub x: Vec<f64>,
    /// `[rows, y_dim]`, NaN where missing.
    pub y: Vec<f64>,
}

impl Rows {
    pub fn new(x_dim: usize, y_dim: usize) -> Self {
        Self { x_dim, y_dim, series: Vec::new(), x: Vec::new(), y: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.series.len()
    }

    pub fn x(&self, row: usize) -> &[f64] {
        &self.x[row * self.x_dim..][..self.x_dim]
    }

    pub fn y(&self, row: usize) -> &[f64] {
        &self.y[row * self.y_dim..][..self.y_dim]
    }

    /// Whether the row has any output.
    pub fn is_observed(&self, row: usize) -> bool {
        self.y(row).iter().any(|y| !y.is_nan())
    }
}
