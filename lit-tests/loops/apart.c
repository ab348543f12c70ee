// A nest that writes through a plain pointer gets a version for arrays that lie apart. Forward mode checks both versions.
// RUN: qopt build %s --remarks -o %t 2>&1 | FileCheck %s
// RUN: %t

#include <math.h>
#include <stdio.h>

void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
extern int enzyme_dup, enzyme_const;

void product(int n, const double *a, const double *x, double *y) {
  for (int i = 0; i < n; i++) {
    double sum = 0;
    // CHECK-DAG: apart.c:[[@LINE+1]]:{{.*}} loop reversed with nothing stored
    for (int j = 0; j < n; j++) sum += a[i * n + j] * x[j];
    y[i] = sin(sum);
  }
}

enum { N = 9, ROOM = 128, X = 100 };

int main(void) {
  volatile int n = N;
  // The output passes over both inputs, element by element.
  for (int y = 0; y + N <= ROOM; y++) {
    double v[2][ROOM], adjoint[ROOM], tangent[ROOM], backwards = 0, forwards = 0;
    for (int i = 0; i < ROOM; i++) v[0][i] = v[1][i] = cos(1.7 * i), adjoint[i] = 1 + i % 3, tangent[i] = sin(i);
#define ARGUMENTS(v, d) (void *)product, enzyme_const, n, enzyme_dup, v, d, enzyme_dup, v + X, d + X, enzyme_dup, v + y, d + y
    // CHECK-DAG: apart.c:[[@LINE+1]]:{{.*}} second version, for arrays that do not overlap
    __enzyme_autodiff(ARGUMENTS(v[0], adjoint));
    __enzyme_fwddiff(ARGUMENTS(v[1], tangent));
    for (int i = 0; i < ROOM; i++) backwards += adjoint[i] * sin(i) + v[0][i], forwards += tangent[i] * (1 + i % 3) + v[1][i];
    if (!(fabs(backwards - forwards) < 1e-9)) return printf("at %d: %.12g, not %.12g\n", y, backwards, forwards), 1;
  }
}
