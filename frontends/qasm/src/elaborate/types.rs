//! Types, from the name and index expressions that they are parsed as.

use super::Elaborator;
use super::value::{Scalar, Type};
use crate::ast::{Expression, Form, Selector};
use crate::limits::MAX_ELEMENTS;
use crate::source::Result;

/// The most axes that an array has.
const MAX_RANK: usize = 7;

impl<'s> Elaborator<'s> {
    pub fn sized_type(&mut self, expression: &Expression<'s>) -> Result<Type> {
        let ty = self.ty(expression)?;
        if ty.shape.contains(&0) { expression.at.fault("only a parameter may leave its extents open") } else { Ok(ty) }
    }

    pub fn ty(&mut self, expression: &Expression<'s>) -> Result<Type> {
        let (name, selectors) = match &expression.kind {
            Form::Index(base, selectors) if let Form::Name(name) = base.kind => (name, &selectors[..]),
            Form::Name(name) => (*name, &[][..]),
            _ => return expression.at.fault("expected a type"),
        };
        let mut width = |default: u32| match selectors {
            [] => Ok(default),
            [Selector::At(width)] => self.size(width, 64).map(|width| width as u32),
            _ => expression.at.fault("expected one width"),
        };
        let scalar = match (name, selectors) {
            ("qubit" | "bit", [] | [Selector::At(_)]) | ("array", [Selector::At(_), _, ..]) => {
                return self.array_type(name, selectors);
            }
            ("int", _) => Scalar::Int(width(64)?),
            ("uint", _) => Scalar::Uint(width(32)?),
            ("float", _) => Scalar::Float(width(64)?),
            ("angle", _) => Scalar::Angle(width(64)?),
            ("bool", []) => Scalar::Bool,
            ("duration" | "stretch", []) => Scalar::Duration,
            ("complex", []) => Scalar::Complex(64),
            ("complex", [Selector::At(part)]) if let Scalar::Float(width) = self.ty(part)?.scalar => {
                Scalar::Complex(width)
            }
            _ => return expression.at.fault("this is not a type"),
        };
        Ok(Type::of(scalar))
    }

    /// A register or an array. An array of registers has one more axis.
    fn array_type(&mut self, name: &str, selectors: &[Selector<'s>]) -> Result<Type> {
        let (mut ty, extents) = match (name, selectors) {
            ("array", [Selector::At(element), extents @ ..]) => (self.sized_type(element)?, extents),
            _ => (Type::of(if name == "bit" { Scalar::Bit } else { Scalar::Qubit }), selectors),
        };
        for selector in extents.iter().rev() {
            match selector {
                Selector::At(extent) => ty.shape.insert(0, self.size(extent, MAX_ELEMENTS)?),
                Selector::Rank(rank) => _ = ty.shape.splice(..0, vec![0; self.size(rank, MAX_RANK as i64)? as usize]),
                Selector::Range(at, _) => return at.fault("expected an extent"),
            }
            let elements = ty.shape.iter().map(|&extent| extent.max(1)).product::<i64>();
            if elements > MAX_ELEMENTS
                || ty.shape.len() > MAX_RANK + 1
                || (name == "array" && ty.scalar == Scalar::Qubit)
            {
                return self.e.fault(format!(
                    "an array is classical, with at most {MAX_RANK} dimensions and {MAX_ELEMENTS} elements"
                ));
            }
        }
        Ok(ty)
    }
}
