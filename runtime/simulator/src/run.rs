//! The distribution of a program's output bits, exact or from shots.

use std::collections::BTreeMap;

use crate::branching::{Branching, Weight};
use crate::simulator::Reading;
use crate::{Error, Progress, Result, Settings, Simulator};

const MAX_EXACT_BRANCHES: u64 = 1 << 22;
const MAX_OUTCOMES: usize = 1 << 23;

/// Probability or count by output: one character `0` or `1` for each bit, bit 0 first.
pub type Outcomes = BTreeMap<String, f64>;

/// The same with bit 0 rightmost, as Qiskit has it, and with all keys of one length.
pub fn right_to_left(outcomes: Outcomes) -> Outcomes {
    let width = outcomes.keys().map(String::len).max().unwrap_or(0);
    let mut sums = Outcomes::new();
    for (bits, weight) in outcomes {
        *sums.entry(format!("{bits:0<width$}").chars().rev().collect()).or_default() += weight;
    }
    sums
}

/// Run the program on [`Run::simulator`], and again for as long as [`Run::next_branch`] says so.
/// The program must do the same whenever its measurements come out the same.
pub struct Run {
    simulator: Simulator,
    outcomes: Outcomes,
    branches: u64,
    /// The weight of the branches that have ended, and of all.
    weights: [f64; 2],
}

impl Run {
    /// Without `shots`, the outcomes are exact probabilities.
    pub fn new(settings: Settings, shots: Option<u64>) -> Self {
        let mut simulator = Simulator::new(settings);
        simulator.branching = Branching::new(shots.map_or(Weight::Probability(1.0), Weight::Shots));
        Self { simulator, outcomes: Outcomes::new(), branches: 0, weights: [0.0, shots.unwrap_or(1) as f64] }
    }

    /// The outcomes of all branches of `program`.
    pub fn of(
        settings: Settings,
        shots: Option<u64>,
        mut program: impl FnMut(&mut Simulator) -> Result<()>,
    ) -> Result<Outcomes> {
        let mut run = Self::new(settings, shots);
        loop {
            program(run.simulator())?;
            if !run.next_branch()? {
                return Ok(run.outcomes);
            }
        }
    }

    pub fn simulator(&mut self) -> &mut Simulator {
        &mut self.simulator
    }

    /// The share of this branch: its probability, or its number of shots. It is only final once the
    /// program has ended.
    pub fn weight(&self) -> f64 {
        match self.simulator.branching.weight {
            Weight::Probability(probability) => probability,
            Weight::Shots(shots) => shots as f64,
        }
    }

    /// Counts the outputs of the branch that has ended. If there is another, starts it afresh.
    pub fn next_branch(&mut self) -> Result<bool> {
        if self.simulator.branching.is_replaying() {
            return Err(Error::NotRepeatable);
        }
        self.tally()?;
        self.weights[0] += self.weight();
        let old = &mut self.simulator;
        if !old.branching.advance() {
            return Ok(false);
        }
        self.branches += 1;
        if let Some(report) = old.settings.progress {
            report(Progress::Branches { share: self.weights[0] / self.weights[1] });
        }
        if self.branches >= MAX_EXACT_BRANCHES && matches!(old.branching.weight, Weight::Probability(_)) {
            return Err(Error::TooManyBranches(MAX_EXACT_BRANCHES));
        }
        let branching = std::mem::replace(&mut old.branching, Branching::new(Weight::Shots(1)));
        *old = Simulator::resumed(old.settings, old.rng.clone(), branching);
        Ok(true)
    }

    pub fn into_parts(self) -> (Outcomes, Simulator) {
        (self.outcomes, self.simulator)
    }

    fn tally(&mut self) -> Result<()> {
        let simulator = &mut self.simulator;
        let readings: Vec<Reading> = simulator.outputs.iter().map(|&bit| simulator.reading(bit)).collect();
        let open = readings.iter().fold(0u64, |mask, reading| match reading {
            Reading::Qubit(qubit) => mask | 1 << qubit,
            Reading::Known(_) => mask,
        });
        let qubits: Vec<u8> = crate::bits(open).collect();
        let (shots, scale) = match simulator.branching.weight {
            Weight::Probability(probability) => (None, probability),
            Weight::Shots(shots) => (Some(shots), 1.0),
        };
        // Counting is far quicker than finding out by filling the table.
        if shots.is_none() && open == simulator.ever_allocated() && 1 << qubits.len() > MAX_OUTCOMES {
            let mut room = MAX_OUTCOMES;
            simulator.for_each_outcome(&qubits, None, &mut |_, _| {
                room.checked_sub(1).map(|left| room = left).ok_or(Error::TooManyOutcomes(MAX_OUTCOMES))
            })?;
        }
        let mut count = |outcome: u64, weight: f64| {
            let digit = |reading: &Reading| match *reading {
                Reading::Known(value) => u8::from(value),
                Reading::Qubit(qubit) => (outcome >> (open >> qubit >> 1).count_ones() & 1) as u8,
            };
            let key = readings.iter().map(|reading| char::from(b'0' + digit(reading))).collect();
            *self.outcomes.entry(key).or_default() += scale * weight;
            (self.outcomes.len() <= MAX_OUTCOMES).then_some(()).ok_or(Error::TooManyOutcomes(MAX_OUTCOMES))
        };
        if qubits.is_empty() {
            return count(0, shots.unwrap_or(1) as f64);
        }
        simulator.for_each_outcome(&qubits, shots, &mut count)
    }
}
