// Derivatives of a smoothed path length. MODE is 0 for the gradient, or the number of directions in forward mode.

#include "../gradients/harness.h"

void length(int n, const double *x, double *out) {
  double total = 0;
  for (int i = 1; i < n; i++) total += sqrt(1 + (x[i] - x[i - 1]) * (x[i] - x[i - 1])) * exp(-x[i]);
  *out = total;
}

#include "path_driver.h"
