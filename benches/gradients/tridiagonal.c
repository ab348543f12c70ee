// Implicit diffusion on a line: each step solves a tridiagonal system by Thomas's algorithm.

#include "parameters.h"

double implicit(int n, int steps, const double *restrict conductivity) {
  double *u = malloc(n * sizeof(double)), *c = malloc(n * sizeof(double)), total = 0;
  for (int i = 0; i < n; i++) u[i] = i % 17 * 0.1;
  for (int t = 0; t < steps; t++) {
    c[0] = 0;
    for (int i = 1; i < n - 1; i++) {
      double below = conductivity[i - 1], above = conductivity[i];
      double pivot = 1 + below + above + below * c[i - 1];
      c[i] = -above / pivot;
      u[i] = (u[i] + below * u[i - 1]) / pivot;
    }
    for (int i = n - 2; i > 0; i--) u[i] -= c[i] * u[i + 1];
  }
  for (int i = 0; i < n; i++) total += u[i] * u[i];
  free(u);
  free(c);
  return total;
}

static int n, steps;

static void primal(void) { result = implicit(n, steps, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)implicit, enzyme_const, n, enzyme_const, steps, enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 1000 : 100;
  steps = large ? 200 : 20;
  parameters = n;
  theta = random_array(parameters, 0.1, 0.5);
  report(primal, gradient);
}
