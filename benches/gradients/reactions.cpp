// A chain of chemical reactions, stepped by Runge and Kutta's rule, with functions that return std::vectors.
// The gradient is with respect to the rate constants.

#include "parameters.h"

#include <vector>

using State = std::vector<double>;

static State rates(const State &c, const double *k) {
  State change(c.size());
  for (size_t i = 0; i + 2 < c.size(); i++) {
    double flux = k[i] * c[i] * c[i + 1] / (1 + c[i + 2]);
    change[i] -= flux;
    change[i + 2] += flux;
  }
  return change;
}

static State advance(const State &c, double dt, const State &slope) {
  State next(c.size());
  for (size_t i = 0; i < c.size(); i++) next[i] = c[i] + dt * slope[i];
  return next;
}

double yield(int n, int steps, const double *k) {
  const double dt = 0.01;
  State c(n, 1.0);
  for (int step = 0; step < steps; step++) {
    State k1 = rates(c, k), k2 = rates(advance(c, dt / 2, k1), k);
    State k3 = rates(advance(c, dt / 2, k2), k), k4 = rates(advance(c, dt, k3), k);
    for (int i = 0; i < n; i++) c[i] += dt / 6 * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i]);
  }
  double total = 0;
  for (double amount : c) total += amount * amount;
  return total;
}

static int steps;

static void primal(void) { result = yield(parameters, steps, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)yield, enzyme_const, (int)parameters, enzyme_const, steps, enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  parameters = large ? 500 : 40;
  steps = large ? 400 : 50;
  theta = random_array(parameters, 0.5, 2);
  report(primal, gradient);
}
