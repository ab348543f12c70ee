// An update of an adjoint is atomic only where two threads may meet.
// RUN: qopt build -arch=sm_80 --remarks --emit=ptx -DOWN %s -o %t.ptx 2>&1 | FileCheck %s --check-prefix=OWN
// RUN: not grep atom %t.ptx
// RUN: qopt build -arch=sm_80 --remarks --emit=ptx %s -o %t.ptx 2>&1 | FileCheck %s --check-prefix=SHARED
// RUN: grep atom.global.add.f32 %t.ptx

extern "C" void __enzyme_autodiff(void *, ...);

__global__ void square(float *y, const float *x, const int *order, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
#ifdef OWN
  // OWN: sums.cu:[[@LINE+1]]:{{.*}} this sum is not atomic
  if (i < n) y[i] = x[i] * x[i];
#else
  // SHARED: sums.cu:[[@LINE+1]]:{{.*}} this sum is atomic: other threads
  if (i < n) y[i] = x[order[i]] * x[order[i]];
#endif
}

static void run(float *y, const float *x, const int *order, int n) { square<<<(n + 255) / 256, 256>>>(y, x, order, n); }

extern int enzyme_const;
void gradient(float *y, float *dy, float *x, float *dx, int *order, int n) {
  __enzyme_autodiff((void *)run, y, dy, x, dx, enzyme_const, order, n);
}
