//! The ops that are constants or calls of the runtime.

use super::block::Lowering;
use super::expression::Graph;
use super::index::{Atom, Index};
use super::lanes::Lanes;
use super::launch::{context, outline};
use super::{products, size};
use qopt_ir::{Attr, Op, Value};
use qopt_loops::emit::Build;
use qopt_stablehlo::DotAxes;

impl Lowering<'_> {
    /// Read-only memory with the elements of a dense constant.
    fn global(&mut self, value: Attr) -> Value {
        let (b, symbols) = (self.b, &mut self.shared.symbols);
        let name = *self.shared.globals.entry(value).or_insert_with(|| {
            let mut bytes = value.as_dense_bytes().unwrap_or_default().to_vec();
            if value.ty().element().width() == Some(1) {
                bytes = (0..super::count(value.ty()).unwrap_or(0) as usize)
                    .map(|bit| bytes[bit / 8] >> (bit % 8) & 1)
                    .collect();
            }
            symbols.add_constant("qopt.constant", &bytes, 64)
        });
        b.address_of(name)
    }

    pub fn without_loops(&mut self, op: Op) {
        let (b, result) = (self.b, op.result(0));
        let shape = result.ty().shape();
        match op.name() {
            "arith.constant" => {
                let pointer = self.global(op.attr("value").expect("it was verified"));
                self.shared.places.insert(result, pointer);
            }
            "array.fourier" => {
                let (data, length) = (self.overwrite(op.operand(0), result), shape[shape.len() - 2]);
                let sizes = [size(result) / (2 * length), length, op.has_attr("inverse").into()].map(|n| b.long(n));
                self.runtime("qopt_tensor_fourier", &[&[data], &sizes[..]].concat(), None);
            }
            "array.cholesky" | "array.solve" => {
                let (rows, columns) = (shape[shape.len() - 2], shape[shape.len() - 1]);
                let mut arguments = vec![self.overwrite(op.operand(0), result)];
                arguments.extend([size(result) / (rows * columns), rows, columns].map(|n| b.long(n)));
                arguments.extend(op.operands().get(1).map(|&matrix| self.pointer(matrix)));
                self.runtime(
                    &format!("qopt_tensor_{}_{}", op.name().trim_start_matches("array."), result.ty().element()),
                    &arguments,
                    None,
                );
            }
            _ => _ = self.allocate(result),
        }
    }

    pub fn product(&mut self, op: Op, axes: &DotAxes, is_inlined: &dyn Fn(Value) -> bool) {
        let (b, result) = (self.b, op.result(0));
        let sides =
            [0, 1].map(|side| products::Strided::of(op.operand(side), is_inlined).expect("operands were prepared"));
        let [left, right] = sides.each_ref().map(|side| {
            b.element_at(self.place(side.source), result.ty().element(), self.evaluate(&side.graph, side.start))
        });
        let numbers = products::describe(op, axes, [&sides[0].strides, &sides[1].strides]);
        let (count, numbers) = (numbers.len() as i64, numbers.into_iter().map(|n| b.i64_attr(n)).collect::<Vec<_>>());
        let description = self.global(Attr::dense(b.i64().tensor(&[count]), &numbers));
        let arguments = [left, right, self.allocate(result), description, b.long(count / 5)];
        self.runtime(&format!("qopt_tensor_product_{}", result.ty().element()), &arguments, None);
    }

    pub fn sort(&mut self, op: Op, is_inlined: &dyn Fn(Value) -> bool) {
        let (b, order) = (self.b, op.result(op.result_count() - 1));
        let length = order.ty().shape().pop().expect("it has an axis");
        let rows = size(order) / length;
        let mut graph = Graph::new(*b, vec![rows, length, length], is_inlined);
        let mut arguments = vec![];
        for key in op.operands() {
            let offsets = [1, 2].map(|side| Index::from(Atom::Loop(0)) * length + Atom::Loop(side));
            arguments.extend(offsets.map(|offset| graph.load(super::base(key), offset, None)));
        }
        let less = graph.call(op, &arguments)[0];
        let bindings = self.bindings(&graph, &graph.needed_for([less]));
        let function =
            outline(&mut self.shared.symbols, &b, &bindings, (3, Some(b.i64())), |_, b, bindings, counters| {
                let mut lanes = Lanes::new(&graph, bindings.into_iter().collect());
                lanes.counters.extend(counters.iter().copied().enumerate());
                Some(b.cast_unsigned(lanes.evaluate(b, less), b.i64()))
            });
        let arguments = [
            self.allocate(order),
            b.long(rows),
            b.long(length),
            b.address_of(function.symbol()),
            context(&b, &bindings),
        ];
        self.runtime("qopt_tensor_sort", &arguments, None);
    }
}
