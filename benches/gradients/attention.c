// One head of self-attention, made of a matrix product that is not inlined.
// The gradient is with respect to the three projections.

#include "parameters.h"

__attribute__((noinline)) static void multiply(int rows, int inner, int columns, const double *a,
                                               const double *b, double *c) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) {
      double sum = 0;
      for (int k = 0; k < inner; k++) sum += a[i * inner + k] * b[k * columns + j];
      c[i * columns + j] = sum;
    }
}

double attend(int n, int d, const double *weights, const double *x) {
  double *q = malloc(n * d * sizeof(double)), *k = malloc(n * d * sizeof(double));
  double *v = malloc(n * d * sizeof(double)), *out = malloc(n * d * sizeof(double));
  double *score = malloc(n * n * sizeof(double)), total = 0;
  multiply(n, d, d, x, weights, q);
  multiply(n, d, d, x, weights + d * d, k);
  multiply(n, d, d, x, weights + 2 * d * d, v);
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int j = 0; j < n; j++) {
      double dot = 0;
      for (int c = 0; c < d; c++) dot += q[i * d + c] * k[j * d + c];
      sum += score[i * n + j] = exp(dot / sqrt(d));
    }
    for (int j = 0; j < n; j++) score[i * n + j] /= sum;
  }
  multiply(n, n, d, score, v, out);
  for (int i = 0; i < n * d; i++) total += (out[i] - x[i]) * (out[i] - x[i]);
  free(q);
  free(k);
  free(v);
  free(out);
  free(score);
  return total;
}

static int n, d;
static double *x;

static void primal(void) { result = attend(n, d, theta, x); }

static void gradient(void) {
  __enzyme_autodiff((void *)attend, enzyme_const, n, enzyme_const, d, enzyme_dup, theta, dtheta,
                    enzyme_const, x);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 160 : 24;
  d = large ? 48 : 12;
  parameters = 3 * d * d;
  theta = random_array(parameters, -0.3, 0.3);
  x = random_array(n * d, -1, 1);
  report(primal, gradient);
}
