// Generalised Lotka-Volterra equations, stepped by classical Runge-Kutta and fitted to observations.

#include "parameters.h"

static void growth(int n, const double *rate, const double *effect, const double *x, double *out) {
  for (int i = 0; i < n; i++) {
    double s = rate[i];
    for (int j = 0; j < n; j++) s -= effect[i * n + j] * x[j] / n;
    out[i] = x[i] * s;
  }
}

double ecosystem(int n, int steps, const double *restrict seen, const double *restrict rate,
                 const double *restrict effect) {
  double *x = malloc(6 * n * sizeof(double)), *y = x + n, *k1 = y + n, *k2 = k1 + n, *k3 = k2 + n, *k4 = k3 + n;
  double total = 0, h = 0.02;
  for (int i = 0; i < n; i++) x[i] = 0.5;
  for (int t = 0; t < steps; t++) {
    growth(n, rate, effect, x, k1);
    for (int i = 0; i < n; i++) y[i] = x[i] + h / 2 * k1[i];
    growth(n, rate, effect, y, k2);
    for (int i = 0; i < n; i++) y[i] = x[i] + h / 2 * k2[i];
    growth(n, rate, effect, y, k3);
    for (int i = 0; i < n; i++) y[i] = x[i] + h * k3[i];
    growth(n, rate, effect, y, k4);
    for (int i = 0; i < n; i++) {
      x[i] += h / 6 * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i]);
      total += (x[i] - seen[t * n + i]) * (x[i] - seen[t * n + i]);
    }
  }
  free(x);
  return total;
}

static int n, steps;
static double *seen;

static void primal(void) { result = ecosystem(n, steps, seen, theta, theta + n); }

static void gradient(void) {
  __enzyme_autodiff((void *)ecosystem, enzyme_const, n, enzyme_const, steps, enzyme_const, seen,
                    enzyme_dup, theta, dtheta, enzyme_dup, theta + n, dtheta + n);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 60 : 8;
  steps = large ? 300 : 100;
  parameters = n * (n + 1);
  theta = random_array(parameters, 0.2, 1);
  seen = random_array(n * steps, 0, 1);
  report(primal, gradient);
}
