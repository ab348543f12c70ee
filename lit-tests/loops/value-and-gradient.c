// A sum that the caller wants too comes from the loop that is replayed, so the function's work is done once.
// RUN: qopt build %s -o %t && %t | FileCheck %s
// RUN: qopt %s --pass-pipeline='builtin.module(lower-markers,qopt-structure,autodiff,symbol-dce)' \
// RUN:   | FileCheck %s --check-prefix=ONCE

#include <math.h>
#include <stdio.h>

void __enzyme_autodiff(void *, ...);
extern int enzyme_dup, enzyme_const;

static inline double rows(int n, const double *x, double sum) {
  for (int i = 0; i < n; i++) {
    double row = 0;
    for (int j = 0; j < n; j++) row += x[i] * x[j];
    sum += row * row;
  }
  return sum;
}

// ONCE-LABEL: func.func private @two_sums{{.*}}.gradient
// ONCE-COUNT-6: scf.for
// ONCE-NOT: scf.for
// ONCE: return
void two_sums(int n, const double *x, double *out) { *out = rows(n - 1, x + 1, 2 * rows(n, x, x[0])) / 4; }

// The backward sweep needs the sum.
void squared(int n, const double *x, double *out) { *out = pow(rows(n, x, 0), 2); }

int main(void) {
  volatile int n = 2;
#define SHOW(f, at)                                                                                  \
  {                                                                                                  \
    double x[3] = {1, 2}, dx[3] = {0};                                                               \
    dx[at] = 1;                                                                                      \
    __enzyme_autodiff((void *)f, enzyme_const, n, enzyme_dup, x, dx, enzyme_dup, x + at, dx + at);   \
    printf(#f " %g, gradient %g %g %g\n", x[at], dx[0], dx[1], dx[2]);                               \
  }
  SHOW(two_sums, 2) // CHECK: two_sums 27, gradient 24.5 41 0
  SHOW(squared, 2)  // CHECK: squared 2025, gradient 4320 5940 0
  // The result overwrites an input.
  SHOW(two_sums, 0) // CHECK: two_sums 27, gradient 24.5 41 0
}
