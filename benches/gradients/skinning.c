// Distance of a skinned mesh from a cloud of points, for a chain of joints that each rotate about an axis.
// The gradient is with respect to the angles.

#include "parameters.h"

static void compose(const double a[12], const double b[12], double out[12]) {
  for (int i = 0; i < 3; i++)
    for (int j = 0; j < 4; j++) {
      out[4 * i + j] = j == 3 ? a[4 * i + 3] : 0;
      for (int k = 0; k < 3; k++) out[4 * i + j] += a[4 * i + k] * b[4 * k + j];
    }
}

double distance(int bones, int n, const double *angle, const double *weight, const double *rest) {
  double *frame = malloc(12 * bones * sizeof(double)), *moved = calloc(3 * n, sizeof(double)), total = 0;
  for (int b = 0; b < bones; b++) {
    double c = cos(angle[b]), s = sin(angle[b]);
    double about_z[12] = {c, -s, 0, 0.1, s, c, 0, 0, 0, 0, 1, 0};
    double about_x[12] = {1, 0, 0, 0, 0, c, -s, 0.1, 0, s, c, 0};
    if (b == 0) memcpy(frame, about_z, sizeof about_z);
    else compose(frame + 12 * (b - 1), b % 2 ? about_x : about_z, frame + 12 * b);
  }
  for (int b = 0; b < bones; b++)
    for (int v = 0; v < n; v++)
      for (int i = 0; i < 3; i++) {
        const double *row = frame + 12 * b + 4 * i, *p = rest + 3 * v;
        moved[3 * v + i] += weight[b * n + v] * (row[0] * p[0] + row[1] * p[1] + row[2] * p[2] + row[3]);
      }
  for (int i = 0; i < 3 * n; i++) total += (moved[i] - rest[i]) * (moved[i] - rest[i]);
  free(frame);
  free(moved);
  return total;
}

static int n;
static double *weight, *rest;

static void primal(void) { result = distance(parameters, n, theta, weight, rest); }

static void gradient(void) {
  __enzyme_autodiff((void *)distance, enzyme_const, parameters, enzyme_const, n,
                    enzyme_dup, theta, dtheta, enzyme_const, weight, enzyme_const, rest);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  n = large ? 10000 : 300;
  parameters = 22;
  theta = random_array(parameters, -0.5, 0.5);
  weight = random_array(parameters * n, 0, 0.1);
  rest = random_array(3 * n, -1, 1);
  report(primal, gradient);
}
