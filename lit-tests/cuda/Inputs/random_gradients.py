"""Prints a CUDA program that checks the derivatives of seeded random kernels: `random_gradients.py FIRST COUNT`.

Control depends only on integers, and values stay small, so finite differences are a fair judge.
"""

import random
import sys

VARIABLES = ["a", "b", "c"]
SHAPES = ["3, 32", "2, 64", "3, one * 32", "3, dim3(8, 4)", "2, dim3(8, 8)", "3 * one, dim3(4 * one, 4, 2)"]
PRELUDE = r"""
#include "derivatives.h"
#define START \
  __shared__ double s[64]; \
  int tx = threadIdx.x, ty = threadIdx.y, t = tx + blockDim.x * (ty + blockDim.y * threadIdx.z); \
  int size = blockDim.x * blockDim.y * blockDim.z, global = blockIdx.x * size + t; \
  double a = x[global % n], b = x[blockIdx.x], c = 0.5;
#define END if (global < n) atomicAdd(y + global, a + b * c);
__device__ inline double tame(double v) { return v / (1 + v * v); }
"""


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def value(self, *extra):
        x, y = (self.rng.choice([*VARIABLES, *extra, *extra, "x[(t * 7 + 1) % n]", "x[3]"]) for _ in range(2))
        return self.rng.choice([f"{x} * {y}", f"tame({x} - {y})", f"({x} + 0.3 * {y})"])

    def condition(self):
        return self.rng.choice(["global < n", "t % 3 == 0", "ty == 0", "blockIdx.x & 1", "true", "true"])

    def sweep(self, array):
        """A loop in which rows or columns of threads read alike."""
        pick = self.rng.choice
        index = pick(["k", "k", "(k * 3 + ty) % 32", "tx % 4 * 8 + k % 8", "ty + k", "k + tx % 8"])
        element = f"{array}[{index}]"
        head = pick(["k = 0; k < 4; k++", "k = 0; k < n / 9; k++", "k = 1; k < 20; k += 3", "k = 0; k < 8; k++"])
        update = pick([f"sum += {element} * {self.value(element)}", f"sum = tame(sum + a * {element})"])
        guard = pick(["", "", "if (k != t) ", "if (k & 1) "])
        loop = f'if ({self.condition()}) _Pragma("nounroll") for (int {head}) {guard}{update};'
        return f"{{ double sum = 0; {loop} {pick(VARIABLES)} = tame(sum); }}"

    def statement(self, depth):
        pick, target = self.rng.choice, self.rng.choice(VARIABLES)
        tile = f"s[t] = {self.value()}; __syncthreads();"
        kinds = [
            lambda: f"if ({self.condition()}) {target} = tame({self.value()});",
            lambda: f"{tile} {target} = tame({self.value('s[(t * 5 + 3) % size]')}); __syncthreads();",
            lambda: f"{tile} {self.sweep('s')} __syncthreads();",
            lambda: f"{tile} {self.sweep('s')} {self.sweep('s')} __syncthreads();",
            lambda: self.sweep("x"),
            lambda: f"s[t / 4] = x[t / 4] * x[5]; __syncthreads(); {target} += s[t % 8] / 2; __syncthreads();",
            lambda: f"{target} = tame({target} + __shfl_xor_sync(~0u, {self.value()}, {pick([1, 5, 16])}));",
            lambda: f"if ({self.condition()}) atomicAdd(y + t % 5, {self.value()});",
            lambda: f"for (int left = t % 6; left > 0; left /= 2) {target} = tame({self.value('x[left]')});",
        ]
        if depth > 0:
            heads = ["for (int i = 0; i < n / 30; i++)", "if (blockIdx.x > 0)", "for (int i = n; i > 9; i /= 4)"]
            kinds += 3 * [lambda: f"{pick(heads)} {{ {self.block(depth - 1)} }}"]
        return pick(kinds)()

    def block(self, depth):
        return "\n".join(self.statement(depth) for _ in range(self.rng.randint(2, 3)))

    def function(self, name):
        kernel = f"__global__ void run_{name}(double *y, const double *x, int n) {{\nSTART {self.block(1)}\nEND }}\n"
        launch = f"run_{name}<<<{self.rng.choice(SHAPES)}>>>(y, x, n);"
        return f"{kernel}void {name}(double *y, double *x, int n) {{ int one = n / N; {launch} }}\n"


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    seeds = range(first, first + count)
    print(PRELUDE + "".join(Writer(seed).function(f"kernel{seed}") for seed in seeds))
    print(f"int main() {{ {' '.join(f'AGREE(kernel{seed});' for seed in seeds)} }}")
