//! The `cnp` command.

mod cli;

fn main() -> std::process::ExitCode {
    // With no desktop session, Mesa's layer for choosing a GPU has nothing to go by, and prints an error about it.
    let is_unset = |variable| std::env::var_os(variable).is_none();
    if cfg!(target_os = "linux")
        && ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"].into_iter().all(is_unset)
    {
        // SAFETY: no other thread has started.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    cli::main()
}
