//! What derivatives need at run time.
//!
//! `arena`, `checkpoint`, `local` and `pages` are part of the lean runtime too, so they do without `std`.

extern crate alloc;

mod arena;
mod checkpoint;
mod local;
mod pages;
mod polygamma;
mod shadow;

pub use arena::abandon;

fn stop(reason: std::fmt::Arguments) -> ! {
    qopt_failure::stop(None, reason)
}

/// The name and address of each function that compiled code may call.
pub fn symbols() -> Vec<(&'static str, *const ())> {
    macro_rules! table {
        ($($module:ident::$function:ident),*) => { vec![$((stringify!($function), $module::$function as *const ())),*] };
    }
    table![
        arena::qopt_tape_current,
        arena::qopt_tape_create,
        arena::qopt_tape_switch,
        arena::qopt_tape_lend,
        arena::qopt_tape_grow,
        arena::qopt_tape_release,
        arena::qopt_tape_defer,
        arena::qopt_tape_share,
        checkpoint::qopt_checkpoint_begin,
        checkpoint::qopt_checkpoint_add_state,
        checkpoint::qopt_checkpoint_avoid,
        checkpoint::qopt_checkpoint_advance,
        checkpoint::qopt_checkpoint_count,
        checkpoint::qopt_checkpoint_retreat,
        checkpoint::qopt_checkpoint_end,
        shadow::qopt_shadow_by_address,
        shadow::qopt_shadow_clear,
        polygamma::qopt_polygamma
    ]
}
