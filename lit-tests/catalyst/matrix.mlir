// A computed matrix has a first derivative, and a second one is refused.
// RUN: qopt run %s --entry slope --args '[0.3]' | FileCheck %s
// RUN: not qopt run %s --entry slope --args '[0.3]' --grad 0 2>&1 | grep 'error: cannot differentiate'
// CHECK: [-1.12928494

func.func @slope(%x: tensor<f64>) -> tensor<f64> {
  %slope = gradient.grad "auto" @turned(%x) {diffArgIndices = dense<0> : tensor<1xi64>} : (tensor<f64>) -> tensor<f64>
  return %slope : tensor<f64>
}

// cos 2x
func.func private @turned(%x: tensor<f64>) -> tensor<f64> {
  %zero = arith.constant 0 : i64
  %offsets = stablehlo.constant dense<[[0.0, 1.5707963267948966], [-1.5707963267948966, 0.0]]> : tensor<2x2xf64>
  %each = stablehlo.broadcast_in_dim %x, dims = [] : (tensor<f64>) -> tensor<2x2xf64>
  %angles = stablehlo.add %each, %offsets : tensor<2x2xf64>
  %real = stablehlo.cosine %angles : tensor<2x2xf64>
  %matrix = stablehlo.convert %real : (tensor<2x2xf64>) -> tensor<2x2xcomplex<f64>>
  quantum.device shots(%zero) ["liblightning_qubit_catalyst.so", "LightningSimulator", "{}"]
  %register = quantum.alloc( 1) : !quantum.reg
  %qubit = quantum.extract %register[ 0] : !quantum.reg -> !quantum.bit
  %turned = quantum.unitary(%matrix : tensor<2x2xcomplex<f64>>) %qubit : !quantum.bit
  %z = quantum.namedobs %turned[ PauliZ] : !quantum.obs
  %mean = quantum.expval %z : f64
  %result = tensor.from_elements %mean : tensor<f64>
  %whole = quantum.insert %register[ 0], %turned : !quantum.reg, !quantum.bit
  quantum.dealloc %whole : !quantum.reg
  quantum.device_release
  return %result : tensor<f64>
}
