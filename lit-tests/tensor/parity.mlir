// A comparison of booleans may be a reduction's whole combiner.
// RUN: qopt run %s --args '[[true, false, true, true, false]]' | FileCheck %s --check-prefix=ODD
// RUN: qopt run %s --args '[[true, false, true, true, true]]' | FileCheck %s --check-prefix=EVEN
// ODD:  [true]
// EVEN: [false]

func.func @main(%x: tensor<5xi1>) -> tensor<i1> {
  %f = stablehlo.constant dense<false> : tensor<i1>
  %r = stablehlo.reduce(%x init: %f) across dimensions = [0] : (tensor<5xi1>, tensor<i1>) -> tensor<i1>
   reducer(%a: tensor<i1>, %b: tensor<i1>) {
    %c = stablehlo.compare NE, %a, %b : (tensor<i1>, tensor<i1>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  }
  return %r : tensor<i1>
}
