// A union of a pointer with an array of floats that is indexed at run time.
// RUN: qopt build %s -o %t && %t | FileCheck %s
// CHECK-COUNT-3: agrees
// CHECK-NEXT: 4 8 12, 2 10

#include "Inputs/check.h"
#include <stdlib.h>

// A small buffer in place, or else a pointer to a large one.
#define SMALL(T, name)                                                                       \
  typedef struct { int n; union { T *heap; T local[4]; }; } name##_t;                        \
  static __attribute__((noinline)) name##_t name##_of(double *x, int n) {                    \
    name##_t v = {n};                                                                        \
    T *items = n > 4 ? (v.heap = malloc(n * sizeof(T))) : v.local;                           \
    for (int i = 0; i < n; i++) items[i] = x[i] * x[n - 1 - i];                              \
    return v;                                                                                \
  }                                                                                          \
  double name(double *x, int n) {                                                            \
    name##_t *all = malloc(n * sizeof(name##_t)), kept = name##_of(x, 2);                    \
    double total = 0;                                                                        \
    for (int i = 0; i < n; i++) all[i] = name##_of(x, 1 + i * 5 % n);                        \
    for (int i = 0; i < n; i++) {                                                            \
      name##_t next = all[i * 3 % n];                                                        \
      all[i * 3 % n] = kept, kept = next;                                                    \
      for (int k = 0; k < kept.n; k++) total += sin((kept.n > 4 ? kept.heap[k] : kept.local[k]) + i); \
    }                                                                                        \
    for (int i = 0; i < n; i++) if (all[i].n > 4) free(all[i].heap);                         \
    if (kept.n > 4) free(kept.heap);                                                         \
    free(all);                                                                               \
    return total;                                                                            \
  }
SMALL(float, small_floats)
SMALL(double, small_doubles)

float swapped(small_floats_t *two) {
  small_floats_t first = two[0];
  __asm__ volatile("" : : "r"(&first) : "memory");
  two[0] = two[1], two[1] = first;
  float total = 0;
  for (int j = 0; j < 2; j++) {
    float *items = two[j].n > 4 ? two[j].heap : two[j].local;
    for (int k = 0; k < two[j].n; k++) total += (j + 1) * items[k] * items[k];
  }
  return total;
}

// This one is passed in registers, as a `char` and a `double`.
typedef struct { char is_narrow; union { double wide; float narrow; }; } Number;

static __attribute__((noinline)) Number scaled(Number number, double factor) {
  if (number.is_narrow) number.narrow *= factor;
  return number;
}

double in_registers(double *x, int n) {
  double total = 0;
  for (int i = 1; i < n; i++) {
    Number number = scaled(i % 2 ? (Number){1, .narrow = x[i]} : (Number){0, .wide = x[i]}, x[0]);
    total += sin(number.is_narrow ? number.narrow : number.wide);
  }
  return total;
}

int main(void) {
  AGREE_AS_FLOAT(in_registers);
  AGREE_AS_FLOAT(small_floats);
  AGREE(small_doubles);
  float large[5] = {1, 2, 3, 4, 5}, gradient[5] = {0};
  small_floats_t two[] = {{3, .local = {1, 2, 3}}, {5, .heap = large}}, shadow[] = {{3}, {5, .heap = gradient}};
  __enzyme_autodiff((void *)swapped, enzyme_dup, two, shadow);
  printf("%g %g %g, %g %g\n", shadow[0].local[0], shadow[0].local[1], shadow[0].local[2], gradient[0], gradient[4]);
}
