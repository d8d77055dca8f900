//! Checks on a device that belongs to the app, whose limits and error handling are not ours to choose.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use wgpu::{BufferUsages, ErrorFilter};

use crate::error::require;
use crate::gpu::{Kernels, Tiles, filled, used_limits};
use crate::{Error, Result};

/// Returns the kernels for an app's device, or an error if its limits are too low for them.
pub fn kernels_on(device: &wgpu::Device, cache: Option<wgpu::PipelineCache>) -> Result<Arc<Kernels>> {
    let (limits, defaults) = (device.limits(), wgpu::Limits::default());
    macro_rules! check {
        ($($limit:ident),*) => {{$(
            let (name, has, least) = (stringify!($limit), limits.$limit, defaults.$limit);
            require!(has >= least, Gpu, "the device's {name} is {has}: request wgpu's default of {least}");
        )*}};
    }
    used_limits!(check);
    let mut kernels = Kernels::new(device, Tiles::for_device(device));
    kernels.cache = cache;
    Ok(Arc::new(kernels))
}

/// Runs `make`, which creates things on a borrowed device, and turns what wgpu would panic on into an `Err`. It never
/// waits, so in a browser, where errors come later, they go to the app's own handler.
pub fn guarded<T>(device: &wgpu::Device, make: impl FnOnce() -> Result<T>) -> Result<T> {
    let filters = [ErrorFilter::OutOfMemory, ErrorFilter::Internal, ErrorFilter::Validation];
    let scopes = Vec::from_iter(
        filters
            .into_iter()
            .filter(|_| !cfg!(target_arch = "wasm32"))
            .map(|filter| device.push_error_scope(filter)),
    );
    let outcome = make();
    // A lost device reports no error, but it cannot map a new buffer either.
    let (_, is_alive) = filled(device, "cnp probe", &[0; 4], BufferUsages::COPY_SRC);
    let error_of = |scope: wgpu::ErrorScopeGuard| match pin!(scope.pop())
        .poll(&mut Context::from_waker(Waker::noop()))
    {
        Poll::Ready(error) => error,
        Poll::Pending => None,
    };
    match scopes.into_iter().rev().filter_map(error_of).last() {
        Some(error) if is_alive => {
            Err(Error::Gpu(error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")))
        }
        _ if is_alive => outcome,
        _ => Err(Error::DeviceLost("it makes no buffers".into())),
    }
}
