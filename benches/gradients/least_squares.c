// The squared error of a polynomial that is fitted to the sign function.
// The gradient is with respect to the coefficients.

#include "parameters.h"

double residual(int n, int m, const double *coefficient) {
  double total = 0;
  for (int i = 0; i < n; i++) {
    double t = -1 + i * 2.0 / (n - 1), miss = (t > 0) - (t < 0), power = 1;
    for (int j = 0; j < m; j++) {
      miss -= coefficient[j] * power;
      power *= t;
    }
    total += miss * miss;
  }
  return total / 2;
}

static int n;

static void primal(void) { result = residual(n, parameters, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)residual, enzyme_const, n, enzyme_const, parameters,
                    enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 16000 : 400;
  parameters = large ? 64 : 16;
  theta = random_array(parameters, -1, 1);
  report(primal, gradient);
}
