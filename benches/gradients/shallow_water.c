// One-dimensional shallow water by finite volumes, with a struct of arrays and a flux that branches.
// The gradient is with respect to the initial depth.

#include "parameters.h"

typedef struct {
  int n;
  double *depth, *momentum, *mass_flux, *momentum_flux;
} Channel;

static void advance(Channel *c, double ratio) {
  for (int i = 0; i + 1 < c->n; i++) {
    double hl = c->depth[i], hr = c->depth[i + 1], ql = c->momentum[i], qr = c->momentum[i + 1];
    double left = fabs(ql / hl) + sqrt(9.81 * hl), right = fabs(qr / hr) + sqrt(9.81 * hr);
    double speed = left > right ? left : right;
    c->mass_flux[i] = 0.5 * (ql + qr - speed * (hr - hl));
    c->momentum_flux[i] =
        0.5 * (ql * ql / hl + qr * qr / hr + 4.905 * (hl * hl + hr * hr) - speed * (qr - ql));
  }
  for (int i = 1; i + 1 < c->n; i++) {
    c->depth[i] -= ratio * (c->mass_flux[i] - c->mass_flux[i - 1]);
    c->momentum[i] -= ratio * (c->momentum_flux[i] - c->momentum_flux[i - 1]);
  }
}

double surge(int n, int steps, const double *initial) {
  Channel c = {n, malloc(n * sizeof(double)), malloc(n * sizeof(double)), malloc(n * sizeof(double)),
               malloc(n * sizeof(double))};
  for (int i = 0; i < n; i++) c.depth[i] = initial[i], c.momentum[i] = 0.3;
  for (int s = 0; s < steps; s++) advance(&c, 0.1);
  double total = 0;
  for (int i = 0; i < n; i++) total += c.momentum[i] * c.momentum[i];
  free(c.depth);
  free(c.momentum);
  free(c.mass_flux);
  free(c.momentum_flux);
  return total;
}

static int steps;

static void primal(void) { result = surge(parameters, steps, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)surge, enzyme_const, parameters, enzyme_const, steps,
                    enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  parameters = large ? 2000 : 100;
  steps = large ? 250 : 50;
  theta = random_array(parameters, 1, 2);
  report(primal, gradient);
}
