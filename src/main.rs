//! The `cnp` command.

mod cli;

fn main() -> std::process::ExitCode {
    // SAFETY: no other thread has started.
    unsafe { cli::main(std::env::args_os()) }.into()
}
