// A result that outlives its kernel has the value that was sampled.
// RUN: qopt build -Og %s -o %t && %t | FileCheck %s

#include <cudaq.h>

cudaq::measure_result flipped, flipped_back;
std::vector<cudaq::measure_result> pair, history;

__qpu__ void certain() {
  cudaq::qubit a, b;
  x(a), x(b), x(b);
  flipped = mz(a), flipped_back = mz(b);
}

__qpu__ void bell() {
  cudaq::qvector q(2);
  h(q[0]), cx(q[0], q[1]);
  pair = mz(q);
  history.push_back(pair[1]);
}

int main() {
  // CHECK: 1 0
  cudaq::sample(certain);
  std::cout << flipped << ' ' << flipped_back << '\n';

  // CHECK-NEXT: 20 agree, both outcomes: 1
  int agree = 0, ones = 0;
  cudaq::set_random_seed(1);
  for (int turn = 0; turn < 20; turn++) {
    std::string bits = cudaq::sample(1, bell).most_probable();
    agree += bits == std::string{char('0' + pair[0]), char('0' + history[turn])};
    ones += bits == "11";
  }
  std::cout << agree << " agree, both outcomes: " << (ones > 0 && ones < 20) << '\n';

  // CHECK-NEXT: 1000 shots, histories differ: 1
  history.clear();
  auto counts = cudaq::sample(1000, bell);
  std::cout << counts.count("00") + counts.count("11") << " shots, histories differ: " << (history[0] != history[1]) << '\n';
}
