use std::sync::LazyLock;

use cnp_wgpu::Device;
use cnp_wgpu::internal::reference::cases::Errors;

/// The best adapter, opened once.
pub fn gpu() -> Device {
    static GPU: LazyLock<cnp_wgpu::Result<Device>> = LazyLock::new(|| Device::select("gpu"));
    GPU.clone().unwrap_or_else(|error| {
        panic!("{error}. `scripts/test` installs a software adapter and runs the tests.")
    })
}

/// Makes the tests `name::cpu` and `name::gpu` of each `fn name(device: &Device)`.
macro_rules! on_both_back_ends {
    ($($name:ident),* $(,)?) => {
        $(mod $name {
            #[test]
            fn cpu() {
                super::$name(&cnp_wgpu::Device::cpu());
            }

            #[test]
            fn gpu() {
                super::$name(&crate::support::gpu());
            }
        })*
    };
}
pub(crate) use on_both_back_ends;

#[track_caller]
pub fn assert_within(errors: &Errors, tolerance: f64, case: &str) {
    assert!(!errors.is_empty());
    let over: Vec<_> = errors.iter().filter(|(_, error)| error.is_nan() || *error > tolerance).collect();
    assert!(over.is_empty(), "{case}: over {tolerance:e}: {over:?}");
}
