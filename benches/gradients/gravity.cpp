// Gravitating bodies, stepped by the leapfrog rule, with a vector class and std::vector.
// The gradient is with respect to the initial positions and the masses.

#include "parameters.h"

#include <cmath>
#include <vector>

struct Vec {
  double x = 0, y = 0, z = 0;
  Vec operator-(const Vec &o) const { return {x - o.x, y - o.y, z - o.z}; }
  Vec operator*(double s) const { return {x * s, y * s, z * s}; }
  void operator+=(const Vec &o) { x += o.x, y += o.y, z += o.z; }
  double dot(const Vec &o) const { return x * o.x + y * o.y + z * o.z; }
};

struct Body {
  Vec position, velocity;
  double mass;
};

static Vec pull(const std::vector<Body> &bodies, const Vec &at) {
  Vec sum;
  for (const Body &other : bodies) {
    Vec d = other.position - at;
    double r2 = d.dot(d) + 0.05;
    sum += d * (other.mass / (r2 * std::sqrt(r2)));
  }
  return sum;
}

double spread(int n, int steps, const double *start) {
  std::vector<Body> bodies(n);
  for (int i = 0; i < n; i++) {
    bodies[i].position = {start[4 * i], start[4 * i + 1], start[4 * i + 2]};
    bodies[i].mass = (2 + start[4 * i + 3]) / n;
  }
  for (int s = 0; s < steps; s++) {
    for (Body &body : bodies) body.velocity += pull(bodies, body.position) * 0.01;
    for (Body &body : bodies) body.position += body.velocity * 0.01;
  }
  double total = 0;
  for (const Body &body : bodies) total += body.position.dot(body.position);
  return total;
}

static int n, steps;

static void primal(void) { result = spread(n, steps, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)spread, enzyme_const, n, enzyme_const, steps,
                    enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 200 : 24;
  steps = large ? 20 : 10;
  parameters = 4 * n;
  theta = random_array(parameters, -1, 1);
  report(primal, gradient);
}
