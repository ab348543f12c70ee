//! One execution of a quantum program: its qubits, its queue of gates and its measurements.

use qopt_gates::packed::unpack;
use qopt_gates::{Complex64, Gate, Matrix};
use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::branching::{Branching, Weight};
use crate::instruction::checked_qubit;
use crate::ledger::Ledger;
use crate::op::Op;
use crate::state::State;
use crate::{Backend, Controls, Error, Instruction, MAX_QUBITS, Precision, Result, bits, memory};

/// Bounds the queue's memory, and is long enough that no fusion worth having is lost.
const MAX_QUEUED: usize = 1 << 12;

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub precision: Precision,
    pub backend: Backend,
    /// Without one, every execution draws different samples.
    pub seed: Option<u64>,
    pub progress: Option<fn(Progress)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Progress {
    /// After a pass over the state: how many of the fused gates that were queued together are done.
    Gates { applied: usize, batch: usize },
    /// After a branch of a run that has more: the part of the probability, or of the shots, that is done.
    Branches { share: f64 },
}

/// The result of a measurement, which is only decided when it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Measurement(pub u64);

impl From<bool> for Measurement {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reading {
    Known(bool),
    /// Whatever this qubit holds. No gate has flipped it since it was measured.
    Qubit(u8),
}

pub struct Simulator {
    pub(crate) settings: Settings,
    pub(crate) state: State,
    pub(crate) queue: Vec<Op>,
    pub(crate) rng: SmallRng,
    pub(crate) branching: Branching,
    allocated: u64,
    ever_allocated: u64,
    /// Qubits that may be other than zero.
    disturbed: u64,
    /// Qubits with a `Reading::Qubit`.
    awaited: u64,
    /// By `Measurement`, less the two constants.
    readings: Vec<Reading>,
    /// Where in `readings` each awaited qubit is.
    reading_of: [u32; MAX_QUBITS],
    pub(crate) outputs: Vec<Measurement>,
    history: Option<Vec<Instruction>>,
    collapsed: bool,
    pub(crate) ledger: Ledger,
    steps: u64,
    /// Whether measurements wait. A result that waits means nothing once its execution has ended.
    pub(crate) is_patient: bool,
}

impl Simulator {
    pub fn new(settings: Settings) -> Self {
        let seed = settings.seed.unwrap_or_else(crate::session::entropy);
        Self::resumed(settings, SmallRng::seed_from_u64(seed), Branching::new(Weight::Shots(1)))
    }

    pub(crate) fn resumed(settings: Settings, rng: SmallRng, branching: Branching) -> Self {
        Self {
            settings,
            state: State::new(settings),
            queue: Vec::new(),
            rng,
            branching,
            allocated: 0,
            ever_allocated: 0,
            disturbed: 0,
            awaited: 0,
            readings: Vec::new(),
            reading_of: [0; MAX_QUBITS],
            outputs: Vec::new(),
            history: None,
            collapsed: false,
            ledger: Ledger::default(),
            steps: 0,
            is_patient: true,
        }
    }

    /// A simulator that has applied `instructions`, with their qubits and `also` allocated.
    pub fn replay(instructions: &[Instruction], also: u64, settings: Settings) -> Result<Self> {
        let mut simulator = Self::new(settings);
        simulator.allocated = also;
        for instruction in instructions {
            simulator.allocated |= instruction.checked_qubits()?;
        }
        simulator.ever_allocated = simulator.allocated;
        instructions.iter().try_for_each(|instruction| simulator.apply(instruction))?;
        Ok(simulator)
    }

    pub(crate) fn into_rng(self) -> SmallRng {
        self.rng
    }

    /// Starts keeping the instructions that are applied.
    pub fn keep_history(&mut self) {
        self.history.get_or_insert_with(|| Vec::with_capacity(64));
    }

    /// The instructions since [`Self::keep_history`], with the flips that resets made. They lead to
    /// the present state unless [`Self::has_collapsed`].
    pub fn history(&self) -> &[Instruction] {
        self.history.as_deref().unwrap_or_default()
    }

    /// Whether a measurement or reset has been decided that could have gone the other way.
    pub fn has_collapsed(&self) -> bool {
        self.collapsed
    }

    /// The qubits that are allocated now.
    pub fn allocated(&self) -> u64 {
        self.allocated
    }

    /// The qubits that have been allocated at some time. Released ones can still be read out.
    pub fn ever_allocated(&self) -> u64 {
        self.ever_allocated
    }

    /// Returns the first of `count` consecutive qubits in the zero state.
    pub fn allocate(&mut self, count: u64) -> Result<u8> {
        let precision = self.settings.precision;
        let total = count.saturating_add(self.allocated.count_ones().into());
        memory::check_fits(total, precision, self.state.bytes())?;
        let register = |first: u64| ((1u64 << count) - 1) << first;
        let first = (0..=MAX_QUBITS as u64 - count).find(|&first| register(first) & self.allocated == 0);
        let first = first.ok_or(Error::NotAllocated(MAX_QUBITS as u64))?;
        self.ever_allocated |= register(first);
        if u64::from(self.ever_allocated.count_ones()) > total {
            memory::check_fits(self.ever_allocated.count_ones().into(), precision, self.state.bytes())?;
        }
        self.note_allocation(register(first));
        self.reclaim(register(first)).map(|()| first as u8)
    }

    /// Allocates these very qubits, which have been released, again.
    pub fn reclaim(&mut self, qubits: u64) -> Result<()> {
        self.check_ever_allocated(qubits)?;
        bits(qubits & self.allocated).next().map_or(Ok(()), |qubit| Err(Error::UsedTwice(qubit)))?;
        self.allocated |= qubits;
        bits(qubits & self.disturbed).try_for_each(|qubit| self.reset(qubit))
    }

    /// Grows whenever a program applies an instruction, measures or resets.
    pub fn step_count(&self) -> u64 {
        self.steps
    }

    /// The qubits keep their state until they are allocated again, which resets them.
    pub fn release(&mut self, qubits: u64) -> Result<()> {
        self.check_allocated(qubits)?;
        self.allocated &= !qubits;
        Ok(())
    }

    fn check_allocated(&self, qubits: u64) -> Result<()> {
        bits(qubits & !self.allocated).next().map_or(Ok(()), |qubit| Err(Error::NotAllocated(qubit.into())))
    }

    pub fn apply(&mut self, instruction: &Instruction) -> Result<()> {
        let qubits = instruction.checked_qubits()?;
        self.check_allocated(qubits)?;
        self.steps += 1;
        if let Instruction::Prepare { amplitudes, targets } = instruction {
            targets.iter().try_for_each(|&qubit| self.reset(qubit))?;
            self.flush()?;
            self.state.prepare(targets, amplitudes)?;
            self.disturbed |= qubits;
        }
        if qubits & self.awaited != 0 {
            let mut ops = Vec::new();
            instruction.expand(&mut ops);
            let flipped = ops.iter().fold(0, |mask, op| mask | op.flipped());
            bits(flipped & self.awaited).try_for_each(|qubit| self.collapse(qubit).map(drop))?;
        }
        self.disturbed |= qubits;
        instruction.expand(&mut self.queue);
        if let Some(history) = &mut self.history {
            history.push(instruction.clone());
        }
        if self.queue.len() >= MAX_QUEUED && !self.branching.will_resume() { self.flush() } else { Ok(()) }
    }

    /// Applies a run of [`qopt_gates::packed`] gates, with qubits renamed by `qubit`.
    pub fn apply_packed(&mut self, words: &[i64], qubit: &dyn Fn(i64) -> i64) -> Result<()> {
        unpack(words).try_for_each(|packed| self.apply(&Instruction::unpacked(&packed, qubit, Controls::NONE)?))
    }

    /// Runs the queued gates.
    pub(crate) fn flush(&mut self) -> Result<()> {
        self.state.apply(&self.queue)?;
        self.queue.clear();
        Ok(())
    }

    /// Measures in the computational basis. The state collapses only when the result is read or
    /// the qubit is flipped again.
    pub fn measure(&mut self, qubit: u8) -> Result<Measurement> {
        let mut measurement = self.look_at(qubit)?;
        if !self.is_patient {
            measurement = self.read(measurement)?.into();
        }
        self.ledger.note_measurement(qubit, measurement);
        Ok(measurement)
    }

    fn look_at(&mut self, qubit: u8) -> Result<Measurement> {
        self.steps += 1;
        self.check_allocated(1 << checked_qubit(qubit.into())?)?;
        Ok(self.await_qubit(qubit))
    }

    pub(crate) fn await_qubit(&mut self, qubit: u8) -> Measurement {
        if self.disturbed >> qubit & 1 == 0 {
            return false.into();
        }
        if self.awaited >> qubit & 1 == 0 {
            self.awaited |= 1 << qubit;
            self.reading_of[usize::from(qubit)] = self.readings.len() as u32;
            self.readings.push(Reading::Qubit(qubit));
        }
        Measurement(u64::from(self.reading_of[usize::from(qubit)]) + 2)
    }

    /// A number that no measurement returned reads as one, like any other true value.
    pub(crate) fn reading(&self, measurement: Measurement) -> Reading {
        let index = measurement.0.wrapping_sub(2) as usize;
        self.readings.get(index).copied().unwrap_or(Reading::Known(measurement.0 != 0))
    }

    pub fn read(&mut self, measurement: Measurement) -> Result<bool> {
        match self.reading(measurement) {
            Reading::Known(value) => Ok(value),
            Reading::Qubit(qubit) => self.collapse(qubit),
        }
    }

    /// Decides every measurement that is still open.
    pub(crate) fn settle(&mut self) -> Result<()> {
        bits(self.awaited).try_for_each(|qubit| self.collapse(qubit).map(drop))
    }

    /// Makes `measurement` the output bit number `bit`. Bits that are never recorded are zero.
    pub fn record(&mut self, measurement: Measurement, bit: usize) {
        if self.outputs.len() <= bit {
            self.outputs.resize(bit + 1, false.into());
        }
        self.outputs[bit] = measurement;
    }

    /// One more than the highest output bit recorded so far.
    pub fn output_count(&self) -> usize {
        self.outputs.len()
    }

    /// Appends a measurement of every qubit to the output, released ones included.
    pub fn record_all(&mut self) {
        for qubit in bits(self.ever_allocated) {
            let measurement = self.await_qubit(qubit);
            self.outputs.push(measurement);
        }
    }

    pub fn reset(&mut self, qubit: u8) -> Result<()> {
        let measurement = self.look_at(qubit)?;
        if self.read(measurement)? {
            self.apply(&Instruction::gate(Gate::X, &[], &[qubit], Controls::NONE))?;
        }
        self.disturbed &= !(1 << qubit);
        Ok(())
    }

    /// Decides the open measurement of `qubit`, and queues the projection.
    fn collapse(&mut self, qubit: u8) -> Result<bool> {
        let choice = match self.branching.replay() {
            Some((choice, _)) if choice.qubit != qubit => return Err(Error::NotRepeatable),
            Some((choice, snapshot)) => {
                if let Some(state) = snapshot {
                    self.state = state;
                    self.queue.clear();
                }
                choice
            }
            None => {
                self.flush()?;
                let odds = self.state.marginal(&[1 << qubit]);
                self.branching.choose(qubit, [odds[0], odds[1]], &self.state, &mut self.rng)
            }
        };
        if !choice.certain {
            let mut factors = [Complex64::ZERO; 2];
            factors[usize::from(choice.value)] = choice.probability.sqrt().recip().into();
            self.queue.push(Op::new(Matrix::diagonal(&factors), &[qubit], Controls::NONE));
            self.collapsed = true;
        }
        self.awaited &= !(1 << qubit);
        self.readings[self.reading_of[usize::from(qubit)] as usize] = Reading::Known(choice.value);
        Ok(choice.value)
    }
}
