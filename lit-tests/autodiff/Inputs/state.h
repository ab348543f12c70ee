// FOLLOWS(f, state) differentiates `void f(State &)` in reverse mode. It seeds each number of the state by its place,
// reads the gradient from the same places, and prints "f agrees" if that matches finite differences.
// `visit(state, f)` calls f on each number in turn.

#include <cmath>
#include <cstdio>
#include <vector>

extern int enzyme_dup;
void __enzyme_autodiff(void *, ...);

template <class State> std::vector<double> numbers(State &state) {
  std::vector<double> all;
  visit(state, [&](auto &x) { all.push_back(x); });
  return all;
}

template <class State, class F> State filled(State state, F value) {
  int place = 0;
  visit(state, [&](auto &x) { x = value(place++); });
  return state;
}

// Memory from the heap then holds something other than zeros.
inline void dirty_heap() {
  std::vector<std::vector<double>> blocks;
  for (int size = 1; size < 200; size++) blocks.emplace_back(size / 4 + 1, 1e3);
}

template <class State, void (*f)(State &)> void follows(const char *name, const State &shape, double step = 1e-6) {
  auto input = [](int place) { return 0.8 * std::sin(1.0 + 2.3 * place); };
  auto seed = [](int place) { return place % 3 == 1 ? 0.0 : 1.0 + 0.25 * place; };
  dirty_heap();
  State state = filled(shape, input), shadow = filled(shape, seed);
  int count = numbers(state).size();
  __enzyme_autodiff((void *)f, enzyme_dup, &state, &shadow);
  auto gradient = numbers(shadow);
  for (int i = 0; i < (int)gradient.size(); i++) {
    auto loss = [&](double shift) {
      State moved = filled(shape, [&](int place) { return input(place) + (place == i ? shift : 0); });
      f(moved);
      auto outputs = numbers(moved);
      double total = 0;
      for (int k = 0; k < count && k < (int)outputs.size(); k++) total += seed(k) * outputs[k];
      return total;
    };
    double expected = (loss(step) - loss(-step)) / (2 * step);
    if (!(std::fabs(gradient[i] - expected) < 10 * step * (1 + std::fabs(expected))))
      return (void)printf("%s differs at %d: %g, expected %g\n", name, i, gradient[i], expected);
  }
  printf("%s agrees\n", name);
}

#define FOLLOWS(f, state, ...) follows<decltype(state), f>(#f, state __VA_OPT__(, ) __VA_ARGS__)
