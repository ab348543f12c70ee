// The adjoints of tiles are summed with no atomics, and the tape holds each tile once, not each thread's reads of it.
// RUN: qopt build -arch=sm_80 --remarks --emit=ptx %s -o %t.ptx 2>&1 | FileCheck %s
// RUN: grep st.shared %t.ptx && not grep atom.shared %t.ptx

extern "C" void __enzyme_autodiff(void *, ...);

__global__ void tiled(float *c, const float *a, const float *b, int n) {
  __shared__ float left[32][32], right[32][32];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 32 + y, column = blockIdx.x * 32 + x;
  float sum = 0;
  for (int base = 0; base < n; base += 32) {
    left[y][x] = a[row * n + base + x], right[y][x] = b[(base + y) * n + column];
    __syncthreads();
    // CHECK-COUNT-2: tiles.cu:[[@LINE+1]]:{{.*}} reads this from a copy of the array
    for (int k = 0; k < 32; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

static void run(float *c, const float *a, const float *b, int n) { tiled<<<dim3(n / 32, n / 32), dim3(32, 32)>>>(c, a, b, n); }

void gradient(float *c, float *dc, float *a, float *da, float *b, float *db, int n) {
  __enzyme_autodiff((void *)run, c, dc, a, da, b, db, n);
}
