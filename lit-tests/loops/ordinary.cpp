// Sizes behind a pointer, `std::vector` as scratch and buffers that swap places all leave a loop easy to analyse.
// RUN: qopt build %s --remarks -o %t 2>&1 | FileCheck %s
// RUN: %t

#include "Inputs/differences.h"

#include <algorithm>
#include <vector>

struct Shape {
  int rows, columns;
  const int *order;
};

// The shape may be null where no iteration reads it.
[[gnu::noinline]] static const Shape *shape_of(int n) {
  static int order[40];
  static Shape shape;
  for (int i = 0; i < n; i++) order[i] = (5 * i + 1) % n;
  shape = {n, n / 2, order};
  return n < 3 ? nullptr : &shape;
}

double behind_pointer(int n, const double *x) {
  const Shape *shape = shape_of(n);
  double sum = 0;
  // CHECK-DAG: ordinary.cpp:[[@LINE+1]]:{{.*}} loop shared among threads
  for (int i = 0; i < n; i++)
    if (n >= 3)
      for (int j = 0; j < shape->columns; j++) sum += sin(x[i * shape->rows + j] * x[j]) * shape->order[j];
  return sum;
}

// The loop changes the size that it reads.
double changing_size(int n, const double *x) {
  Shape *shape = const_cast<Shape *>(shape_of(n + 3));
  double sum = 0;
  for (int i = 0; i < n; i++)
    if (n >= 3) {
      for (int j = 0; j < shape->columns; j++) sum += sin(x[i + j] * x[j]);
      if (x[i] > 0.05) shape->columns++;
    }
  return sum;
}

double vector_outside(int n, const double *x) {
  std::vector<double> row(n / 2);
  double sum = 0;
  // CHECK-DAG: ordinary.cpp:[[@LINE+1]]:{{.*}} each iteration gets its own copy
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n / 2; j++) row[j] = sin(x[i] + x[j]);
    for (int j = 0; j < n / 2; j++) sum += row[j] * row[n / 2 - 1 - j];
  }
  return sum;
}

double vector_inside(int n, const double *x) {
  double sum = 0;
  for (int i = 0; i < n; i++) {
    std::vector<double> row(x, x + i % 5), copy = row;
    copy.push_back(x[i]);
    for (double value : copy) sum += sin(value * row.size()) + row.empty();
  }
  return sum;
}

static inline double relax(int n, const double *x, bool is_shared) {
  double *first = (double *)calloc(n + 2, sizeof(double)), *second = (double *)calloc(n + 2, sizeof(double));
  double *u = first, *v = is_shared ? first : second, sum = 0;
  for (int i = 0; i < n + 2; i++) first[i] = x[i];
  for (int step = 0; step < n / 2; step++) {
    // CHECK-DAG: ordinary.cpp:[[@LINE+1]]:{{.*}} reads this from a copy of the array
    for (int i = 1; i <= n; i++) v[i] = 0.4 * (x[i] * u[i - 1] * u[i] + x[i + 1] * u[i + 1] + 1);
    double *spare = u;
    u = v, v = spare;
  }
  for (int i = 0; i < n; i++) sum += u[i] * u[i];
  free(first), free(second);
  return sum;
}
double swapped(int n, const double *x) { return relax(n, x, false); }
double maybe_one_buffer(int n, const double *x) { return relax(n, x, n % 3 == 1); }

double greatest_element(int n, const double *x) {
  double sum = 0;
  // CHECK-DAG: ordinary.cpp:[[@LINE+1]]:{{.*}} loop shared among threads
  for (int i = 0; i < n; i++) {
    std::vector<double> z(n);
    for (int j = 0; j < n; j++) z[j] = x[n * i + j] * x[j];
    sum += sin(*std::max_element(z.begin(), z.end())) * z[0];
  }
  return sum;
}

double swapped_halves(int n, const double *x) {
  double *both = (double *)calloc(2 * n + 2, sizeof(double)), *u = both, *v = both + n + 1;
  for (int step = 0; step < n; step++) {
    for (int i = 0; i < n; i++) v[i] = sin(u[i] * u[i + 1] + x[i]);
    std::swap(u, v);
  }
  double first = u[0] + 2 * v[0];
  free(u < v ? u : v);
  return first;
}

int main() {
  VERIFY(behind_pointer) VERIFY(changing_size) VERIFY(vector_outside) VERIFY(vector_inside)
  VERIFY(swapped) VERIFY(maybe_one_buffer) VERIFY(greatest_element) VERIFY(swapped_halves)
  return failures != 0;
}
