// The inner loop runs once, at a counter that varies, and its store does not move with it.
// RUN: qopt %s --raise-to-stablehlo -o %t.mlir
// RUN: qopt run %t.mlir --args '[[0, 0, 0, 0], [1, 2, 3, 4, 5, 6, 7, 8]]' | FileCheck %s
// CHECK: {{\[\[}}1.0,2.0,3.0,4.0]]

func.func @f(%y: memref<4xf64>, %x: memref<8xf64>) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c4 = arith.constant 4 : i64
  scf.for %i = %c0 to %c4 step %c1 : i64 {
    %e = arith.addi %i, %c1 overflow<nsw> : i64
    %u = arith.minsi %e, %c4 : i64
    scf.for %j = %i to %u step %c1 : i64 {
      %a = arith.index_cast %i : i64 to index
      %b = arith.index_cast %j : i64 to index
      %v = memref.load %x[%b] : memref<8xf64>
      memref.store %v, %y[%a] : memref<4xf64>
    }
  }
  return
}
