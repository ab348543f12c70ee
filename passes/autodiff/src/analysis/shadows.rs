//! Which objects have a shadow, where it lives, and which accesses may touch the same bytes.
//!
//! An object has a shadow if it holds active floats, or pointers to objects that have one. A pointer to an object
//! without one is its own shadow, so code that may meet both tells them apart at run time.

use super::flows::{Flows, Step};
use super::points_to::{Object, Origin, PointsTo, UNKNOWN, is_constant_global};
use super::{Activity, Class, Interface, Kinds, Layout};
use crate::library::Model;
use crate::prepare::Program;
use qopt_ad::attributes::INACTIVE;
use qopt_ir::{Attr, Op, Value};
use std::collections::BTreeSet;

/// Where an object's shadow is.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Placement {
    Nowhere,
    /// The caller passed it.
    Given,
    /// It is allocated and freed the way the object is.
    Alongside,
    Tape,
    /// In a global of its own.
    Global,
    /// In the runtime's table by address, since the object's size is not known.
    ByAddress,
}

pub struct Shadows {
    placements: Vec<Placement>,
    holds_pointers: Vec<bool>,
    /// Objects that code outside the program can reach.
    exposed: BTreeSet<Object>,
    /// The objects that stand for each one in alias ids.
    aliases: Vec<Vec<Object>>,
    /// Allocations whose own memory comes from the tape, and is not freed.
    pub kept_on_tape: BTreeSet<Object>,
    /// Allocations that the program asks the size of.
    pub measured: BTreeSet<Object>,
}

impl Shadows {
    pub fn new(
        program: &Program,
        interface: &Interface,
        flows: &Flows,
        points_to: &PointsTo,
        layout: &Layout,
        activity: &Activity,
    ) -> Self {
        let origins = &points_to.origins;
        let all = || 0..origins.len();
        let is_given =
            |o: Object| matches!(origins[o], Origin::Argument { index, .. } if interface.arguments[index].is_dup());
        let passed_to = |wanted: &dyn Fn(Model) -> bool| -> Vec<Value> {
            let calls = flows.steps.iter().filter(|(_, step)| matches!(step, Step::External(model) if wanted(*model)));
            calls.flat_map(|(op, _)| op.operands()).collect()
        };
        let returned = program.root.body().terminator().operands();
        let escaping =
            [passed_to(&|model| matches!(model, Model::Inactive | Model::Unknown | Model::Custom)), returned.clone()];
        let foreign = all().filter(|&object| !matches!(origins[object], Origin::Allocation(_)));
        let exposed = points_to.closure(foreign.chain(points_to.reachable_from(&escaping.concat())));
        let handed_back = returned.iter().zip(&interface.results).filter(|(_, given)| given.is_dup());
        let owned = points_to
            .closure(all().filter(|&o| is_given(o)).chain(handed_back.flat_map(|(&v, _)| points_to.objects_of(v))));

        // The caller will free such memory and its shadow separately.
        let is_handed_over =
            |object: Object| matches!(origins[object], Origin::Allocation(_)) && owned.contains(&object);
        let mut shadowed: Vec<bool> = all()
            .map(|object| is_given(object) || is_handed_over(object) || activity.is_object_active(object))
            .collect();
        let holds_pointers = |object: Object, shadowed: &[bool]| {
            let kinds = layout.anywhere_in(object);
            let is_writable = !matches!(origins[object], Origin::Global(op) if is_constant_global(op));
            // Memory from outside that is only ever copied may hold anything.
            let may_hold = kinds.any_of(Kinds::POINTER) || (is_given(object) && kinds == Kinds::NONE);
            is_writable && may_hold && points_to.held_by(object).any(|held| held != UNKNOWN && shadowed[held])
        };
        while let Some(holder) = all().find(|&object| !shadowed[object] && holds_pointers(object, &shadowed)) {
            shadowed[holder] = true;
        }

        let placement = |object: Object| match origins[object] {
            _ if !shadowed[object] => Placement::Nowhere,
            _ if is_given(object) => Placement::Given,
            Origin::Global(global) if !shadowed[UNKNOWN] && has_plain_storage(global) => Placement::Global,
            Origin::Allocation(op) if op.is("ad.tape_alloc") => Placement::Tape,
            Origin::Allocation(op) if op.name().ends_with("alloca") && !interface.is_reverse => Placement::Alongside,
            Origin::Allocation(op) if owned.contains(&object) && !op.name().ends_with("alloca") => Placement::Alongside,
            Origin::Allocation(_) if interface.is_reverse || exposed.contains(&object) => Placement::Tape,
            Origin::Allocation(_) => Placement::Alongside,
            _ => Placement::ByAddress,
        };
        let mut shadows = Self {
            placements: all().map(placement).collect(),
            holds_pointers: all().map(|object| shadowed[object] && holds_pointers(object, &shadowed)).collect(),
            aliases: aliases(interface, origins, &exposed),
            exposed,
            kept_on_tape: BTreeSet::new(),
            measured: passed_to(&|model| model == Model::Measures)
                .iter()
                .flat_map(|&v| points_to.objects_of(v))
                .collect(),
        };
        if interface.is_reverse {
            shadows.kept_on_tape =
                all().filter(|&object| shadows.suits_tape(object, program, flows, points_to)).collect();
            // A registered backward sweep may read its arguments.
            let lent = points_to.reachable_from(&passed_to(&|model| model == Model::Custom));
            let is_stack = |&object: &Object| matches!(origins[object], Origin::Allocation(op) if op.is("llvm.alloca"));
            shadows.kept_on_tape.extend(lent.into_iter().filter(is_stack));
        }
        shadows.agree_on_frees(flows, points_to);
        shadows
    }

    /// Heap memory that stays inside can last until the backward sweep, which may then read it. If a loop allocates it,
    /// as it does the rows of a matrix, that loop must not free it, or the tape would hold more than the heap did.
    fn suits_tape(&self, object: Object, program: &Program, flows: &Flows, points_to: &PointsTo) -> bool {
        let Origin::Allocation(op) = points_to.origins[object] else { return false };
        let is_freed_after = |around: Op| {
            let mut frees = flows.steps.iter().filter(|(_, step)| matches!(step, Step::External(Model::Frees)));
            frees.all(|&(free, _)| {
                let is_outside = program.root.contains(free) && !around.contains(free);
                is_outside || points_to.objects_of(free.operand(0)).all(|freed| freed != object)
            })
        };
        let outermost_loop = op.ancestors().filter(|op| op.is("scf.for") || op.is("scf.while")).last();
        matches!(flows.step(op), Step::External(Model::Allocates { plain: true, .. }))
            && program.root.contains(op)
            && outermost_loop.is_none_or(is_freed_after)
            && !self.exposed.contains(&object)
            && !self.measured.contains(&object)
    }

    /// All that one `free` may be given must be freed the same way, and so must the shadows.
    fn agree_on_frees(&mut self, flows: &Flows, points_to: &PointsTo) {
        let frees = flows.steps.iter().filter(|(_, step)| matches!(step, Step::External(Model::Frees)));
        let groups: Vec<Vec<Object>> = frees.map(|(op, _)| points_to.objects_of(op.operand(0)).collect()).collect();
        let is_heap = |object: Object| matches!(points_to.origins[object], Origin::Allocation(op) if op.name().ends_with("call") || op.is("memref.alloc"));
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for group in &groups {
                let freeable = || {
                    group.iter().copied().filter(|&o| {
                        is_heap(o) || !matches!(points_to.origins[o], Origin::Allocation(_) | Origin::Global(_))
                    })
                };
                if !freeable().all(|object| self.kept_on_tape.contains(&object)) {
                    freeable().for_each(|object| changed |= self.kept_on_tape.remove(&object));
                }
                if freeable().any(|object| matches!(self.placements[object], Placement::Given | Placement::Alongside)) {
                    for object in freeable().filter(|&object| is_heap(object)) {
                        if self.placements[object] == Placement::Tape {
                            (self.placements[object], changed) = (Placement::Alongside, true);
                        }
                    }
                }
            }
        }
    }

    pub fn placement(&self, object: Object) -> Placement {
        self.placements[object]
    }

    pub fn uses(&self, placement: Placement) -> bool {
        self.placements.contains(&placement)
    }

    pub fn holds_pointers(&self, object: Object) -> bool {
        self.holds_pointers[object]
    }

    /// Whether code outside the program may see an object, and with it its shadow.
    pub fn is_exposed(&self, object: Object) -> bool {
        self.exposed.contains(&object)
    }

    /// Whether an object may share bytes with any of the others.
    pub fn may_overlap(&self, object: Object, mut others: impl Iterator<Item = Object>) -> bool {
        others.any(|other| self.aliases[other].iter().any(|id| self.aliases[object].contains(id)))
    }

    /// Alias ids for an access of this class to these objects, or to their shadows.
    pub fn alias_ids(&self, objects: impl Iterator<Item = Object>, class: Option<Class>, is_shadow: bool) -> Vec<i32> {
        let classes = class.map_or(0..3, |class| class as i32..class as i32 + 1);
        let objects: BTreeSet<Object> = objects.flat_map(|object| self.aliases[object].iter().copied()).collect();
        let first = |object: Object| object as i32 * 8 + if is_shadow { SHADOW_BIT } else { 0 };
        objects.into_iter().flat_map(|object| classes.clone().map(move |class| first(object) + class)).collect()
    }
}

/// An object has eight alias ids: one for each class, in itself and in its shadow.
const SHADOW_BIT: i32 = 4;

pub fn is_shadow_id(id: i64) -> bool {
    id & i64::from(SHADOW_BIT) != 0
}

/// Memory from outside may be anything that the outside knows, unless it is a `restrict` argument's.
fn aliases(interface: &Interface, origins: &[Origin], exposed: &BTreeSet<Object>) -> Vec<Vec<Object>> {
    let is_shared = |object: &Object| match origins[*object] {
        Origin::Global(global) => !is_constant_global(global) && !is_private_state(global),
        Origin::Unknown => true,
        _ => false,
    };
    let outside: Vec<_> = exposed.iter().copied().filter(is_shared).collect();
    let of = |(object, origin): (Object, &Origin)| match *origin {
        Origin::Argument { index, depth: 0 } if interface.restricted[index] => vec![object],
        Origin::Argument { .. } | Origin::Field { .. } => outside.clone(),
        Origin::Unknown => {
            let made_here = exposed.iter().copied().filter(|&object| matches!(origins[object], Origin::Allocation(_)));
            outside.iter().copied().chain(made_here).collect()
        }
        Origin::Global(_) | Origin::Allocation(_) => vec![object],
    };
    origins.iter().enumerate().map(of).collect()
}

/// A global of qopt's own, whose address the user's code never has.
fn is_private_state(global: Op) -> bool {
    global.symbol_name().is_some_and(|name| name.starts_with("qopt."))
}

fn has_plain_storage(global: Op) -> bool {
    let size = global.attr("global_type").and_then(Attr::as_type).and_then(|ty| ty.size());
    size.is_some_and(|size| size > 0) && !global.has_attr("thread_local_") && !global.has_attr(INACTIVE)
}
