// Prediction error of a recurrent network with dense weights.
// The gradient is with respect to the weights.

#include "parameters.h"

static void add_product(int rows, int columns, const double *matrix, const double *x, double *y) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) y[i] += matrix[i * columns + j] * x[j];
}

double error(int n, int length, const double *weights, const double *input) {
  double h[n], sum[n], total = 0;
  for (int i = 0; i < n; i++) h[i] = 0;
  for (int t = 0; t + 1 < length; t++) {
    for (int i = 0; i < n; i++) sum[i] = weights[2 * n * n + i];
    add_product(n, n, weights, h, sum);
    add_product(n, n, weights + n * n, input + t * n, sum);
    for (int i = 0; i < n; i++) {
      h[i] = tanh(sum[i]);
      total += pow(h[i] - input[(t + 1) * n + i], 2);
    }
  }
  return total;
}

static int n, length;
static double *input;

static void primal(void) { result = error(n, length, theta, input); }

static void gradient(void) {
  __enzyme_autodiff((void *)error, enzyme_const, n, enzyme_const, length,
                    enzyme_dup, theta, dtheta, enzyme_const, input);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 64 : 12;
  length = large ? 500 : 100;
  parameters = n * (2 * n + 1);
  theta = random_array(parameters, -0.1, 0.1);
  input = random_array(n * length, -1, 1);
  report(primal, gradient);
}
