// Jacobi's iteration for Poisson's equation on a square, with two std::vectors that are swapped.
// The gradient is with respect to the source term.

#include "parameters.h"

#include <vector>

double misfit(int n, int sweeps, const double *source) {
  std::vector<double> u(n * n), next(n * n);
  for (int sweep = 0; sweep < sweeps; sweep++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) {
        int at = i * n + j;
        next[at] = 0.25 * (u[at - 1] + u[at + 1] + u[at - n] + u[at + n] + source[at] - 0.001 * u[at] * u[at]);
      }
    u.swap(next);
  }
  double total = 0;
  for (double value : u) total += (value - 1) * (value - 1);
  return total;
}

static int n, sweeps;

static void primal(void) { result = misfit(n, sweeps, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)misfit, enzyme_const, n, enzyme_const, sweeps, enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 128 : 32;
  sweeps = large ? 200 : 30;
  parameters = n * n;
  theta = random_array(parameters, 0, 0.1);
  report(primal, gradient);
}
