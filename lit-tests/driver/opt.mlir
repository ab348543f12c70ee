// RUN: qopt %s --split-input-file --verify-diagnostics --pass-pipeline='builtin.module(canonicalize)' | FileCheck %s
// RUN: qopt --help | FileCheck %s --check-prefix=HELP
// HELP: build
// HELP: --qopt-lower

// CHECK-LABEL: @folds
// CHECK-NEXT: arith.constant 2
func.func @folds() -> i32 {
  %one = arith.constant 1 : i32
  %two = arith.addi %one, %one : i32
  return %two : i32
}

// -----

func.func @broken() -> i32 {
  // expected-error @below {{has 0 operands, but enclosing function}}
  return
}

// -----

func.func @uses_its_own_argument(%one: i32) {
  // expected-error @below {{use of undeclared SSA value name}}
  simt.launch(%one, %one, %z) : (i32, i32, i32) -> () {
  ^grid(%x: i32, %y: i32, %z: i32):
    simt.yield() : () -> ()
  }
  return
}
