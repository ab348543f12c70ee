//! Reading and writing an op's custom syntax. An `optional_…` method consumes nothing when it finds nothing.

use crate::raw::{self, string_ref};
use crate::{Attr, Context, Diagnostic, Location, Op, Region, Result, Type, Value};
use mlir_sys::*;
use std::ffi::c_void;

type Raw = *mut c_void;

unsafe extern "C" {
    fn qoptParserLocation(p: Raw) -> MlirLocation;
    fn qoptParserOpName(p: Raw) -> MlirStringRef;
    fn qoptParserToken(p: Raw, text: MlirStringRef) -> bool;
    fn qoptParserKeyword(p: Raw) -> MlirStringRef;
    fn qoptParserInteger(p: Raw, value: *mut i64) -> i32;
    fn qoptParserType(p: Raw, ty: *mut MlirType) -> i32;
    fn qoptParserAttribute(p: Raw, ty: MlirType, attribute: *mut MlirAttribute) -> i32;
    fn qoptParserName(p: Raw, index: *mut isize) -> i32;
    fn qoptParserNameLocation(p: Raw, index: isize) -> bool;
    fn qoptParserAddOperand(p: Raw, index: isize, ty: MlirType) -> bool;
    fn qoptParserAttributes(p: Raw, with_keyword: bool) -> bool;
    fn qoptParserRegion(p: Raw, count: isize, names: *const isize, types: *const MlirType, to: *mut MlirRegion) -> i32;
    fn qoptParserAddRegion(p: Raw) -> MlirRegion;
    fn qoptParserAddResult(p: Raw, ty: MlirType);
    fn qoptParserSetAttribute(p: Raw, key: MlirStringRef, value: MlirAttribute);
    fn qoptPrintText(p: Raw, text: MlirStringRef);
    fn qoptPrintValue(p: Raw, value: MlirValue);
    fn qoptPrintType(p: Raw, ty: MlirType);
    fn qoptPrintNewline(p: Raw);
    fn qoptPrintRegion(p: Raw, region: MlirRegion, arguments: bool);
    fn qoptPrintAttribute(p: Raw, attribute: MlirAttribute, typed: bool);
    fn qoptPrintAttributes(p: Raw, op: MlirOperation, count: isize, elided: *const MlirStringRef, with_keyword: bool);
}

/// A `%name` that was read, to become an operand or a region's argument once its type is known.
#[derive(Clone, Copy)]
pub struct Name(isize);

/// Reads one op and collects its parts.
pub struct Parser(pub(crate) Raw, pub(crate) Vec<(Name, Type)>);

fn found<T>(outcome: i32, value: T) -> Result<Option<T>> {
    if outcome < 0 { Err(Diagnostic::already_reported()) } else { Ok((outcome > 0).then_some(value)) }
}

fn reported_unless(succeeded: bool) -> Result<()> {
    if succeeded { Ok(()) } else { Err(Diagnostic::already_reported()) }
}

impl Parser {
    /// Where the next token is.
    pub fn location(&self) -> Location {
        Location(unsafe { qoptParserLocation(self.0) })
    }

    pub fn context(&self) -> Context {
        self.location().context()
    }

    pub fn op_name(&self) -> &'static str {
        unsafe { raw::text(qoptParserOpName(self.0)) }
    }

    pub fn expected(&self, what: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::error(self.location(), format!("expected {what} in `{}`", self.op_name()))
    }

    /// Consumes a keyword, `->` or one of `()[]{}<>,:=?*+` if it comes next.
    pub fn eat(&mut self, token: &str) -> bool {
        unsafe { qoptParserToken(self.0, string_ref(token)) }
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(format_args!("`{token}`"))) }
    }

    pub fn optional_keyword(&mut self) -> Option<String> {
        Some(unsafe { raw::text(qoptParserKeyword(self.0)) }.to_owned()).filter(|keyword| !keyword.is_empty())
    }

    pub fn keyword(&mut self) -> Result<String> {
        self.optional_keyword().ok_or_else(|| self.expected("a keyword"))
    }

    pub fn optional_integer(&mut self) -> Result<Option<i64>> {
        let mut value = 0;
        found(unsafe { qoptParserInteger(self.0, &mut value) }, value)
    }

    pub fn integer(&mut self) -> Result<i64> {
        self.optional_integer()?.ok_or_else(|| self.expected("an integer"))
    }

    pub fn optional_type(&mut self) -> Result<Option<Type>> {
        let mut ty = Type::NULL;
        found(unsafe { qoptParserType(self.0, &mut ty) }, Type(ty))
    }

    pub fn ty(&mut self) -> Result<Type> {
        self.optional_type()?.ok_or_else(|| self.expected("a type"))
    }

    /// `(types) -> types`.
    pub fn signature(&mut self) -> Result<(Vec<Type>, Vec<Type>)> {
        self.ty()?.signature().ok_or_else(|| self.expected("a function type"))
    }

    /// With a type, the text has no `: type` of its own.
    pub fn optional_attribute(&mut self, ty: Option<Type>) -> Result<Option<Attr>> {
        let mut attribute = Attr::NULL;
        found(unsafe { qoptParserAttribute(self.0, Type::or_null(ty), &mut attribute) }, Attr(attribute))
    }

    pub fn attribute(&mut self, ty: Option<Type>) -> Result<Attr> {
        self.optional_attribute(ty)?.ok_or_else(|| self.expected("an attribute"))
    }

    pub fn optional_name(&mut self) -> Result<Option<Name>> {
        let mut index = 0;
        found(unsafe { qoptParserName(self.0, &mut index) }, Name(index))
    }

    pub fn name(&mut self) -> Result<Name> {
        self.optional_name()?.ok_or_else(|| self.expected("a value"))
    }

    /// `%name: type`, with an optional `loc(…)`.
    pub fn argument(&mut self) -> Result<(Name, Type)> {
        let name = self.name()?;
        self.expect(":")?;
        let ty = self.ty()?;
        reported_unless(unsafe { qoptParserNameLocation(self.0, name.0) }).map(|()| (name, ty))
    }

    /// One or more items between commas.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items between commas, from `open` to `close`.
    pub fn list<T>(&mut self, open: &str, close: &str, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect(open)?;
        if self.eat(close) {
            return Ok(vec![]);
        }
        let items = self.separated(item)?;
        self.expect(close).map(|()| items)
    }

    /// Adds the entries of a `{…}` to the op, if one comes next.
    pub fn attributes(&mut self) -> Result<()> {
        reported_unless(unsafe { qoptParserAttributes(self.0, false) })
    }

    /// The same for `attributes {…}`.
    pub fn attributes_with_keyword(&mut self) -> Result<()> {
        reported_unless(unsafe { qoptParserAttributes(self.0, true) })
    }

    /// Adds a region to the op, if one comes next. Without `arguments`, its entry block may declare its own.
    pub fn optional_region(&mut self, arguments: &[(Name, Type)]) -> Result<Option<Region>> {
        let (names, types): (Vec<_>, Vec<_>) = arguments.iter().map(|(name, ty)| (name.0, ty.0)).unzip();
        let (count, mut region) = (names.len() as isize, Region::NULL);
        found(unsafe { qoptParserRegion(self.0, count, names.as_ptr(), types.as_ptr(), &mut region) }, Region(region))
    }

    pub fn region(&mut self, arguments: &[(Name, Type)]) -> Result<Region> {
        self.optional_region(arguments)?.ok_or_else(|| self.expected("a region"))
    }

    /// Adds an empty region, for a body that the syntax only implies.
    pub fn add_region(&mut self) -> Region {
        Region(unsafe { qoptParserAddRegion(self.0) })
    }

    pub fn add_operands(&mut self, names: &[Name], types: &[Type]) -> Result<()> {
        if names.len() != types.len() {
            return Err(self.expected(format_args!("{} operand type(s), not {},", names.len(), types.len())));
        }
        self.1.extend(names.iter().copied().zip(types.iter().copied()));
        Ok(())
    }

    /// Operands are looked up last. A name that the op's own region went on to define would otherwise be left dangling.
    pub(crate) fn resolve_operands(&self) -> Result<()> {
        reported_unless(self.1.iter().all(|(name, ty)| unsafe { qoptParserAddOperand(self.0, name.0, ty.0) }))
    }

    pub fn add_results(&mut self, types: &[Type]) {
        types.iter().for_each(|ty| unsafe { qoptParserAddResult(self.0, ty.0) });
    }

    pub fn set_attr(&mut self, key: &str, value: Attr) {
        unsafe { qoptParserSetAttribute(self.0, string_ref(key), value.0) }
    }

    /// The syntax that [`crate::OpDefinition::new`] describes.
    pub fn default_syntax(&mut self) -> Result<()> {
        if !self.eat("(") {
            let callee = self.optional_attribute(None)?.ok_or_else(|| self.expected("`(`"))?;
            self.set_attr("callee", callee);
            self.expect("(")?;
        }
        let mut names = vec![];
        if !self.eat(")") {
            names = self.separated(Self::name)?;
            self.expect(")")?;
        }
        self.attributes()?;
        self.expect(":")?;
        let (inputs, results) = self.signature()?;
        self.add_operands(&names, &inputs)?;
        self.add_results(&results);
        while self.optional_region(&[])?.is_some() {}
        Ok(())
    }
}

/// Writes what follows an op's name.
pub struct Printer(pub(crate) Raw);

impl Printer {
    pub fn text(&mut self, text: &str) -> &mut Self {
        unsafe { qoptPrintText(self.0, string_ref(text)) };
        self
    }

    pub fn value(&mut self, value: Value) -> &mut Self {
        unsafe { qoptPrintValue(self.0, value.0) };
        self
    }

    pub fn ty(&mut self, ty: Type) -> &mut Self {
        unsafe { qoptPrintType(self.0, ty.0) };
        self
    }

    pub fn separated<T: Copy>(&mut self, items: &[T], print: impl Fn(&mut Self, T) -> &mut Self) -> &mut Self {
        for (index, &item) in items.iter().enumerate() {
            print(self.text(if index == 0 { "" } else { ", " }), item);
        }
        self
    }

    pub fn values(&mut self, values: &[Value]) -> &mut Self {
        self.separated(values, Self::value)
    }

    pub fn types(&mut self, types: &[Type]) -> &mut Self {
        self.separated(types, Self::ty)
    }

    /// `(operand types) -> result types`.
    pub fn signature(&mut self, op: Op) -> &mut Self {
        self.ty(op.context().function_type(&Type::of_all(&op.operands()), &op.result_types()))
    }

    pub fn attribute(&mut self, attribute: Attr) -> &mut Self {
        unsafe { qoptPrintAttribute(self.0, attribute.0, true) };
        self
    }

    pub fn attribute_without_type(&mut self, attribute: Attr) -> &mut Self {
        unsafe { qoptPrintAttribute(self.0, attribute.0, false) };
        self
    }

    /// ` {…}` with the attributes other than `elided`, if there are any.
    pub fn attributes(&mut self, op: Op, elided: &[&str]) -> &mut Self {
        self.dictionary(op, elided, false)
    }

    /// The same as ` attributes {…}`.
    pub fn attributes_with_keyword(&mut self, op: Op, elided: &[&str]) -> &mut Self {
        self.dictionary(op, elided, true)
    }

    fn dictionary(&mut self, op: Op, elided: &[&str], with_keyword: bool) -> &mut Self {
        let elided: Vec<_> = elided.iter().copied().map(string_ref).collect();
        unsafe { qoptPrintAttributes(self.0, op.0, elided.len() as isize, elided.as_ptr(), with_keyword) };
        self
    }

    pub fn region(&mut self, region: Region, with_arguments: bool) -> &mut Self {
        unsafe { qoptPrintRegion(self.0, region.0, with_arguments) };
        self
    }

    pub fn newline(&mut self) -> &mut Self {
        unsafe { qoptPrintNewline(self.0) };
        self
    }

    /// The syntax that [`crate::OpDefinition::new`] describes.
    pub fn default_syntax(&mut self, op: Op) {
        if let Some(callee) = op.attr("callee") {
            self.text(" ").attribute(callee);
        }
        self.text("(").values(&op.operands()).text(")").attributes(op, &["callee"]).text(" : ").signature(op);
        for region in op.regions() {
            self.text(" ").region(region, true);
        }
    }
}
