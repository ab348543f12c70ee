// A matrix product through tiles in shared memory.
#include "harness.h"
#include "../tiled.h"

void multiply_halves(float *c, const float *factors, int n) { multiply(c, factors, factors + n * n, n); }

int main(int count, char **words) {
  int n = argument(count, words, 1, 2048);
  report<multiply_halves>(n, 2 * n * n, n * n, argument(count, words, 2, RUNS));
}
