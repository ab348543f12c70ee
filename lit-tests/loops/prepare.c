// RUN: qopt build %s --remarks -o %t 2>&1 | FileCheck %s
// RUN: qopt build %s --remarks -o %t 2>&1 | grep -c 'own copy of' | grep -qx 1
// RUN: %t

#include "Inputs/differences.h"

double scratch(int n, const double *x) {
  double sum = 0, *row = malloc(n * sizeof(double));
  // CHECK-DAG: prepare.c:[[@LINE+1]]:{{.*}} each iteration gets its own copy of 1 scratch buffer
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) row[j] = x[i * n + j] * x[j];
    for (int j = 0; j < n; j++) sum += row[j] * row[n - 1 - j];
  }
  free(row);
  return sum;
}

// The first element comes from the iteration before, so the buffer is no scratch.
double carried(int n, const double *x) {
  double sum = 0, *row = calloc(n + 1, sizeof(double));
  for (int i = 0; i < n; i++) {
    for (int j = 1; j <= n; j++) row[j] = x[i + j];
    for (int j = 0; j < n; j++) sum += row[j] * x[j];
    row[0] = x[i];
  }
  free(row);
  return sum;
}

double nearest(int n, const double *x) {
  double best = 100;
  for (int i = 0; i < n; i++) {
    double distance = 0;
    for (int j = 0; j < n; j++) distance += (x[100 + i * n + j] - x[j]) * (x[100 + i * n + j] - x[j]);
    best = fmin(best, distance);
  }
  return best * best;
}

double in_place(int n, const double *x) {
  double *z = malloc((n + 1) * sizeof(double));
  for (int i = 0; i <= n; i++) {
    z[i] = x[i];
    // CHECK-DAG: prepare.c:[[@LINE+1]]:{{.*}} loop vectorised
    for (int k = 0; k < i; k++) z[i] -= 0.3 * x[i * n + k] * z[k];
  }
  double last = z[n];
  free(z);
  return last * last;
}

double early_exit(int n, const double *x) {
  double sum = 0;
  // CHECK-DAG: prepare.c:[[@LINE+1]]:{{.*}} loop vectorised
  for (int i = 0; i < n; i++) {
    double state = x[i];
    // CHECK-DAG: prepare.c:[[@LINE+1]]:{{.*}} iterations are counted ahead
    for (int t = 0; t < n; t++) {
      state = 0.5 * state + sin(exp(state) * x[i + t]);
      if (state > 0.8765) break;
    }
    sum += state * state;
  }
  return sum;
}

double solve(int n, const double *x) {
  double *z = malloc((n + 1) * sizeof(double));
  for (int i = 0; i <= n; i++) {
    double sum = x[i];
    // CHECK-DAG: prepare.c:[[@LINE+1]]:{{.*}} loop reversed with nothing stored
    for (int k = 0; k < i; k++) sum -= 0.3 * x[i * n + k] * z[k];
    z[i] = sum;
  }
  double last = z[n];
  free(z);
  return last * last;
}

// The same loads, but their elements are overwritten later.
double solve_and_damp(int n, const double *x) {
  double *z = malloc((n + 1) * sizeof(double));
  for (int i = 0; i <= n; i++) {
    double sum = x[i];
    // CHECK-DAG: prepare.c:[[@LINE+1]]:{{.*}} loop stores 1 value
    for (int k = 0; k < i; k++) sum -= 0.3 * x[i * n + k] * z[k];
    z[i] = sum;
    z[i / 2] *= 0.5;
  }
  double last = z[n];
  free(z);
  return last * last;
}

// Each layer is written after the one that it reads, unless `rise` is zero.
static inline double layers(int n, const double *x, int rise) {
  int rows = n / 7, width = n / 5;
  double *a = malloc((1 + (n + 1) * rows * width) * sizeof(double)), sum = 0;
  for (int i = 0; i < rows * width; i++) a[i] = x[i];
  for (int l = 0; l < n / 4; l++)
    for (int r = 0; r < rows; r++)
      for (int o = 0; o < width; o++) {
        double z = 0;
        // CHECK-DAG: prepare.c:[[@LINE+1]]:{{.*}} loop reversed with nothing stored
        for (int i = 0; i < width; i++) z += x[o * width + i] * a[l * rise * rows * width + r * width + i];
        sum += a[(l + 1) * rise * rows * width + r * width + o] = sin(z);
      }
  free(a);
  return sum;
}
double stacked_layers(int n, const double *x) { return layers(n, x, 1); }
double one_layer(int n, const double *x) { return layers(n, x, 0); }

// The rows' lengths differ, and nothing is stored for them.
double densities(int n, const double *x) {
  double density[40] = {0}, sum = 0;
  // CHECK-DAG: prepare.c:[[@LINE+1]]:{{.*}} loop shared among threads
  for (int i = 0; i < n; i++)
    for (int j = i + 1; j < n; j++) {
      double weight = exp(-hypot(x[i] - x[j], x[n + i] - x[n + j]));
      density[i] += weight, density[j] += weight;
    }
  for (int i = 0; i < n; i++) sum += sin(density[i]);
  return sum;
}

double greatest(int n, const double *x) {
  double top = x[0];
  for (int i = 1; i < n; i++) top = fmax(top, x[i]);
  return top;
}

int main(void) {
  VERIFY(scratch) VERIFY(carried) VERIFY(nearest) VERIFY(solve) VERIFY(in_place) VERIFY(early_exit) VERIFY(solve_and_damp)
  VERIFY(stacked_layers) VERIFY(one_layer) VERIFY(densities)
  // `fmax` passes over NaN, and the first of equal values wins.
  reset();
  x[0] = x[9] = NAN;
  x[6] = x[7] = x[21] = 5;
  __enzyme_autodiff((void *)greatest, enzyme_const, sizes[7], enzyme_dup, x, dx);
  for (int i = 0; i < ROOM; i++) failures += dx[i] != (i == 6);
  return failures != 0;
}
