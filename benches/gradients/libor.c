// A caplet portfolio in the LIBOR market model, by Monte Carlo with normal deviates that are given.
// The gradient is with respect to the initial rates and the volatilities.

#include "parameters.h"

static void evolve(int n, double *rate, const double *volatility, const double *z) {
  for (int t = 0; t < n; t++) {
    double shock = 0.5 * z[t], drift = 0;
    for (int i = t + 1; i < n; i++) {
      double lambda = volatility[i - t - 1], scaled = 0.25 * lambda;
      drift += scaled * rate[i] / (1 + 0.25 * rate[i]);
      rate[i] *= exp(scaled * drift + lambda * (shock - 0.5 * scaled));
    }
  }
}

double price(int paths, int n, const double *initial, const double *volatility, const double *z) {
  double *rate = malloc(n * sizeof(double)), total = 0;
  for (int p = 0; p < paths; p++) {
    for (int i = 0; i < n; i++) rate[i] = initial[i];
    evolve(n, rate, volatility, z + p * n);
    double discount = 1;
    for (int i = 0; i < n; i++) {
      discount /= 1 + 0.25 * rate[i];
      if (rate[i] > 0.1) total += discount * (rate[i] - 0.1);
    }
  }
  free(rate);
  return total / paths;
}

static int paths, n;
static double *z;

static void primal(void) { result = price(paths, n, theta, theta + n, z); }

static void gradient(void) {
  __enzyme_autodiff((void *)price, enzyme_const, paths, enzyme_const, n, enzyme_dup, theta, dtheta,
                    enzyme_dup, theta + n, dtheta + n, enzyme_const, z);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  paths = large ? 1000 : 50;
  n = large ? 40 : 16;
  parameters = 2 * n;
  theta = random_array(parameters, 0.05, 0.2);
  z = random_array(paths * n, -1.7, 1.7);
  report(primal, gradient);
}
