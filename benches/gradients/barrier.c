// A knock-out option whose paths stop at the barrier.

#include "parameters.h"

double knock_out(int paths, int steps, const double *restrict normal, const double *restrict p) {
  double total = 0, dt = 1.0 / steps;
  for (int i = 0; i < paths; i++) {
    double s = p[0];
    int alive = 1;
    for (int t = 0; t < steps; t++) {
      double sigma = 0.2 * p[1] * pow(s, p[2] - 1);
      s *= exp((0.05 * p[3] - 0.5 * sigma * sigma) * dt + sigma * sqrt(dt) * normal[i * steps + t]);
      if (s > 1.4 * p[0]) {
        alive = 0;
        break;
      }
    }
    if (alive) total += fmax(s - 0.7, 0);
  }
  return total / paths;
}

static int paths, steps;
static double *normal;

static void primal(void) { result = knock_out(paths, steps, normal, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)knock_out, enzyme_const, paths, enzyme_const, steps, enzyme_const, normal,
                    enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  paths = large ? 4000 : 100;
  steps = large ? 64 : 20;
  parameters = 4;
  theta = random_array(parameters, 0.7, 1);
  normal = random_array(paths * steps, -1.7, 1.7);
  report(primal, gradient);
}
