// A launch as it is stored: it prints and parses back, splits at its barrier, runs, and becomes PTX.
// RUN: qopt %s --emit=bytecode -o %t.mlirbc && qopt %t.mlirbc | qopt | FileCheck %s
// RUN: qopt %s --pass-pipeline='builtin.module(gpu-to-loops)' | FileCheck %s --check-prefix=LOOPS
// RUN: qopt %s --pass-pipeline='builtin.module(gpu-to-loops,canonicalize,wrap-gpu-launch)' -o %t.wrapped.mlir
// RUN: FileCheck %s --check-prefix=WRAPPED < %t.wrapped.mlir
// RUN: qopt run %s --entry mirror --args '[5]' | FileCheck %s --check-prefix=RESULT
// RUN: qopt run %t.wrapped.mlir --entry mirror --args '[5]' | FileCheck %s --check-prefix=RESULT
// RUN: qopt build -arch=sm_80 --emit=ptx %s | FileCheck %s --check-prefix=PTX

// CHECK: simt.launch(
// CHECK: simt.shared(
// CHECK: simt.threads(
// CHECK: simt.barrier()

// LOOPS: scf.for
// LOOPS: llvm.alloca
// LOOPS-COUNT-2: {qopt.mapping = "threads"}
// LOOPS-NEXT: {qopt.mapping = "blocks"}

// WRAPPED: simt.launch(
// WRAPPED: llvm.store
// WRAPPED: simt.barrier()
// WRAPPED: llvm.load

// RESULT: [13]

// PTX: .target sm_80
// PTX: st.shared
// PTX: bar.sync
// PTX: ld.shared
func.func @mirror(%place: i32) -> i32 {
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %four = arith.constant 4 : i32
  %bytes = arith.constant 16 : i64
  %out = llvm.alloca %one x !llvm.array<12 x i32> : (i32) -> !llvm.ptr
  simt.launch(%three, %one, %one) : (i32, i32, i32) -> () {
  ^grid(%block: i32, %by: i32, %bz: i32):
    %tile = simt.shared(%bytes) : (i64) -> !llvm.ptr
    simt.threads(%four, %one, %one) : (i32, i32, i32) -> () {
    ^block(%thread: i32, %ty: i32, %tz: i32):
      %start = arith.muli %block, %four : i32
      %index = arith.addi %start, %thread : i32
      %own = llvm.getelementptr %tile[%thread] : (!llvm.ptr, i32) -> !llvm.ptr, i32
      llvm.store %index, %own : i32, !llvm.ptr
      simt.barrier() : () -> ()
      %opposite = arith.subi %three, %thread : i32
      %other = llvm.getelementptr %tile[%opposite] : (!llvm.ptr, i32) -> !llvm.ptr, i32
      %seen = llvm.load %other : !llvm.ptr -> i32
      %twice = arith.addi %seen, %seen : i32
      %value = arith.addi %twice, %block : i32
      %cell = llvm.getelementptr %out[%index] : (!llvm.ptr, i32) -> !llvm.ptr, i32
      llvm.store %value, %cell : i32, !llvm.ptr
      simt.yield() : () -> ()
    }
    simt.yield() : () -> ()
  }
  %cell = llvm.getelementptr %out[%place] : (!llvm.ptr, i32) -> !llvm.ptr, i32
  %result = llvm.load %cell : !llvm.ptr -> i32
  return %result : i32
}
