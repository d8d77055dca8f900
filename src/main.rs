//! The `cnp` command. Its code is in `cli/`, which is part of the library so that the Python package can share it.

use cnp_wgpu::cli;

#[global_allocator]
static ALLOCATOR: cli::Allocator = cli::Allocator;

fn main() -> std::process::ExitCode {
    // SAFETY: no other thread has started.
    unsafe { cli::main(std::env::args_os()) }.into()
}
