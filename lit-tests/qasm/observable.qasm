// With φ = a² and ψ = w[0] + w[1], the mean is a cos φ + 2 sin ψ + 1.
// RUN: qopt run %s --args '[0.5, [0.25, 0.75]]' --observable 'a * Z(q[0]) + 2 * (X(q[1]) + 0.5)' --grad 0,1 | FileCheck %s
// CHECK: [3.1673981{{[0-9]*}},0.8452104{{[0-9]*}},[1.0806046{{[0-9]*}},1.0806046{{[0-9]*}}]]

// A fraction of whole numbers is not rounded down.
// RUN: qopt run %s --args '[0, [0, 0]]' --observable '1/2 * Z(q[0]) + sqrt(1/16) * Z(q[2/2])' | FileCheck %s --check-prefix=HALF
// HALF: 0.75

// With shots, the gradient comes from parameter shift.
// RUN: qopt run %s --args '[0.5, [0.25, 0.75]]' --observable '-X(q[1])' --grad 1 --shots 4000000 --seed 1 | FileCheck %s --check-prefix=SHOTS
// SHOTS: [-0.84{{[0-9]*}},[-0.5{{[34][0-9]*}},-0.5{{[34][0-9]*}}]]

// RUN: not qopt run %s --args '[0.5, [0, 0]]' --observable 'X(q[0]) * Y(q[0])' 2>&1 | FileCheck %s --check-prefix=TWICE
// TWICE: error: the same qubit is used twice
// RUN: (cat %s; echo 'measure q;') > %t.qasm && not qopt run %t.qasm --observable 'Z(q[0])' 2>&1 | FileCheck %s --check-prefix=MIXED
// MIXED: error: an observable needs a pure state
OPENQASM 3.0;
input float a;
input array[float, 2] w;
def turn(qubit target, float by) { ry(by) target; }
qubit[2] q;
reset q;
rx(a * a) q[0];
for int i in [0:1] turn(q[1], w[i]);
