//! The runtime library that built programs link.

use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

static EMBEDDED: &[u8] = qopt_embed::runtime_archive!();

/// Writes the archive into `folder`.
pub(crate) fn archive(folder: &Path) -> Result<PathBuf> {
    let path = folder.join("libqopt_runtime.a");
    std::fs::write(&path, EMBEDDED).context("cannot write a temporary file")?;
    Ok(path)
}
