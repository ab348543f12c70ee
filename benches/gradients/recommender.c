// Squared error of a low-rank model on a list of ratings, with a penalty on the factors.
// The gradient is with respect to the factors.

#include "parameters.h"

typedef struct {
  int user, item;
  double score;
} Rating;

static double dot(int n, const double *a, const double *b) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

double error(int count, int rank, const Rating *ratings, const double *users, const double *items) {
  double total = 0;
  for (const Rating *r = ratings; r != ratings + count; r++) {
    const double *u = users + r->user * rank, *v = items + r->item * rank;
    double miss = dot(rank, u, v) - r->score;
    total += miss * miss + 0.01 * (dot(rank, u, u) + dot(rank, v, v));
  }
  return total;
}

static int count, rank, people;
static Rating *ratings;

static void primal(void) { result = error(count, rank, ratings, theta, theta + people * rank); }

static void gradient(void) {
  __enzyme_autodiff((void *)error, enzyme_const, count, enzyme_const, rank, enzyme_const, ratings,
                    enzyme_dup, theta, dtheta,
                    enzyme_dup, theta + people * rank, dtheta + people * rank);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  count = large ? 50000 : 1000;
  rank = large ? 32 : 10;
  people = count / 50;
  parameters = 2 * people * rank;
  theta = random_array(parameters, -1, 1);
  ratings = malloc(count * sizeof(Rating));
  for (int i = 0; i < count; i++) {
    ratings[i].user = (int)uniform(0, people);
    ratings[i].item = (int)uniform(0, people);
    ratings[i].score = uniform(1, 5);
  }
  report(primal, gradient);
}
