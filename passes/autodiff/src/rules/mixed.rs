//! Adjoints that say their own type, for memory in which a word may be a `double`, a pointer or two `float`s.
//!
//! A word's lowest bit is set for a `double` and clear for `float`s, at the cost of one unit in the last place. A pair
//! whose upper half is zero gets -0 there, so that it does not look like an address.

use super::memory::{MAY_HOLD_ADDRESS, is_address_like, like, load};
use qopt_ad::LinearBuilder;
use qopt_ad::attributes::REWRITES_WORD;
use qopt_ir::{Builder, FloatPredicate, IntPredicate, Op, Type, Value};

/// Unit attribute on an access to such memory.
pub const MIXED: &str = "ad.mixed";
/// Unit attribute on an access that has an adjoint only if the word turns out to hold floats of its width.
pub const TENTATIVE: &str = "ad.tentative";

/// The start of the word that a pointer is in, and the pointer's place in it in bits.
fn word_of(b: &Builder, pointer: Value) -> (Value, Value) {
    let place = b.andi(b.pointer_bits(pointer), b.int(b.i64(), 4));
    (b.element_at(pointer, b.i8(), b.subi(b.zero(b.i64()), place)), b.shli(place, b.int(b.i64(), 3)))
}

pub fn accumulate(b: &Builder, adjoint: Value, pointer: Value, original: Op) {
    let (ty, int) = (adjoint.ty(), |b: &Builder, value| b.int(b.i64(), value));
    if let [count] = ty.shape()[..] {
        for index in 0..count {
            let element = b.extract_element(adjoint, index);
            accumulate(b, element, b.element_at(pointer, ty.element(), int(b, index)), original);
        }
        return;
    }
    b.if_then(b.cmpf(FloatPredicate::Une, adjoint, b.zero(ty)), |b| {
        let (start, place) = if ty == b.f32() { word_of(b, pointer) } else { (pointer, int(b, 0)) };
        let mut word = load(b, b.i64(), start, original);
        if original.has_attr(MAY_HOLD_ADDRESS) {
            word = b.select(is_address_like(b, word), int(b, 0), word);
        }
        let tagged = match ty.width() {
            Some(64) => b.ori(add_within(b, word, place, adjoint), int(b, 1)),
            Some(32) => {
                let even = b.andi(add_within(b, word, place, adjoint), int(b, -2));
                b.select(is_address_like(b, even), b.ori(even, int(b, i64::MIN)), even)
            }
            _ => word,
        };
        like(b.store(tagged, start), original).set_attr(REWRITES_WORD, b.unit_attr());
        if !matches!(ty.width(), Some(32 | 64)) {
            like(b.accumulate(adjoint, pointer), original);
        }
    });
}

/// Adds to the float that starts at bit `place` of a word.
fn add_within(b: &Builder, word: Value, place: Value, term: Value) -> Value {
    let bits = b.int_type(term.ty().width().expect("it is a float"));
    let old = b.cast_unsigned(b.shrui(word, place), bits);
    let new = b.value("arith.bitcast", &[b.addf(b.value("arith.bitcast", &[old], term.ty()), term)], bits);
    b.xori(word, b.shli(b.cast_unsigned(b.xori(old, new), b.i64()), place))
}

pub fn holds_address(b: &Builder, pointer: Value, original: Op) -> Value {
    is_address_like(b, load(b, b.i64(), word_of(b, pointer).0, original))
}

/// Whether the word at a pointer holds adjoints of this type.
pub fn holds(b: &Builder, ty: Type, pointer: Value, original: Op) -> Value {
    let (start, place) = word_of(b, pointer);
    let (word, zero) = (load(b, b.i64(), start, original), b.zero(b.i64()));
    let is_odd = b.cmpi(IntPredicate::Ne, b.andi(word, b.int(b.i64(), 1)), zero);
    let fits = match ty == b.f64() {
        true => b.andi(is_odd, b.cmpi(IntPredicate::Eq, place, zero)),
        false => b.andi(b.not(is_odd), b.cmpi(IntPredicate::Ne, word, zero)),
    };
    b.andi(fits, b.not(is_address_like(b, word)))
}

/// What an adjoint of this type leaves behind when it is taken.
pub fn blank(b: &Builder, ty: Type) -> Value {
    b.float(ty, if ty.element() == b.f32() { -0.0 } else { 0.0 })
}
