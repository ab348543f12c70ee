// A neural ordinary differential equation, stepped by the midpoint rule for a batch.

#include "parameters.h"

static void field(int d, int h, const double *p, const double *y, double *out) {
  double hidden[h];
  for (int j = 0; j < h; j++) {
    double s = 0;
    for (int i = 0; i < d; i++) s += p[j * d + i] * y[i];
    hidden[j] = tanh(s);
  }
  for (int i = 0; i < d; i++) {
    out[i] = 0;
    for (int j = 0; j < h; j++) out[i] += p[(d + i) * h + j] * hidden[j];
  }
}

double flow(int batch, int steps, int d, int h, const double *restrict start, const double *restrict p) {
  double total = 0;
  for (int s = 0; s < batch; s++) {
    double y[d], middle[d], k[d];
    for (int i = 0; i < d; i++) y[i] = start[s * d + i];
    for (int t = 0; t < steps; t++) {
      field(d, h, p, y, k);
      for (int i = 0; i < d; i++) middle[i] = y[i] + 0.5 / steps * k[i];
      field(d, h, p, middle, k);
      for (int i = 0; i < d; i++) y[i] += k[i] / steps;
    }
    for (int i = 0; i < d; i++) total += y[i] * y[i];
  }
  return total;
}

static int batch, steps, d, h;
static double *start;

static void primal(void) { result = flow(batch, steps, d, h, start, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)flow, enzyme_const, batch, enzyme_const, steps, enzyme_const, d, enzyme_const, h,
                    enzyme_const, start, enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  batch = large ? 100 : 10;
  steps = large ? 30 : 10;
  d = large ? 6 : 2;
  h = large ? 48 : 12;
  parameters = 2 * d * h;
  theta = random_array(parameters, -1, 1);
  start = random_array(batch * d, -1, 1);
  report(primal, gradient);
}
