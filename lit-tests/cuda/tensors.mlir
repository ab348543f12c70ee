// A tensor program's large nests go to a GPU.
// REQUIRES: nvidia
// RUN: qopt build -arch=sm_80 --emit=ptx %s | FileCheck %s --check-prefix=PTX
// RUN: qopt build -arch=sm_80 %s %S/Inputs/table.c -o %t && %on-gpu %t | FileCheck %s

// PTX: .entry kernel
// CHECK: 0 1.66464e+07
func.func public @table(%scale: tensor<f64>) -> tensor<256xf64> {
  %row = stablehlo.iota dim = 0 : tensor<256x256xf64>
  %column = stablehlo.iota dim = 1 : tensor<256x256xf64>
  %all = stablehlo.broadcast_in_dim %scale, dims = [] : (tensor<f64>) -> tensor<256x256xf64>
  %product = stablehlo.multiply %row, %column : tensor<256x256xf64>
  %scaled = stablehlo.multiply %product, %all : tensor<256x256xf64>
  %zero = stablehlo.constant dense<0.0> : tensor<f64>
  %sums = stablehlo.reduce(%scaled init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<256x256xf64>, tensor<f64>) -> tensor<256xf64>
  return %sums : tensor<256xf64>
}
