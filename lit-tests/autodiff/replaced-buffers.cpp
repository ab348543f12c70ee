// Seeds and gradients stay with a container whose buffer the function replaces.
// RUN: qopt build %s -o %t && %t | FileCheck %s
// CHECK-COUNT-18: agrees
// CHECK-NEXT: sized by its shadow: 2 40
// CHECK-NEXT: returned: 4 160
// CHECK-NEXT: chained: 8 1024
// RUN: not %t nested 2>&1 | FileCheck %s --check-prefix=NESTED

#include "Inputs/state.h"
#include <cstdlib>
#include <deque>
#include <list>
#include <memory>
#include <string>

template <class T> struct Pair { std::vector<T> x, y; };
template <class T, class F> void visit(Pair<T> &s, F f) {
  for (T &x : s.x) f(x);
  for (T &y : s.y) f(y);
}
using State = Pair<double>;

template <class T> __attribute__((noinline)) std::vector<T> mixed(const std::vector<T> &x, const std::vector<T> &y) {
  std::vector<T> result;
  for (size_t i = 0; i < y.size(); i++) result.push_back(std::sin(x[i % x.size()]) * y[(i + 1) % y.size()] + x[0]);
  return result;
}

void moved(State &s) { s.y = mixed(s.x, s.y); }
void moved_floats(Pair<float> &s) { s.y = mixed(s.x, s.y); }
void stepped(State &s) {
  for (int step = 0; step < 5; step++) mixed(s.y, s.x).swap(s.x), s.y = mixed(s.x, s.y);
}
void swapped(State &s) {
  for (size_t i = 0; i < s.x.size(); i++) s.y[i] = s.x[i] * s.x[0] + 0.5 * s.y[i];
  s.x.swap(s.y);
}
void rotated(State &s) {
  auto next = mixed(s.x, s.y);
  s.y = std::move(s.x), s.x = std::move(next);
}
void pushed(State &s) {
  for (int i = 0; i < 9; i++) s.y.push_back(s.y[i] * s.x[0]), s.y[i % 4] *= s.y.back();
}
void resized(State &s) {
  s.y.resize(40, s.x[1]);
  for (int i = 0; i < 4; i++) s.y[i] *= s.y[39 - i] + s.x[i];
}
void assigned(State &s) { s.y.assign(9, s.x[0] * s.y[2]); }

struct Rows { std::vector<std::vector<double>> rows; };
template <class F> void visit(Rows &s, F f) {
  for (auto &row : s.rows)
    for (double &x : row) f(x);
}
void nested(Rows &s) { s.rows = {mixed(s.rows[1], s.rows[0]), mixed(s.rows[0], s.rows[1])}; }
void row_added(Rows &s) { s.rows[0] = mixed(s.rows[1], s.rows[0]), s.rows.push_back(s.rows[0]); }

struct Particle { int id; float mass; std::shared_ptr<double> place; };
struct Cloud {
  std::vector<Particle> all;
  Cloud() : all{{1, 0, std::make_shared<double>()}, {2, 0, std::make_shared<double>()}} {}
  Cloud(const Cloud &) : Cloud() {}
  Cloud(Cloud &&) = default;
};
template <class F> void visit(Cloud &s, F f) {
  for (auto &p : s.all) f(p.mass), f(*p.place);
}
void records(Cloud &s) {
  std::vector<Particle> next;
  for (auto &p : s.all) next.push_back({p.id, p.mass * s.all[0].mass, std::make_shared<double>(*p.place * p.mass)});
  s.all = std::move(next);
}

struct Chain { std::list<double> items; };
template <class F> void visit(Chain &s, F f) {
  for (double &x : s.items) f(x);
}
void linked(Chain &s) {
  std::list<double> next;
  for (double x : s.items) next.push_back(x * s.items.back());
  s.items = std::move(next);
}

struct Queue { std::deque<double> items; std::string name; };
template <class F> void visit(Queue &s, F f) {
  for (double &x : s.items) f(x);
}
void named(Queue &s) {
  Queue next{{}, "a name too long to be kept in place"};
  for (double x : s.items) next.items.push_back(x * s.items[0]);
  s = std::move(next);
}

struct Reserved {
  std::vector<double> x;
  Reserved() { x.reserve(16), x.resize(4); }
  Reserved(const Reserved &) : Reserved() {}
  Reserved(Reserved &&) = default;
};
template <class F> void visit(Reserved &s, F f) {
  for (double &x : s.x) f(x);
}
void grown_in_place(Reserved &s) { s.x.push_back(s.x[0] * s.x[1]), s.x[2] *= s.x.back(); }
void shrunk(Reserved &s) { s.x[0] *= s.x[3], s.x.pop_back(), s.x.shrink_to_fit(); }

struct Plain {
  double *x;
  int n;
  Plain(int n) : x((double *)malloc(n * sizeof(double))), n(n) {}
  Plain(const Plain &other) : Plain(other.n) {}
  Plain(Plain &&other) : x(other.x), n(other.n) { other.x = nullptr; }
  ~Plain() { free(x); }
};
template <class F> void visit(Plain &s, F f) {
  for (int i = 0; i < s.n; i++) f(s.x[i]);
}
void exchanged(Plain &s) {
  double *next = (double *)calloc(s.n, sizeof(double));
  for (int i = 1; i < s.n; i++) next[i] = s.x[i] * s.x[i - 1];
  free(s.x), s.x = next;
}
void reallocated(Plain &s) {
  s.x = (double *)realloc(s.x, (s.n + 3) * sizeof(double));
  for (int i = 0; i < 3; i++) s.x[s.n++] = s.x[i] * s.x[3], s.x[i] *= s.x[s.n - 1];
}

struct Packed {
  double *x = (double *)malloc(9 * sizeof(double)), *y = x + 3, *z = x + 6;
  Packed() = default;
  Packed(const Packed &) {}
  Packed(Packed &&other) { swap(other); }
  ~Packed() { free(x); }
  void swap(Packed &other) { std::swap(x, other.x), std::swap(y, other.y), std::swap(z, other.z); }
};
template <class F> void visit(Packed &s, F f) {
  for (int i = 0; i < 9; i++) f(s.x[i]);
}
void repacked(Packed &s) {
  Packed next;
  for (int i = 0; i < 3; i++) next.x[i] = s.y[i] * s.z[i], next.y[i] = s.x[i] * s.z[0], next.z[i] = s.x[i] * s.y[i];
  s.swap(next);
}

using Vector = std::vector<double>;
Vector squares(const Vector &x) {
  Vector y(x);
  for (double &each : y) each *= each;
  return y;
}
void into(const Vector &x, Vector &y) { y = squares(x); }
void square(Vector &x) { x = squares(x); }

void *__enzyme_augmentfwd(void *, ...);
void __enzyme_reverse(void *, ...);
double __enzyme_fwddiff(void *, ...);
Vector __enzyme_fwddiff_vector(void *, ...);

// NESTED: replaced-buffers.cpp:[[@LINE-8]]:{{.*}}error: this function replaces a buffer{{.*}}differentiated again
double slope(double at) {
  Vector x{at}, dx{0}, y{0}, dy{1};
  __enzyme_autodiff((void *)into, enzyme_dup, &x, &dx, enzyme_dup, &y, &dy);
  return dx[0];
}

int main(int count, char **) {
  if (count > 1) return __enzyme_fwddiff((void *)slope, 3.0, 1.0);
  State state{Vector(4), Vector(4)};
  Pair<float> floats{std::vector<float>(5), std::vector<float>(5)};
  Rows rows{{Vector(3), Vector(2)}};
  FOLLOWS(moved, state);
  FOLLOWS(moved_floats, floats, 1e-3);
  FOLLOWS(stepped, state);
  FOLLOWS(swapped, state);
  FOLLOWS(rotated, state);
  FOLLOWS(pushed, state);
  FOLLOWS(resized, state);
  FOLLOWS(assigned, state);
  FOLLOWS(nested, rows);
  FOLLOWS(row_added, rows);
  FOLLOWS(records, Cloud(), 1e-3);
  FOLLOWS(linked, Chain{std::list<double>(4)});
  FOLLOWS(named, Queue{std::deque<double>(4)});
  FOLLOWS(grown_in_place, Reserved());
  FOLLOWS(shrunk, Reserved());
  FOLLOWS(repacked, Packed());
  FOLLOWS(exchanged, Plain(4));
  FOLLOWS(reallocated, Plain(4));

  Vector x{1, 2}, dx{0, 0}, y, dy{1, 10};
  __enzyme_autodiff((void *)into, enzyme_dup, &x, &dx, enzyme_dup, &y, &dy);
  printf("sized by its shadow: %g %g\n", dx[0], dx[1]);

  Vector tangent = __enzyme_fwddiff_vector((void *)squares, enzyme_dup, &x, &dx);
  printf("returned: %g %g\n", tangent[0], tangent[1]);

  void *tapes[3];
  dx = {0, 0};
  for (int i = 0; i < 3; i++) tapes[i] = __enzyme_augmentfwd((void *)square, enzyme_dup, &x, &dx);
  dx = {1, 1};
  for (int i = 3; i-- > 0;) __enzyme_reverse((void *)square, enzyme_dup, &x, &dx, tapes[i]);
  printf("chained: %g %g\n", dx[0], dx[1]);
}
