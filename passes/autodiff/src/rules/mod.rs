//! The derivative rules of upstream's ops and of the `ad` dialect's own.

mod arithmetic;
mod math;
mod memory;
mod mixed;
mod number;
mod vectors;

pub use math::slopes_of_math;
pub use memory::{ADDRESS_BITS, MAY_HOLD_ADDRESS, MUST_BE_ZERO, is_address_like};
pub use mixed::{MIXED, TENTATIVE};
pub use number::Number;

pub fn register(registry: &mut qopt_ir::Registry) {
    arithmetic::register(registry);
    math::register(registry);
    memory::register(registry);
    vectors::register(registry);
}
