// Inputs stay apart when their names clash with those that the export makes up.
// RUN: qopt %s --emit=qasm | FileCheck %s
// CHECK: rx(a_0) q[0];
// CHECK-NEXT: ry(argument1_0) q[0];
// CHECK-NEXT: rz(argument2) q[0];
OPENQASM 3.0;
include "stdgates.inc";
input float a_0;
input array[float, 2] a;
input float argument1;
qubit q;
rx(a_0) q;
ry(a[0]) q;
rz(argument1) q;
