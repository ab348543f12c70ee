// A large tape holds neither what could be recomputed nor the same row twice. Forward mode checks each gradient, at a
// size that keeps all and at one that does not.
// RUN: qopt build --remarks %s -o %t 2>&1 | FileCheck %s --check-prefix=REMARKS
// RUN: env OMP_NUM_THREADS=1 %t | FileCheck %s
// CHECK-COUNT-10: agrees, with a modest tape

// The tape and the threads need no unwinder.
// RUN: llvm-readelf --needed-libs %t | FileCheck %s --check-prefix=LEAN
// LEAN-NOT: libgcc

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

double __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);
extern int enzyme_dup, enzyme_const;

enum { SIDE = 400, N = 2500000 };
static double x[N], gradient[N], direction[N];

double sum(const double *x, int side) {
  double total = 0;
  // REMARKS-DAG: large-tapes.c:[[@LINE+1]]:{{.*}} recomputes what it can
  for (int i = 0; i < 15 * side * side; i++) total += exp(x[i]) * tanh(x[i + 1]);
  return log(1 + total * total);
}

// Only the running value has to be stored.
double chain(const double *x, int side) {
  double total = 0, last = 0;
  for (int i = 0; i < side; i++) {
    // REMARKS-DAG: large-tapes.c:[[@LINE+1]]:{{.*}} recomputes what it can
    for (int j = 0; j < 10 * side; j++) last = exp(-last * last) * tanh(x[j] + last) + exp(x[i] - last * last) / 9;
    // A call keeps the loop from being checkpointed.
    total += last, fflush(stdout);
  }
  return total;
}

double steps(const double *x, int side) {
  double u[SIDE], total = 0;
  for (int i = 0; i < side; i++) u[i] = x[i];
  // REMARKS-DAG: large-tapes.c:[[@LINE+1]]:{{.*}} is checkpointed
  for (int step = 0; step < 10 * side; step++)
    for (int i = 0; i < side; i++) u[i] += 1e-3 * exp(-u[i] * u[i]) * tanh(u[i] + x[i]) * exp(u[i]);
  for (int i = 0; i < side; i++) total += u[i] * u[i];
  return total;
}

static inline double eliminate(const double *x, int side, int turn) {
  double *rows[SIDE], *memory = malloc(side * side * sizeof(double)), total = 0;
  for (int i = 0; i < side * side; i++) memory[i] = x[i] + (i % (side + 1) ? 0 : side);
  for (int i = 0; i < side; i++) rows[i] = memory + i % turn * side;
  for (int k = 0; k < side; k++) {
    double *pivot = rows[k];
    for (int i = k + 1; i < side; i++) {
      double *row = rows[i], factor = row[k] / side / side;
      for (int j = k + 1; j < side; j++) row[j] -= factor * pivot[j];
    }
    total += pivot[k] * pivot[side - 1];
  }
  free(memory);
  return total;
}

double distinct_rows(const double *x, int side) { return eliminate(x, side, side); }

// Some rows are the pivot's own.
double shared_rows(const double *x, int side) { return eliminate(x, side, side / 3); }

static long resident_kb(void) {
  long size, resident;
  FILE *file = fopen("/proc/self/statm", "r");
  fscanf(file, "%ld %ld", &size, &resident), fclose(file);
  return 4 * resident;
}

// The tape keeps its pages, so they can be counted afterwards. Kept whole, each would take 25 MB or more.
#define CHECK(f)                                                                                        \
  for (int side = 12; side <= SIDE; side += SIDE - 12) {                                                \
    double along = 0, slope = __enzyme_fwddiff((void *)f, enzyme_dup, x, direction, enzyme_const, side); \
    memset(gradient, 0, sizeof gradient);                                                               \
    __enzyme_autodiff((void *)f, enzyme_dup, x, gradient, enzyme_const, side);                          \
    for (int i = 0; i < N; i++) along += gradient[i] * direction[i];                                    \
    printf(#f " %s, with a %s tape\n", fabs(along / slope - 1) < 1e-9 ? "agrees" : "differs",           \
           resident_kb() - before < 22000 ? "modest" : "large");                                         \
  }

int main(void) {
  for (int i = 0; i < N; i++) x[i] = sin(i), direction[i] = cos(0.7 * i), *(volatile double *)&gradient[i] = 1;
  long before = resident_kb();
  CHECK(sum) CHECK(chain) CHECK(steps) CHECK(distinct_rows) CHECK(shared_rows)
}
