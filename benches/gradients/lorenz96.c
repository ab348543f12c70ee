// Misfit of the Lorenz 96 model on a ring, stepped by classical Runge-Kutta in one block of workspace.
// The gradient is with respect to the initial state and the forcing.

#include "parameters.h"

static void rate(int n, double forcing, const double *x, double *out) {
  for (int i = 0; i < n; i++)
    out[i] = (x[(i + 1) % n] - x[(i + n - 2) % n]) * x[(i + n - 1) % n] - x[i] + forcing;
}

double misfit(int n, int steps, const double *restrict p, const double *restrict seen) {
  double *x = malloc(6 * n * sizeof(double)), h = 0.005, total = 0;
  double *k1 = x + n, *k2 = k1 + n, *k3 = k2 + n, *k4 = k3 + n, *y = k4 + n;
  for (int i = 0; i < n; i++) x[i] = p[i];
  for (int s = 0; s < steps; s++) {
    rate(n, p[n], x, k1);
    for (int i = 0; i < n; i++) y[i] = x[i] + h / 2 * k1[i];
    rate(n, p[n], y, k2);
    for (int i = 0; i < n; i++) y[i] = x[i] + h / 2 * k2[i];
    rate(n, p[n], y, k3);
    for (int i = 0; i < n; i++) y[i] = x[i] + h * k3[i];
    rate(n, p[n], y, k4);
    for (int i = 0; i < n; i++) x[i] += h / 6 * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i]);
    for (int i = 0; i < n; i++) total += (x[i] - seen[i]) * (x[i] - seen[i]);
  }
  free(x);
  return total;
}

static int n, steps;
static double *seen;

static void primal(void) { result = misfit(n, steps, theta, seen); }

static void gradient(void) {
  __enzyme_autodiff((void *)misfit, enzyme_const, n, enzyme_const, steps,
                    enzyme_dup, theta, dtheta, enzyme_const, seen);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 1000 : 40;
  steps = large ? 200 : 50;
  parameters = n + 1;
  theta = random_array(parameters, 1, 3);
  seen = random_array(n, 1, 3);
  report(primal, gradient);
}
