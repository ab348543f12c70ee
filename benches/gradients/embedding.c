// Stress of an embedding in a few dimensions against given distances.

#include "parameters.h"

double stress(int n, int d, const double *restrict wanted, const double *restrict x) {
  double total = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < i; j++) {
      double s = 0;
      for (int k = 0; k < d; k++) s += (x[i * d + k] - x[j * d + k]) * (x[i * d + k] - x[j * d + k]);
      double e = sqrt(s) - wanted[i * n + j];
      total += e * e / wanted[i * n + j];
    }
  return total;
}

static int n, d;
static double *wanted;

static void primal(void) { result = stress(n, d, wanted, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)stress, enzyme_const, n, enzyme_const, d, enzyme_const, wanted, enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 700 : 60;
  d = large ? 3 : 2;
  parameters = n * d;
  theta = random_array(parameters, -1, 1);
  wanted = random_array(n * n, 0.5, 2);
  report(primal, gradient);
}
