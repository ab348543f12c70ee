// Floats in memory whose type only the running program knows, and floats that move in pieces.

// RUN: qopt build -Og %s -o %t && %t | FileCheck %s
// CHECK-COUNT-13: agrees

#include "Inputs/check.h"
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct {
  int kind;
  union { double real; float pair[2]; double *pointer; long count; };
} Variant;

static Variant variant(double *x, int i) {
  Variant v = {i % 4};
  if (v.kind == 0) v.real = x[i];
  else if (v.kind == 1) v.pair[0] = x[i], v.pair[1] = i == 1 ? 0 : x[0];
  else if (v.kind == 2) v.pointer = x + i;
  else v.count = i;
  return v;
}

static double value(Variant v) {
  return v.kind == 0 ? v.real * v.real : v.kind == 1 ? v.pair[0] * (1 + v.pair[1]) : v.kind == 2 ? sin(*v.pointer) : v.count;
}

double unions(double *x, int n) {
  Variant *a = malloc(n * sizeof *a), b[N];
  for (int i = 0; i < n; i++) a[i] = variant(x, i);
  memcpy(b, a, n * sizeof *a);
  a[3] = a[1], a[2] = b[n - 4];
  double sum = 0;
  for (int i = 0; i < n; i++) sum += 0.2 * value(a[i]) * value(b[n - 1 - i]);
  free(a);
  return sum;
}

static double weigh(const double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum = 0.7 * sum + sin(x[i]);
  return sum;
}

static void swap_bytes(void *a, void *b, size_t size) {
  for (char *p = a, *q = b, held; size--; p++, q++) held = *p, *p = *q, *q = held;
}

double doubles_by_bytes(double *x, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j + 1 < n - i; j++)
      if (x[j] > x[j + 1]) swap_bytes(x + j, x + j + 1, sizeof *x);
  return weigh(x, n);
}

typedef struct { double key; double *link; float mass; int id; } Item;

double structs_by_bytes(double *x, int n) {
  Item items[N];
  for (int i = 0; i < n; i++) items[i] = (Item){x[i], x + (i + 1) % n, x[0] * x[i], i};
  swap_bytes(items, items + n / 2, 2 * sizeof *items);
  double sum = 0;
  for (int i = 0; i < n; i++) sum += 0.1 * i * items[i].key * *items[i].link * (items[i].mass + items[i].id);
  return sum;
}

static int by_key(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

double sorted(double *x, int n) {
  Item items[N];
  for (int i = 0; i < n; i++) items[i] = (Item){x[i] * x[i], x + i, 2, i};
  qsort(items, n, sizeof *items, by_key);
  double key = x[2] * x[2];
  return items[1].key * *items[5].link + ((Item *)bsearch(&key, items, n, sizeof *items, by_key))->key;
}

double sign_bytes(double *x, int n) {
  for (int i = 0; i < n; i += 3) ((unsigned char *)(x + i))[7] ^= 0x80;
  return weigh(x, n);
}

double boxed_pointers(double *x, int n) {
  const uint64_t tag = 0x7ffcull << 48;
  uint64_t stack[N];
  double product = x[0] * x[1], result = 1, number;
  for (int i = 0; i < n; i++)
    if (i % 3) memcpy(stack + i, x + i, 8);
    else stack[i] = tag | (uint64_t)&product;
  for (int i = 0; i < n; i++) {
    memcpy(&number, stack + i, 8);
    result += result * ((stack[i] & tag) == tag ? *(double *)(stack[i] & ~tag) : number);
  }
  return result;
}

static double horner(int count, ...) {
  va_list list;
  double sum = 0;
  for (va_start(list, count); count--;) sum = sum * va_arg(list, int) + va_arg(list, double);
  va_end(list);
  return sum;
}

double variadic(double *x, int n) { return horner(2, 1, x[0], n, x[1] * x[2]) * horner(1, 0, x[3]); }

double long_doubles(double *x, int n) {
  struct { long double value; int id; } a[N], b[N];
  for (int i = 0; i < n; i++) a[i].value = x[i] * 2.0L, a[i].id = i;
  memcpy(b, a, n * sizeof *a);
  return a[n - 1].value * b[n - 2].value * b[n - 1].value;
}

double parsed(double *x, int n) {
  double first = x[1];
  sscanf("2.5", "%lf", x + 1);
  return first * weigh(x, n);
}

// LLVM stores the integer, and never makes it a float.
static float fast_exp(float v) {
  union { int32_t bits; float real; } u = {v < -80 ? 0 : (int32_t)(12102203 * v + 1064866805)};
  return u.real;
}

double converted(double *x, int n) {
  float y[N];
  for (int i = 0; i < n; i++) y[i] = fast_exp(x[i]);
  return y[n - 1] + y[n - 3];
}

double register_file(double *x, int n) {
  uint64_t registers[N], word;
  for (int i = 0; i < n; i++) memcpy(&word, x + i, 8), registers[i] = word + (1ull << 52);
  word = registers[n - 2] ^ 1ull << 63;
  memcpy(x, &word, 8);
  return x[0] * x[1];
}

double packed(double *x, int n) {
  struct __attribute__((packed)) { char tag; double value; } a[N], b[N];
  for (int i = 0; i < n; i++) a[i].value = x[i];
  memcpy(b, a, n * sizeof *a);
  double sum = 0;
  for (int i = 0; i < n; i++) sum += a[i].value * sin(b[i].value);
  return sum;
}

double rounded_behind_barrier(double *x, int n) {
  double shifted = 5 * x[0] + 0x1.8p52;
  __asm__("" : "+x"(shifted));
  return x[1] * (5 * x[0] - (shifted - 0x1.8p52));
}

int main(void) {
  AGREE(packed);
  AGREE(rounded_behind_barrier);
  AGREE_AS_FLOAT(unions);
  AGREE(doubles_by_bytes);
  AGREE_AS_FLOAT(structs_by_bytes);
  AGREE(sorted);
  AGREE(sign_bytes);
  AGREE(boxed_pointers);
  AGREE(variadic);
  AGREE(long_doubles);
  AGREE(parsed);
  AGREE_WITHIN(converted, 1e-2, 5e-3);
  AGREE(register_file);
}
