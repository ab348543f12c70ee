// Negative log-likelihood of a linear state-space model with one observation, by the Kalman filter.

#include "parameters.h"

static void multiply(int n, const double *a, const double *b, double *c, int transposed) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double s = 0;
      for (int k = 0; k < n; k++) s += a[i * n + k] * (transposed ? b[j * n + k] : b[k * n + j]);
      c[i * n + j] = s;
    }
}

double kalman(int n, int steps, const double *restrict seen, const double *restrict a) {
  double *p = calloc(n * n, sizeof(double)), *ap = malloc(n * n * sizeof(double));
  double *x = calloc(n, sizeof(double)), *next = malloc(n * sizeof(double));
  double *gain = malloc(n * sizeof(double)), total = 0;
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n; i++) {
      next[i] = 0;
      for (int j = 0; j < n; j++) next[i] += a[i * n + j] * x[j];
    }
    multiply(n, a, p, ap, 0);
    multiply(n, ap, a, p, 1);
    for (int i = 0; i < n; i++) p[i * n + i] += 0.1;
    double variance = p[0] + 0.5, surprise = seen[t] - next[0];
    total += 0.5 * (log(variance) + surprise * surprise / variance);
    for (int i = 0; i < n; i++) gain[i] = p[i * n] / variance;
    for (int i = 0; i < n; i++) {
      x[i] = next[i] + gain[i] * surprise;
      for (int j = 0; j < n; j++) p[i * n + j] -= gain[i] * gain[j] * variance;
    }
  }
  free(p);
  free(ap);
  free(x);
  free(next);
  free(gain);
  return total;
}

static int n, steps;
static double *seen;

static void primal(void) { result = kalman(n, steps, seen, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)kalman, enzyme_const, n, enzyme_const, steps, enzyme_const, seen,
                    enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 20 : 6;
  steps = large ? 300 : 50;
  parameters = n * n;
  theta = random_array(parameters, -0.2, 0.2);
  seen = random_array(steps, -1, 1);
  report(primal, gradient);
}
