// Logistic regression on rows of uneven length, in compressed sparse form.
// The gradient is with respect to the weights.

#include "parameters.h"

double deviance(int rows, const int *start, const int *column, const double *value, const double *weight) {
  double total = 0;
  for (int i = 0; i < rows; i++) {
    double margin = 0;
    for (int k = start[i]; k < start[i + 1]; k++) margin += value[k] * weight[column[k]];
    total += log1p(exp(i % 3 ? margin : -margin));
  }
  return total;
}

static int rows, *start, *column;
static double *value;

static void primal(void) { result = deviance(rows, start, column, value, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)deviance, enzyme_const, rows, enzyme_const, start,
                    enzyme_const, column, enzyme_const, value, enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  rows = large ? 50000 : 800;
  parameters = large ? 5000 : 200;
  start = calloc(rows + 1, sizeof(int));
  for (int i = 0; i < rows; i++) start[i + 1] = start[i] + (int)uniform(4, 24);
  column = malloc(start[rows] * sizeof(int));
  for (int k = 0; k < start[rows]; k++) column[k] = (int)uniform(0, parameters);
  value = random_array(start[rows], -1, 1);
  theta = random_array(parameters, -1, 1);
  report(primal, gradient);
}
