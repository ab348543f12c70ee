// The many ways to write an affine loop in C all rise to affine form.
// RUN: bash %S/Inputs/round-trip.sh %s %t qopt-raise | FileCheck %S/Inputs/affine.check

#include "Inputs/kernels.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

// Counter types.
#define TRIANGLE(name, T)                                                                                             \
  KERNEL void kernel_triangle_##name(double *a, T n, T m) {                                                           \
    for (T i = 0; i < n; i++) {                                                                                       \
      for (T j = i + 1; j < n; j++) a[j] += a[i] / 8;                                                                 \
      for (T j = 0; j <= i; j++) a[i - j] *= 0.9;                                                                     \
      for (T j = i; j > 0; j--) a[j] -= a[j - 1] / 4;                                                                 \
      for (T j = i; j < m; j++) a[i * m + j] += 1;                                                                    \
    }                                                                                                                 \
  }
TRIANGLE(int, int) TRIANGLE(long, long) TRIANGLE(size, size_t) TRIANGLE(unsigned, unsigned) TRIANGLE(short, short)
TRIANGLE(byte, unsigned char)

#define TILED(name, T)                                                                                                \
  KERNEL void kernel_tiled_##name(double *a, const double *b, T n) {                                                  \
    for (T ii = 0; ii < n; ii += 4)                                                                                   \
      for (T jj = 0; jj < n; jj += 16)                                                                                \
        for (T i = ii; i < MIN(ii + 4, n); i++)                                                                       \
          for (T j = jj; j < jj + 16 && j < n; j++) a[i * n + j] += b[j * n + i];                                     \
  }
TILED(int, int) TILED(long, long) TILED(size, size_t)

#define STEPS(name, T)                                                                                                \
  KERNEL void kernel_steps_##name(double *a, T n) {                                                                   \
    for (T i = 0; i <= n; i++) a[i] += 1;                                                                             \
    for (T i = 1; i + 1 < n; i += 2) a[i] += a[i + 1] - a[i - 1];                                                     \
    for (T i = n; i-- > 0;) a[i] += a[i + 1] / 2;                                                                     \
    for (T i = n; i >= 3; i -= 3) a[i] += a[i - 3];                                                                   \
    for (T i = 0; i != 2 * n; i += 2) a[i] *= 2;                                                                      \
    for (T i = 0; i < n / 2; i++) a[n - 1 - i] += a[2 * i];                                                           \
    for (T i = 0; 2 * i < n; i++) a[i] -= 1;                                                                          \
    for (T i = 0; i < n; i += 4) a[i] -= 1;                                                                           \
  }
STEPS(int, int) STEPS(long, long)

KERNEL void kernel_steps_unsigned(double *a, unsigned n, size_t m) {
  for (unsigned i = 0; i <= n; i++) a[i] += 1;
  for (unsigned i = 1; i + 1 < n; i++) a[i] += a[i + 1] - a[i - 1];
  for (unsigned i = n; i-- > 0;) a[i] += a[i + 1] / 2;
  for (unsigned i = 0; i < n; i += 2) a[i] *= 2;
  for (size_t i = m; i-- > 0;) a[i] += a[i + 1] / 2;
  for (size_t i = m - 1; i != (size_t)-1; i--) a[i] += a[i + 1] / 2;
  for (size_t i = 0; i + 4 <= m; i += 4) a[i] += a[i + 3];
  for (size_t i = 2; i < m; i++) a[i] += a[i - 2];
  for (int i = 0; i < m; i++) a[i] -= i;
}

// Bounds.
KERNEL void kernel_band(int n, int w, double a[][n], const double *x, double *y) {
  for (int i = 0; i < n; i++)
    for (int j = MAX(0, i - w); j <= MIN(n - 1, i + w); j++) y[i] += a[i][j] * x[j];
}

KERNEL void kernel_wavefront(int n, int m, double a[][32]) {
  for (int d = 2; d <= n + m; d++)
    for (int i = MAX(1, d - m); i <= MIN(n, d - 1); i++) a[i][d - i] = (a[i - 1][d - i] + a[i][d - i - 1]) / 2;
}

KERNEL void kernel_down_from_least(double *a, int n, int m) {
  for (int i = 0; i < n; i++)
    for (int j = m; j >= MAX(i, 2); j--) a[j] += a[j - 1] / 4;
}

KERNEL double kernel_remainder_loop(const double *a, int n) {
  double even = 0, odd = 0;
  int i = 0;
  for (; i + 2 <= n; i += 2) even += a[i], odd += a[i + 1];
  for (; i < n; i++) even += a[i];
  return even - odd + i;
}

KERNEL void kernel_inner_do_while(double *a, int n) {
  int i = 0;
  if (n > 0) do {
    int j = i;
    do a[j] += i;
    while (++j != n);
  } while (++i != n);
}

KERNEL int kernel_exit_in_the_middle(double *a, int n) {
  int i = 0;
  for (;;) {
    a[i] += 1;
    if (i >= n) break;
    a[i + 1] *= a[i];
    i++;
  }
  return i;
}

KERNEL void kernel_two_exits(double *a, int n, int m) {
  for (int i = 0; i < n; i++) {
    if (i >= m) break;
    a[i] += i;
  }
}

KERNEL double kernel_goto(const double *a, int n) {
  double s = 0;
  int i = 0;
again:
  if (i >= n) return s;
  s += a[i++];
  goto again;
}

// Guards and choices.
KERNEL void kernel_guards(double *a, double *b, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      if (i == j) continue;
      if (j >= 1 && j < 6) a[j] += b[i];
      if ((i + j) % 2 == 0) b[i] += 1;
      else b[j] -= 1;
    }
}

KERNEL void kernel_chosen_array(double *a, double *b, int n) {
  for (int i = 0; i < n; i++) {
    if (a[i] > 1.5) a[i] = 0;
    else b[i] = 0;
    a[i + n] = i & 1 ? a[i] : b[i + 1];
  }
}

KERNEL void kernel_clamped(double *out, const double *a, int n) {
  for (int i = 0; i < n; i++) out[i] = a[i > 0 ? i - 1 : 0] + a[i + 1 < n ? i + 1 : n - 1];
}

KERNEL void kernel_periodic(double *out, const double *a, int n) {
  for (int i = 0; i < n; i++) out[i] = a[i == 0 ? n - 1 : i - 1] + a[(i + 1) % n] + a[i % 4] + a[i / 2];
}

// The remainder must not move out of the loop, to where `m` may be zero.
KERNEL void kernel_remainder(double *a, int k, int m) {
  for (int i = 0; i < m; i++) a[i] = k % m + 7u % m;
}

KERNEL void kernel_table_switch(double *a, int n) {
  for (int i = 0; i < n; i++) switch (i % 5) {
    case 0: a[i] = 3; break;
    case 1: a[i] = 1; break;
    case 2: a[i] = 4; break;
    case 3: a[i] = 1.5; break;
    default: a[i] = 9;
  }
}

// Further counters.
KERNEL int kernel_running_index(double *out, const double *a, int rows, int cols) {
  int k = 0;
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < cols; j++) out[k++] = a[j * rows + i];
  return k;
}

KERNEL void kernel_row_pointer(double *row, int rows, size_t cols, int pitch) {
  for (int i = 0; i < rows; i++, row += pitch)
    for (double *p = row; p < row + cols; p++) *p += i;
}

KERNEL double kernel_running_pointer(const double *p, int rows, int cols) {
  double s = 0;
  while (rows-- > 0)
    for (int j = 0; j < cols; j++) s = s / 2 + *p++;
  return s + *p;
}

KERNEL void kernel_reverse_pointers(double *p, double *q) {
  while (p < q) {
    double t = *p;
    *p++ = *q;
    *q-- = t;
  }
}

KERNEL void kernel_strided_blas(int n, double *x, int incx, double *y, long incy) {
  for (int i = 0, ix = 0; i < n; i++, ix += incx, y += incy) *y += 2 * x[ix];
}

KERNEL void kernel_previous_counter(double *a, int n) {
  for (int i = 0, previous = -1; i < n; previous = i++) a[i] += a[previous + 2];
}

KERNEL void kernel_polygon(double *a, int n) {
  for (int i = 0, j = n - 1; i < n; j = i++) a[i + n] = a[i] * a[j];
}

// Layouts.
typedef struct { double position[3], velocity[3]; float mass; short kind; char tag; } Body;
typedef struct { int rows, cols; double *data; } Matrix;

KERNEL void kernel_structs(Body *to, Body *from, int n) {
  for (Body *p = from; p != from + n; p++) {
    for (int axis = 0; axis < 3; axis++) p->position[axis] += p->velocity[axis];
    to[n - 1 - (p - from)] = *p;
  }
}

KERNEL void kernel_swap_structs(Body *b, int n) {
  for (int i = 0; i + 1 < n; i += 2) {
    Body t = b[i];
    b[i] = b[i + 1];
    b[i + 1] = t;
  }
}

KERNEL void kernel_matrix_struct(Matrix *m) {
  for (int i = 0; i < m->rows; i++)
    for (int j = 0; j < m->cols; j++) m->data[i * m->cols + j] *= i + j;
}

KERNEL void kernel_three_dimensions(double *a, const double *b, int n, int m, int p) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      for (int k = 0; k < p; k++) a[(i * m + j) * p + k] = b[(k * m + j) * n + i];
}

KERNEL void kernel_rows_by_library(double *a, const double *b, int n) {
  for (int i = 0; i < n; i++) {
    memcpy(a + 2 * i * n, b + i * n, n * sizeof(double));
    memset(a + (2 * i + 1) * n, 0, n * sizeof(double));
  }
}

static int global_size;
KERNEL void kernel_globals(void) {
  for (int i = 0; i < global_size; i++)
    for (int j = 0; j < global_size; j++) A[i + j] += B[i] * C[j];
}

KERNEL double kernel_local_tile(const double *a, int n) {
  double tile[12][12] = {{0}}, s = 0;
  for (int i = 0; i < MIN(n, 12); i++)
    for (int j = 0; j < 12; j++) tile[j][i] = a[i * 12 + j];
  for (int i = 0; i < 12; i++) s += tile[i][11 - i];
  return s;
}

// Too large to unroll, so LLVM runs it on a flag.
KERNEL void kernel_two_rounds(double *a, const double *b, int n) {
  for (int round = 0; round < 2; round++) {
#pragma clang loop unroll(full)
    for (int k = 0; k < 60; k++) a[k] += b[k + 1] * a[k + 1];
    for (int i = 0; i < n; i++) a[i] = a[i] / 4 + b[round + i];
  }
}

KERNEL void kernel_layers(double *a, int n, int rows, int width) {
  for (int layer = 0; layer < n; layer++)
    for (int i = 0; i < width; i++) a[(layer + 1) * rows * width + i] = a[layer * rows * width + i] / 2;
}

int main(void) {
  void *a = A, *b = B;
  RUN(kernel_triangle_int(A, n, 7)) RUN(kernel_triangle_long(A, n, 7)) RUN(kernel_triangle_size(A, n, 7))
  RUN(kernel_triangle_unsigned(A, n, 7)) RUN(kernel_triangle_short(A, n, 7)) RUN(kernel_triangle_byte(A, n, 7))
  RUN(kernel_tiled_int(A, B, 3 * n)) RUN(kernel_tiled_long(A, B, 3 * n)) RUN(kernel_tiled_size(A, B, 3 * n))
  RUN(kernel_steps_int(A, n)) RUN(kernel_steps_long(A, n)) RUN(kernel_steps_unsigned(A, n, n))
  RUN(kernel_band(n, 2, a, B, C)) RUN(kernel_wavefront(n, 5, a)) RUN(kernel_down_from_least(A, n, 6))
  SHOW(kernel_remainder_loop(A, n)) RUN(kernel_inner_do_while(A, n)) SHOW(kernel_exit_in_the_middle(A, n - 1))
  RUN(kernel_two_exits(A, n, 5)) SHOW(kernel_goto(A, n)) RUN(kernel_guards(A, B, n)) RUN(kernel_chosen_array(A, B, n))
  RUN(kernel_clamped(A, B, n)) RUN(kernel_periodic(A, B, n)) RUN(kernel_table_switch(A, n))
  RUN(kernel_remainder(A, n + 5, n))
  SHOW(kernel_running_index(A, B, 3, n - 1)) RUN(kernel_row_pointer(A, 3, n, 20)) SHOW(kernel_running_pointer(A, 3, n - 1))
  RUN(kernel_reverse_pointers(A + 1, A + n)) RUN(kernel_strided_blas(n, A, 2, B + 99, -3))
  RUN(kernel_previous_counter(A, n)) RUN(kernel_polygon(A, n)) RUN(kernel_structs(a, b, n)) RUN(kernel_swap_structs(a, n))
  RUN(kernel_matrix_struct(&(Matrix){n, 5, A})) RUN(kernel_three_dimensions(A, B, n, 3, 4))
  RUN(kernel_rows_by_library(A, B, n)) RUN((global_size = n, kernel_globals())) SHOW(kernel_local_tile(A, n))
  RUN(kernel_two_rounds(A, B, n)) RUN(kernel_layers(A, n, 2, 3))
}
