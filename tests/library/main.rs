//! Tests of the library. Those whose name ends in `gpu` need an adapter, and fail with the remedy if there is none.

mod accuracy;
mod counts;
mod dispatch;
mod embed;
mod failures;
mod general;
mod heads;
mod kernels;
mod layers;
mod machine_code;
mod model_file;
mod neighbours;
mod pace;
mod portability;
mod prediction;
mod properties;
mod pytorch;
mod reference;
mod shaders;
mod sources;
mod support;
#[cfg(feature = "csv")]
mod tables;
mod training;
