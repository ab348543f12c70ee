// Parallel loops of plain C go to a GPU, with copies of their arrays. Where arrays overlap, the host runs them.
// REQUIRES: nvidia
// RUN: qopt %s --remarks --pass-pipeline='builtin.module(wrap-gpu-launch{parallel})' -o %t.mlir 2>&1 | FileCheck %s --check-prefix=REMARK
// RUN: qopt build -arch=sm_80 %t.mlir -o %t && %on-gpu %t | FileCheck %s

#include <stdio.h>

__attribute__((noinline)) void smooth(double *out, const double *in, int rows, int columns) {
  // REMARK: plain-loops.c:[[@LINE+1]]:{{.*}} loop sent to the GPU
  for (int i = 0; i < rows; i++)
    for (int j = 1; j < columns - 1; j++) out[i * columns + j] = in[i * columns + j - 1] + 2 * in[i * columns + j + 1];
}

int main(int count, char **words) {
  double a[600], b[600] = {0};
  for (int i = 0; i < 600; i++) a[i] = i;
  smooth(b, a, 20 * count, 30);
  printf("%g %g %g\n", b[0], b[31], b[598]);
  // CHECK: 0 94 1795
  smooth(a, a, count, 30);
  printf("%g %g\n", a[1], a[2]);
  // CHECK-NEXT: 4 10
}
