// RUN: qopt build -Og %s -fopenmp -o %t && env OMP_NUM_THREADS=2 %t | FileCheck %s
// RUN: not qopt build %s -fopenmp -DUNTIED -o %t 2>&1 | FileCheck %s --check-prefix=UNTIED
// CHECK-COUNT-8: agrees

#include "../autodiff/Inputs/check.h"
#include <omp.h>
#include <stdlib.h>

double schedules(double *x, int n) {
  double y[N * N], sum = 0, top = -9, product = 1, last = 0;
#pragma omp parallel for schedule(static, 3)
  for (unsigned i = 0; i < N * N; i++) y[i] = sin(x[i % n] * x[0]);
#pragma omp parallel for collapse(2) reduction(+ : sum) schedule(guided)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) sum += y[i * n + j] * x[j];
#pragma omp parallel for reduction(max : top) reduction(* : product) lastprivate(last) if (n > 100)
  for (long i = n - 1; i >= 0; i -= 2) top = fmax(top, x[i]), product *= 1 + x[i], last = x[i] * x[i];
  return sum + top * product + last;
}

double private_arrays(double *x, int n) {
  double scratch[20], weights[20], bins[3] = {0};
  for (int i = 0; i < 20; i++) weights[i] = x[i % n];
#pragma omp parallel for private(scratch) firstprivate(weights) reduction(+ : bins[ : 3])
  for (int i = 0; i < n; i++) {
    for (int k = 0; k < n + 9; k++) scratch[k] = weights[k] * x[i];
    bins[i * i % 3] += scratch[2 * i] * scratch[n - i];
  }
  return bins[0] * bins[1];
}

double taking_turns(double *x, int n) {
  double bins[3] = {0}, sum = 0, product = 1, top = 0;
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < n; i++) {
#pragma omp atomic
    bins[i % 3] += x[i] * x[i];
#pragma omp critical
    sum += x[0] * x[i];
  }
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
#pragma omp atomic
    product *= 1 + 0.1 * x[i];
#pragma omp critical
    if (x[i] > top) top = x[i];
  }
  return bins[0] * bins[1] + sum * product + top;
}

double fixed_team(double *x, int n) {
  double parts[4];
#pragma omp parallel num_threads(4)
  {
    int own = omp_get_thread_num();
    parts[own] = 0;
    for (int i = own * n / 4; i < (own + 1) * n / 4; i++) parts[own] += sin(x[i] * x[0]);
  }
  return parts[0] * parts[1] + parts[2] * parts[3];
}

double scratch_by_thread(double *x, int n) {
  double *all = malloc(omp_get_max_threads() * n * sizeof(double)), sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) {
    double *own = all + n * omp_get_thread_num();
    for (int k = 0; k < n; k++) own[k] = x[k] * x[i];
    for (int k = 0; k < n; k++) sum += k * sin(own[n - 1 - k]);
  }
  free(all);
  return sum;
}

double barriers(double *x, int n) {
  double parts[3], y[N], sum = 0;
#pragma omp parallel num_threads(3)
  {
    int own = omp_get_thread_num();
    double kept = x[own];
    for (int round = 0; round < 2; round++) {
      parts[own] = kept * x[round];
#pragma omp barrier
      kept += parts[(own + 1) % 3];
#pragma omp for
      for (int i = 0; i < n; i++) y[i] = parts[i % 3] * x[i];
#pragma omp single
      sum += y[1] * y[7];
    }
#pragma omp atomic
    sum += kept * kept;
  }
  return sum;
}

static double halves(double *x, int n) {
  if (n == 1) return sin(*x);
  double left, right;
#ifdef UNTIED
  // UNTIED: openmp.c:{{.*}}error: cannot differentiate this OpenMP construct
#pragma omp task shared(left) untied
#else
#pragma omp task shared(left)
#endif
  left = halves(x, n / 2);
#pragma omp task shared(right) if (n > 2)
  right = halves(x + n / 2, n - n / 2);
#pragma omp taskwait
  return left * right + left;
}

double tasks_and_sections(double *x, int n) {
  double tree, product;
#pragma omp parallel sections
  {
#pragma omp section
    tree = halves(x, n);
#pragma omp section
    product = x[3] * x[0];
  }
  return tree * product;
}

static void sweep(const double *from, double *to, int n) {
#pragma omp for
  for (int i = 1; i < n - 1; i++) to[i] = from[i] + 0.1 * sin(from[i - 1] - from[i + 1]);
}

double orphaned_loops(double *x, int n) {
  double other[N] = {0};
#pragma omp parallel
  for (int step = 0; step < 5; step++) sweep(x, other, n), sweep(other, x, n);
  return x[2] * x[5];
}

int main(void) {
  AGREE(schedules);
  AGREE(private_arrays);
  AGREE(taking_turns);
  AGREE(fixed_team);
  AGREE(scratch_by_thread);
  AGREE(barriers);
  AGREE(tasks_and_sections);
  AGREE(orphaned_loops);
}
