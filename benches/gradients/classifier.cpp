// Cross-entropy of a network with rectified layers, written with a class that returns std::vector.
// The gradient is with respect to the weights.

#include "parameters.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

using Vector = std::vector<double>;

struct Layer {
  int inputs, outputs;
  const double *weights, *bias;

  Vector operator()(const Vector &x, bool rectify) const {
    Vector y(outputs);
    for (int o = 0; o < outputs; o++) {
      double sum = std::inner_product(x.begin(), x.end(), weights + o * inputs, bias[o]);
      y[o] = rectify ? std::max(sum, 0.0) : sum;
    }
    return y;
  }
};

double loss(int samples, int width, const double *p, const double *data) {
  const double *q = p + width * (width + 1), *r = q + width * (width + 1);
  Layer first{width, width, p, p + width * width}, second{width, width, q, q + width * width};
  Layer last{width, 10, r, r + 10 * width};
  double total = 0;
  for (int s = 0; s < samples; s++) {
    Vector x(data + s * width, data + (s + 1) * width);
    Vector score = last(second(first(x, true), true), false);
    double top = *std::max_element(score.begin(), score.end()), sum = 0;
    for (double one : score) sum += std::exp(one - top);
    total += top + std::log(sum) - score[s % 10];
  }
  return total / samples;
}

static int samples, width;
static double *data;

static void primal(void) { result = loss(samples, width, theta, data); }

static void gradient(void) {
  __enzyme_autodiff((void *)loss, enzyme_const, samples, enzyme_const, width,
                    enzyme_dup, theta, dtheta, enzyme_const, data);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  samples = large ? 256 : 32;
  width = large ? 96 : 20;
  parameters = (2 * width + 10) * (width + 1);
  theta = random_array(parameters, -0.2, 0.2);
  data = random_array(samples * width, -1, 1);
  report(primal, gradient);
}
