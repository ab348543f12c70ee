// Internal energy of smoothed particles, with a cubic kernel of compact support.

#include "parameters.h"

static double kernel(double q) {
  if (q >= 2) return 0;
  if (q >= 1) return 0.25 * (2 - q) * (2 - q) * (2 - q);
  return 1 - 1.5 * q * q + 0.75 * q * q * q;
}

double internal(int n, const double *restrict x, const double *restrict y) {
  double *density = calloc(n, sizeof(double)), total = 0;
  for (int i = 0; i < n; i++)
    for (int j = i + 1; j < n; j++) {
      double w = kernel(5 * hypot(x[i] - x[j], y[i] - y[j]));
      density[i] += w;
      density[j] += w;
    }
  for (int i = 0; i < n; i++) total += pow(1 + density[i], 1.4);
  free(density);
  return total;
}

static int n;

static void primal(void) { result = internal(n, theta, theta + n); }

static void gradient(void) {
  __enzyme_autodiff((void *)internal, enzyme_const, n, enzyme_dup, theta, dtheta, enzyme_dup, theta + n, dtheta + n);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 900 : 80;
  parameters = 2 * n;
  theta = random_array(parameters, -1, 1);
  report(primal, gradient);
}
