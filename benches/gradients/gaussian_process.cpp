// The negative log likelihood of a Gaussian process, with matrices as vectors of vectors.
// The gradient is with respect to the kernel's length scales.

#include "parameters.h"

#include <cmath>
#include <vector>

using Matrix = std::vector<std::vector<double>>;

static void factorise(Matrix &a) {
  for (size_t i = 0; i < a.size(); i++)
    for (size_t j = 0; j <= i; j++) {
      double rest = a[i][j];
      for (size_t k = 0; k < j; k++) rest -= a[i][k] * a[j][k];
      a[i][j] = i == j ? std::sqrt(rest) : rest / a[j][j];
    }
}

double surprise(int n, int d, const double *x, const double *y, const double *scales) {
  Matrix kernel(n, std::vector<double>(n));
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      double distance = 0;
      for (int k = 0; k < d; k++) distance += std::pow((x[i * d + k] - x[j * d + k]) / scales[k], 2);
      kernel[i][j] = std::exp(-0.5 * distance) + (i == j ? 0.1 : 0);
    }
  factorise(kernel);
  std::vector<double> z(n);
  double total = 0;
  for (int i = 0; i < n; i++) {
    double rest = y[i];
    for (int k = 0; k < i; k++) rest -= kernel[i][k] * z[k];
    z[i] = rest / kernel[i][i];
    total += 0.5 * z[i] * z[i] + std::log(kernel[i][i]);
  }
  return total;
}

static int n;
static double *x, *y;

static void primal(void) { result = surprise(n, parameters, x, y, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)surprise, enzyme_const, n, enzyme_const, (int)parameters, enzyme_const, x, enzyme_const, y,
                    enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  n = is_large(argc, argv) ? 250 : 40;
  parameters = 5;
  x = random_array(n * parameters, -1, 1);
  y = random_array(n, -1, 1);
  theta = random_array(parameters, 0.5, 2);
  report(primal, gradient);
}
