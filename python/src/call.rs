//! Runs a job on threads of its own, while the caller's thread minds Ctrl-C and passes its events on.
//!
//! The threads end with the call, so a forked process does not wait for workers that it lacks.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use cnp_wgpu::cli::output::Files;
use cnp_wgpu::cli::plot::{self, Plot};
use cnp_wgpu::{Device, Event, Job, cli};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::keywords::Keywords;
use crate::{exception, spelled};

/// Between looks for Ctrl-C, and between reports of progress.
const TICK: Duration = Duration::from_millis(50);
/// For a cancelled job to end. After that it ends unwatched.
const PATIENCE: Duration = Duration::from_secs(1);
/// As a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// A `cnp_wgpu._call.Call`.
#[derive(FromPyObject)]
pub struct Call<'py> {
    pub keywords: Keywords<'py>,
    device: String,
    plot: Option<PathBuf>,
    report: Option<PathBuf>,
    listener: Bound<'py, PyAny>,
}

enum Message<T> {
    Warning(String),
    Note(String),
    Progress(&'static str, u64, u64),
    Done(anyhow::Result<T>),
}

impl Call<'_> {
    pub fn plot(&self) -> PyResult<Option<Plot>> {
        Plot::new(self.plot.as_deref(), &mut Files::reading([])).map_err(exception)
    }

    /// Any overview or report that the job sends is written.
    pub fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Job) -> cnp_wgpu::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (py, plot) = (self.listener.py(), self.plot()?);
        let report = self
            .report
            .as_deref()
            .map(|path| Files::reading(&self.plot).output(Some(path)))
            .transpose()
            .map_err(exception)?;
        let (device, cancelled) = (device(py, &self.device)?, Arc::new(AtomicBool::new(false)));
        let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).panic_handler(drop).build();
        let pool = pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
        let ((sender, mut receiver), flag) = (channel(), Arc::clone(&cancelled));
        pool.spawn(move || {
            let (mut written, mut told) = (Vec::new(), Instant::now());
            let listen = |event: Event| {
                let message = match (event, &plot) {
                    (Event::Warning(warning), _) => Message::Warning(spelled(&warning.message)),
                    (Event::Note(note), _) => Message::Note(spelled(note)),
                    (Event::Started(device), _) => Message::Note(format!("device: {device}")),
                    (Event::Progress { task, done, total, .. }, _)
                        if done == total || told.elapsed() > TICK =>
                    {
                        told = Instant::now();
                        Message::Progress(task, done, total)
                    }
                    (Event::Overview(overview), Some(plot)) => {
                        return written.push(plot.write(&plot::predictions(overview)));
                    }
                    (Event::Fit(json), _) => {
                        return written.extend(report.iter().map(|file| file.write_bytes(json.as_bytes())));
                    }
                    _ => return,
                };
                // The caller may have left.
                let _ = sender.send(message);
            };
            let result = work(
                &mut Job::new(&device)
                    .with_report(report.is_some())
                    .on_event(listen)
                    .cancel_when(|| flag.load(Ordering::Relaxed)),
            );
            let _ = sender.send(Message::Done(
                written.into_iter().collect::<anyhow::Result<()>>().and(result.map_err(Into::into)),
            ));
        });
        let mut next = |time: Duration| {
            let receiver = &mut receiver;
            py.detach(move || receiver.recv_timeout(time))
        };
        let failure = loop {
            let heard = match next(TICK) {
                Ok(Message::Done(result)) => return result.map_err(exception),
                Ok(Message::Warning(message)) => self.listener.call_method1("warn", (message,)).map(drop),
                Ok(Message::Note(message)) => self.listener.call_method1("note", (message,)).map(drop),
                Ok(Message::Progress(task, done, total)) => {
                    self.listener.call_method1("progress", (task, done, total)).map(drop)
                }
                Err(RecvTimeoutError::Timeout) => Ok(()),
                Err(RecvTimeoutError::Disconnected) => {
                    Err(PyRuntimeError::new_err("cnp-wgpu has panicked, which is a bug"))
                }
            };
            if let Err(error) = heard.and_then(|()| py.check_signals()) {
                break error;
            }
        };
        cancelled.store(true, Ordering::Relaxed);
        let since = Instant::now();
        while next(PATIENCE.saturating_sub(since.elapsed())).is_ok() {}
        Err(failure)
    }
}

/// Each is opened once and never closed: drivers do not survive being unloaded at exit, or used after a fork.
fn device(py: Python, name: &str) -> PyResult<Device> {
    static OPENED: Mutex<Vec<(String, Device)>> = Mutex::new(Vec::new());
    static OWNER: AtomicU32 = AtomicU32::new(0);
    let (name, process) = (name.trim().to_lowercase(), std::process::id());
    if name == "cpu" {
        return Ok(Device::cpu());
    }
    if OWNER
        .compare_exchange(0, process, Ordering::Relaxed, Ordering::Relaxed)
        .is_err_and(|owner| owner != process)
    {
        let refusal = "a forked process cannot use its parent's GPU driver: start it with \"spawn\", or give device=\"cpu\"";
        return if name == "auto" { Ok(Device::cpu()) } else { Err(PyRuntimeError::new_err(refusal)) };
    }
    py.detach(|| {
        let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, device)) = opened.iter().find(|(known, _)| *known == name) {
            return Ok(device.clone());
        }
        let device = cli::device::select_lazily(&name).map_err(exception)?;
        opened.push((name, device.clone()));
        Ok(device)
    })
}
