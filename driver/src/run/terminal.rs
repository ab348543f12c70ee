//! What `qopt run` shows a person besides its JSON: progress, and a histogram. Both go to standard error.

use qopt_simulator::{Outcomes, Progress};
use std::io::{IsTerminal, Write};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const QUIET_TIME: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(100);
const MAX_BARS: usize = 32;
const BAR_WIDTH: usize = 48;
const CLEAR_LINE: &str = "\r\x1b[K";

struct Meter {
    next: Option<Instant>,
    is_shown: bool,
    /// In the batches that have ended.
    gates: usize,
    /// Once there are branches, they say more than gates do.
    share: Option<f64>,
}

static METER: Mutex<Meter> = Mutex::new(Meter { next: None, is_shown: false, gates: 0, share: None });

/// The simulator's callback, if there is a terminal to show progress on.
pub fn progress() -> Option<fn(Progress)> {
    std::io::stderr().is_terminal().then_some(report)
}

fn report(progress: Progress) {
    let (meter, now) = (&mut *METER.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
    let (mut done, mut queued) = (meter.gates, meter.gates);
    match progress {
        Progress::Branches { share } => meter.share = Some(share),
        Progress::Gates { applied, batch } => {
            (done, queued) = (done + applied, queued + batch);
            meter.gates += if applied == batch { batch } else { 0 };
        }
    }
    if now >= *meter.next.get_or_insert(now + QUIET_TIME) {
        (meter.next, meter.is_shown) = (Some(now + REFRESH), true);
        show(&match meter.share {
            Some(share) => format!("{CLEAR_LINE}simulating: {:.1}% of the measurement histories", 100.0 * share),
            None => format!("{CLEAR_LINE}simulating: {done} of the {queued} fused gates so far"),
        });
    }
}

pub fn end_progress() {
    if METER.lock().unwrap_or_else(PoisonError::into_inner).is_shown {
        show(CLEAR_LINE);
    }
}

/// Draws a distribution, unless the output goes to a file or a pipe.
pub fn draw(weights: &Outcomes) {
    if std::io::stdout().is_terminal() {
        show(&histogram(weights));
    }
}

/// A terminal that has gone away is no reason to fail.
fn show(text: &str) {
    _ = std::io::stderr().write_all(text.as_bytes());
}

/// The likeliest outcomes, in the order of their bits.
fn histogram(weights: &Outcomes) -> String {
    let mut rows: Vec<(&String, f64)> = weights.iter().map(|(bits, &weight)| (bits, weight)).collect();
    let total: f64 = rows.iter().map(|row| row.1).sum();
    rows.sort_by(|a, b| b.1.total_cmp(&a.1));
    let (rest, most) = (rows.split_off(rows.len().min(MAX_BARS)), rows.first().map_or(1.0, |row| row.1));
    rows.sort_by_key(|row| row.0);
    let row = |&(bits, weight): &(&String, f64)| {
        let eighths = (weight / most * (8 * BAR_WIDTH) as f64).round() as usize;
        let tip = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
        format!("{bits} {:6.2}% {}{tip}\n", 100.0 * weight / total, "█".repeat(eighths / 8))
    };
    let mut text: String = rows.iter().map(row).collect();
    if !rest.is_empty() {
        text += &format!(
            "and {} more, {:.2}% in all\n",
            rest.len(),
            100.0 * rest.iter().map(|row| row.1).sum::<f64>() / total
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_are_in_proportion_and_the_rarest_are_summed() {
        let counts = |key: usize| (format!("{key:06b}"), if key == 33 { 66.0 } else { 1.0 });
        let text = histogram(&(0..35).map(counts).collect());
        assert!(text.starts_with("000000   1.00% ▊\n"), "{text}");
        assert!(
            text.ends_with(&format!("100001  66.00% {}\nand 3 more, 3.00% in all\n", "█".repeat(BAR_WIDTH))),
            "{text}"
        );
    }
}
