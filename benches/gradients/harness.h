// What every gradient workload shares: seeded inputs, timing and the lines of output.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif
void __enzyme_autodiff(void *, ...);
void __enzyme_fwddiff(void *, ...);
extern int enzyme_dup, enzyme_dupnoneed, enzyme_const, enzyme_width;
#ifdef __cplusplus
}
#endif

static unsigned long long rng = 1;
volatile double result;

static inline double uniform(double lo, double hi) {
  rng = rng * 6364136223846793005ull + 1442695040888963407ull;
  return lo + (hi - lo) * (double)(rng >> 11) / 9007199254740992.0;
}

static inline double *random_array(size_t n, double lo, double hi) {
  double *a = (double *)malloc(n * sizeof(double));
  for (size_t i = 0; i < n; i++) a[i] = uniform(lo, hi);
  return a;
}

static inline double checksum_weight(size_t i) { return 1 + (i * 7 % 13) / 13.0; }

static inline double weighted_sum(const double *a, size_t n) {
  double s = 0;
  for (size_t i = 0; i < n; i++) s += checksum_weight(i) * a[i];
  return s;
}

static inline double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

// The fastest of at least three runs. The volatile pointer keeps each run from being moved or dropped.
static inline double best_time(void (*prepare)(void), void (*volatile run)(void), double budget) {
  double best = 1e30, stop = now() + budget;
  for (int i = 0; i < 3 || now() < stop; i++) {
    prepare();
    double start = now();
    run();
    double t = now() - start;
    if (t < best) best = t;
  }
  return best;
}

static inline int is_large(int argc, char **argv) {
  if (argc == 2 && !strcmp(argv[1], "large")) return 1;
  if (argc == 2 && !strcmp(argv[1], "small")) return 0;
  fprintf(stderr, "usage: %s small|large\n", argv[0]);
  exit(2);
}

// Unlike `ru_maxrss`, this does not start from the size of the parent process.
static inline void print_peak_memory(void) {
  char line[128];
  FILE *status = fopen("/proc/self/status", "r");
  while (status && fgets(line, sizeof line, status))
    if (!strncmp(line, "VmHWM:", 6)) printf("peak_kb %ld\n", atol(line + 6));
  if (status) fclose(status);
}

// Times the function, then its derivative, which is left in memory for the checksum.
static inline void time_both(void (*prepare)(void), void (*primal)(void), void (*gradient)(void)) {
  const char *setting = getenv("BENCH_SECONDS");
  double budget = setting ? atof(setting) : 0.25;
  // Pages that the function has freed stay with `malloc`, and would count as the derivative's.
  best_time(prepare, gradient, 0);
  print_peak_memory();
  printf("primal_s %.6g\n", best_time(prepare, primal, 0.4 * budget));
  printf("gradient_s %.6g\n", best_time(prepare, gradient, budget));
}

static inline void print_checksum(double checksum) { printf("checksum %.12g\n", checksum); }
