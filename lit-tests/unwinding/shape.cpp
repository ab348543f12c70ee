// A landing pad that only frees memory leaves no trace in the slice, and a handler becomes a branch.
// RUN: env QOPT_PRINT_STAGES=1 qopt build %s -c -o %t.o 2>&1 | sed '/----- after/,$d' | FileCheck %s --implicit-check-not=llvm.invoke --implicit-check-not=nothrow
// RUN: not qopt build %s -DCURRENT -c -o %t.o 2>&1 | FileCheck %s --check-prefix=CURRENT

#include <exception>
#include <vector>

extern "C" double __enzyme_autodiff(void *, ...);

// CHECK: llvm.call @_Znwm
double cleans_up(int n, double x) {
  std::vector<double> a(n, x), b(n, 2 * x);
  for (int i = 1; i < n; i++)
    a[i] *= a[i - 1] + b[i / 2];
  return a[n - 1];
}

double catches(int n, double x) {
  try {
    if (n)
      throw x * x;
  } catch (double value) {
#ifdef CURRENT
    // CURRENT: shape.cpp:[[@LINE+1]]:{{.*}}error: `std::uncaught_exception` cannot be used
    value += std::uncaught_exception();
#endif
    return value;
  }
  return x;
}

double slopes(int n) { return __enzyme_autodiff((void *)cleans_up, n, 1.0) + __enzyme_autodiff((void *)catches, n, 1.0); }
