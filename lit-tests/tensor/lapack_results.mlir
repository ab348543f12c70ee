// The factors that are not asked for must still be tensors.
// RUN: not qopt %s --legalize-tensors 2>&1 | FileCheck %s
// CHECK: error: the custom call `lapack_sgesdd_ffi` is not supported

func.func @main(%a: tensor<2x2xf32>) -> tensor<2xf32> {
  %0:5 = stablehlo.custom_call @lapack_sgesdd_ffi(%a) {mhlo.backend_config = {mode = 78 : ui8}} : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>, tuple<>, tensor<?xf32>, tensor<i32>)
  return %0#1 : tensor<2xf32>
}
