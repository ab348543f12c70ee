// Burgers' equation for few steps, whose tape is kept whole, or for so many that it would take 50 GB.

#include "gradients/harness.h"

enum { CELLS = 16384 };

double energy(int n, long steps, const double *restrict initial) {
  double *u = malloc(n * sizeof(double)), *flux = malloc(n * sizeof(double)), total = 0;
  for (int i = 0; i < n; i++) u[i] = initial[i];
  for (long s = 0; s < steps; s++) {
    for (int i = 0; i + 1 < n; i++) flux[i] = 0.05 * u[i] * u[i + 1] - 0.2 * (u[i + 1] - u[i]);
    for (int i = 1; i + 1 < n; i++) u[i] -= flux[i] - flux[i - 1];
  }
  for (int i = 0; i < n; i++) total += u[i] * u[i];
  free(u);
  free(flux);
  return total;
}

static volatile int n = CELLS;
static long steps;
static double *initial, *slope;

static void prepare(void) { memset(slope, 0, CELLS * sizeof(double)); }

static void gradient(void) {
  __enzyme_autodiff((void *)energy, enzyme_const, n, enzyme_const, steps, enzyme_dup, initial, slope);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  steps = large ? 400000 : 1000;
  initial = random_array(CELLS, -0.1, 0.1);
  slope = random_array(CELLS, 0, 0);
  double start = now();
  gradient();
  double seconds = large ? now() - start : best_time(prepare, gradient, 0.25);
  // The backward sweep needs each step's `u`.
  printf("steps %ld\ntape_gb %g\nstep_s %g\n", steps, 1e-9 * sizeof(double) * CELLS * steps, seconds / steps);
  print_peak_memory();
}
