//! Reports a plugin that terminates the process: by a panic under `panic = "abort"`, a stack overflow, `abort` or
//! `exit`.
//!
//! None of these can be caught. The terminating thread is suspended in its signal or exit handler, where it may not
//! allocate, and a reporter thread produces the error.

#![allow(unsafe_code, reason = "installs signal and exit handlers")]

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, PipeWriter, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bir_ext::provider::{Argument, Audit, Description, Fragment, Item, Outcome, Provider, Word};
use parking_lot::Mutex;
use signal_hook::consts::SIGABRT;
use signal_hook::low_level;

use crate::frontend::diagnostic::Diagnostic;

/// The suspended thread may hold a lock that the reporter needs, such as the allocator's.
const REPORT_TIMEOUT: Duration = Duration::from_secs(10);

type AbortHandler = Box<dyn FnOnce(Diagnostic) + Send>;

static HANDLER: Mutex<Option<AbortHandler>> = Mutex::new(None);
static REPORTER_PIPE: OnceLock<PipeWriter> = OnceLock::new();

thread_local! {
    /// Describes the plugin code that this thread is running. It has no destructor, so it is readable during `exit`.
    static CALL_SITE: Cell<Option<*const str>> = const { Cell::new(None) };
}

/// Sets the function that reports the error and exits. Without one, no signal handler is installed.
pub fn set_abort_handler(handler: impl FnOnce(Diagnostic) + Send + 'static) {
    *HANDLER.lock() = Some(Box::new(handler));
}

/// Starts the reporter thread and installs the hooks, once, if a handler is set.
pub(super) fn install_hooks() -> io::Result<()> {
    let mut pending_handler = HANDLER.lock();
    let Some(handler) = pending_handler.take() else { return Ok(()) };
    let (reader, writer) = io::pipe()?;
    REPORTER_PIPE.get_or_init(|| writer);
    std::thread::Builder::new().name("plugin-abort-reporter".into()).spawn(move || {
        if let Some(Ok(message)) = BufReader::new(reader).split(0).next() {
            let help = "a panic is reported as an `extension-fault` with a trail only if it unwinds: remove \
                        `panic = \"abort\"` from the plugin's Cargo.toml. Do not call `exit` or `abort`, and bound recursion";
            handler(Diagnostic::error("plugin-aborted", String::from_utf8_lossy(&message)).with_help(help));
        }
    })?;
    let on_abort = || {
        suspend_for_report(" aborted the process\0");
        _ = low_level::emulate_default_handler(SIGABRT);
    };
    extern "C" fn on_exit() {
        if suspend_for_report(" called `exit`\0") {
            // The plugin's exit code must not be mistaken for a verdict.
            low_level::abort();
        }
    }
    // SAFETY: `on_abort` is async-signal-safe: it uses a constant-initialised thread-local, atomics, `write` and
    // `nanosleep`.
    unsafe { low_level::register(SIGABRT, on_abort) }?;
    // SAFETY: `on_exit` does not unwind, and does not call `exit`.
    match unsafe { libc::atexit(on_exit) } {
        0 => Ok(()),
        _ => Err(io::ErrorKind::OutOfMemory.into()),
    }
}

/// If this thread is in plugin code, sends its call site and `cause` to the reporter, and returns `true` on timeout.
fn suspend_for_report(cause: &str) -> bool {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    let (Some(call_site), Some(mut pipe)) = (CALL_SITE.get(), REPORTER_PIPE.get()) else { return false };
    if !IS_REPORTED.swap(true, Ordering::Relaxed) {
        // SAFETY: the pointer is set only while `run_with_call_site`, lower on this thread's stack, borrows the string.
        let call_site = unsafe { &*call_site };
        _ = pipe.write_all(call_site.as_bytes()).and_then(|()| pipe.write_all(cause.as_bytes()));
    }
    std::thread::sleep(REPORT_TIMEOUT);
    true
}

/// Runs `plugin_code`. `call_site` is the subject of the error message if that terminates the process.
pub(super) fn run_with_call_site<T>(call_site: &str, plugin_code: impl FnOnce() -> T) -> T {
    struct RestoreOnDrop(Option<*const str>);

    impl Drop for RestoreOnDrop {
        fn drop(&mut self) {
            CALL_SITE.set(self.0);
        }
    }

    let _previous = RestoreOnDrop(CALL_SITE.replace(Some(call_site)));
    plugin_code()
}

/// A plugin's provider that records the call site of each call.
pub(super) struct TrackedProvider {
    provider: Arc<dyn Provider>,
    extension_site: String,
    /// By operation index.
    operation_sites: Vec<String>,
}

impl TrackedProvider {
    pub fn wrap(provider: Arc<dyn Provider>, file_name: &str) -> Arc<dyn Provider> {
        let Description { name, operations, .. } = provider.description();
        let extension_site = format!("extension `{name}` of plugin `{file_name}`");
        let operation_sites = operations
            .iter()
            .map(|operation| format!("operation `{name}.{}` of plugin `{file_name}`", operation.name))
            .collect();
        Arc::new(Self { provider, extension_site, operation_sites })
    }
}

impl Provider for TrackedProvider {
    fn description(&self) -> &Description {
        self.provider.description()
    }

    fn call(&self, operation: usize, arguments: &[Argument], answers: &[Word]) -> Outcome {
        run_with_call_site(&self.operation_sites[operation], || self.provider.call(operation, arguments, answers))
    }

    fn elements(&self, ty: usize, value: &[Item]) -> Result<Vec<Word>, String> {
        run_with_call_site(&self.extension_site, || self.provider.elements(ty, value))
    }

    fn show(&self, ty: usize, value: &[Item]) -> Vec<Fragment> {
        run_with_call_site(&self.extension_site, || self.provider.show(ty, value))
    }

    fn audit(&self, operation: usize, arguments: &[Argument], answers: &[Word]) -> Audit {
        run_with_call_site(&self.operation_sites[operation], || self.provider.audit(operation, arguments, answers))
    }

    fn equal(&self, ty: usize, left: &[Item], right: &[Item]) -> Option<bool> {
        run_with_call_site(&self.extension_site, || self.provider.equal(ty, left, right))
    }
}
