// Each kind of loop gets the right remark and the right gradient, on the host and with the narrowest vectors.

// RUN: qopt build %s --remarks -o %t 2>&1 | FileCheck %s
// RUN: %t
// RUN: if [ $(uname -m) = x86_64 ]; then qopt build %s -march=x86-64 -o %t && %t; fi
// RUN: if [ $(uname -m) = x86_64 ]; then qopt build %s -march=x86-64-v4 --emit=asm -o - | grep -q zmm; fi

#include "Inputs/differences.h"

double masked(int n, const double *x) {
  double sum = 0;
  // CHECK-DAG: vectorize.c:[[@LINE+1]]:{{.*}} loop vectorised with
  for (int i = 0; i < n; i++)
    if (x[i] > 0.1) sum += log(x[i]) * tanh(x[n - i]) + __builtin_powi(x[i], 3);
  return sum;
}

double stencil(int n, const double *x) {
  double sum = 0;
  // CHECK-DAG: vectorize.c:[[@LINE+1]]:{{.*}} loop vectorised with
  for (int i = 2; i < n; i++) sum += x[i - 2] * x[i + 1] * x[i - 1] + x[i] * x[i];
  return sum;
}

static int dimensions;

double distances(int n, const double *x) {
  double sum = 0;
  for (int i = 0; i < n; i++)
    // CHECK-DAG: vectorize.c:[[@LINE+1]]:{{.*}} if its inner loops are short
    for (int j = 0; j < n; j++)
      if (i != j) {
        double square = 1;
        for (int c = 0; c < dimensions; c++) square += pow(x[i * dimensions + c] - x[j * dimensions + c], 2);
        sum += 1 / square;
      }
  return sum;
}

double pairs(int n, const double *x) {
  double sum = 0;
  // CHECK-DAG: vectorize.c:[[@LINE+1]]:{{.*}} loop not vectorised: it would not be faster
  for (int i = 0; i < n; i++)
    // CHECK-DAG: vectorize.c:[[@LINE+1]]:{{.*}} loop vectorised with
    for (int j = i + 1; j < n; j++) sum += exp(x[3 * i] * x[3 * j] - x[3 * i + 1] * x[3 * j + 1]);
  return sum;
}

double records(int n, const double *x) {
  double sum = 0;
  // CHECK-DAG: vectorize.c:[[@LINE+1]]:{{.*}} loop vectorised with
  for (int i = 0; i < n; i++) {
    const double *p = x + 5 * (i * i % 7);
    sum += sin(p[0] * p[1]) * exp(p[2] - p[3] * p[4]);
  }
  return sum;
}

double paths(int n, const double *x) {
  double sum = 0;
  // CHECK-DAG: vectorize.c:[[@LINE+1]]:{{.*}} loop vectorised with
  for (int i = 0; i < n; i++) {
    double state = x[0];
    for (int t = 0; t < n; t++) state = tanh(state + x[i * n + t]);
    if (state > 0) sum += state;
  }
  return sum;
}

double rows(int n, const double *x) {
  double sum = 0;
  // CHECK-DAG: vectorize.c:[[@LINE+1]]:{{.*}} loop vectorised with 4 lanes that share inner loops along their rows
  for (int i = 0; i < n; i++) {
    double dot = x[i];
    for (int j = 0; j < n; j++) dot += x[(i + 2) * n + j] * x[j];
    sum += log(1 + exp(dot));
  }
  return sum;
}

double ragged(int n, const double *x) {
  double sum = 0;
  // CHECK-DAG: vectorize.c:[[@LINE+1]]:{{.*}} loop vectorised with
  for (int i = 0; i < n; i++) {
    double dot = 0;
    for (int j = i % 3; j < i % 7; j++) dot += x[i + j] * x[j];
    sum += sin(exp(dot)) * cos(log(2 + tanh(dot))) * atan(erf(dot));
  }
  return sum;
}

// Strided elements are packed deep inside a nest that is itself vectorised.
double packed(int n, const double *x) {
  double sum = 0, state[40];
  for (int path = 0; path < n; path++) {
    for (int a = 0; a < n; a++) state[a] = x[a];
    for (int t = 0; t < n % 5; t++)
      for (int a = 0; a < n; a++) {
        double shock = 0;
        for (int b = 0; b <= a; b++) shock += x[a * n + b] * x[(path + t) * n + b];
        state[a] *= exp(0.1 * shock);
      }
    for (int a = 0; a < n; a++) sum += state[a];
  }
  return sum;
}

double recurrence(int n, const double *x) {
  double state = 1;
  // CHECK-DAG: vectorize.c:[[@LINE+1]]:{{.*}} loop not vectorised: each iteration needs a value that the one before
  for (int i = 0; i < n; i++) state = sin(state * x[i]) + 1;
  return state;
}

double running_product(int n, const double *x) {
  double table[40] = {1};
  // CHECK-DAG: vectorize.c:[[@LINE+1]]:{{.*}} loop not vectorised: one iteration may write memory that another uses
  for (int i = 2; i < n; i++) table[i] = table[i - 2] * x[i] + 1;
  return table[n / 2] + table[n ? n - 1 : 0];
}

double weighted(int n, const double *x, double weight) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] > 0 ? x[i] * weight : x[i];
  return sum;
}

// The slope of `sqrt` at 0 is infinite, but reaches only an unused variable.
double scalar_chain(int n, const double *x) {
  double used = x[0], unused = x[1];
  for (int i = 0; i < n; i++) {
    double root = sqrt(unused * unused * unused);
    unused = root * used * x[2];
    used = n > 1000 ? unused : used * used * x[3] + x[4];
  }
  return used;
}

// With `x[1]` zero, a quotient that nothing uses is infinite.
double scalar_quotients(int n, const double *x) {
  double used = x[0];
  for (int i = 0; i < n; i++) {
    double unused = used / x[1];
    used = n > 1000 ? unused : 1 / (2 + used * used) + used / x[2 + i];
  }
  return used;
}

int main(void) {
  VERIFY(masked) VERIFY(stencil) VERIFY(pairs) VERIFY(records) VERIFY(paths) VERIFY(recurrence) VERIFY(running_product)
  VERIFY(rows) VERIFY(ragged) VERIFY(packed)
  for (dimensions = 0; dimensions < 10; dimensions += 1 + dimensions / 2) VERIFY(distances)
  // A zero adjoint stays zero beside an infinite coefficient.
  volatile double weight = INFINITY;
  reset();
  __enzyme_autodiff((void *)weighted, enzyme_const, sizes[7], enzyme_dup, x, dx, enzyme_const, weight);
  for (int i = 0; i < sizes[7]; i++) failures += dx[i] != (x[i] > 0 ? INFINITY : 1);
  reset();
  x[1] = 0;
  __enzyme_autodiff((void *)scalar_chain, enzyme_const, sizes[3], enzyme_dup, x, dx);
  compare("scalar_chain", scalar_chain, sizes[3]);
  for (int is_zero = 0; is_zero < 2; is_zero++) {
    reset();
    x[1] = !is_zero;
    __enzyme_autodiff((void *)scalar_quotients, enzyme_const, sizes[3], enzyme_dup, x, dx);
    compare("scalar_quotients", scalar_quotients, sizes[3]);
  }
  return failures != 0;
}
