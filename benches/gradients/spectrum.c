// The weighted power of a signal, by a radix-2 Fourier transform in place.
// The gradient is with respect to the signal.

#include "parameters.h"

double power(int n, const double *signal, const double *cosine, const double *sine) {
  double *re = malloc(n * sizeof(double)), *im = calloc(n, sizeof(double)), total = 0;
  memcpy(re, signal, n * sizeof(double));
  for (int half = n / 2; half > 0; half /= 2)
    for (int start = 0; start < n; start += 2 * half)
      for (int k = 0; k < half; k++) {
        int a = start + k, b = a + half;
        double x = re[a] - re[b], y = im[a] - im[b];
        re[a] += re[b];
        im[a] += im[b];
        re[b] = x * cosine[half + k] - y * sine[half + k];
        im[b] = x * sine[half + k] + y * cosine[half + k];
      }
  for (int i = 0; i < n; i++) total += (re[i] * re[i] + im[i] * im[i]) / (1 + i);
  free(re);
  free(im);
  return total;
}

static double *cosine, *sine;

static void primal(void) { result = power(parameters, theta, cosine, sine); }

static void gradient(void) {
  __enzyme_autodiff((void *)power, enzyme_const, parameters, enzyme_dup, theta, dtheta,
                    enzyme_const, cosine, enzyme_const, sine);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  parameters = large ? 1 << 16 : 1 << 10;
  theta = random_array(parameters, -1, 1);
  cosine = random_array(parameters, 0, 0);
  sine = random_array(parameters, 0, 0);
  for (int half = 1; half < parameters; half *= 2)
    for (int k = 0; k < half; k++) cosine[half + k] = cos(M_PI * k / half), sine[half + k] = -sin(M_PI * k / half);
  report(primal, gradient);
}
