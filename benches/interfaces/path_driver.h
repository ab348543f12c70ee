// Times a derivative of `length`.

static int n;
static double *x, *direction, value, slope[4];

static void prepare(void) { slope[0] = 1; }

static void primal(void) { length(n, x, &value); }

static void derivative(void) {
#if MODE == 0
  __enzyme_autodiff((void *)length, enzyme_const, n, enzyme_dup, x, direction, enzyme_dupnoneed, &value, slope);
#elif MODE == 1
  __enzyme_fwddiff((void *)length, enzyme_const, n, enzyme_dup, x, direction, enzyme_dup, &value, slope);
#else
  __enzyme_fwddiff((void *)length, enzyme_width, 4, enzyme_const, n, enzyme_dup, x, direction, direction + n,
                   direction + 2 * n, direction + 3 * n, enzyme_dup, &value, slope, slope + 1, slope + 2, slope + 3);
#endif
}

int main(int argc, char **argv) {
  n = is_large(argc, argv) ? 500000 : 5000;
  x = random_array(n, -1, 1);
  direction = random_array(4 * n, -1, 1);
  time_both(prepare, primal, derivative);
  print_checksum(weighted_sum(slope, 4));
}
