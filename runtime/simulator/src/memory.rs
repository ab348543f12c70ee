//! How much memory a state may take.

use std::fs::read_to_string;

use crate::{Error, MAX_QUBITS, Precision, Result};

/// Smaller requests are not worth reading the system's files for.
const ALWAYS_FITS: f64 = (128u64 << 20) as f64;

/// Refuses `qubits` unless their state fits beside what the process holds, `held` bytes of which
/// would become part of that state.
pub fn check_fits(qubits: u64, precision: Precision, held: u64) -> Result<()> {
    let bytes = precision.amplitude_bytes() as f64 * (qubits as f64).exp2();
    if bytes <= ALWAYS_FITS {
        return Ok(());
    }
    let available = available().saturating_add(held);
    if bytes > available as f64 || qubits > MAX_QUBITS as u64 {
        return Err(Error::OutOfMemory { qubits, bytes, available });
    }
    Ok(())
}

pub fn fits_in_memory(bytes: u64) -> bool {
    bytes as f64 <= ALWAYS_FITS || bytes <= available()
}

/// The least of the free memory, the room in the control group, and the room under `ulimit -v`.
pub fn available() -> u64 {
    let free = number_after("/proc/meminfo", "MemAvailable:").map(|kib| kib << 10);
    let mapped = number_after("/proc/self/status", "VmSize:").unwrap_or(0) << 10;
    let address_space = number_after("/proc/self/limits", "Max address space");
    let group = number_after("/sys/fs/cgroup/memory.max", "")
        .map(|limit| limit.saturating_sub(number_after("/sys/fs/cgroup/memory.stat", "anon ").unwrap_or(0)));
    let limits = [free, group, address_space.map(|limit| limit.saturating_sub(mapped))];
    limits.into_iter().flatten().min().unwrap_or(u64::MAX)
}

fn number_after(path: &str, label: &str) -> Option<u64> {
    let text = read_to_string(path).ok()?;
    let rest = text.lines().find_map(|line| line.strip_prefix(label))?;
    rest.split_whitespace().next()?.parse().ok()
}
