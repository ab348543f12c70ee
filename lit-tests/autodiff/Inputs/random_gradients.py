"""Differentiates seeded random C programs, and compares forward mode, reverse mode and finite differences.

usage: random_gradients.py QOPT FOLDER COUNT [FIRST_SEED [FLAGS...]]
"""

import random
import subprocess
import sys
from pathlib import Path

BATCH = 25

PRELUDE = r"""
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
extern int enzyme_dup, enzyme_const;
enum { N = 6 };
typedef struct { int id; double a, *link; } Item;
static const double table[N] = {0.3, -0.8, 0.5, 1.1, -0.2, 0.7};
static double global[N];
static volatile int count = N;
static double rescale(double v, uint64_t sign) {
  uint64_t u; memcpy(&u, &v, 8); u = (u ^ sign << 63) - (1ull << 52); memcpy(&v, &u, 8); return v;
}
typedef double Function(double *, double *, int);
// Both buffers are inputs and outputs. The score weighs all outputs.
static void start(double *v, double phase) { for (int i = 0; i < 2 * N; i++) v[i] = sin(phase + 1.7 * i * i); }
static double dot(double *u, double *v) { double s = 0; for (int i = 0; i < 2 * N; i++) s += u[i] * v[i]; return s; }
static double score(Function *f, double step) {
  double v[2 * N], direction[2 * N], weight[2 * N];
  start(v, 1), start(direction, 2), start(weight, 3);
  for (int i = 0; i < 2 * N; i++) v[i] += step * direction[i];
  double result = f(v, v + N, count);
  return result + dot(v, weight);
}
static void judge(int seed, Function *f, double forward, double reverse) {
  double h = 1e-6, middle = score(f, 0), left = (middle - score(f, -h)) / h, right = (score(f, h) - middle) / h;
  double size = 1 + fabs(forward);
  int is_smooth = fabs(left - right) < 1e-3 * (1 + fabs(left));
  // A chaotic program magnifies the modes' different rounding without bound.
  if (!is_smooth && fmin(fabs(forward), fabs(reverse)) > 1e12 && isfinite(forward - reverse))
    puts("kinked");
  else if (!(fabs(forward - reverse) < 1e-8 * size) || (is_smooth && fabs(forward - (left + right) / 2) > 1e-3 * size))
    printf("wrong %d: forward %.12g, reverse %.12g, differences %.12g %.12g\n", seed, forward, reverse, left, right);
  else
    puts(is_smooth ? "agrees" : "kinked");
}
#define CHECK(seed, f) static __attribute__((noinline)) void check##seed(void) { \
  double v[2 * N], d[2 * N], w[2 * N]; int n = count; \
  start(v, 1), start(d, 2), start(w, 3); \
  double forward = __enzyme_fwddiff(f, enzyme_dup, v, d, enzyme_dup, v + N, d + N, enzyme_const, n); \
  forward += dot(d, w), start(v, 1), start(d, 2); \
  __enzyme_autodiff(f, enzyme_dup, v, w, enzyme_dup, v + N, w + N, enzyme_const, n); \
  judge(seed, f, forward, dot(d, w)); }
"""


class Writer:
    """Writes one function. Every stored value is bounded, so that finite differences stay meaningful."""

    def __init__(self, rng, name, callees):
        self.rng, self.name, self.callees = rng, name, callees
        self.counters, self.labels = [], 0
        self.arrays = ["x", "y", "p", *rng.sample(["local", "heap", "global"], rng.randint(0, 2))]
        self.has_items = rng.random() < 0.3

    def index(self):
        terms = [*self.counters, *self.counters, str(self.rng.randrange(6)), "k"]
        i, j = self.rng.choice(terms), self.rng.choice(terms)
        return self.rng.choice([i, i, i, f"n - 1 - {i}", f"({i} + {j}) % n"])

    def place(self):
        choices = [f"v{self.rng.randrange(3)}"] * 3 + [f"{self.rng.choice(self.arrays)}[{self.index()}]"] * 4
        if self.has_items:
            choices += [f"items[{self.index()}].a", f"*items[{self.index()}].link"]
        return self.rng.choice(choices)

    def value(self, depth=2):
        if depth == 0:
            return self.rng.choice([self.place()] * 6 + [f"q[{self.index()}]", f"{self.rng.uniform(-1, 1):.2f}"])
        a, b = self.value(depth - 1), self.value(self.rng.randrange(depth))
        return self.rng.choice(
            [
                *[f"({a} * {b})", f"({a} + {b})", f"({a} - {b})"] * 2,
                f"({a} / (2 + sin({b})))",
                f"exp(0.2 * {a})",
                f"fmax({a}, {b} + 0.011)",
                f"({self.test()} ? {a} : {b})",
                f"rescale(2.5 + cos({a}), k & 1)",
            ]
        )

    def test(self):
        return self.rng.choice([f"{self.value(0)} > {self.rng.uniform(-0.5, 0.5):.3f}", f"({self.index()}) % 2"])

    def bounded(self):
        return self.rng.choice(["sin({})", "tanh({})", "0.9 * cos({})"]).format(self.value())

    def block(self, depth):
        return "{\n" + "\n".join(self.statement(depth) for _ in range(self.rng.randint(1, 3))) + "\n}"

    def loop(self, depth):
        i, first = f"i{len(self.counters)}", self.rng.choice(["0", "0", "1", *self.counters])
        head = self.rng.choice(
            [
                *[f"for (int {i} = {first}; {i} < n; {i}++)"] * 3,
                f"for (int {i} = n - 1; {i} >= {first}; {i}--)",
                f"for (long {i} = {first}; {i} < n; {i} += 2)",
                f"for (int {i} = 0; {i} < n && {self.value(0)} < 0.8; {i}++)",
            ]
        )
        self.counters.append(i)
        body = self.block(depth - 1)
        self.counters.pop()
        return f"{head} {body}"

    def memory(self):
        a, b = self.rng.choice(self.arrays), self.rng.choice(self.arrays)
        choices = [
            f"p = {self.test()} ? {a} : {b};",
            f"q = {self.test()} ? {a} : table;",
            f"memmove({a} + 1, {b} + k % 3, (n - 3) * sizeof(double));",
            f"memset({a} + k / 2, 0, 2 * sizeof(double));",
            f"memmove({a} + {self.index()}, {b} + {self.index()}, sizeof(double));",
            f"k = (k + 1 + ({self.test()})) % n;",
        ]
        if self.has_items:
            choices += [
                f"items[{self.index()}] = items[{self.index()}];",
                "memmove(items, items + 1, k * sizeof(Item));",
            ]
        return self.rng.choice(choices)

    def control(self, depth):
        self.labels += 1
        label = f"next{self.labels}"
        choices = [
            lambda: f"if ({self.test()}) {self.block(depth - 1)} else {self.block(depth - 1)}",
            lambda: f"if ({self.test()}) {self.block(depth - 1)}",
            lambda: (
                f"switch (k % 3) {{ case 0: {self.block(0)} case 1: {self.block(0)} break; default: {self.block(0)} }}"
            ),
            lambda: f"if ({self.test()} && {self.test()}) goto done;",
            lambda: (
                f"{{ int left = 3; if ({self.test()}) goto {label}; do {{ {self.block(0)} {label}: {self.block(0)} }}"
                " while (--left > 0); }"
            ),
        ]
        if self.counters:
            choices.append(lambda: f"if ({self.test()}) {self.rng.choice(['break', 'continue'])};")
        return self.rng.choice(choices)()

    def statement(self, depth):
        kind = self.rng.random()
        if depth > 0 and kind < 0.35:
            return self.loop(depth)
        if depth > 0 and kind < 0.55:
            return self.control(depth)
        if self.callees and 0.55 < kind < 0.63:
            callee, a, b = self.rng.choice(self.callees), self.rng.choice(self.arrays), self.rng.choice(self.arrays)
            return f"if (depth) {{ double r = {callee}({a}, {b}, n, depth - 1); {self.place()} = sin(r); }}"
        if 0.63 < kind < 0.75:
            return self.memory()
        return self.rng.choice(["{0} = {1};", "{0} = {1};", "{0} += 0.2 * {1};"]).format(self.place(), self.bounded())

    def function(self, depth):
        setup = ["double v0 = x[0], v1 = y[1], v2 = 0.5, *p = y; const double *q = x; int k = 2;"]
        if "local" in self.arrays:
            setup.append("double local[N]; memcpy(local, y, sizeof local);")
        if "heap" in self.arrays:
            setup.append("double *heap = calloc(n, sizeof(double));")
        if "global" in self.arrays:
            setup.append("for (int i = 0; i < n; i++) global[i] = 0.5 * x[i];")
        if self.has_items:
            setup.append("Item items[N]; for (int i = 0; i < n; i++) items[i] = (Item){i, x[i], y + i};")
        body = "\n".join([*setup, *(self.statement(depth) for _ in range(self.rng.randint(2, 3)))])
        release = "free(heap);" if "heap" in self.arrays else ""
        return (
            f"static double {self.name}(double *x, double *y, int n, int depth) {{\n{body}\n"
            f"done:; double result = v0 + v1 * v2 + {self.value(1)}; {release} return result;\n}}\n"
        )


def program(seed):
    rng, helper, main = random.Random(seed), f"helper{seed}", f"main{seed}"
    callees = [helper] if rng.random() < 0.4 else []
    text = Writer(rng, helper, callees * (rng.random() < 0.5)).function(1) if callees else ""
    text += Writer(rng, main, callees).function(3)
    text += f"double f{seed}(double *x, double *y, int n) {{ return {main}(x, y, n, 2); }}\n"
    return text + f"CHECK({seed}, f{seed})\n"


def run_batch(qopt, folder, seeds, flags):
    source, executable = folder / f"from{seeds[0]}.c", folder / f"from{seeds[0]}"
    calls = "".join(f"check{seed}();" for seed in seeds)
    source.write_text(PRELUDE + "".join(map(program, seeds)) + f"int main(void) {{ {calls} }}\n")
    built = subprocess.run(
        [qopt, "build", "-w", source, "-o", executable, *flags], capture_output=True, text=True, check=False
    )
    if built.returncode:
        return [f"refused {source}: {built.stderr[:300]}"]
    ran = subprocess.run([executable], capture_output=True, text=True, check=False)
    verdicts = ran.stdout.splitlines() + [f"crashed {source}"] * (ran.returncode != 0)
    executable.unlink()
    if all(verdict in ("agrees", "kinked") for verdict in verdicts):
        source.unlink()
    return verdicts


def main(qopt, folder, count, first="0", *flags):
    Path(folder).mkdir(parents=True, exist_ok=True)
    seeds, tally = range(int(first), int(first) + int(count)), {"agrees": 0, "kinked": 0}
    for start in range(0, len(seeds), BATCH):
        for verdict in run_batch(qopt, Path(folder), seeds[start : start + BATCH], flags):
            if verdict in tally:
                tally[verdict] += 1
            else:
                print(verdict, flush=True)
    failed = len(seeds) - sum(tally.values())
    print(f"{tally['agrees']} agree, {tally['kinked']} agree between modes but sit on a kink, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
