//! Temporary folders, which go away even if the process is interrupted.

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

static LIVE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn live() -> MutexGuard<'static, Vec<PathBuf>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> Result<Self> {
        Self::inside(&std::env::temp_dir()).context("cannot create a temporary folder")
    }

    pub fn inside(parent: &Path) -> std::io::Result<Self> {
        let mut live = live();
        // tempfile's own error would name the folder that it failed to make.
        let path = tempfile::Builder::new().prefix(".qopt-").tempdir_in(parent).map_err(|error| error.kind())?.keep();
        live.push(path.clone());
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut live = live();
        live.retain(|path| *path != self.0);
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

/// The lock stays held, so that no folder is made from here on.
fn remove_all(live: MutexGuard<Vec<PathBuf>>) {
    live.iter().for_each(|path| _ = std::fs::remove_dir_all(path));
    std::mem::forget(live);
}

/// Ends the process where no error can be returned.
pub fn exit_at_once(reason: std::fmt::Arguments) -> ! {
    static IS_EXITING: AtomicBool = AtomicBool::new(false);
    // Removing a folder takes memory, and may so lead here again.
    if !IS_EXITING.swap(true, Ordering::Relaxed) {
        eprintln!("qopt: error: {reason}");
        LIVE.try_lock().into_iter().for_each(remove_all);
    }
    signal_hook::low_level::exit(1)
}

/// Makes Ctrl-C, `kill`, a closed terminal and a fatal error in LLVM remove every [`Scratch`] as they end the process.
pub fn remove_scratch_on_sudden_exit() -> Result<()> {
    qopt_ir::llvm::on_fatal_error(|reason| match reason.trim_end().strip_prefix("IO failure on output stream: ") {
        Some(cause) => exit_at_once(format_args!("cannot write the output: {cause}")),
        None => exit_at_once(format_args!("LLVM cannot compile this program: {}", reason.trim_end())),
    });
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            remove_all(live());
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}
