// RUN: rm -f %t
// RUN: not qopt build -DCASE=no_body %s -o %t 2>&1 | FileCheck %s --check-prefix=BODY
// RUN: not qopt build -DCASE=no_body_for_memory %s -o %t 2>&1 | FileCheck %s --check-prefix=MEMORY
// RUN: not qopt build -DCASE=assembly %s -o %t 2>&1 | FileCheck %s --check-prefix=ASSEMBLY
// RUN: not qopt build -DCASE=bytes %s -o %t 2>&1 | FileCheck %s --check-prefix=BYTES
// RUN: not qopt build -DCASE=file %s -o %t 2>&1 | FileCheck %s --check-prefix=FILES
// RUN: test ! -e %t

#include <stdio.h>

void __enzyme_autodiff(void *, ...);
double mystery(double);
void smooth(double *, int);

static double inner(double *x) {
  // BODY: refusals.c:[[@LINE+2]]:{{.*}} error: cannot differentiate `mystery`: its body is not available
  // BODY: help: link its definition, register a derivative for it, or mark `mystery` inactive
  return mystery(2 * x[0]);
}

// BODY: refusals.c:[[@LINE-3]]:{{.*}} note: its input depends on this value, which comes from `x`, argument 1 of `no_body`
double no_body(double *x, int n) { return n * inner(x); }

double no_body_for_memory(double *x, int n) {
  // MEMORY: refusals.c:[[@LINE+1]]:{{.*}} error: cannot differentiate `smooth`: its body is not available
  smooth(x, n);
  return x[0];
}

double file(double *x, int n) {
  double y;
  FILE *scratch = tmpfile();
  fwrite(x, sizeof *x, n, scratch);
  rewind(scratch);
  // FILES: refusals.c:[[@LINE+1]]:{{.*}} error: cannot differentiate through a file
  return fread(&y, sizeof y, 1, scratch) ? y * y : 0;
}

double assembly(double *x, int n) {
  double y = x[0];
  // ASSEMBLY: refusals.c:[[@LINE+1]]:{{.*}} error: cannot differentiate inline assembly
  __asm__("nop" : "+g"(y));
  return y;
}

double bytes(double *x, int n) {
  volatile char *all = (char *)x;
  // BYTES: refusals.c:[[@LINE+1]]:{{.*}} error: cannot differentiate a float that is changed byte by byte
  for (int i = 0; i < n; i++) all[i] = all[i + n] + 1;
  return x[0];
}

int main(int argc, char **argv) {
  double x[2] = {1, 2}, dx[2] = {0};
  // BODY: refusals.c:[[@LINE+1]]:{{.*}} note: the derivative of `no_body` is asked for here
  __enzyme_autodiff(CASE, x, dx, 8 * argc);
}
