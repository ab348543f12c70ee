// A call under stochastic volatility, by Monte Carlo with one random number generator for all paths.
// The gradient is with respect to the seven constants of the model.

#include "parameters.h"

static double draw(unsigned long long *state) {
  *state = *state * 6364136223846793005ull + 1442695040888963407ull;
  return ((*state >> 11) + 0.5) / 9007199254740992.0;
}

double price(int paths, int steps, const double *restrict p) {
  double total = 0, dt = 1.0 / steps;
  unsigned long long state = 7;
  for (int i = 0; i < paths; i++) {
    double spot = p[0], variance = p[1];
    for (int t = 0; t < steps; t++) {
      double radius = sqrt(-2 * log(draw(&state))), angle = 2 * M_PI * draw(&state);
      double z = radius * cos(angle), w = p[6] * z + sqrt(1 - p[6] * p[6]) * radius * sin(angle);
      double spread = sqrt(fmax(variance, 1e-4) * dt);
      spot *= exp((p[2] - 0.5 * variance) * dt + spread * z);
      variance += p[3] * (p[4] - variance) * dt + p[5] * spread * w;
    }
    total += fmax(spot - 1, 0);
  }
  return exp(-p[2]) * total / paths;
}

static int paths, steps;

static void primal(void) { result = price(paths, steps, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)price, enzyme_const, paths, enzyme_const, steps,
                    enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  paths = large ? 4000 : 100;
  steps = large ? 100 : 20;
  parameters = 7;
  theta = random_array(parameters, 0.1, 0.3);
  theta[0] = 1;
  report(primal, gradient);
}
