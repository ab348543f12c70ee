// Error of a stack of dense layers, each applied to the whole batch, with all activations in one array.
// The gradient is with respect to the weights.

#include "parameters.h"

static void dense(int n, int d, const double *restrict w, const double *restrict x, double *restrict y) {
  for (int s = 0; s < n; s++)
    for (int o = 0; o < d; o++) {
      double sum = w[d * d + o];
      for (int i = 0; i < d; i++) sum += w[o * d + i] * x[s * d + i];
      y[s * d + o] = tanh(sum);
    }
}

double error(int n, int d, int depth, const double *restrict w, const double *restrict x) {
  double *a = malloc((depth + 1) * n * d * sizeof(double)), total = 0;
  memcpy(a, x, n * d * sizeof(double));
  for (int l = 0; l < depth; l++) dense(n, d, w + l * d * (d + 1), a + l * n * d, a + (l + 1) * n * d);
  for (int i = 0; i < n * d; i++) total += (a[depth * n * d + i] - x[i]) * (a[depth * n * d + i] - x[i]);
  free(a);
  return total;
}

static int n, d, depth;
static double *x;

static void primal(void) { result = error(n, d, depth, theta, x); }

static void gradient(void) {
  __enzyme_autodiff((void *)error, enzyme_const, n, enzyme_const, d, enzyme_const, depth,
                    enzyme_dup, theta, dtheta, enzyme_const, x);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 128 : 16;
  d = large ? 100 : 12;
  depth = 3;
  parameters = depth * d * (d + 1);
  theta = random_array(parameters, -0.2, 0.2);
  x = random_array(n * d, -1, 1);
  report(primal, gradient);
}
