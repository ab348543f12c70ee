// The backward sweep reads copies of arrays in place of a tape of every load, and the gradients stay right.

// RUN: qopt build %s --remarks -o %t 2>&1 | FileCheck %s
// RUN: %t

#include "Inputs/differences.h"

double product(int n, const double *x) {
  double state[40], next[40], sum = 0;
  for (int i = 0; i < n; i++) state[i] = x[i];
  for (int step = 0; step < n % 5; step++) {
    for (int i = 0; i < n; i++) {
      double t = 0;
      // CHECK-DAG: copies.c:[[@LINE+1]]:{{.*}} reads this from a copy
      for (int j = 0; j < n; j++) t += state[j] * x[i * n + j];
      next[i] = sin(t);
    }
    for (int i = 0; i < n; i++) state[i] = next[i], sum += next[i];
  }
  return sum;
}

// The load does not run for every element, so the copy must not reach beyond the allocation.
double guarded(int n, const double *x) {
  double *u = malloc(n * sizeof(double)), sum = 0;
  for (int i = 0; i < n; i++) u[i] = x[i];
  for (int step = 0; step < n % 4; step++) {
    for (int i = 0; i < n; i++)
      for (int j = 0; j < 4 * n; j++)
        // CHECK-DAG: copies.c:[[@LINE+1]]:{{.*}} reads this from a copy
        if (j * j < n * i) sum += u[j] * x[i + j];
    for (int i = 0; i < n; i++) u[i] *= x[n + i];
  }
  free(u);
  return sum;
}

// The output lies apart from the input for some n, and overlaps it for others.
double layers(int n, const double *x) {
  double memory[100] = {0}, *in = memory, *out = memory + (n % 2 ? 50 : n / 3), sum = 0;
  for (int i = 0; i < n; i++) in[i] = x[i];
  for (int i = 0; i < n; i++) {
    double t = 0;
    // CHECK-DAG: copies.c:[[@LINE+1]]:{{.*}} reads this from a copy
    for (int j = 0; j < n; j++) t += in[j] * x[i * n + j];
    out[i] = sin(t);
  }
  for (int i = 0; i < n; i++) in[i] += 1, sum += out[i] * out[i];
  return sum;
}

// The inner loop's bound is computed in a branch, but is the same in each iteration.
double bounded(int n, const double *x) {
  double state[40], sum = 0;
  for (int i = 0; i < n; i++) state[i] = x[i];
  for (int step = 0; step < n % 5; step++) {
    for (int i = 0; i < n; i++) {
      double t = x[i];
      if (n > 3)
        // CHECK-DAG: copies.c:[[@LINE+1]]:{{.*}} reads this from a copy
        for (int j = 0; j < n * n / (n + 3); j++) t += state[j] * x[i * n + j];
      sum += sin(t);
    }
    for (int i = 0; i < n; i++) state[i] *= sum;
  }
  return sum;
}

// A failed check overwrites nothing that the backward sweep will see.
double checked(int n, const double *x) {
  double sum = 0;
  // CHECK-DAG: copies.c:[[@LINE+1]]:{{.*}} loop shared among threads
  for (int i = 0; i < n; i++) {
    if (x[i] > 100) abort();
    double t = 0;
    // CHECK-DAG: copies.c:[[@LINE+1]]:{{.*}} loop reversed with nothing stored
    for (int j = 0; j < n; j++) t += x[j] * x[i * n + j];
    sum += sin(t);
  }
  return sum;
}

int main(void) {
  VERIFY(product) VERIFY(guarded) VERIFY(layers) VERIFY(bounded) VERIFY(checked)
  return failures != 0;
}
