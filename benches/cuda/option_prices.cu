// Black and Scholes's prices of calls, in a grid-stride loop.
#include "harness.h"

__device__ inline float price(float spot, float strike, float years) {
  float spread = 0.3f * sqrtf(years), above = (logf(spot / strike) + 0.065f * years) / spread;
  return (spot * erfcf(-above * 0.70710678f) - strike * expf(-0.02f * years) * erfcf((spread - above) * 0.70710678f)) / 2;
}

#ifdef __CUDACC__
__global__ void each_price(float *out, const float *spot, const float *strike, const float *years, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    out[i] = price(spot[i], strike[i], years[i]);
}

void prices(float *out, const float *spot, const float *strike, const float *years, int n) {
  each_price<<<64, 256>>>(out, spot, strike, years, n);
}
#else
void prices(float *out, const float *spot, const float *strike, const float *years, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) out[i] = price(spot[i], strike[i], years[i]);
}
#endif

int main() {
  int n = opaque(1000000);
  auto between = [&](float low, float high) { return array<float>(n, [=](size_t i) { return low + (high - low) * noise(i * high); }); };
  float *spot = between(5, 30), *strike = between(1, 100), *years = between(0.25, 10), *out = zeros(n);
  report(out, n, [&] { prices(out, spot, strike, years, n); });
}
