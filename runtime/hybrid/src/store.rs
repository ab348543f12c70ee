//! This thread's circuits: those that are running, and those that a derivative still holds.

use std::cell::RefCell;

use qopt_simulator::{Simulator, with_current};

use crate::circuit::{Circuit, Whereabouts};

#[derive(Default)]
pub struct Store {
    /// Each with its number of holders. Its execution is one.
    circuits: Vec<Option<(Circuit, usize)>>,
    free: Vec<usize>,
    running: Vec<usize>,
    /// The one ended circuit that still has its state, so that memory does not grow with their number.
    with_state: Option<usize>,
}

thread_local! {
    static STORE: RefCell<Store> = RefCell::default();
}

pub fn with_store<T>(action: impl FnOnce(&mut Store) -> T) -> T {
    STORE.with_borrow_mut(action)
}

/// Forgets this thread's circuits and executions, after the code that ran them has stopped.
pub fn abandon() {
    STORE.take();
    qopt_simulator::abandon();
}

impl Store {
    pub fn begin(&mut self, shots: Option<u64>) {
        if let Some(circuit) = self.with_state.take().and_then(|number| self.get(number)) {
            circuit.simulator = Whereabouts::Dropped;
        }
        qopt_simulator::begin();
        let number = self.free.pop().unwrap_or(self.circuits.len());
        self.circuits.resize_with(self.circuits.len().max(number + 1), || None);
        self.circuits[number] = Some((Circuit::new(shots), 1));
        self.running.push(number);
    }

    pub fn end(&mut self) {
        let Some(number) = self.running.pop() else { return };
        self.let_go(number);
        self.get(number).into_iter().for_each(Circuit::catch_up);
        if let (Some(simulator), Some(circuit)) = (qopt_simulator::end(), self.get(number)) {
            circuit.simulator = Whereabouts::Kept(Box::new(simulator));
            self.with_state = Some(number);
        }
    }

    pub fn current(&self) -> Option<usize> {
        self.running.last().copied()
    }

    pub fn get(&mut self, number: usize) -> Option<&mut Circuit> {
        self.circuits.get_mut(number)?.as_mut().map(|entry| &mut entry.0)
    }

    /// Only a circuit that is held from its start keeps its gates.
    pub fn hold(&mut self, number: usize) {
        with_current(Simulator::keep_history);
        self.circuits.get_mut(number).into_iter().flatten().for_each(|entry| entry.1 += 1);
    }

    pub fn let_go(&mut self, number: usize) {
        let Some(place @ Some(_)) = self.circuits.get_mut(number) else { return };
        place.iter_mut().for_each(|entry| entry.1 -= 1);
        if place.take_if(|entry| entry.1 == 0).is_some() {
            self.free.push(number);
            self.with_state.take_if(|&mut kept| kept == number);
        }
    }
}
