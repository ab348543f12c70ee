// Each step is undone by other means, under a control in superposition, which would show a wrong global phase.
// RUN: qopt run %s --shots 1000 | FileCheck %s
// RUN: qopt %s --emit=qasm -o %t.qasm && qopt run %t.qasm --shots 1000 | FileCheck %s
// CHECK: {"0000":1000}
OPENQASM 3.0;
include "stdgates.inc";

gate mix(t) a, b { ry(t) a; cx a, b; gphase(t / 3); for int i in [1:2] { rx(i * t) b; s a; } }
gate scramble k, a, b, d { h k; U(1, 2, 3) a; U(0.4, 0.5, 0.6) b; cx a, d; ry(0.8) d; }
qubit k;
qubit[3] q;
bit[4] c;
scramble k, q[0], q[1], q[2];

ctrl @ mix(0.7) k, q[0], q[1];
inv @ ctrl @ mix(0.7) k, q[0], q[1];

ctrl @ pow(1/2) @ x k, q[0];
ctrl @ inv @ sx k, q[0];

pow(1/2) @ ctrl(2) @ x k, q[0], q[1];
ctrl(2) @ inv @ sx k, q[0], q[1];

ctrl @ pow(1.0 / 3) @ mix(0.9) k, q[2], q[0];
ctrl @ pow(2.0 / 3) @ mix(0.9) k, q[2], q[0];
ctrl @ pow(-1) @ mix(0.9) k, q[2], q[0];

pow(2) @ ctrl @ pow(0.5) @ ccx k, q[0], q[1], q[2];
ctrl(3) @ x k, q[0], q[1], q[2];

negctrl @ ctrl @ h k, q[0], q[1];
x k; ctrl(2) @ h k, q[0], q[1]; x k;

ctrl @ pow(100) @ p(0.01) k, q[1];
cp(-1) k, q[1];

ctrl @ gphase(0.3) k;
p(-0.3) k;

cu(0.1, 0.2, 0.3, 0.4) k, q[0];
ctrl @ U(-0.1, -0.3, -0.2) k, q[0];
p(-0.4) k;

// From here on the powers and angles are known only at run time.
int turns = -3;
float part = 0.25;
ctrl @ pow(turns) @ mix(0.2) k, q[0], q[1];
ctrl @ pow(3) @ mix(0.2) k, q[0], q[1];

ctrl @ pow(part) @ z k, q[2];
ctrl @ tdg k, q[2];

// The principal root of a rotation by 8 is the rotation by (8 - 4π) / 2.
pow(0.5) @ crx(32 * part) k, q[2];
crx(2 * pi - 4) k, q[2];

inv @ scramble k, q[0], q[1], q[2];
c[3] = measure k;
c[0:2] = measure q;
