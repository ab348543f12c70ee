//! `autodiff`: replaces each `ad.forward`, `ad.reverse`, `ad.augment` and `ad.finish` by a call of a derivative.
//!
//! Takes functions whose control flow is `scf`. For each request it
//!
//! 1. makes working copies of the function and its callees, in a small vocabulary (`prepare`);
//! 2. finds what each pointer may reach, what memory holds, and what is active (`analysis`);
//! 3. adds tangents and shadow memory, by each op's forward rule (`linearize`, `rules`);
//! 4. for reverse mode, has the reversal engine transpose the linear part (`transpose`).
//!
//! The functions that were differentiated stay as they are. An active op with no rule, or an active call with no
//! body, is an error. `lower-tape` then turns the tape and the linear ops into plain code.

mod analysis;
mod derivative;
mod disguises;
mod library;
mod linearize;
mod lower_tape;
mod prepare;
mod requests;
mod rules;
mod transpose;

use qopt_ir::{Pass, Registry};

pub fn register(registry: &mut Registry) {
    qopt_ad::register(registry);
    rules::register(registry);
    registry.add_pass(Pass::new("autodiff", "Replace requests for derivatives by calls", |module, _| {
        requests::expand_all(module)
    }));
    registry.add_pass(Pass::new("lower-tape", "Lower the tape and the linear ops of derivatives", |module, _| {
        lower_tape::lower(module);
        Ok(())
    }));
}
