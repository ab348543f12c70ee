// The log-determinant of a matrix, by elimination with partial pivoting on an array of row pointers.
// The gradient is with respect to the entries.

#include "parameters.h"

double log_determinant(int n, const double *entries) {
  double **a = malloc(n * sizeof(double *));
  for (int i = 0; i < n; i++) {
    a[i] = malloc(n * sizeof(double));
    for (int j = 0; j < n; j++) a[i][j] = entries[i * n + j];
  }
  double total = 0;
  for (int k = 0; k < n; k++) {
    int pivot = k;
    for (int i = k + 1; i < n; i++)
      if (fabs(a[i][k]) > fabs(a[pivot][k])) pivot = i;
    double *row = a[pivot];
    a[pivot] = a[k];
    a[k] = row;
    total += log(fabs(row[k]));
    for (int i = k + 1; i < n; i++) {
      double factor = a[i][k] / row[k];
      for (int j = k + 1; j < n; j++) a[i][j] -= factor * row[j];
    }
  }
  for (int i = 0; i < n; i++) free(a[i]);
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
  n = large ? 200 : 32;
  parameters = n * n;
  theta = random_array(parameters, -1, 1);
  report(primal, gradient);
}
