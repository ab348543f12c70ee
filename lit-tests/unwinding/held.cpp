// Exceptions that are held or counted, coroutines, and what is freed when an exception leaves a derivative.

// RUN: qopt build -Og %s -o %t && %t | FileCheck %s
// CHECK-COUNT-3: agrees
// CHECK: 0 blocks left

#include "../autodiff/Inputs/check.h"
#include <coroutine>
#include <exception>

struct Negative { double value; };

static double root(double v) { return v < 0 ? throw Negative{v * v} : sqrt(v); }

double held(double *x, int n) {
  double sum = 0;
  std::exception_ptr last;
  for (int i = 0; i < n; i++) try { sum += root(x[i]); } catch (...) { last = std::current_exception(); }
  try { std::rethrow_exception(last); } catch (Negative &negative) { sum *= negative.value; }
  return sum;
}

struct Transaction {
  double &value, old = value;
  int before = std::uncaught_exceptions();
  ~Transaction() { if (std::uncaught_exceptions() > before) value = old; }
};

double rolled_back(double *x, int n) {
  double sum = 1;
  for (int i = 0; i < n; i++) try {
    Transaction transaction{sum};
    sum = sum * x[i] + 1, root(x[i]);
  } catch (Negative) {}
  return sum;
}

struct Sequence {
  struct promise_type {
    double value;
    Sequence get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(double next) { return value = next, std::suspend_always{}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<promise_type> handle;
  ~Sequence() { handle.destroy(); }
};

static Sequence products(double *x, int n) {
  for (double product = 1; n--;) co_yield product = product * x[n] + 1;
}

double generated(double *x, int n) {
  double sum = 0;
  for (Sequence all = products(x, n); all.handle.resume(), !all.handle.done();) sum += all.handle.promise().value;
  return sum;
}

struct Buffer {
  double *data;
  Buffer(int n) : data(new double[n]) {}
  ~Buffer() { delete[] data; }
};

double fails(double *x, int n) {
  double sum = 0;
  for (int i = 1; i < n; i++) {
    Buffer buffer(i);
    for (int k = 0; k < i; k++) buffer.data[k] = sum += root(x[k]);
    sum *= buffer.data[i / 2];
  }
  return sum;
}

#include <malloc.h>

int main() {
  AGREE(held);
  AGREE(rolled_back);
  AGREE(generated);
  double x[N], dx[N] = {};
  size_t before = 0;
  for (int round = 0; round < 200; round++) {
    start(x), before = round == 100 ? mallinfo2().uordblks : before;
    try { __enzyme_autodiff((void *)fails, x, dx, count); } catch (Negative) {}
    try { __enzyme_fwddiff((void *)fails, x, dx, count); } catch (Negative) {}
  }
  printf("%zu blocks left\n", (mallinfo2().uordblks - before) / 32);
}
