//! The GPU back end.

mod adapter;

pub use adapter::{Gpu, REMEDY, adapters, describe, is_hardware};
