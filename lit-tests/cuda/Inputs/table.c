#include <stdio.h>

void table(const double *scale, double *sums);

int main(void) {
  double scale = 2, sums[256];
  table(&scale, sums);
  printf("%g %g\n", sums[0], sums[255]);
}
