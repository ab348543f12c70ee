// The C++ that kernels are written in, and the ways to launch one.
// RUN: qopt build %s -o %t && %t | FileCheck %s
// RUN: %if nvidia %{ qopt build -arch=sm_80 %s -o %t.gpu && %on-gpu %t.gpu | FileCheck %s %}

#include "Inputs/check.h"
#include <algorithm>
#include <cassert>
#include <complex>

struct Shape {
  __device__ virtual float area() const = 0;
};
struct Square : Shape {
  float side;
  __device__ Square(float side) : side(side) {}
  __device__ float area() const override { return side * side; }
};
struct Strip : Shape {
  __device__ float area() const override { return threadIdx.x + 0.5f; }
};

__global__ void create(Shape **shapes) { shapes[threadIdx.x] = threadIdx.x % 2 ? (Shape *)new Square(threadIdx.x) : new Strip; }
__global__ void measure(float *out, Shape **shapes) { out[threadIdx.x] = shapes[threadIdx.x]->area(); }

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

template <class F> __global__ void each(float *out, int n, F f) {
  if (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n) out[i] = f(i);
}

struct Empty {};
struct Table { char tag; float entries[20]; double3 scale; };

__global__ void look_up(float *out, Empty, Table table, bool negate, short shift) {
  float value = table.entries[(threadIdx.x + shift) % 20] * table.scale.z + table.tag;
  out[threadIdx.x] = negate ? -value : value;
}

__global__ void change_own_copy(float *out, Table table) {
  table.entries[threadIdx.x] = 0;
  out[threadIdx.x] = table.entries[(threadIdx.x + 1) % 20] + table.entries[threadIdx.x];
}

__device__ int launches = 10;
__constant__ float weights[4] = {1, 2, 3, 4};
__managed__ int last;

__global__ void weigh(float *out) {
  out[threadIdx.x] = weights[threadIdx.x % 4];
  if (threadIdx.x == 0) last = ++launches;
}

__host__ __device__ int side() {
#ifdef __CUDA_ARCH__
  return 1;
#else
  return 2;
#endif
}

__global__ void talk(float4 v) {
  assert(v.x < v.y);
  printf("%s %d %.1f %ld\n", "side", side(), v.w, 1l << 40);
}

__global__ void volume(int *out) {
  dim3 at(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y, blockIdx.z * blockDim.z + threadIdx.z);
  uint3 size = gridDim;
  out[(at.z * size.y * blockDim.y + at.y) * size.x * blockDim.x + at.x] = at.x + 10 * at.y + 100 * at.z;
}

int main() {
  float *out = zeros<float>(40);
  Shape **shapes = zeros<Shape *>(8);
  create<<<1, 8>>>(shapes);
  measure<<<1, 8>>>(out, shapes);
  expect("virtual calls", out, 8, [](int i) { return i % 2 ? i * i : i + 0.5; });
  // CHECK: virtual calls agrees

  int offset = opaque(3);
  each<<<2, 8>>>(out, 12, [=] __device__(int i) { return fibonacci(i) + std::min(i, offset) + std::norm(std::complex<float>(i, 1)); });
  expect("lambda", out, 12, [](int i) { return round(pow(1.6180339887, i) / sqrt(5)) + min(i, 3) + i * i + 1; });
  // CHECK-NEXT: lambda agrees

  Table table = {7, {}, make_double3(1, 2, 3)};
  for (int i = 0; i < 20; i++) table.entries[i] = i;
  look_up<<<1, 20>>>(out, {}, table, opaque(1), opaque(5));
  expect("by value", out, 20, [](int i) { return -((i + 5) % 20 * 3 + 7); });
  change_own_copy<<<1, 20>>>(out, table);
  expect("own copy", out, 20, [](int i) { return (i + 1) % 20; });
  // CHECK-NEXT: by value agrees
  // CHECK-NEXT: own copy agrees

  float nine = 9;
  cudaMemcpyToSymbol(weights, &nine, sizeof nine, 2 * sizeof nine);
  void (*volatile pointer)(float *) = weigh;
  pointer<<<1, 8>>>(out);
  void *arguments[] = {&out};
  cudaLaunchKernel((void *)weigh, 1, 12, arguments);
  expect("variables", out, 12, [](int i) { return i % 4 == 2 ? 9 : i % 4 + 1; });
  int count;
  cudaMemcpyFromSymbol(&count, launches, sizeof count);
  printf("%d %d %d\n", count, last, side());
  // CHECK-NEXT: variables agrees
  // CHECK-NEXT: 12 12 2

  talk<<<1, 1>>>(make_float4(1, 2, 3, 4));
  int *cells = zeros<int>(6 * 4 * 6);
  volume<<<dim3(2, opaque(2), 3), dim3(3, 2, opaque(2))>>>(cells);
  expect("three axes", cells, 6 * 4 * 6, [](int i) { return i % 6 + 10 * (i / 6 % 4) + 100 * (i / 24); });
  // CHECK-NEXT: side 1 4.0 1099511627776
  // CHECK-NEXT: three axes agrees
}
