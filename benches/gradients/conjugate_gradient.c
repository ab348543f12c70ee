// Compliance of a rod, solved by conjugate gradients until the residual is small.
// The gradient is with respect to the stiffness of each link.

#include "parameters.h"

static double dot(int n, const double *a, const double *b) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

double compliance(int n, const double *stiffness, const double *load) {
  double *x = calloc(n, sizeof(double)), *r = calloc(n, sizeof(double));
  double *p = calloc(n, sizeof(double)), *q = calloc(n, sizeof(double));
  for (int i = 1; i < n - 1; i++) r[i] = p[i] = load[i];
  double norm = dot(n, r, r);
  for (int iteration = 0; iteration < 1000; iteration++) {
    for (int i = 1; i < n - 1; i++)
      q[i] = 0.1 * p[i] + stiffness[i] * (p[i] - p[i - 1]) + stiffness[i + 1] * (p[i] - p[i + 1]);
    double alpha = norm / dot(n, p, q);
    for (int i = 0; i < n; i++) x[i] += alpha * p[i], r[i] -= alpha * q[i];
    double next = dot(n, r, r);
    if (next < 1e-14) break;
    for (int i = 0; i < n; i++) p[i] = r[i] + next / norm * p[i];
    norm = next;
  }
  double total = dot(n, x, load);
  free(x);
  free(r);
  free(p);
  free(q);
  return total;
}

static double *load;

static void primal(void) { result = compliance(parameters, theta, load); }

static void gradient(void) {
  __enzyme_autodiff((void *)compliance, enzyme_const, parameters, enzyme_dup, theta, dtheta,
                    enzyme_const, load);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  parameters = large ? 10000 : 200;
  theta = random_array(parameters, 0.5, 1.5);
  load = random_array(parameters, -1, 1);
  report(primal, gradient);
}
