// A function that calls itself twice is refused, and not inlined without end.
// RUN: not qopt %s --pass-pipeline='builtin.module(raise-to-stablehlo{entry=f})' 2>&1 | FileCheck %s
// CHECK: error: cannot raise the call of `fib`: it is recursive

func.func @fib(%n: i32) -> i32 {
  %one = arith.constant 1 : i32
  %small = arith.cmpi sle, %n, %one : i32
  %r = scf.if %small -> i32 {
    scf.yield %n : i32
  } else {
    %p = arith.subi %n, %one : i32
    %q = arith.subi %p, %one : i32
    %a = func.call @fib(%p) : (i32) -> i32
    %b = func.call @fib(%q) : (i32) -> i32
    %s = arith.addi %a, %b : i32
    scf.yield %s : i32
  }
  return %r : i32
}
func.func @f(%n: i32) -> i32 {
  %r = func.call @fib(%n) : (i32) -> i32
  return %r : i32
}
