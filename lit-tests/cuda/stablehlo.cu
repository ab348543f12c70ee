// A function that takes a gradient and launches kernels raises to affine loops, and to tensors with the same results.
// RUN: qopt %s --pass-pipeline='builtin.module(lower-markers,recognize-gpu-launch,qopt-raise)' \
// RUN:   | FileCheck %s --check-prefix=AFFINE --implicit-check-not=scf.while
// RUN: qopt %s --pass-pipeline='builtin.module(raise-to-stablehlo{entry=forces arguments=6,6,3})' -o %t.mlir
// RUN: FileCheck %s --check-prefix=TENSORS --implicit-check-not=while < %t.mlir
// RUN: qopt run %t.mlir --args '[[1, 2, 4, 0, 3, 1], [0, 0, 0, 0, 0, 0]]' | FileCheck %s

extern "C" void __enzyme_autodiff(void *, ...);

static double energy(const double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++)
    for (int j = i + 1; j < n; j++) sum += (x[i] - x[j]) * (x[i] - x[j]);
  return sum;
}

// AFFINE: simt.launch
// AFFINE: affine.for
__global__ void negate(double *force, int n) {
  for (int i = 0; i < n; i++) force[blockIdx.x * n + i] *= -1;
}

__global__ void add_field(double *force, const double *x, int n) {
  if (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n) force[i] += 100 * x[(i + 1) % n];
}

// TENSORS: func.func @main
// CHECK: {{\[\[}}208.0,402.0,-10.0,308.0,90.0,102.0]]
void forces(double *x, double *force, int n) {
  for (int system = 0; system < 2; system++) __enzyme_autodiff((void *)energy, x + system * n, force + system * n, n);
  negate<<<2, 1>>>(force, n);
  add_field<<<(2 * n + 3) / 4, 4>>>(force, x, 2 * n);
  cudaDeviceSynchronize();
}
