// Loops that add through a table or through a search, and a short loop of heavy iterations, give the same gradient on
// one thread as on three.

// RUN: qopt build %s --remarks -o %t 2>&1 | FileCheck %s
// RUN: OMP_NUM_THREADS=1 %t > %t.alone
// RUN: OMP_NUM_THREADS=3 %t > %t.shared
// RUN: python3 %S/Inputs/random_loops.py compare %t.shared %t.alone
// RUN: OMP_NUM_THREADS=3 %t | cmp - %t.shared
// The sums are grouped differently, which shows that the threads were used.
// RUN: for f in springs rows nearest channels knots; do test "$(grep $f %t.alone)" != "$(grep $f %t.shared)" || exit 1; done

#include <math.h>
#include <stdio.h>

void __enzyme_autodiff(void *, ...);
extern int enzyme_dup, enzyme_const;

enum { N = 200000, M = 40 };
static double room[2 * M], shadow[2 * M];
static int ends[2 * N], starts[N / 2];

double springs(int n, const int *end, const double *x) {
  double sum = 0;
  // CHECK-DAG: threads-tables.c:[[@LINE+1]]:{{.*}} loop shared among threads
  for (int e = 0; e < n; e++) sum += sin(x[end[2 * e]] - 0.7 * x[end[2 * e + 1]]);
  return sum;
}

double rows(int n, const int *end, const double *x) {
  double sum = 0;
  // CHECK-DAG: threads-tables.c:[[@LINE+1]]:{{.*}} loop shared among threads
  for (int i = 0; i < n / 4; i++) {
    double product = 0;
    for (int k = starts[2 * i]; k < starts[2 * i + 1]; k++) product += k % 3 * x[end[k]];
    sum += sin(product);
  }
  return sum;
}

double nearest(int n, const int *end, const double *x) {
  double sum = 0;
  // CHECK-DAG: threads-tables.c:[[@LINE+1]]:{{.*}} loop shared among threads
  for (int i = 0; i < n; i++) {
    double best = 1e9, point = sin(i);
    for (int c = 0; c < n / 5000; c++) best = fmin(best, (x[c] - point) * (x[c] - point));
    sum += best;
  }
  return sum;
}

double channels(int n, const int *end, const double *x) {
  double sum = 0;
  // CHECK-DAG: threads-tables.c:[[@LINE+1]]:{{.*}} loop shared among threads
  for (int c = 1; c < n / 30000; c++)
    for (int i = c; i < n; i++) sum += sin(x[i & 15] * c + i);
  return sum;
}

// The index comes from a float.
static double places[N];
double knots(int n, const int *end, const double *x) {
  double sum = 0;
  // CHECK-DAG: threads-tables.c:[[@LINE+1]]:{{.*}} loop shared among threads
  for (int i = 0; i < n; i++) {
    int knot = (int)(places[i] * 30);
    sum += sin(x[knot] * places[i] + x[knot + 1] * i);
  }
  return sum;
}

// The inner loops share one guard, which must not hide that `sum` is only added to.
double centred(int n, const int *end, const double *x) {
  double sum = 0;
  int m = n / 10000;
  // CHECK-DAG: threads-tables.c:[[@LINE+1]]:{{.*}} loop shared among threads
  for (int i = 0; i < n / 10; i++) {
    double mean = 0, spread = 0;
    for (int j = 0; j < m; j++) mean += x[j] * places[i + j];
    mean /= m;
    for (int j = 0; j < m; j++) spread += (x[j] - mean) * (x[j] - mean);
    double scale = 1 / sqrt(spread / m + 1);
    for (int j = 0; j < m; j++) sum += sin(x[j] * scale);
  }
  return sum;
}

#define PRINT(f)                                                                                          \
  __enzyme_autodiff((void *)f, enzyme_const, n, enzyme_const, ends, enzyme_dup, room + M, shadow + M);    \
  for (int i = 0; i < 2 * M; i++) printf(#f "%d %.17g 1\n", i, shadow[i]), shadow[i] = 0;

int main(void) {
  for (int i = 0; i < N; i++) places[i] = i % 997 / 997.0;
  volatile int n = N;
  for (int i = 0; i < 2 * M; i++) room[i] = cos(i);
  // Some indices are negative.
  for (int i = 0; i < 2 * N; i++) ends[i] = (long)i * i % 71 - 33;
  // The bounds of an empty row may lie anywhere.
  for (int i = 0; i < N / 4; i++) starts[2 * i] = i % 7 ? 8 * i : -2000000000, starts[2 * i + 1] = starts[2 * i] + i % 7;
  PRINT(springs) PRINT(rows) PRINT(nearest) PRINT(channels) PRINT(knots) PRINT(centred)
}
