// Logistic regression on dense rows, with a ridge penalty.

#include "parameters.h"

double deviance(int n, int d, const double *restrict x, const double *restrict w) {
  double total = 0;
  for (int i = 0; i < n; i++) {
    double z = w[d];
    for (int j = 0; j < d; j++) z += w[j] * x[i * d + j];
    double p = 1 / (1 + exp(-z));
    total -= i % 3 ? log(p) : log(1 - p);
  }
  for (int j = 0; j < d; j++) total += 0.1 * w[j] * w[j];
  return total;
}

static int n, d;
static double *x;

static void primal(void) { result = deviance(n, d, x, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)deviance, enzyme_const, n, enzyme_const, d, enzyme_const, x, enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 10000 : 300;
  d = large ? 50 : 10;
  parameters = d + 1;
  theta = random_array(parameters, -1, 1);
  x = random_array(n * d, -1, 1);
  report(primal, gradient);
}
