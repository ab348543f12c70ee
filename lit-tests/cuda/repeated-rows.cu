// The host's runtime keeps one copy of a repeated row, but a kernel cannot call it.
// RUN: env QOPT_PRINT_STAGES=1 qopt build %s -o %t 2>&1 | grep qopt_tape_share
// RUN: qopt build -arch=sm_80 %s -o %t.gpu

extern "C" __device__ void __enzyme_autodiff(void *, ...);

__device__ double eliminate(double **rows, int n) {
  double *pivot = rows[0], total = 0;
  for (int k = 0; k < n; pivot = rows[++k])
    for (int i = 0; i < n; i++) {
      double *row = rows[i], factor = row[k];
      for (int j = 0; j < n; j++) row[j] -= factor * pivot[j];
      total += row[0];
    }
  return total;
}

__global__ void gradient(double **rows, double **shadows, int n) { __enzyme_autodiff((void *)eliminate, rows, shadows, n); }

int main(int count, char **) { gradient<<<1, 1>>>(nullptr, nullptr, count); }
