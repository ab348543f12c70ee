// Loops are split, fused and blocked for registers, and the gradients stay right.

// RUN: qopt build %s --remarks -o %t 2>&1 | FileCheck %s
// RUN: %t

#include "Inputs/differences.h"

double periodic(int n, const double *x) {
  double sum = 0;
  // CHECK-DAG: reshape.c:[[@LINE+2]]:{{.*}} boundaries run on their own
  // CHECK-DAG: reshape.c:[[@LINE+1]]:{{.*}} loop vectorised
  for (int i = 0; i < n; i++) sum += x[(i + 1) % n] * x[(i + n - 1) % n] * (i > 1 ? x[i - 2] : 0.5);
  return sum;
}

// LLVM computes `n - 1` outside the loop, and then no longer knows that the sum cannot overflow.
double torus(int n, const double *x) {
  double sum = 0;
  for (int i = 0; i < n; i++)
    // CHECK-DAG: reshape.c:[[@LINE+1]]:{{.*}} boundaries run on their own
    for (int j = 0; j < n; j++) sum += x[(i + n - 1) % n * n + j] * x[i * n + (j + n - 1) % n];
  return sum;
}

double filter(int n, const double *x) {
  double *y = malloc((n + 1) * sizeof(double)), sum = 0;
  y[0] = 1;
  // CHECK-DAG: reshape.c:[[@LINE+1]]:{{.*}} an element goes from one iteration to the next in a register
  for (int i = 1; i <= n; i++) y[i] = x[i] / (2 + y[i - 1] * y[i - 1]);
  for (int i = n; i > 0; i--) y[i - 1] -= x[i] * y[i];
  for (int i = 0; i <= n; i++) sum += y[i] * y[i];
  free(y);
  return sum;
}

double powers(int n, const double *x) {
  double sum = 0;
  // CHECK-DAG: reshape.c:[[@LINE+1]]:{{.*}} loop vectorised
  for (int i = 0; i < n; i++) sum += __builtin_powi(1 + 0.1 * x[i], 2 * i - n);
  return sum;
}

double lengths(int n, const double *x) {
  double sum = 0;
  // CHECK-DAG: reshape.c:[[@LINE+1]]:{{.*}} loop vectorised
  for (int i = 0; i < n; i++)
    sum += 1e-300 * hypot(1e300 * x[i], 1e299 * x[n + i]) + 1e300 * hypot(1e-300 * x[i], 1e-300) + hypot(x[i], 2);
  return sum;
}

// Each plane of one array is read, and each plane of the other written.
double planes(int n, const double *x) {
  double *u = malloc(16 * (n + 1) * sizeof(double)), *v = u + 8 * (n + 1), *memory = u, sum = 0;
  for (int i = 0; i < 16 * (n + 1); i++) u[i] = x[i];
  for (int t = 0; t < n % 4 + 1; t++) {
    // CHECK-DAG: reshape.c:[[@LINE+1]]:{{.*}} loop vectorised {{.*}} after a test
    for (int i = 0; i < n; i++)
      for (int k = 0; k < 8; k++) v[k * n + i] = u[k * n + i + k % 2] * u[(k + 1) % 8 * n + i];
    double *old = u;
    u = v, v = old;
  }
  for (int i = 0; i < 8 * n; i++) sum += u[i];
  free(memory);
  return sum;
}

double neighbours(int n, const double *x) {
  double first = 0, second = 0;
  // CHECK-DAG: reshape.c:[[@LINE+1]]:{{.*}} loop fused with
  for (int i = 0; i < n; i++) first += x[i] * x[i];
  for (int i = 0; i < n; i++) second += x[i] * x[n + i];
  return first * second;
}

double random_walks(int n, const double *x) {
  unsigned long seed = 1;
  double sum = 0;
  // CHECK-DAG: reshape.c:[[@LINE+1]]:{{.*}} a recurrence of this loop runs ahead
  for (int i = 0; i < n; i++) {
    double place = x[i];
    for (int t = 0; t < n; t++) seed = seed * 69069 + 1, place = sin(place * exp(0.1 * x[t] * (seed >> 9 & 3)));
    sum += place;
  }
  return sum * sum / (1 + seed % 3);
}

double triangle(int n, const double *x) {
  double sum = 0, *z = malloc(n * sizeof(double));
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) z[j] = x[i + j];
    // CHECK-DAG: reshape.c:[[@LINE+1]]:{{.*}} two iterations of this loop share
    for (int k = 0; k < n; k++)
      for (int j = k + 1; j < n; j++) z[j] += x[k * n + j] * x[i + k];
    for (int j = 0; j < n; j++) sum += sin(z[j]);
  }
  free(z);
  return sum;
}

int main(void) {
  VERIFY(periodic) VERIFY(neighbours) VERIFY(random_walks) VERIFY(triangle) VERIFY(torus) VERIFY(filter) VERIFY(powers)
  VERIFY(lengths) VERIFY(planes)
  return failures != 0;
}
