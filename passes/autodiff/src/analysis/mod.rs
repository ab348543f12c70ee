//! What is known about a program's values and memory. Every analysis ignores the order of ops and merges the calls of
//! one function, and all go stale when the program changes.

mod access;
mod activity;
mod flows;
mod layout;
mod mixed;
mod offset;
mod points_to;
mod shadows;

pub use access::{Access, Class};
pub use activity::{Activity, Form, Lane, converts_to_integer, digits, is_number};
pub use flows::{Bulk, Flows, Step, is_pointer_like, moved_operands};
pub use layout::{Cell, Kinds, Layout};
pub use mixed::Mixed;
pub use offset::Offset;
pub use points_to::{Origin, PointsTo, UNKNOWN};
pub use shadows::{Placement, Shadows, is_shadow_id};

use crate::prepare::Program;
use qopt_ad::Activity as Given;
use qopt_ir::Symbols;

/// How the root's flattened parameters and results take part in the derivative.
pub struct Interface {
    pub arguments: Vec<Given>,
    pub results: Vec<Given>,
    /// Whether nothing else reaches the memory of each parameter.
    pub restricted: Vec<bool>,
    pub is_reverse: bool,
    /// Whether the root returns between the two sweeps.
    pub is_split: bool,
    /// Whether the derivative is differentiated in turn.
    pub is_nested: bool,
}

pub struct Facts {
    pub flows: Flows,
    pub points_to: PointsTo,
    pub layout: Layout,
    pub activity: Activity,
    pub shadows: Shadows,
    pub mixed: Mixed,
}

impl Facts {
    pub fn new(program: &Program, interface: &Interface, symbols: &Symbols) -> Self {
        let flows = Flows::new(program, symbols);
        let points_to = PointsTo::new(program, interface, &flows, symbols);
        let mut layout = Layout::new(&flows, &points_to);
        if layout.floats.has_both_widths() {
            layout.refine(&flows, PointsTo::by_field(program, interface, &flows, symbols));
        }
        let activity = Activity::new(program, interface, &flows, &points_to, &layout);
        let shadows = Shadows::new(program, interface, &flows, &points_to, &layout, &activity);
        let mixed = if interface.is_reverse {
            Mixed::new(&flows, &points_to, &layout, &activity, interface.is_nested)
        } else {
            Mixed::default()
        };
        Self { flows, points_to, layout, activity, shadows, mixed }
    }
}
