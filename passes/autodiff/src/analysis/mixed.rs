//! Finds the moves whose words may be a `double`, a pointer or two `float`s, as in a union or a Rust enum.
//!
//! Adding adjoints needs their type. In the objects that such a move writes, each adjoint therefore says which it is,
//! as `rules::mixed` describes, and the move is made once for each type, *tentatively*.

use super::points_to::{Object, PointsTo};
use super::{Activity, Cell, Flows, Kinds, Layout, Step};
use qopt_ir::{HashSet, Op, Value};

#[derive(Default)]
pub struct Mixed {
    moves: HashSet<Op>,
    objects: HashSet<Object>,
}

impl Mixed {
    pub fn new(flows: &Flows, points_to: &PointsTo, layout: &Layout, activity: &Activity, is_nested: bool) -> Self {
        let mut mixed = Self::default();
        for &(op, step) in &flows.steps {
            let (to, is_ambiguous) = match step {
                // What is left of a shadow pointer must not be taken for the adjoints of `float`s.
                Step::Access(access) if access.is_store && access.value.ty() == op.context().f32() => {
                    let may_hold_pointer = layout.at(points_to, access.pointer, 4).any_of(Kinds::POINTER);
                    if may_hold_pointer && !is_nested && layout.may_mix_pointers(points_to, access.pointer) {
                        mixed
                            .objects
                            .extend(points_to.objects_of(access.pointer).filter(|&o| activity.is_object_active(o)));
                    }
                    continue;
                }
                Step::Access(access) if access.is_store => {
                    let has_both = |pointer| layout.at(points_to, pointer, access.size()).has_both_widths();
                    let moves_pieces = access.piece_source().is_some_and(|from| access.walks() && has_both(from));
                    let moves_words = activity.lanes(access.value).iter().any(|lane| lane.is_tentative);
                    (access.pointer, moves_words || moves_pieces && activity.is_active(access.value))
                }
                Step::Bulk(bulk) if bulk.from.is_some() => {
                    let wide = if layout.may_mix_pointers(points_to, bulk.to) {
                        Kinds::F64 | Kinds::POINTER
                    } else {
                        Kinds::F64
                    };
                    let cells = layout.copied_by(points_to, &bulk);
                    (bulk.to, Cell::floats_meet(&cells, wide) || cells.is_empty() && layout.floats.has_both_widths())
                }
                _ => continue,
            };
            let written = points_to.objects_of(to).filter(|&object| activity.is_object_active(object));
            for object in written.filter(|_| is_ambiguous) {
                mixed.moves.insert(op);
                mixed.objects.insert(object);
            }
        }
        mixed
    }

    pub fn is_tentative(&self, op: Op) -> bool {
        self.moves.contains(&op)
    }

    pub fn is_reached(&self, points_to: &PointsTo, pointer: Value) -> bool {
        points_to.objects_of(pointer).any(|object| self.objects.contains(&object))
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }
}
