// With registers of 64 bytes, short loops and scattered accesses still get vectors of 32, and no masks or gathers.
// RUN: qopt build %s -o %t && %t
// RUN: if grep -qw avx2 /proc/cpuinfo; then qopt build %s -march=x86-64-v3 -o %t && %t; fi
// RUN: qopt build %s -march=x86-64-v4 --emit=llvm -o - | FileCheck %s --implicit-check-not=llvm.masked

#include "Inputs/differences.h"

// CHECK-DAG: store <8 x double>
// CHECK-DAG: store <4 x double>

// Its reach lies between the two widths.
double far_stencil(int n, const double *x) {
  double sum = 0;
  for (int row = 0; row < n; row++)
    for (int i = 0; i < n; i++) sum += x[40 * row + i] * x[40 * row + i + 3] * x[40 * row + i + 6];
  return sum;
}

int places[40];

double scattered(int n, const double *x) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += x[places[i]] * x[i];
  return sum;
}

int main(void) {
  for (int i = 0; i < 40; i++) places[i] = i * i % 37;
  sizes[7] = 29;
  VERIFY(far_stencil) VERIFY(scattered)
  return failures;
}
