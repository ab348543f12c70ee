// Fuzzy clustering on rows of std::vector, with a kernel given as a lambda.
// The gradient is with respect to the centres.

#include "parameters.h"

#include <cmath>
#include <vector>

using Rows = std::vector<std::vector<double>>;

template <class Kernel> static double free_energy(const Rows &points, const Rows &centres, Kernel kernel) {
  double total = 0;
  for (const auto &point : points) {
    double sum = 0;
    for (const auto &centre : centres) {
      double distance = 0;
      for (size_t j = 0; j < point.size(); j++) distance += (point[j] - centre[j]) * (point[j] - centre[j]);
      sum += kernel(distance);
    }
    total -= std::log(sum);
  }
  return total;
}

double objective(int k, int d, const Rows *points, const double *flat) {
  Rows centres(k);
  for (int c = 0; c < k; c++) centres[c].assign(flat + c * d, flat + (c + 1) * d);
  return free_energy(*points, centres, [](double distance) { return std::exp(-0.5 * distance); });
}

static int k, d;
static Rows points;

static void primal(void) { result = objective(k, d, &points, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)objective, enzyme_const, k, enzyme_const, d, enzyme_const, &points,
                    enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  k = large ? 32 : 8;
  d = large ? 16 : 5;
  parameters = k * d;
  theta = random_array(parameters, -1, 1);
  points.assign(large ? 8000 : 400, std::vector<double>(d));
  for (auto &point : points)
    for (double &x : point) x = uniform(-1, 1);
  report(primal, gradient);
}
