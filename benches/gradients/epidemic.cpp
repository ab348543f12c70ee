// An epidemic with four compartments and a contact rate that varies, by Runge-Kutta on std::array.

#include "parameters.h"

#include <array>

using State = std::array<double, 4>;

static State slope(const State &y, double contact, const double *p) {
  double infections = contact * y[0] * y[2] / (y[0] + y[1] + y[2] + y[3]);
  return {-infections, infections - p[0] * y[1], p[0] * y[1] - p[1] * y[2], p[1] * y[2]};
}

static State moved(State y, double h, const State &k) {
  for (int i = 0; i < 4; i++) y[i] += h * k[i];
  return y;
}

double epidemic(int steps, const double *__restrict p, const double *__restrict contact) {
  State y = {0.99, 0.005, 0.005, 0};
  double total = 0, h = 20.0 / steps;
  for (int t = 0; t < steps; t++) {
    double c = 2 * contact[t * 10 / steps];
    State k1 = slope(y, c, p), k2 = slope(moved(y, h / 2, k1), c, p), k3 = slope(moved(y, h / 2, k2), c, p),
          k4 = slope(moved(y, h, k3), c, p);
    for (int i = 0; i < 4; i++) y[i] += h / 6 * (k1[i] + 2 * k2[i] + 2 * k3[i] + k4[i]);
    total += h * (y[2] - 0.05) * (y[2] - 0.05);
  }
  return total;
}

static int steps;

static void primal(void) { result = epidemic(steps, theta, theta + 2); }

static void gradient(void) {
  __enzyme_autodiff((void *)epidemic, enzyme_const, steps, enzyme_dup, theta, dtheta,
                    enzyme_dup, theta + 2, dtheta + 2);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  steps = large ? 50000 : 500;
  parameters = 12;
  theta = random_array(parameters, 0.3, 0.8);
  report(primal, gradient);
}
