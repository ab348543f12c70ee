// A refusal names the user's function, and not the copy in which its loops were prepared.
// RUN: not qopt build %s -o %t 2>&1 | FileCheck %s
// CHECK: the derivative of `largest` is asked for here

double __enzyme_autodiff(void *, ...), unknown(double);

double largest(int n, const double *x) {
  double most = x[0];
  for (int i = 1; i < n; i++) most = x[i] > most ? x[i] : most;
  return unknown(most);
}

int main(int argc, char **argv) { return __enzyme_autodiff((void *)largest, argc, argv, argv + 9); }
