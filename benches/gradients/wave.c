// Misfit of an acoustic wave at a line of receivers. Three time levels take turns in three buffers.
// The gradient is with respect to the speed of sound in each cell.

#include "parameters.h"

double misfit(int n, int steps, const double *restrict speed, const double *restrict observed) {
  double *old = calloc(n * n, sizeof(double)), *u = calloc(n * n, sizeof(double));
  double *next = calloc(n * n, sizeof(double)), total = 0;
  for (int s = 0; s < steps; s++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        double c = speed[i * n + j];
        double curvature = u[(i - 1) * n + j] + u[(i + 1) * n + j] + u[i * n + j - 1] + u[i * n + j + 1] -
                           4 * u[i * n + j];
        next[i * n + j] = 2 * u[i * n + j] - old[i * n + j] + c * c * curvature;
      }
    next[n / 2 * n + n / 2] += sin(0.3 * s);
    for (int j = 0; j < n; j++) {
      double miss = next[(n / 2 - 5) * n + j] - observed[s * n + j];
      total += miss * miss;
    }
    double *spare = old;
    old = u, u = next, next = spare;
  }
  free(old);
  free(u);
  free(next);
  return total;
}

static int n, steps;
static double *observed;

static void primal(void) { result = misfit(n, steps, theta, observed); }

static void gradient(void) {
  __enzyme_autodiff((void *)misfit, enzyme_const, n, enzyme_const, steps,
                    enzyme_dup, theta, dtheta, enzyme_const, observed);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 160 : 32;
  steps = large ? 150 : 40;
  parameters = n * n;
  theta = random_array(parameters, 0.4, 0.6);
  observed = random_array(n * steps, -0.1, 0.1);
  report(primal, gradient);
}
