// An ensemble of driven pendulums, each stepped by classical Runge-Kutta on a state of two numbers.
// The gradient is with respect to each initial state and the shared constants.

#include "parameters.h"

static void slope(const double *p, double t, const double y[2], double out[2]) {
  out[0] = y[1];
  out[1] = -p[0] * sin(y[0]) - p[1] * y[1] + p[2] * t;
}

double swing(int count, int steps, const double *p, const double *start) {
  const double h = 0.02;
  double total = 0;
  for (int e = 0; e < count; e++) {
    double y[2] = {start[2 * e], start[2 * e + 1]}, k[4][2], stage[2];
    for (int s = 0; s < steps; s++) {
      slope(p, s * h, y, k[0]);
      for (int r = 1; r < 4; r++) {
        double part = r < 3 ? h / 2 : h;
        for (int i = 0; i < 2; i++) stage[i] = y[i] + part * k[r - 1][i];
        slope(p, s * h + part, stage, k[r]);
      }
      for (int i = 0; i < 2; i++) y[i] += h / 6 * (k[0][i] + 2 * k[1][i] + 2 * k[2][i] + k[3][i]);
    }
    total += y[0] * y[0];
  }
  return total;
}

static int count, steps;

static void primal(void) { result = swing(count, steps, theta, theta + 3); }

static void gradient(void) {
  __enzyme_autodiff((void *)swing, enzyme_const, count, enzyme_const, steps,
                    enzyme_dup, theta, dtheta, enzyme_dup, theta + 3, dtheta + 3);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  count = large ? 256 : 20;
  steps = large ? 300 : 50;
  parameters = 3 + 2 * count;
  theta = random_array(parameters, 0.2, 1);
  report(primal, gradient);
}
