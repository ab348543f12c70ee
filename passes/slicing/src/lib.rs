//! Cuts the code that markers reach out of an LLVM module, and joins it back once it is compiled.
//!
//! The *host* is the user's whole program, unoptimised. The *slice* holds private copies of the functions that the
//! markers reach, flattened and simplified for raising: no exceptions, no `longjmp`, no indirect calls, no OpenMP
//! runtime, nothing vectorised. The host keeps its own copies, which are optimised as if qopt were not there, and
//! it alone owns every address: a function pointer or a variable means the same on both sides.

mod addresses;
mod computed_goto;
mod device;
mod dispatch;
mod escapes;
mod families;
mod flatten;
mod long_blocks;
mod messages;
mod models;
mod openmp;
mod outline;
mod products;
mod reach;
mod registrations;
mod seam;
mod simplify;
mod strict;
mod unions;
mod variadics;
mod vectors;

pub use families::has_markers;
pub use reach::is_self_contained;
pub use registrations::has_registrations;
pub use seam::Seam;
pub use simplify::simplify_whole;

use dispatch::Targets;
use families::Family;
use qopt_ir::llvm::{Module, Result, Target, Value};
use registrations::Registrations;

/// Makes the slice of `host`, if it has any marker. The host is incomplete until [`Seam::join`].
pub fn cut(host: &Module, target: &Target) -> Result<Option<(Module, Seam)>> {
    let slice = make_slice(host, target)?;
    device::keep_only_addresses(host);
    Ok(slice)
}

fn make_slice(host: &Module, target: &Target) -> Result<Option<(Module, Seam)>> {
    outline::drop_hints(host);
    if !has_markers(host) {
        return Ok(None);
    }
    let registrations = Registrations::protect(host)?;
    target.run_passes(host, "globaldce")?;
    if host.definitions().iter().any(|function| function.has_attribute("presplitcoroutine")) {
        target.run_passes(host, simplify::COROUTINES)?;
    }
    addresses::resolve_aliases(host);
    let roots = outline::find_roots(host, target)?;
    if roots.is_empty() {
        return Ok(None);
    }
    let targets = Targets::of(host);
    let simplified = |hides_copies| {
        let slice = reach::copy(host, &roots, &registrations, &targets);
        if hides_copies {
            unions::hide_copies(&slice);
        }
        let seam = simplify_slice(host, &slice, &roots, &targets, target)?;
        Ok((slice, seam))
    };
    let (slice, seam) = simplified(false)?;
    let is_differentiated = !Family::Derivative.calls(&slice).is_empty();
    if is_differentiated && unions::has_overlays(&slice) { simplified(true).map(Some) } else { Ok(Some((slice, seam))) }
}

fn simplify_slice(host: &Module, slice: &Module, roots: &[Value], targets: &Targets, target: &Target) -> Result<Seam> {
    let is_caught = escapes::may_be_caught(host, slice);
    let seam = Seam::new(host, slice, roots, targets, target)?;

    models::provide(slice, models::LIBRARY, target)?;
    models::use_exact_remainders(slice)?;
    if !Family::Derivative.calls(slice).is_empty() {
        vectors::simplify(slice, target)?;
    }
    strict::relax(slice, target)?;
    openmp::serialize(slice, target)?;
    addresses::separate(slice, targets, seam.roots());
    loop {
        simplify::inline(slice, target)?;
        if !(addresses::call_copies(slice) || dispatch::lower(slice, seam.native(), targets)?) {
            break;
        }
    }
    addresses::release(slice, seam.roots(), target)?;
    messages::detach_printed_floats(slice, seam.native());
    if variadics::lower(slice, target)? | qopt_unwinding::lower(slice, seam.native(), target, is_caught)? {
        addresses::call_copies(slice);
        simplify::inline(slice, target)?;
    }
    simplify::finish(slice, target)?;
    addresses::release(slice, seam.roots(), target)?;
    unions::reveal_copies(slice);
    slice.verify()?;
    Ok(seam)
}
