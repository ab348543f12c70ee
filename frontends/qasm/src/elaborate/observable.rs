//! An observable on a program's final state: a real combination of products such as `Z(q[0]) * X(q[1])`.

use qopt_circuit::ReadoutBuilder;
use qopt_ir::{Builder, Value};

use super::Elaborator;
use super::number::{Num, ZERO};
use crate::Observable;
use crate::ast::{Action, Expression, Form, Statement};
use crate::parse::Parser;
use crate::source::{Pos, Result};

#[derive(Clone)]
struct Term {
    coefficient: Num,
    word: String,
    qubits: Vec<Num>,
}

impl<'s> Elaborator<'s> {
    /// Makes the program an execution of its own, which returns the observable's mean.
    pub fn return_expectation(&mut self, observable: Observable) -> Result<()> {
        let e = self.e;
        let file = self.sources.add("--observable".into(), self.texts.alloc(format!("({});", observable.text)));
        self.observable = Some(Pos(file.start));
        let mut parser = Parser::new(&file);
        let (Some(Statement { kind: Action::Evaluate(expression), .. }), None) =
            (parser.next(false)?, parser.next(false)?)
        else {
            return Pos(file.start).fault("expected one expression");
        };
        let mut sum = e.value(ZERO);
        for Term { coefficient, word, qubits } in self.terms(&expression)? {
            self.require_distinct(&qubits)?;
            let qubits: Vec<Value> = qubits.into_iter().map(|qubit| e.qubit(qubit)).collect();
            let product = match &qubits[..] {
                [] => e.b().value("circuit.pauli_word", &[e.value(ZERO); 2], sum.ty()),
                _ => e.b().pauli(&word, &qubits),
            };
            sum = e.b().add_term(sum, e.value(coefficient), product);
        }
        let (zero, b) = (e.value(ZERO), e.b());
        if b.block() != e.entry().body() {
            return expression.at.fault("a program that uses `end` cannot have an observable");
        }
        let mean = b.entry(b.value("circuit.expectation", &[sum], b.i64()), zero);
        b.op("circuit.end").build();
        b.block().terminator().set_operands(&[mean]);
        e.entry().update_type();
        let b = Builder::at_start(b.block());
        b.op("circuit.begin").operands(&[b.int(b.i64(), observable.shots as i64)]).build();
        Ok(())
    }

    fn terms(&mut self, expression: &Expression<'s>) -> Result<Vec<Term>> {
        let e = self.e;
        let scaled = |terms: Vec<Term>, name: &str, by: Num| {
            terms
                .into_iter()
                .map(|term| Term { coefficient: e.op(name, &[term.coefficient, by]), ..term })
                .collect::<Vec<_>>()
        };
        Ok(match &expression.kind {
            Form::Call(callee, operands)
                if let (Form::Name(letter @ ("I" | "X" | "Y" | "Z")), [operand]) = (&callee.kind, &operands[..]) =>
            {
                let qubit = self.qubits(operand)?;
                if !qubit.axes.is_empty() {
                    return operand.at.fault("expected one qubit");
                }
                vec![Term { coefficient: Num::Real(1.0), word: (*letter).into(), qubits: vec![qubit.offset] }]
            }
            _ if !has_operator(expression) => {
                vec![Term {
                    coefficient: e.real(&self.evaluate(expression)?)?,
                    word: String::new(),
                    qubits: Vec::new(),
                }]
            }
            Form::Unary(sign @ ("+" | "-"), operand) => scaled(self.terms(operand)?, "arith.mulf", sign_of(sign)),
            Form::Binary(sign @ ("+" | "-"), operands) => {
                [self.terms(&operands[0])?, scaled(self.terms(&operands[1])?, "arith.mulf", sign_of(sign))].concat()
            }
            Form::Binary("/", operands) => {
                scaled(self.terms(&operands[0])?, "arith.divf", e.real(&self.evaluate(&operands[1])?)?)
            }
            Form::Binary("*", operands) => {
                let (left, right) = (self.terms(&operands[0])?, self.terms(&operands[1])?);
                self.spend(100 * (left.len() * right.len()) as u64)?;
                let product = |(a, b): (&Term, &Term)| Term {
                    coefficient: e.op("arith.mulf", &[a.coefficient, b.coefficient]),
                    word: a.word.clone() + &b.word,
                    qubits: [&a.qubits[..], &b.qubits].concat(),
                };
                left.iter().flat_map(|a| right.iter().map(move |b| (a, b))).map(product).collect()
            }
            _ => return expression.at.fault("an observable is made of X, Y, Z and I by sums and products"),
        })
    }
}

fn sign_of(operator: &str) -> Num {
    Num::Real(if operator == "-" { -1.0 } else { 1.0 })
}

fn has_operator(expression: &Expression) -> bool {
    match &expression.kind {
        Form::Call(callee, _) => matches!(callee.kind, Form::Name("I" | "X" | "Y" | "Z")),
        Form::Unary(_, operand) => has_operator(operand),
        Form::Binary(_, operands) => operands.iter().any(has_operator),
        _ => false,
    }
}
