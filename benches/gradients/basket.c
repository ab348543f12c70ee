// A basket option on correlated assets, by Monte Carlo with normal deviates that are given.

#include "parameters.h"

double basket(int paths, int steps, int assets, const double *restrict normal, const double *restrict spot,
              const double *restrict loading) {
  double *s = malloc(assets * sizeof(double)), total = 0, dt = 1.0 / steps;
  for (int p = 0; p < paths; p++) {
    for (int a = 0; a < assets; a++) s[a] = spot[a];
    for (int t = 0; t < steps; t++) {
      const double *z = normal + ((size_t)p * steps + t) * assets;
      for (int a = 0; a < assets; a++) {
        double shock = 0;
        for (int b = 0; b <= a; b++) shock += 0.2 * loading[a * assets + b] * z[b];
        s[a] *= exp(0.02 * dt + sqrt(dt) * shock);
      }
    }
    double mean = 0;
    for (int a = 0; a < assets; a++) mean += s[a] / assets;
    if (mean > 0.7) total += mean - 0.7;
  }
  free(s);
  return total / paths;
}

static int paths, steps, assets;
static double *normal;

static void primal(void) { result = basket(paths, steps, assets, normal, theta, theta + assets); }

static void gradient(void) {
  __enzyme_autodiff((void *)basket, enzyme_const, paths, enzyme_const, steps, enzyme_const, assets,
                    enzyme_const, normal, enzyme_dup, theta, dtheta,
                    enzyme_dup, theta + assets, dtheta + assets);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  paths = large ? 2000 : 100;
  steps = large ? 40 : 10;
  assets = large ? 6 : 3;
  parameters = assets * (assets + 1);
  theta = random_array(parameters, 0.5, 1);
  normal = random_array(paths * steps * assets, -1.7, 1.7);
  report(primal, gradient);
}
