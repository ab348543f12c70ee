// A convolution, a rectifier, max pooling and a dense layer.

#include "parameters.h"

enum { MAX = 32, F = 6 };

double cnn(int images, int n, const double *restrict data, const double *restrict p) {
  double feature[F][MAX][MAX];
  const double *dense = p + F * 10;
  int m = n - 2, h = m / 2;
  double total = 0;
  for (int s = 0; s < images; s++) {
    const double *image = data + s * n * n;
    for (int f = 0; f < F; f++)
      for (int i = 0; i < m; i++)
        for (int j = 0; j < m; j++) {
          double v = p[f * 10 + 9];
          for (int a = 0; a < 3; a++)
            for (int b = 0; b < 3; b++) v += p[f * 10 + a * 3 + b] * image[(i + a) * n + j + b];
          feature[f][i][j] = fmax(v, 0);
        }
    double score = 0;
    for (int f = 0; f < F; f++)
      for (int i = 0; i < h; i++)
        for (int j = 0; j < h; j++)
          score += dense[(f * h + i) * h + j] *
                   fmax(fmax(feature[f][2 * i][2 * j], feature[f][2 * i][2 * j + 1]),
                        fmax(feature[f][2 * i + 1][2 * j], feature[f][2 * i + 1][2 * j + 1]));
    total += log(1 + exp(s % 2 ? score : -score));
  }
  return total;
}

static int images, n;
static double *data;

static void primal(void) { result = cnn(images, n, data, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)cnn, enzyme_const, images, enzyme_const, n, enzyme_const, data, enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  images = large ? 64 : 4;
  n = large ? 28 : 12;
  parameters = 60 + 6 * 13 * 13;
  theta = random_array(parameters, -0.3, 0.3);
  data = random_array(images * n * n, -1, 1);
  report(primal, gradient);
}
