// The norm of the solution of a dense linear system, by LU factorisation in place and two substitutions.
// The gradient is with respect to the matrix and the right-hand side.

#include "parameters.h"

double solution_norm(int n, const double *restrict matrix, const double *restrict rhs) {
  double *a = malloc(n * n * sizeof(double)), *x = malloc(n * sizeof(double));
  memcpy(a, matrix, n * n * sizeof(double));
  for (int k = 0; k < n; k++)
    for (int i = k + 1; i < n; i++) {
      a[i * n + k] /= a[k * n + k];
      for (int j = k + 1; j < n; j++) a[i * n + j] -= a[i * n + k] * a[k * n + j];
    }
  for (int i = 0; i < n; i++) {
    x[i] = rhs[i];
    for (int j = 0; j < i; j++) x[i] -= a[i * n + j] * x[j];
  }
  double norm = 0;
  for (int i = n - 1; i >= 0; i--) {
    for (int j = i + 1; j < n; j++) x[i] -= a[i * n + j] * x[j];
    x[i] /= a[i * n + i];
    norm += x[i] * x[i];
  }
  free(a);
  free(x);
  return norm;
}

static int n;

static void primal(void) { result = solution_norm(n, theta, theta + n * n); }

static void gradient(void) {
  __enzyme_autodiff((void *)solution_norm, enzyme_const, n, enzyme_dup, theta, dtheta,
                    enzyme_dup, theta + n * n, dtheta + n * n);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 200 : 32;
  parameters = n * n + n;
  theta = random_array(parameters, -1, 1);
  for (int i = 0; i < n; i++) theta[i * n + i] += n / 4;
  report(primal, gradient);
}
