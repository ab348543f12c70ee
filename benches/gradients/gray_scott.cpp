// Gray-Scott patterns on a periodic grid, with a class for the grid.

#include "parameters.h"

#include <vector>

struct Grid {
  int n;
  std::vector<double> cells;
  explicit Grid(int n) : n(n), cells(n * n) {}
  double &operator()(int i, int j) { return cells[i * n + j]; }
  double laplacian(int i, int j) const {
    return cells[(i + 1) % n * n + j] + cells[(i + n - 1) % n * n + j] + cells[i * n + (j + 1) % n] +
           cells[i * n + (j + n - 1) % n] - 4 * cells[i * n + j];
  }
};

double pattern(int n, int steps, const double *__restrict p) {
  Grid u(n), v(n), next_u(n), next_v(n);
  for (int i = 0; i < n * n; i++) u.cells[i] = 1 - p[2 + i], v.cells[i] = p[2 + i];
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        double reaction = u(i, j) * v(i, j) * v(i, j);
        next_u(i, j) = u(i, j) + 0.16 * u.laplacian(i, j) - reaction + 0.1 * p[0] * (1 - u(i, j));
        next_v(i, j) = v(i, j) + 0.08 * v.laplacian(i, j) + reaction - 0.1 * (p[0] + p[1]) * v(i, j);
      }
    std::swap(u.cells, next_u.cells);
    std::swap(v.cells, next_v.cells);
  }
  double total = 0;
  for (double x : v.cells) total += x * x;
  return total;
}

static int n, steps;

static void primal(void) { result = pattern(n, steps, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)pattern, enzyme_const, n, enzyme_const, steps, enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 100 : 24;
  steps = large ? 60 : 20;
  parameters = 2 + n * n;
  theta = random_array(parameters, 0.2, 0.5);
  report(primal, gradient);
}
