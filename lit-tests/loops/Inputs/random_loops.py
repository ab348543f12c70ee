"""Differential test of the tuned path.

`generate SEED COUNT` prints a C program that differentiates COUNT random loop nests, for awkward trip counts and
for arrays that lie apart, overlap or coincide. `compare A B` checks that two builds of it printed the same numbers.
With `-DFORWARD`, it finds those numbers in forward mode.
"""

import math
import random
import sys
from pathlib import Path

PROLOGUE = """
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
void __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);
#ifdef FORWARD
#define DERIVE(...) return __enzyme_fwddiff(__VA_ARGS__)
#define WEIGHT(i) (i % 5) / 8.0
#define SHADOW(i) (1 + i * 7 % 13)
#else
#define DERIVE(...) return __enzyme_autodiff(__VA_ARGS__), 0
#define WEIGHT(i) (1 + i * 7 % 13)
#define SHADOW(i) (i % 5) / 8.0
#endif
extern int enzyme_dup, enzyme_const;
enum { ROOM = 1500, MARGIN = 8 };
static double x[3 * ROOM], dx[3 * ROOM];
static int pick[64];
static double places[64];
"""

EPILOGUE = """
int main(void) {
  static const int sizes[][2] = {{0, 3}, {1, 1}, {3, 0}, {4, 4}, {7, 5}, {16, 2}, {19, 9}, {33, 17}, {37, 4}};
  static const int layouts[][2] = {{ROOM, 2 * ROOM}, {0, 0}, {1, 2}, {ROOM, 3}, {5, ROOM + 1}, {ROOM, ROOM - 2}};
  for (int i = 0; i < 64; i++) pick[i] = i * i % 11, places[i] = i * 5 % 17 / 7.3;
  for (unsigned k = 0; k < sizeof gradients / sizeof *gradients; k++)
    for (int s = 0; s < 9; s++)
      for (int l = 0; l < 6; l++) {
        for (int i = 0; i < 3 * ROOM; i++) x[i] = (i * 7919 % 1009) / 601.3 - 0.8, dx[i] = SHADOW(i);
        double size = 0;
        double sum = gradients[k](sizes[s][0], sizes[s][1], MARGIN, MARGIN + layouts[l][0], MARGIN + layouts[l][1]);
        for (int i = 0; i < 3 * ROOM; i++) sum += WEIGHT(i) * dx[i] + x[i] * (i % 3), size += fabs(dx[i]);
        printf("f%u/size%d/layout%d %.17g %.17g\\n", k, s, l, sum, size);
      }
}
"""


class Kernel:
    """Writes one function. Every subscript stays in bounds, and every stored value stays small."""

    def __init__(self, rng):
        self.rng = rng

    def subscript(self, counters):
        i, shift = counters[-1], self.rng.randint(-2, 2)
        forms = [i, i, i, f"{i} + {shift}", f"{i} + {shift}", f"n + {i}", f"40 - {i}", f"3 * {i} + {shift}"]
        forms += [f"pick[{i}]", str(shift), f"({i} + 1) % n" if i == "i" else i, f"{i} > 0 ? {i} - 1 : n"]
        forms += [f"({i} + n - 1) % n" if i == "i" else i, f"{i} + {3 * shift}", f"{i} / 2", f"abs((int){i} - 5)"]
        forms += [f"(int)(9 * places[{i}]) + {shift}", f"(int)fabs(7 * a[{i}]) % 16", f"pick[pick[{i}]] + {shift}"]
        if len(counters) > 1:
            outer = counters[-2]
            forms += [outer, f"{outer} * m + {i}", f"{outer} * m + {i}", f"{i} * n + {outer}", f"{outer} + {i}"]
        return self.rng.choice(forms)

    def value(self, counters, names, depth=2):
        if depth == 0:
            element = f"{self.rng.choice('aabbc')}[{self.subscript(counters)}]"
            return self.rng.choice(names) if names and self.rng.random() < 0.4 else element
        x, y = (self.value(counters, names, self.rng.randrange(depth)) for _ in range(2))
        forms = [f"{x} * {y}", f"0.5 * ({x} - {y})", f"0.5 * ({x} + {y})", f"{x} * {y}", f"sin({x}) * cos({y})"]
        forms += [f"tanh({x})", f"exp(-{x} * {x})", f"log(1 + {x} * {x})", f"{x} / (2 + {y} * {y})", f"atan({x})"]
        forms += [f"sqrt(1 / (2 + {x} * {x}))", f"{x} * places[{counters[-1]}] / 2", f"erf({x})"]
        forms += [f"__builtin_powi(1 + 0.1 * cos({x}), {counters[-1]} % 7 - 3)"]
        return f"({self.rng.choice(forms + [f'{x} > 0.1234 ? {x} : 0.25 * {y}'])})"

    def rows(self):
        forms = ["j", "i * m + j", "i * m + j", "pick[i] * m + j", "i + j", "i"]
        return " * ".join(f"{self.rng.choice('aabbc')}[{self.rng.choice(forms)}]" for _ in range(2))

    def statement(self, counters, names, writes):
        value, target = self.value(counters, names), f"{self.rng.choice('ccb')}[{self.subscript(counters)}]"
        forms = [f"sum += {value};", f"sum -= {value};", f"top = fmax(top, {value} + 1e-3 * {counters[-1]});"]
        if writes:
            forms += [f"{target} = {value};", f"{target} = {value};", f"{target} += 0.01 * {value};"]
        statement = self.rng.choice(forms)
        if self.rng.random() < 0.25:
            otherwise = self.rng.choice(["", f" else {{ {self.rng.choice(forms)} }}"])
            return f"if ({self.value(counters, names, 0)} > 0.1234) {{ {statement} }}{otherwise}"
        return statement

    def header(self, i, bound, outer=None):
        forms = [f"int {i} = 0; {i} < {bound}; {i}++"] * 3 + [f"long {i} = 1; {i} + 1 < {bound}; {i}++"]
        forms += [f"int {i} = {bound} - 1; {i} >= 0; {i}--", f"int {i} = 1; {i} < {bound}; {i} += 2"]
        forms += [f"unsigned long {i} = 0; {i} < {bound}; {i}++", f"int {i} = {bound}; {i}-- > 0;"]
        if outer:
            forms += [f"int {i} = {outer} + 1; {i} < n; {i}++", f"int {i} = 0; {i} < {outer}; {i}++"]
        return f"for ({self.rng.choice(forms)})"

    def body(self, counters, names, writes):
        return " ".join(self.statement(counters, names, writes) for _ in range(self.rng.randint(1, 2)))

    def nest(self):
        writes, outer, ij = self.rng.random() < 0.5, self.header("i", "n"), ["i", "j"]
        inner, whole = self.header("j", "m", "i"), "for (int j = 0; j < m; j++)"
        last = self.body(["i"], ["t"], writes)
        each, steps = "for (int i = 0; i < n; i++)", "for (int s = 0; s < 1 + m % 3; s++)"
        row = self.rng.choice([whole, "for (int j = k + 1; j < m; j++)"])
        return self.rng.choice(
            [
                f"{outer} {{ {self.body(['i'], [], writes)} }}",
                f"{outer} {{ c[i] = 0.3 * (a[i - 1] * a[i + 1] + a[i] * b[i + 2]); }}",
                f"{outer} {inner} {{ {self.body(ij, [], writes)} }}",
                f"{outer} {{ double t = 0; {inner} t += 0.1 * {self.value(ij, [])}; {last} }}",
                f"{outer} {{ double t = a[i]; {whole} t = 0.5 * t + 0.4 * {self.value(ij, ['t'])}; {last} }}",
                (
                    f"{outer} {{ double t = 9; {whole} {{ double v = {self.value(ij, [])} + 1e-3 * j; if (v < t) t = v; }}"
                    " sum += t * t; }"
                ),
                (
                    f"{outer} {{ {whole} scratch[j] = {self.value(ij, [])}; for (int k = 0; k < 2 + m % 9; k++)"
                    f" {{ double t = 0; {whole} t += scratch[j] * b[k * m + j] * a[i * m + j]; sum += sin(t); }} }}"
                ),
                # Pairs of points with few coordinates, and a search in a table.
                (
                    f"{outer} for (int k = 0; k < n; k++) {self.rng.choice(['', 'if (k != i)', 'if (pick[k] > 2)'])} {{"
                    f" double t = 1; {whole} t += pow(a[i * m + j] - {self.rng.choice('abc')}[k * m + j], 2);"
                    f" t = 1 / t; {self.body(['i', 'k'], ['t'], writes)} }}"
                ),
                (
                    f"{outer} {{ int j = 0; while (j < m && places[j] < places[i]) j++;"
                    f" double t = {self.value(ij, [])}; if (t > 0.7) continue; {last} }}"
                ),
                # Rows that are jammed, and rows of different lengths.
                (
                    f"{outer} {{ double t = 0, u = a[i]; {whole} {{ t += 0.1 * {self.rows()};"
                    f" u -= 0.1 * {self.rows()}; }} t = tanh(t) * u; {last} }}"
                ),
                f"{outer} {{ double t = sin(a[i]); {whole} c[i * m + j] = t * {self.rows()}; {last} }}",
                (
                    f"{outer} {{ double t = 0; if (i % 5) for (int j = pick[i]; j < pick[i + 1] + m; j++)"
                    f" t += 0.1 * {self.value(ij, [], 1)}; t = exp(-t * t); {last} }}"
                ),
                # Loops that end early or at different times, and keep a tape.
                (
                    f"{outer} {{ double t = a[i]; {whole} {{ t = 0.5 * t + sin({self.value(ij, ['t'])});"
                    f" if (t > 0.4321) break; }} {last} }}"
                ),
                (
                    f"{outer} {{ double t = a[i]; for (int j = 0; j < m && t < 0.4321; j++) {{ t += 0.1 * sin(t);"
                    f" if (t < -0.6789) break; t *= cos({self.value(ij, ['t'], 1)}); }} sum += t; }}"
                ),
                f"{outer} {{ double t = a[i]; {inner} t = sin(t + {self.value(ij, ['t'], 1)}); {last} }}",
                # Recurrences through memory.
                f"{outer} {whole} c[i * m + m - 1] -= 0.1 * c[i * m + j / 2] * {self.value(ij, [], 0)};",
                f"{each} for (int j = 0; j < i; j++) c[i] -= 0.1 * c[j] * {self.value(ij, [], 0)};",
                f"{outer} {{ c[i] = tanh(c[i {self.rng.choice('+-')} 1] + {self.value(['i'], [], 1)}); }}",
                # Arrays that are read many times, and then overwritten.
                (
                    f"{steps} {{ {outer} {{ double t = 0; {inner} t += 0.1 * b[j] * {self.value(ij, [], 1)};"
                    f" c[i] = sin(t); }} {outer} b[i] = 0.5 * c[i] * a[i]; }}"
                ),
                (
                    f"{steps} {{ {outer} c[i] = b[i - 1] * b[i + 1] * b[i] * b[i + 2] + 0.1 * {self.value(['i'], [], 1)};"
                    f" {outer} b[i] = tanh(c[i]); }}"
                ),
                # Scratch with padded rows, of variable length, and in two buffers that swap.
                (
                    f"{{ double p[4][20] = {{{{0}}}}; {outer} {{ for (int k = 0; k < n % 4; k++) {self.header('j', 'm')}"
                    f" p[k][j] = {self.value(ij, [], 1)}; double t = 0; for (int k = 0; k < n % 4; k++)"
                    f" {self.header('j', 'm')} t += p[k][j] * p[k][{self.rng.choice(['j', 'm - 1 - j', 'j + 1'])}];"
                    f" {last} }} }}"
                ),
                (
                    f"{outer} {{ double y[m + 1], t = 0; __builtin_memcpy(y, {self.rng.choice('abc')} + i, sizeof y);"
                    f" {whole} t += y[j + 1] = sin(0.4 * y[j] + 0.1 * y[j + 1] * {self.value(ij, [], 0)}); {last} }}"
                ),
                (
                    f"{{ double p[44] = {{0}}, *u = {self.rng.choice('bc')}, *v = {self.rng.choice(['p + 3', 'c'])};"
                    f" {steps} {{ {outer} v[i] = sin(u[i - 1] * u[i + 1] + u[i] * a[i]); double *w = u; u = v, v = w; }}"
                    " sum += u[1]; }"
                ),
                # Rows behind pointers, some of them the same, that are read often and written seldom.
                (
                    f"{{ double *r[40], *p = calloc(n * m + 1, 8); {each} r[i] = p + pick[i] % n * m; {outer} {{"
                    f" for (int k = 0; k < m; k++) {{ double t = b[k]; {whole} t += 0.1 * r[i][j] *"
                    f" {self.rng.choice(['r[i / 2][j]', 'r[n - 1 - i][k]', 'a[j]'])}; r[i][k] = sin(t); }}"
                    f" double t = r[i][0]; {last} }} free(p); }}"
                ),
                # A size that is loaded under a condition, and rows of different lengths that add to an array.
                (
                    f"{outer} if (m > 2) {{ double t = 0; for (int j = 0; j < pick[m]; j++)"
                    f" t += 0.1 * {self.value(ij, [], 1)}; {last} }}"
                ),
                (
                    f"{{ double p[40] = {{0}}; {each} for (int j = 0; j < i; j++) p[j] += 0.1 * {self.value(ij, [])};"
                    f" {each} sum += p[i] * p[i]; }}"
                ),
                # Loops to fuse, to jam, and to take a recurrence out of.
                (
                    f"{each} c[i] = a[i] * {self.value(['i'], [], 0)}; sum += b[1] * c[0];"
                    f" {each} sum += a[i] * {self.value(['i'], [], 0)};"
                ),
                (
                    f"{outer} {{ {whole} scratch[j] = a[i + j]; for (int k = 0; k < m; k++) {row}"
                    f" scratch[j] += b[k * m + j] * a[i + k]; {whole} sum += scratch[j] * scratch[j]; }}"
                ),
                (
                    f"{{ unsigned long r = 1; double u = 0; {each} {{ double t = a[i]; {whole} {{ r = r * 69069 + 1;"
                    " t = sin(t * exp(b[j] * 0.1 * (r >> 8 & 7))); } u += t; } sum += u * u / (2 + r % 3); }"
                ),
            ]
        )

    def function(self, name):
        nests = "\n  ".join(self.nest() for _ in range(self.rng.randint(1, 2)))
        return f"""
double {name}(int n, int m, double *a, double *b, double *c) {{
  double sum = 0, top = -2, *scratch = malloc(m * sizeof(double));
  {nests}
  free(scratch);
  return sum + top;
}}
double gradient_of_{name}(int n, int m, int a, int b, int c) {{
  DERIVE((void *){name}, enzyme_const, n, enzyme_const, m, enzyme_dup, x + a, dx + a,
         enzyme_dup, x + b, dx + b, enzyme_dup, x + c, dx + c);
}}"""


def generate(seed, count):
    kernel, names = Kernel(random.Random(seed)), [f"f{k}" for k in range(count)]
    table = ", ".join(f"gradient_of_{name}" for name in names)
    print(PROLOGUE, *map(kernel.function, names), sep="\n")
    print(f"double (*volatile gradients[])(int, int, int, int, int) = {{{table}}};", EPILOGUE)


def compare(first, second):
    lines = [Path(path).read_text().splitlines() for path in (first, second)]
    rows = [(a.split(), b.split()) for a, b in zip(*lines, strict=True)]
    wrong = [
        f"{a[0]}: {a[1]} against {b[1]}"
        for a, b in rows
        if not math.isclose(float(a[1]), float(b[1]), rel_tol=1e-10, abs_tol=1e-10 * float(b[2]))
    ]
    print(f"{len(rows)} runs, {len(wrong)} differ", *wrong[:20], sep="\n")
    return bool(wrong)


if __name__ == "__main__":
    if sys.argv[1] == "generate":
        generate(int(sys.argv[2]), int(sys.argv[3]))
    else:
        sys.exit(compare(sys.argv[2], sys.argv[3]))
