// Entropic optimal transport between two clouds of points, by Sinkhorn's iteration.

#include "parameters.h"

double transport(int n, int rounds, const double *restrict y, const double *restrict x) {
  double *kernel = malloc(n * n * sizeof(double)), *u = malloc(n * sizeof(double)), *v = malloc(n * sizeof(double));
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double dx = x[2 * i] - y[2 * j], dy = x[2 * i + 1] - y[2 * j + 1];
      kernel[i * n + j] = exp(-2 * (dx * dx + dy * dy));
    }
  for (int j = 0; j < n; j++) v[j] = 1;
  for (int r = 0; r < rounds; r++) {
    for (int i = 0; i < n; i++) {
      double s = 0;
      for (int j = 0; j < n; j++) s += kernel[i * n + j] * v[j];
      u[i] = 1 / s;
    }
    for (int j = 0; j < n; j++) {
      double s = 0;
      for (int i = 0; i < n; i++) s += kernel[i * n + j] * u[i];
      v[j] = 1 / s;
    }
  }
  double total = 0;
  for (int i = 0; i < n; i++) total += log(u[i]) + log(v[i]);
  free(kernel);
  free(u);
  free(v);
  return total;
}

static int n, rounds;
static double *other;

static void primal(void) { result = transport(n, rounds, other, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)transport, enzyme_const, n, enzyme_const, rounds, enzyme_const, other,
                    enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 200 : 24;
  rounds = large ? 30 : 10;
  parameters = 2 * n;
  theta = random_array(parameters, -1, 1);
  other = random_array(2 * n, -1, 1);
  report(primal, gradient);
}
