"""Prints a CUDA program of seeded random kernels, none of which races: `random_kernels.py FIRST COUNT`.

It prints a checksum for each kernel. The CPU splits them at their barriers and a GPU does not, so each checks the other.
"""

import random
import sys

VARIABLES = ["a", "b", "c"]


class Writer:
    def __init__(self, seed):
        self.rng, self.counters = random.Random(seed), []

    def value(self, depth=2):
        pick = self.rng.choice
        if depth == 0:
            return pick([*VARIABLES, *self.counters, "t", "blockIdx.x", "n", "7u", "own[c % 3]", "in[(a + t) % 97]"])
        x, y = self.value(depth - 1), self.value(self.rng.randrange(depth))
        return pick(
            [f"({x} + {y})", f"({x} * 3 ^ {y})", f"({x} >> 2)", f"min({x} + 0u, {y} + 0u)", f"({x} & 4 ? {y} : b)"]
        )

    def loop(self, head, depth, together):
        counter = f"i{len(self.counters)}"
        self.counters.append(counter)
        body = self.block(depth - 1, together)
        self.counters.pop()
        return f"for ({head.replace('#', counter)}) {{ {body} }}"

    def statement(self, depth, together):
        """`together` says that all threads of the block get here."""
        pick, target = self.rng.choice, self.rng.choice(VARIABLES)
        kinds = [lambda: f"{target} += {self.value()};", lambda: f"own[{self.value(1)} % 3] ^= {self.value()};"]
        if together:
            kinds += [
                lambda: (
                    f"s[t] = {self.value()}; __syncthreads(); {target} += s[{self.value(1)} % size]; __syncthreads();"
                ),
                lambda: f"{target} ^= __shfl_sync(~0u, unsigned({self.value()}), {self.value(1)} % 32);",
                lambda: f"{target} += __syncthreads_count({self.value(1)} & 1) + __ballot_sync(~0u, a & 2);",
                lambda: f"for (int k = global; k < n * 9; k += gridDim.x * size) out[512 + k] += {self.value()};",
                lambda: f"for (int k = t; k < n * 4; k += size) {target} += in[k % 97] * k;",
            ]
        if depth > 0:
            alike = [
                "int # = 0; # < n % 4 + blockIdx.x; #++",
                "int # = n; # > 3; # /= 3",
                "int # = 0; # < in[1] % 3; #++",
            ]
            own = ["int # = t % 5; # < 4; #++", "unsigned # = a % 50; # > 0; # /= 4", "int # = 0; # < t % 7; # += 2"]
            kinds += 2 * [
                lambda: self.loop(pick(alike), depth, together),
                lambda: self.loop(pick(own), depth, False),
                lambda: self.branch(f"{self.value(1)} & 8", depth, False),
                lambda: self.branch(pick(["t < n", "global % 3 == 0", "t == 5"]), depth, False),
                lambda: self.branch(pick(["blockIdx.x & 1", "n > 3", "in[blockIdx.x] & 1"]), depth, together),
            ]
        return pick(kinds)()

    def branch(self, test, depth, together):
        otherwise = f" else {{ {self.block(depth - 1, together)} }}" if self.rng.random() < 0.4 else ""
        return f"if ({test}) {{ {self.block(depth - 1, together)} }}{otherwise}"

    def block(self, depth, together):
        return "\n".join(self.statement(depth, together) for _ in range(self.rng.randint(1, 3)))

    def kernel(self, name):
        body = "\n".join(self.block(2, True) for _ in range(2))
        shape = self.rng.choice(
            ["3, 32", "2, 64", "one * 2, one * 96", "3 * one, dim3(8, 4)", "2, dim3(16 * one, 2, 2)"]
        )
        text = f"__global__ void {name}(unsigned *out, const unsigned *in, int n) {{\nSTART {body}\nEND }}\n"
        return text, f"run({name}<<<{shape}>>>(out, in, {self.rng.choice(['29', '31 * one'])}));\n"


PRELUDE = r"""
#define START \
  __shared__ unsigned s[96]; \
  int t = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z), size = blockDim.x * blockDim.y * blockDim.z; \
  int global = blockIdx.x * size + t; \
  unsigned a = t, b = global * 5, c = n, own[3] = {1, 2, a};
#define END out[global] = a + 3 * b + 5 * c + own[0] + 7 * own[1] + 11 * own[2];
#define run(...) { \
  __VA_ARGS__, cudaDeviceSynchronize(); \
  unsigned sum = 0; \
  for (int i = 0; i < 1024; i++) sum = sum * 31 + out[i], out[i] = 0; \
  printf("line %d: %u\n", __LINE__, sum); \
}
"""
SETUP = """int main(int one, char **) {
unsigned *out, *in;
cudaMallocHost(&out, 4096), cudaMallocHost(&in, 388), memset(out, 0, 4096);
for (int i = 0; i < 97; i++) in[i] = i * i * 7 + 1;
"""

if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    kernels, launches = zip(
        *(Writer(seed).kernel(f"kernel{seed}") for seed in range(first, first + count)), strict=True
    )
    print(PRELUDE + "".join(kernels) + SETUP + "".join(launches) + "}")
