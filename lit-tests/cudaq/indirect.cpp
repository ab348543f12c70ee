// An indirect call under a modifier may have candidates that measure, as long as none of them is chosen.
// RUN: qopt build -Og %s -o %t && %t | FileCheck %s
// RUN: not %t measure 2>&1 | FileCheck %s --check-prefix=CHOSEN
// RUN: not qopt build -fsyntax-only -DPRINT %s 2>&1 | grep "cannot pass non-trivial object"

#include <cudaq.h>

using cudaq::qubit;

__qpu__ void turn(qubit &q) { ry(0.3, q), s(q); }
__qpu__ void look(qubit &q) { mz(q); }

struct Step {
  virtual void apply(qubit &) const = 0;
};
struct Turn : Step {
  void apply(qubit &q) const override { turn(q); }
};
struct Look : Step {
  void apply(qubit &q) const override { reset(q); }
};

template <class Kernel> void undo(Kernel kernel) {
  auto state = cudaq::get_state([&]() __qpu__ {
    qubit q, on;
    x(on), kernel(q), cudaq::control(kernel, on, q), cudaq::adjoint(kernel, q), cudaq::adjoint(kernel, q);
  });
  std::printf("%.6f\n", state.amplitude({0, 1}).real());
}

void (*pointers[])(qubit &) = {turn, look};
const Step *steps[] = {new Turn, new Look};
cudaq::qkernel<void(qubit &)> kernels[] = {turn, look, [](qubit &q) __qpu__ { mx(q); }};

int main(int count, char **) {
  int choice = count - 1;
  // CHOSEN: indirect.cpp:[[@LINE+1]]:{{.*}} error: this call runs a kernel that measures or resets
  undo([&](qubit &q) __qpu__ { h(q), pointers[choice](q); });
  undo([&](qubit &q) __qpu__ { steps[choice]->apply(q); });
  undo([&](qubit &q) __qpu__ { kernels[choice](q); });
  // CHECK-COUNT-3: 1.000000

#ifdef PRINT
  qubit q;
  std::printf("%d", mz(q));
#endif
}
