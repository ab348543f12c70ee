//! Derivatives of a circuit's tables by its inputs, of any order and in any mix of modes.
//!
//! Each differentiation of the program brings an infinitesimal `e` of its own, with `e² = 0`. A *channel* is a
//! product of distinct ones, written as a mask. The program adds multiples of channels to the inputs `x` and to the
//! weights `w` of the entries, and reads a channel's coefficient in an entry of `f(x)` or in the gradient of
//! `w · f(x)`. A first-order gradient is one sweep of the adjoint method, or parameter shift if there are shots.
//! Each further order applies the shift rule, which is exact, to the order below.

use qopt_simulator::{
    Error, Result, Simulator, gradient, settings, shift_rule, shifted_gradient, subsets, with_current,
};

use crate::circuit::{Circuit, Input, Point, Table, Whereabouts};
use crate::readout::Readout;

pub type Channel = usize;

/// Numbers by place, of which those beyond the end are zero.
type Sparse = Vec<f64>;

#[derive(Default)]
pub struct Channels {
    /// By channel, then by input.
    directions: Vec<Sparse>,
    /// By channel, then by table, then by entry.
    weights: Vec<Vec<Sparse>>,
    /// The last answers: for a channel, a table's entries or, for `None`, the gradient.
    answers: Vec<(Channel, Option<usize>, Vec<f64>)>,
}

fn grown<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if items.len() <= index {
        items.resize_with(index + 1, T::default);
    }
    &mut items[index]
}

fn add_scaled(sum: &mut Sparse, factor: f64, terms: &[f64]) {
    terms.iter().enumerate().rev().for_each(|(index, term)| *grown(sum, index) += factor * term);
}

impl Circuit {
    pub fn add_direction(&mut self, channel: Channel, input: usize, value: f64) {
        *grown(grown(&mut self.channels.directions, channel), input) += value;
        self.channels.answers.clear();
    }

    pub fn add_weight(&mut self, channel: Channel, table: usize, index: usize, value: f64) {
        let length = self.tables.get(table).map_or(0, |table| table.readout.len(self.shots));
        if index < length {
            let weights = grown(grown(&mut self.channels.weights, channel), table);
            weights.resize(length, 0.0);
            weights[index] += value;
            self.channels.answers.retain(|answer| answer.1.is_some());
        }
    }

    /// The coefficient of `channel` in entry `index` of `table` or, without one, in the gradient by input `index`.
    pub fn derivative(&mut self, channel: Channel, table: Option<usize>, index: usize) -> Result<f64> {
        let known = self.channels.answers.iter().position(|answer| (answer.0, answer.1) == (channel, table));
        let place = known.unwrap_or(self.channels.answers.len());
        if known.is_none() {
            let values = self.compute(channel, table)?;
            self.channels.answers.push((channel, table, values));
        }
        Ok(self.channels.answers[place].2.get(index).copied().unwrap_or(0.0))
    }

    fn compute(&mut self, channel: Channel, table: Option<usize>) -> Result<Vec<f64>> {
        self.catch_up();
        if self.collapsed {
            return Err(Error::NotDifferentiable("a measurement or reset whose outcome is random"));
        }
        let has_variance = self.tables.iter().any(|table| matches!(table.readout, Readout::Variance(_)));
        let problem = Problem {
            shots: self.shots,
            has_variance,
            tables: &self.tables,
            inputs: &self.inputs,
            channels: &self.channels,
        };
        let mut solve = |simulator: Option<&mut Simulator>| {
            let at = &mut Site { point: &mut self.point, simulator };
            match table {
                Some(table) => problem.entries(at, channel, table),
                None => problem.weighted_gradient(at, channel),
            }
        };
        match &mut self.simulator {
            Whereabouts::Running => with_current(|simulator| solve(Some(simulator))),
            Whereabouts::Kept(simulator) => solve(Some(simulator)),
            Whereabouts::Dropped => solve(None),
        }
    }
}

/// A point, and a simulator that has run all its instructions if one is at hand.
struct Site<'a> {
    point: &'a mut Point,
    simulator: Option<&'a mut Simulator>,
}

impl Site<'_> {
    /// Calls `action` with the state after `position` instructions, in which all qubits can be read.
    fn with_state<T>(
        &mut self,
        position: usize,
        action: impl FnOnce(&Point, &mut Simulator) -> Result<T>,
    ) -> Result<T> {
        match &mut self.simulator {
            Some(simulator) if position == self.point.instructions.len() => action(self.point, simulator),
            _ => {
                let instructions = &self.point.instructions[..position];
                action(self.point, &mut Simulator::replay(instructions, self.point.qubits, settings())?)
            }
        }
    }
}

type Function<'a> = &'a dyn Fn(&mut Site) -> Result<Vec<f64>>;

struct Problem<'a> {
    shots: Option<u64>,
    has_variance: bool,
    tables: &'a [Table],
    inputs: &'a [Input],
    channels: &'a Channels,
}

impl Problem<'_> {
    /// The directions whose channel is part of `channel` and holds its first infinitesimal, with what they leave.
    fn first_directions(&self, channel: Channel) -> impl Iterator<Item = (&[f64], Channel)> {
        let parts = subsets(channel).filter(move |part| part & channel & channel.wrapping_neg() != 0);
        let directions =
            parts.filter_map(move |part| Some((&self.channels.directions.get(part)?[..], channel & !part)));
        directions.filter(|(direction, _)| direction.iter().any(|&value| value != 0.0))
    }

    fn entries(&self, at: &mut Site, channel: Channel, number: usize) -> Result<Vec<f64>> {
        let Some(table) = self.tables.get(number) else { return Ok(vec![]) };
        let length = table.readout.len(self.shots);
        table.readout.objective(&at.point.coefficients, &vec![0.0; length])?;
        let is_variance = matches!(table.readout, Readout::Variance(_));
        if channel == 0 || (self.shots.is_some() || length > self.inputs.len()) && !is_variance {
            return self.expand(at, channel, &|at| {
                at.with_state(table.position, |point, state| {
                    table.readout.evaluate(state, &point.coefficients, self.shots)
                })
            });
        }
        // With few entries, a sweep for each is cheaper than shifting each input.
        let mut entries = vec![0.0; length];
        for (direction, rest) in self.first_directions(channel) {
            for (index, entry) in entries.iter_mut().enumerate() {
                let mut weights = vec![vec![]; number];
                weights.push((0..length).map(|other| f64::from(other == index)).collect());
                let gradient = self.expand(at, rest, &|at| self.gradient(at, &weights))?;
                *entry += gradient.iter().zip(direction).map(|(slope, step)| slope * step).sum::<f64>();
            }
        }
        Ok(entries)
    }

    fn weighted_gradient(&self, at: &mut Site, channel: Channel) -> Result<Vec<f64>> {
        let mut sum = Vec::new();
        for part in subsets(channel) {
            if let Some(weights) = self.channels.weights.get(part).filter(|weights| !weights.is_empty()) {
                add_scaled(&mut sum, 1.0, &self.expand(at, channel & !part, &|at| self.gradient(at, weights))?);
            }
        }
        Ok(sum)
    }

    /// The coefficient of `channel` in `function` of the perturbed inputs, by Faà di Bruno's formula.
    fn expand(&self, at: &mut Site, channel: Channel, function: Function) -> Result<Vec<f64>> {
        if channel == 0 {
            return function(at);
        }
        let mut sum = Vec::new();
        for (direction, rest) in self.first_directions(channel) {
            for (&input, step) in self.inputs.iter().zip(direction).filter(|entry| *entry.1 != 0.0) {
                let centre = *at.point.value(input);
                for (shift, weight) in at.point.shift_rule(input, self.has_variance) {
                    *at.point.value(input) = centre + shift;
                    let values = self.expand(&mut Site { point: at.point, simulator: None }, rest, function);
                    *at.point.value(input) = centre;
                    add_scaled(&mut sum, step * weight, &values?);
                }
            }
        }
        Ok(sum)
    }

    /// The gradient by the inputs of the entries times `weights`, which are listed by table.
    fn gradient(&self, at: &mut Site, weights: &[Sparse]) -> Result<Vec<f64>> {
        let weighted = || self.tables.iter().zip(weights).filter(|entry| entry.1.iter().any(|&weight| weight != 0.0));
        let mut positions: Vec<_> = weighted().map(|(table, _)| table.position).collect();
        positions.dedup();
        let has_angles = self.inputs.iter().any(|input| matches!(input, Input::Angle { .. }));
        let has_coefficients = self.inputs.iter().any(|input| matches!(input, Input::Coefficient(_)));
        let (mut by_angle, mut by_coefficient) = (Vec::new(), vec![0.0; at.point.coefficients.len()]);
        for position in positions {
            let tables = || weighted().filter(|(table, _)| table.position == position);
            at.with_state(position, |Point { instructions, coefficients, .. }, state| {
                let objectives = tables().map(|(table, weights)| table.readout.objective(coefficients, weights));
                let (instructions, objectives) = (&instructions[..position], objectives.collect::<Result<Vec<_>>>()?);
                for (table, weights) in tables().filter(|_| has_coefficients) {
                    let setting = (&coefficients[..], self.shots);
                    table.readout.add_coefficient_gradient(state, setting, weights, &mut by_coefficient)?;
                }
                let is_input = |wanted| {
                    self.inputs.iter().any(|input| matches!(*input, Input::Angle { number, .. } if number == wanted))
                };
                let slopes = match self.shots {
                    _ if !has_angles => vec![],
                    None => gradient(instructions, &objectives, state)?,
                    Some(_) => shifted_gradient(instructions, &objectives, &is_input, self.shots, settings())?,
                };
                add_scaled(&mut by_angle, 1.0, &slopes);
                Ok(())
            })?;
        }
        let slope = |input: &Input| match *input {
            Input::Angle { number, .. } => by_angle.get(number).copied().unwrap_or(0.0),
            Input::Coefficient(number) => by_coefficient[number],
        };
        Ok(self.inputs.iter().map(slope).collect())
    }
}

impl Point {
    fn value(&mut self, input: Input) -> &mut f64 {
        match input {
            Input::Angle { instruction, parameter, .. } => {
                &mut self.instructions[instruction].parameters_mut()[parameter]
            }
            Input::Coefficient(number) => &mut self.coefficients[number],
        }
    }

    /// `squared` asks for a rule that also holds for the square of an expectation.
    fn shift_rule(&self, input: Input, squared: bool) -> Vec<(f64, f64)> {
        match input {
            Input::Angle { instruction, parameter, .. } if squared => {
                double_frequencies(&shift_rule(&self.instructions[instruction], parameter))
            }
            Input::Angle { instruction, parameter, .. } => shift_rule(&self.instructions[instruction], parameter),
            // No readout is more than quadratic in a coefficient.
            Input::Coefficient(_) => vec![(1.0, 0.5), (-1.0, -0.5)],
        }
    }
}

/// The rule for twice as many equally spaced frequencies as `rule` is for: Wierichs et al., "General parameter-shift
/// rules for quantum gradients", 2022.
fn double_frequencies(rule: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let count = rule.len() as i32;
    let step = rule.iter().map(|term| term.0.abs()).fold(f64::INFINITY, f64::min) / 2.0;
    let frequency = std::f64::consts::PI / (2.0 * f64::from(count) * step);
    let term = |k: i32| {
        let shift = f64::from(2 * k + 1) * step;
        (shift, (-1f64).powi(k) * frequency / (4.0 * f64::from(count) * (frequency * shift / 2.0).sin().powi(2)))
    };
    (-count..count).map(term).collect()
}
