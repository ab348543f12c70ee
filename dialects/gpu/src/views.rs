//! Typed access to the ops.

use qopt_ir::{Builder, Op, Value, op_view};

op_view! {
    /// The loop over the blocks of a grid.
    Launch = "simt.launch"
}

op_view! {
    /// The loop over the threads of a block.
    Threads = "simt.threads"
}

fn three(values: Vec<Value>) -> [Value; 3] {
    values.try_into().expect("there are three axes")
}

fn parallel_loop(b: &Builder, name: &str, sizes: [Value; 3]) -> Op {
    let op = b.op(name).operands(&sizes).regions(1).build();
    Builder::at_end(op.region(0).add_block(&[b.i32(); 3], b.location())).at(b.location()).op("simt.yield").build();
    op
}

impl Launch {
    /// A launch whose threads do nothing yet.
    pub fn build(b: &Builder, grid: [Value; 3], block: [Value; 3]) -> Self {
        let launch = parallel_loop(b, "simt.launch", grid);
        parallel_loop(&Builder::before_terminator(launch.body()), "simt.threads", block);
        Self(launch)
    }

    pub fn sizes(self) -> [Value; 3] {
        three(self.operands())
    }

    pub fn coordinates(self) -> [Value; 3] {
        three(self.body().arguments())
    }

    pub fn threads(self) -> Threads {
        Threads(self.body().terminator().previous().expect("a launch has threads"))
    }

    pub fn shared_memory(self) -> Vec<Op> {
        self.body().ops().into_iter().filter(|op| op.is("simt.shared")).collect()
    }

    /// `bytes` is defined before the launch.
    pub fn add_shared(self, bytes: Value) -> Op {
        let b = Builder::at_start(self.body()).at(self.location());
        b.op("simt.shared").operands(&[bytes]).results(&[b.ptr()]).build()
    }
}

impl Threads {
    pub fn sizes(self) -> [Value; 3] {
        three(self.operands())
    }

    pub fn coordinates(self) -> [Value; 3] {
        three(self.body().arguments())
    }

    /// The number of threads in a block, if it is a constant.
    pub fn count(self) -> Option<i64> {
        self.sizes().into_iter().try_fold(1, |count: i64, size| count.checked_mul(size.constant_int()?))
    }
}

/// What a `simt.coordinate` asks for.
#[derive(Clone, Copy)]
pub struct Coordinate {
    kind: usize,
    axis: usize,
}

const KINDS: [&str; 4] = ["thread", "block", "block_size", "grid_size"];

impl Coordinate {
    pub fn thread(axis: usize) -> Self {
        Self { kind: 0, axis }
    }

    pub fn block_size(axis: usize) -> Self {
        Self { kind: 2, axis }
    }

    /// From a name such as `block_size_y`.
    pub fn named(name: &str) -> Option<Self> {
        let (kind, axis) = name.rsplit_once('_')?;
        let place = |names: &[&str], name| names.iter().position(|&known| known == name);
        Some(Self { kind: place(&KINDS, kind)?, axis: place(&["x", "y", "z"], axis)? })
    }

    pub fn of(op: Op) -> Option<Self> {
        let kind = op.attr("of").filter(|_| op.is("simt.coordinate"))?.as_str()?;
        let axis = op.attr("axis")?.as_int()?.try_into().ok().filter(|&axis| axis < 3)?;
        Some(Self { kind: KINDS.iter().position(|&known| known == kind)?, axis })
    }

    pub fn build(self, b: &Builder) -> Value {
        let attributes = [("of", b.string_attr(KINDS[self.kind])), ("axis", b.i64_attr(self.axis as i64))];
        b.op("simt.coordinate").attrs(&attributes).value(b.i32())
    }

    pub fn value_in(self, launch: Launch) -> Value {
        let threads = launch.threads();
        [threads.coordinates(), launch.coordinates(), threads.sizes(), launch.sizes()][self.kind][self.axis]
    }
}
