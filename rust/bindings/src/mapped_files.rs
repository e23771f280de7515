//! A mapped file that shrinks kills the process by SIGBUS, which no caller can catch.

use pyo3::prelude::*;

/// Makes that death say its cause, unless the program already handles the signal.
#[pyfunction]
fn explain_bus_errors() {
    #[cfg(unix)]
    {
        extern "C" fn explain(_: libc::c_int) {
            const MESSAGE: &str = "\nError: a file in use, most likely a .bed file, was cut short, rewritten \
                or lost during the run. Restore it and run again.\n";
            // SAFETY: `write` may be called in a signal handler, and the message is static.
            unsafe { libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len()) };
        }
        // SAFETY: zeroes are a valid `sigaction`. The handler runs once, and the repeated fault then kills.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGBUS, std::ptr::null(), &mut action);
            if action.sa_sigaction == libc::SIG_DFL {
                action.sa_sigaction = explain as *const () as usize;
                action.sa_flags = libc::SA_RESETHAND;
                libc::sigaction(libc::SIGBUS, &action, std::ptr::null_mut());
            }
        }
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(explain_bus_errors, module)?)
}
