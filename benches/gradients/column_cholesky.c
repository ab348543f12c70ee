// Log-determinant by a column Cholesky factorisation in place.

#include "parameters.h"

double log_determinant(int n, const double *restrict input) {
  double *a = malloc(n * n * sizeof(double)), total = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i * n + j] = input[i * n + j] + (i == j ? n : 0);
  for (int j = 0; j < n; j++) {
    for (int k = 0; k < j; k++) a[j * n + j] -= a[j * n + k] * a[j * n + k];
    a[j * n + j] = sqrt(a[j * n + j]);
    for (int i = j + 1; i < n; i++) {
      for (int k = 0; k < j; k++) a[i * n + j] -= a[i * n + k] * a[j * n + k];
      a[i * n + j] /= a[j * n + j];
    }
    total += 2 * log(a[j * n + j]);
  }
  free(a);
  return total;
}

static int n;

static void primal(void) { result = log_determinant(n, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)log_determinant, enzyme_const, n, enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 256 : 32;
  parameters = n * n;
  theta = random_array(parameters, -1, 1);
  report(primal, gradient);
}
