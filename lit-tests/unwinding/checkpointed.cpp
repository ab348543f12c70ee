// An exception leaves a loop that the runtime runs in segments, and reaches the caller.
// RUN: qopt build %s --remarks -o %t 2>&1 | FileCheck %s --check-prefix=REMARK
// RUN: %t | FileCheck %s

#include <array>
#include <cstdio>
#include <malloc.h>
#include <stdexcept>

void __enzyme_autodiff(void *, ...);
extern int enzyme_dup, enzyme_const;

double grow(int steps, int n, const double *x) {
  std::array<double, 8> u = {x[0], x[1]};
  // REMARK: checkpointed.cpp:[[@LINE+1]]:{{.*}} is checkpointed
  for (int step = 0; step < steps; step++)
    for (int i = 0; i < n; i++) u.at(i + step) *= u[i];
  return u[1];
}

double slope(volatile int steps) try {
  double x[] = {2, 3}, dx[2] = {};
  __enzyme_autodiff((void *)grow, enzyme_const, steps, enzyme_const, steps + 1, enzyme_dup, x, dx);
  return dx[1];
} catch (const std::out_of_range &) {
  return -1;
}

int main() {
  // CHECK: -1 6
  printf("%g %g\n", slope(9), slope(1));
  // CHECK: nothing leaks
  size_t before = mallinfo2().uordblks;
  for (int i = 0; i < 1000; i++) slope(9), slope(1);
  if (mallinfo2().uordblks < before + 10000) puts("nothing leaks");
}
