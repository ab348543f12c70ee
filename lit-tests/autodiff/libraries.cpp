// Constrained arithmetic, mapped memory, formatted text and nested exceptions.
// RUN: qopt build -Og -frounding-math %s -o %t && %t | FileCheck %s
// CHECK-COUNT-2: agrees
// RUN: not qopt build -frounding-math -DUPWARD %s -o %t 2>&1 | FileCheck %s --check-prefix=UPWARD

#include "Inputs/check.h"
#include <fenv.h>
#include <stdexcept>
#include <stdlib.h>
#include <sys/mman.h>

double mapped(double *x, int n) {
#ifdef UPWARD
  // UPWARD: libraries.cpp:[[@LINE+1]]:3: error: cannot transform code that changes the rounding mode
  fesetround(FE_UPWARD);
#endif
  auto work = (double *)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  double total = 0;
  for (int i = 0; i < n; i++) work[i] += fmax(x[i], 0.1) * x[0] / sqrt(2 + x[i]) + (int)x[i];
  for (int i = 0; i < n; i++) total += work[i] > 0 ? sin(work[i]) : work[i];
  munmap(work, 4096);
  char *text;
  if (asprintf(&text, "%g", total) > 0) free(text);
  return total;
}

double nested(double *x, int) {
  try {
    try {
      if (x[0] > 0) throw std::domain_error("inner");
    } catch (...) {
      std::throw_with_nested(std::runtime_error("outer"));
    }
  } catch (const std::exception &outer) {
    try {
      std::rethrow_if_nested(outer);
    } catch (const std::domain_error &) {
      return x[2] * x[3];
    }
  }
  return x[1];
}

int main() {
  AGREE(mapped);
  AGREE(nested);
}
