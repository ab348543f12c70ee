// Both sweeps of OpenMP loops run on threads, also where nothing can be proved about them, and give what one thread does.

// RUN: qopt build %s -fopenmp --remarks -o %t 2>&1 | grep 'remark: loop shared' | FileCheck %s
// RUN: OMP_NUM_THREADS=1 %t > %t.alone
// RUN: OMP_NUM_THREADS=8 %t %t.alone

#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

void __enzyme_autodiff(void *, ...);
extern int enzyme_dup, enzyme_const;

enum { N = 40000 };
static int next[N];

static double settle(double v) {
  double r = 1;
  while (r < 3 + v * v) r = 1.3 * r + 0.1 * sin(v * r);
  return r;
}

static double descend(const double *x, int at, int depth) {
  return depth ? sin(x[at] + descend(x, next[at], depth - 1)) * cos(descend(x, at / 2, depth / 2)) : x[at];
}

double loops(const double *x, double *y, int n) {
  for (int step = 0; step < 2; step++) {
    // Each iteration leaves a chain of records.
    // CHECK-DAG: openmp.c:[[@LINE+2]]:{{.*}} if it is large enough
    // CHECK-DAG: openmp.c:[[@LINE+1]]:{{.*}} loop shared among threads
#pragma omp parallel for
    for (int i = 0; i < n; i++) y[i] += settle(x[next[i]] * x[0]);
  }
  double sum = 0, scratch[40];
  // CHECK-DAG: openmp.c:[[@LINE+1]]:{{.*}} with atomic additions
#pragma omp parallel for reduction(+ : sum) schedule(dynamic)
  for (int i = 0; i < n; i++) sum += y[i] * descend(x, i % 7, 3);
  // CHECK-DAG: openmp.c:[[@LINE+1]]:{{.*}} loop shared among threads
#pragma omp parallel for private(scratch)
  for (int i = 0; i < n; i++) {
    for (int k = 0; k < n / 1000; k++) scratch[next[k] % 40] = scratch[k] = x[k] * x[i];
    y[i] *= scratch[i % 40];
  }
  // CHECK-DAG: openmp.c:[[@LINE+1]]:{{.*}} loop shared among threads
#pragma omp parallel num_threads(5)
  for (int i = omp_get_thread_num(); i < n; i += 5) {
    double term = sin(y[i]);
#pragma omp atomic
    sum += term;
  }
  return sum;
}

int main(int argc, char **argv) {
  static double x[N], dx[N], y[N], dy[N];
  FILE *expected = argc > 1 ? fopen(argv[1], "r") : NULL;
  for (int i = 0; i < N; i++) x[i] = cos(0.37 * i), next[i] = (i * 7919L + 1) % 1000;
  __enzyme_autodiff(loops, enzyme_dup, x, dx, enzyme_dup, y, dy, enzyme_const, argc ? N : 0);
  for (int i = 0; i < N; i++) {
    double alone;
    if (!expected) printf("%a\n", dx[i]);
    else if (fscanf(expected, "%la", &alone) != 1 || !(fabs(dx[i] - alone) < 1e-9 * (1 + fabs(alone)))) return 1;
  }
  return dx[0] == 0;
}
