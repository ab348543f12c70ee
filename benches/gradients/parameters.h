// For a workload whose gradient is with respect to one array. Its checksum is also found by finite differences.

#include "harness.h"

static int parameters;
static double *theta, *dtheta;

static void prepare(void) { memset(dtheta, 0, parameters * sizeof(double)); }

static inline double value_after_step(void (*primal)(void), double step) {
  for (int i = 0; i < parameters; i++) theta[i] += step * checksum_weight(i);
  primal();
  return result;
}

static inline void report(void (*primal)(void), void (*gradient)(void)) {
  dtheta = random_array(parameters, 0, 0);
  time_both(prepare, primal, gradient);
  print_checksum(weighted_sum(dtheta, parameters));
  double above = value_after_step(primal, 1e-8), below = value_after_step(primal, -2e-8);
  printf("difference %.12g\n", (above - below) / 2e-8);
}
