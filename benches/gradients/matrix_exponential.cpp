// A matrix exponential by its series, with a small matrix class.

#include "parameters.h"

#include <vector>

struct Matrix {
  size_t n;
  std::vector<double> a;
  explicit Matrix(size_t n) : n(n), a(n * n) {}
  double &operator()(size_t i, size_t j) { return a[i * n + j]; }
  double operator()(size_t i, size_t j) const { return a[i * n + j]; }
};

static Matrix operator*(const Matrix &x, const Matrix &y) {
  Matrix z(x.n);
  for (size_t i = 0; i < x.n; i++)
    for (size_t j = 0; j < x.n; j++)
      for (size_t k = 0; k < x.n; k++) z(i, j) += x(i, k) * y(k, j);
  return z;
}

double exponential(int n, const double *__restrict p) {
  Matrix m(n), term(n), sum(n);
  for (int i = 0; i < n * n; i++) m.a[i] = p[i] / n;
  for (int i = 0; i < n; i++) term(i, i) = sum(i, i) = 1;
  for (int k = 1; k < 8; k++) {
    term = term * m;
    for (size_t i = 0; i < term.a.size(); i++) sum.a[i] += term.a[i] /= k;
  }
  double total = 0;
  for (double x : sum.a) total += x * x;
  return total;
}

static int n;

static void primal(void) { result = exponential(n, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)exponential, enzyme_const, n, enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 80 : 12;
  parameters = n * n;
  theta = random_array(parameters, -1, 1);
  report(primal, gradient);
}
