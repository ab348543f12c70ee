//! The `ad` dialect: requests for derivatives, the linear ops that derivatives are made of, and the tape.

mod atomics;
pub mod attributes;
mod linear;
mod request;
mod rules;
mod tape;

pub use atomics::{WAS_ATOMIC, lower_atomic};
pub use linear::LinearBuilder;
pub use request::{Activity, Mode, Request, RequestOp, RequestOperands};
pub use rules::{FORWARD_RULE, RuleRegistry, STATEFUL, TRANSPOSE_RULE, Tangents};
pub use tape::{TAPE_ALIGNMENT, TapeBuilder};

use qopt_ir::{Dialect, Registry};

pub fn register(registry: &mut Registry) {
    let ops = [&request::OPS[..], &linear::OPS, &tape::OPS].concat();
    registry.add_dialect(Dialect { name: "ad", summary: "Derivatives and the tape.", ops });
}
