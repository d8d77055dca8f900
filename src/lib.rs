//! Conditional Neural Processes on hand-written WGSL kernels.
