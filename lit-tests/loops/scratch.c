// Scratch arrays with unused ends of rows, and arrays of variable length, become each iteration's own.
// RUN: qopt build %s --remarks -o %t 2>&1 | FileCheck %s
// RUN: qopt build %s --remarks -o %t 2>&1 | grep -c 'own copy of' | grep -qx 2
// RUN: ulimit -s 1024 && OMP_NUM_THREADS=1 %t

#include "Inputs/differences.h"

double __enzyme_fwddiff(void *, ...);

static inline double pool(int n, const double *x, int written, int shift) {
  double sum = 0, image[40][40] = {{0}};
  // CHECK-DAG: scratch.c:[[@LINE+1]]:{{.*}} each iteration gets its own copy of 1 scratch buffer
  for (int s = 0; s < n / 2; s++) {
    for (int i = 0; i < written; i++)
      for (int j = 0; j < n; j++) image[i][j] = sin(x[s + i] * x[j]);
    for (int i = 0; i < n / 2; i++)
      for (int j = 0; j < n / 2; j++) sum += image[2 * i + 1][2 * j] * image[2 * i][2 * j + 1 + shift];
  }
  return sum;
}
double within_rows(int n, const double *x) { return pool(n, x, n, 0); }
double past_rows(int n, const double *x) { return pool(n, x, n, 1); }
double fewer_rows(int n, const double *x) { return pool(n, x, (int)(n * x[1300]), 0); }

static inline double norm(int n, const double *x, double scale) {
  double scaled[n + 1], shifted[n + 1], sum = 0;
  for (int i = 0; i <= n; i++) scaled[i] = scale * x[i], shifted[i] = sin(scale + x[i]);
  for (int i = 0; i <= n; i++) sum += scaled[i] * shifted[n - i];
  return sum;
}

double independent(int n, const double *x) {
  double sum = 0;
  // CHECK-DAG: scratch.c:[[@LINE+1]]:{{.*}} loop shared among threads
  for (int s = 0; s < n; s++) sum += norm(n, x, x[s]);
  return sum;
}

double copied_in(int n, const double *x) {
  double sum = 0;
  // CHECK-DAG: scratch.c:[[@LINE+1]]:{{.*}} loop vectorised
  for (int s = 0; s < n; s++) {
    double y[n];
    __builtin_memcpy(y, x + s * n, sizeof y);
    for (int i = 1; i < n; i++) y[i] = sin(y[i] + y[i - 1] * y[i / 2]);
    sum += y[n - 1];
  }
  return sum;
}

double row_pointers(int n, const double *x) {
  double **rows = malloc((n + 1) * sizeof *rows), sum = 0;
  for (int i = 0; i < n; i++) {
    rows[i] = calloc(n, sizeof(double));
    for (int j = 0; j < n; j += 2) rows[i][j] = x[i * n + j];
  }
  for (int i = 0; i < n; i++)
    // CHECK-DAG: scratch.c:[[@LINE+1]]:{{.*}} loop reversed with nothing stored
    for (int j = 0; j < n; j++) sum += rows[i][j] * rows[j][i];
  for (int i = 0; i < n; i++) free(rows[i]);
  free(rows);
  return sum;
}

// Some rows are the same row, and the last loop overwrites what the first has read.
double rows_in_place(int n, const double *x) {
  double **own = malloc((n + 1) * sizeof *own), **rows = malloc((n + 1) * sizeof *rows), sum = 0;
  for (int i = 0; i < n; i++) own[i] = calloc(n, sizeof(double));
  for (int i = 0; i < n; i++) rows[i] = own[i % 5 == 4 ? i / 2 : i];
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double s = x[i * n + j];
      // CHECK-DAG: scratch.c:[[@LINE+1]]:{{.*}} loop reversed with nothing stored
      for (int k = 0; k < n; k++) s -= 0.1 * rows[i][k] * rows[j][k];
      if (j % 3 != 1) rows[i][j] = sin(s + rows[j][i]);
    }
  for (int i = 0; i < n; i++) sum += rows[i][0] = rows[i][i] * rows[i][0];
  for (int i = 0; i < n; i++) free(own[i]);
  free(own), free(rows);
  return sum;
}

// Unless each iteration gave back both of its arrays, the stack would overflow.
double chained(int n, const double *x) {
  double state = 0;
  for (int s = 0; s < 1000 * n; s++) state = sin(norm(n, x, 0.01 * state + x[40]));
  return state;
}

// The forward sweep runs too, and its copy of the buffer must not be on the stack.
double large(int n, const double *x) {
  double *row = malloc(n * sizeof(double)), sum = 0;
  for (int s = 0; s < n / 100000; s++) {
    for (int i = 0; i < n; i++) row[i] = x[s] * i;
    for (int i = 0; i < n; i++) sum += row[i] * row[n - 1 - i];
  }
  free(row);
  return log(sum);
}

int main(void) {
  reset();
  __enzyme_autodiff((void *)large, enzyme_const, 50000 * sizes[3], enzyme_dup, x, dx);
  failures += !(fabs(dx[0] - 2 * x[0] / (x[0] * x[0] + x[1] * x[1])) < 1e-9);
  VERIFY(within_rows) VERIFY(past_rows) VERIFY(independent) VERIFY(copied_in) VERIFY(row_pointers) VERIFY(rows_in_place)
  for (int s = 0; s < 8; s++) {
    reset(), x[1300] = 0.53;
    __enzyme_autodiff((void *)fewer_rows, enzyme_const, sizes[s], enzyme_dup, x, dx);
    compare("fewer_rows", fewer_rows, sizes[s]);
  }
  reset();
  __enzyme_autodiff((void *)chained, enzyme_const, sizes[7], enzyme_dup, x, dx);
  double squares = 0, slope = __enzyme_fwddiff((void *)chained, enzyme_const, sizes[7], enzyme_dup, x, dx);
  for (int i = 0; i < ROOM; i++) squares += dx[i] * dx[i];
  return failures != 0 || !(fabs(slope / squares - 1) < 1e-9);
}
