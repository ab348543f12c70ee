// An American put on a binomial tree.

#include "parameters.h"

double american(int n, const double *restrict p) {
  double *value = malloc((n + 1) * sizeof(double));
  double dt = 1.0 / n, up = exp(0.3 * p[0] * sqrt(dt)), discount = exp(-0.05 * p[1] * dt);
  double q = (1 / discount - 1 / up) / (up - 1 / up);
  for (int j = 0; j <= n; j++) value[j] = fmax(1 - p[2] * pow(up, 2 * j - n), 0);
  for (int t = n - 1; t >= 0; t--)
    for (int j = 0; j <= t; j++) {
      double held = discount * (q * value[j + 1] + (1 - q) * value[j]);
      value[j] = fmax(held, 1 - p[2] * pow(up, 2 * j - t));
    }
  double price = value[0];
  free(value);
  return price;
}

static int n;

static void primal(void) { result = american(n, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)american, enzyme_const, n, enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 700 : 50;
  parameters = 3;
  theta = random_array(parameters, 0.9, 1);
  report(primal, gradient);
}
