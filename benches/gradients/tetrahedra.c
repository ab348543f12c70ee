// St Venant-Kirchhoff energy of a mesh of tetrahedra, with small matrices in local arrays.
// The gradient is with respect to the vertex positions.

#include "parameters.h"

typedef struct {
  int vertex[4];
  double inverse[3][3], volume;
} Element;

static double density(double f[3][3]) {
  double trace = 0, norm = 0;
  for (int i = 0; i < 3; i++)
    for (int j = 0; j < 3; j++) {
      double strain = i == j ? -0.5 : 0;
      for (int k = 0; k < 3; k++) strain += 0.5 * f[k][i] * f[k][j];
      norm += strain * strain;
      if (i == j) trace += strain;
    }
  return norm + 2 * trace * trace;
}

double energy(int count, const Element *elements, const double *x) {
  double total = 0;
  for (int e = 0; e < count; e++) {
    const Element *t = elements + e;
    double edge[3][3], f[3][3] = {{0}};
    for (int i = 0; i < 3; i++)
      for (int j = 0; j < 3; j++) edge[i][j] = x[3 * t->vertex[j + 1] + i] - x[3 * t->vertex[0] + i];
    for (int i = 0; i < 3; i++)
      for (int j = 0; j < 3; j++)
        for (int k = 0; k < 3; k++) f[i][j] += edge[i][k] * t->inverse[k][j];
    total += t->volume * density(f);
  }
  return total;
}

static int count;
static Element *elements;

static void primal(void) { result = energy(count, elements, theta); }

static void gradient(void) {
  __enzyme_autodiff((void *)energy, enzyme_const, count, enzyme_const, elements,
                    enzyme_dup, theta, dtheta);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  count = large ? 100000 : 1000;
  parameters = 3 * (count / 5 + 64);
  theta = random_array(parameters, -1, 1);
  elements = malloc(count * sizeof(Element));
  for (int e = 0; e < count; e++) {
    for (int c = 0; c < 4; c++) elements[e].vertex[c] = e / 5 + 16 * c + (int)uniform(0, 16);
    for (int c = 0; c < 9; c++) elements[e].inverse[c / 3][c % 3] = uniform(-1, 1);
    elements[e].volume = uniform(0.5, 1);
  }
  report(primal, gradient);
}
