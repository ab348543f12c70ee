// A deep nest inside a loop that must stay in order is shared among threads, in both sweeps. Forward mode checks it.

// RUN: qopt build %s --remarks -o %t 2>&1 | FileCheck %s
// RUN: OMP_NUM_THREADS=1 %t > %t.alone
// RUN: OMP_NUM_THREADS=3 %t > %t.first
// RUN: OMP_NUM_THREADS=3 QOPT_TAPE_BUDGET=100000 %t | cmp - %t.first
// RUN: not cmp %t.alone %t.first

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);
extern int enzyme_dup, enzyme_const;

double network(int n, int depth, const double *restrict w) {
  double *now = malloc(n * n * sizeof(double)), *next = malloc(n * n * sizeof(double)), sum = 0;
  memcpy(now, w, n * n * sizeof(double));
  // CHECK-DAG: threads-inner.c:[[@LINE+1]]:{{.*}} loop not shared among threads
  for (int layer = 0; layer < depth; layer++) {
    // CHECK-DAG: threads-inner.c:[[@LINE+1]]:{{.*}} loop shared among threads
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        double z = 0;
        for (int k = 0; k < n; k++) z += now[i * n + k] * w[k * n + j];
        next[i * n + j] = tanh(z);
      }
    memcpy(now, next, n * n * sizeof(double));
  }
  for (int i = 0; i < n * n; i++) sum += now[i] * now[i];
  free(now), free(next);
  return sum;
}

int main(void) {
  enum { N = 101 };
  static double w[N * N], dw[N * N];
  volatile int n = N, depth = 6;
  for (int i = 0; i < N * N; i++) w[i] = 0.15 * sin(0.37 * i * i);
  __enzyme_autodiff((void *)network, enzyme_const, n, enzyme_const, depth, enzyme_dup, w, dw);
  double squares = 0, slope = __enzyme_fwddiff((void *)network, enzyme_const, n, enzyme_const, depth, enzyme_dup, w, dw);
  for (int i = 0; i < N * N; i++) squares += dw[i] * dw[i], printf("%a\n", dw[i]);
  return !(fabs(slope / squares - 1) < 1e-10);
}
