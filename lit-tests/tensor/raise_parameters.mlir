// RUN: qopt %s --pass-pipeline='builtin.module(raise-to-stablehlo{entry=next})' -o %t.mlir
// RUN: qopt run %t.mlir --args '[[10, 20, 30, 40], 1]' | FileCheck %s
// RUN: qopt %s --pass-pipeline='builtin.module(raise-to-stablehlo{entry=indices})' -o %t.mlir
// RUN: qopt run %t.mlir --args '[[5, 7]]' | FileCheck %s --check-prefix=INDICES
// RUN: not qopt %s --pass-pipeline='builtin.module(raise-to-stablehlo{entry=record})' 2>&1 | FileCheck %s --check-prefix=RECORD

// CHECK: [30.0]
func.func @next(%m: memref<4xf64>, %i: index) -> f64 {
  %one = arith.constant 1 : index
  %j = arith.addi %i, %one : index
  %x = memref.load %m[%j] : memref<4xf64>
  return %x : f64
}

// INDICES: [5,12]
func.func @indices(%m: memref<2xindex>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %first = memref.load %m[%zero] : memref<2xindex>
  %second = memref.load %m[%one] : memref<2xindex>
  %sum = arith.addi %first, %second : index
  memref.store %sum, %m[%one] : memref<2xindex>
  return
}

// RECORD: error: {{.*}}may take only numbers, pointers and memrefs
func.func @record(%s: !llvm.struct<(f64, f64)>, %x: f64) -> f64 {
  return %x : f64
}
