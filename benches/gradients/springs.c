// Energy of a cloth: springs along a list of edges between points in space, and gravity.

#include "parameters.h"

typedef struct { double x, y, z; } Point;
typedef struct { int from, to; double rest; } Edge;

double cloth(int n, int edges, const Edge *restrict edge, const double *restrict coordinates) {
  const Point *p = (const Point *)coordinates;
  double total = 0;
  for (int e = 0; e < edges; e++) {
    Point a = p[edge[e].from], b = p[edge[e].to];
    double dx = a.x - b.x, dy = a.y - b.y, dz = a.z - b.z;
    double stretch = sqrt(dx * dx + dy * dy + dz * dz) - edge[e].rest;
    total += 0.5 * stretch * stretch;
  }
  for (int i = 0; i < n; i++) total += 9.81 * p[i].z;
  return total;
}

static int n;
static Edge *edge;

static void primal(void) { result = cloth(n, 4 * n, edge, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)cloth, enzyme_const, n, enzyme_const, 4 * n, enzyme_const, edge, enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 40000 : 500;
  parameters = 3 * n;
  theta = random_array(parameters, -1, 1);
  edge = malloc(4 * n * sizeof(Edge));
  for (int e = 0; e < 4 * n; e++) edge[e] = (Edge){e / 4, (e / 4 + 1 + (int)uniform(0, 100)) % n, uniform(0.5, 1)};
  report(primal, gradient);
}
