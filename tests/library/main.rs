//! Tests of the library. Those whose name ends in `gpu` need an adapter, and fail with the remedy if there is none.

mod kernels;
mod pytorch;
mod reference;
mod support;
