// Squared error of a two-layer network, with weights in vectors of vectors.

#include "parameters.h"

#include <vector>

using Vector = std::vector<double>;
using Matrix = std::vector<Vector>;

static Matrix unpack(const double *&from, int rows, int columns) {
  Matrix m(rows, Vector(columns));
  for (auto &row : m)
    for (auto &w : row) w = *from++;
  return m;
}

static Vector layer(const Matrix &w, const Vector &x) {
  Vector y(w.size());
  for (size_t i = 0; i < w.size(); i++) {
    double s = w[i].back();
    for (size_t j = 0; j < x.size(); j++) s += w[i][j] * x[j];
    y[i] = 1 / (1 + exp(-s));
  }
  return y;
}

double perceptron(int samples, int in, int hidden, const double *__restrict data, const double *__restrict weights) {
  const double *from = weights;
  Matrix first = unpack(from, hidden, in + 1), second = unpack(from, 4, hidden + 1);
  double total = 0;
  for (int s = 0; s < samples; s++) {
    Vector y = layer(second, layer(first, Vector(data + s * in, data + (s + 1) * in)));
    for (int k = 0; k < 4; k++) total += (y[k] - (s % 4 == k)) * (y[k] - (s % 4 == k));
  }
  return total;
}

static int samples, inputs, hidden;
static double *data;

static void primal(void) { result = perceptron(samples, inputs, hidden, data, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)perceptron, enzyme_const, samples, enzyme_const, inputs, enzyme_const, hidden,
                    enzyme_const, data, enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  samples = large ? 500 : 40;
  inputs = large ? 64 : 10;
  hidden = large ? 96 : 16;
  parameters = hidden * (inputs + 1) + 4 * (hidden + 1);
  theta = random_array(parameters, -1, 1);
  data = random_array(samples * inputs, -1, 1);
  report(primal, gradient);
}
