// The same as path.c, with an algorithm of the standard library.

#include "../gradients/harness.h"

#include <cmath>
#include <functional>
#include <numeric>

void length(int n, const double *x, double *out) {
  auto piece = [](double to, double from) { return std::sqrt(1 + (to - from) * (to - from)) * std::exp(-to); };
  *out = std::inner_product(x + 1, x + n, x, 0.0, std::plus<>(), piece);
}

#include "path_driver.h"
