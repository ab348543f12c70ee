// `enzyme_dupnoneed` spares the forward sweep the stores that nothing reads, and only those.
// RUN: qopt build %s -o %t && %t | FileCheck %s

#include <math.h>
#include <stdio.h>

void __enzyme_autodiff(void *, ...);
extern int enzyme_dup, enzyme_dupnoneed, enzyme_const;

void apart(int n, const double *x, double *restrict y) {
  for (int i = 0; i < n; i++) y[i] = x[i] * x[i];
}

void read_back(int n, const double *x, double *restrict y) {
  y[0] = x[0];
  for (int i = 1; i < n; i++) y[i] = x[i] * y[i / 2];
}

void may_overlap(int n, const double *x, double *y) {
  for (int i = 0; i < n; i++) y[i] = x[i] * x[i];
}

int main(void) {
  volatile int n = 3;
#define SHOW(f, mark, from, to)                                                                       \
  {                                                                                                   \
    double v[8] = {2, 3, 5, 7, -1, -1, -1, -1}, dv[8] = {0};                                          \
    dv[to + 2] = 1;                                                                                   \
    __enzyme_autodiff((void *)f, enzyme_const, n, enzyme_dup, v + from, dv + from, mark, v + to, dv + to); \
    printf(#f " %g, gradient %g %g %g\n", v[to + 2], dv[0], dv[1], dv[2]);                            \
  }
  SHOW(apart, enzyme_dup, 0, 4)             // CHECK: apart 25, gradient 0 0 10
  SHOW(apart, enzyme_dupnoneed, 0, 4)       // CHECK: apart -1, gradient 0 0 10
  SHOW(read_back, enzyme_dupnoneed, 0, 4)   // CHECK: read_back 30, gradient 15 10 6
  SHOW(may_overlap, enzyme_dupnoneed, 0, 1) // CHECK: may_overlap 256, gradient 1024 0 0
}
