// The rarer parts of Enzyme's interface.

// RUN: qopt build -Og %s -o %t && %t | FileCheck %s

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
void *__enzyme_augmentfwd(void *, ...), __enzyme_reverse(void *, ...);
extern int enzyme_dup, enzyme_const, enzyme_out, enzyme_nofree, enzyme_byref, enzyme_interleave, diffe_dup, diffe_const;
static volatile int two = 2;

double binned(double *x, int n) {
  double *bins = calloc(n, sizeof(double));
  for (int i = 0; i < n; i++) bins[i % 2] += x[i] * x[i];
  double product = bins[0] * bins[1];
  free(bins);
  return product;
}

double scaled(double *x, double *y, double scale) { return *x * *y * scale; }

__attribute__((enzyme_inactive)) double frozen(double v) { return v; }
__attribute__((enzyme_function_like("log"))) double rough_log(double v) { return round(log(v)); }
double annotated(double v) { return frozen(v) * rough_log(v); }

double with_scratch(double *x, double *scratch, int n) {
  for (int i = 0; i < n; i++) scratch[i] = x[i] * x[i];
  return scratch[0] * scratch[1];
}

void gradient(double *x, double *dx, double *scratch) {
  __enzyme_autodiff(with_scratch, enzyme_dup, x, dx, enzyme_const, scratch, enzyme_const, two);
}

int main(void) {
  double x[2] = {2, 3}, d[2] = {0};
  void *tape = __enzyme_augmentfwd(binned, x, d, two);
  __enzyme_reverse(binned, enzyme_nofree, x, d, two, 1.0, tape);
  __enzyme_reverse(binned, x, d, two, 2.0, tape);
  // CHECK: 108 72
  printf("%g %g\n", d[0], d[1]);

  d[0] = d[1] = 0;
  __enzyme_autodiff(scaled, enzyme_dup, x, x + 1, enzyme_const, 5.0, enzyme_interleave, d, d + 1);
  __enzyme_autodiff(scaled, diffe_dup, x, d, diffe_const, x + 1, diffe_const, 100.0);
  // CHECK: 315 10
  printf("%g %g\n", d[0], d[1]);

  // CHECK: 1{{$}}
  printf("%g\n", __enzyme_autodiff(annotated, enzyme_byref, 8, enzyme_out, x + 1));

  // CHECK-COUNT-2: 18 24
  for (int run = 0; run < two; run++) {
    double scratch[2], direction[2] = {1, 0}, first[2] = {0}, second[2] = {0};
    __enzyme_fwddiff(gradient, enzyme_dup, x, direction, enzyme_dup, first, second, enzyme_const, scratch);
    printf("%g %g\n", second[0], second[1]);
  }
}
