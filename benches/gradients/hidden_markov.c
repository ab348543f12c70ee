// Log-likelihood of a hidden Markov model, by the scaled forward recursion.
// The gradient is with respect to the transition and emission weights.

#include "parameters.h"

double likelihood(int states, int length, const double *restrict transition, const double *restrict emission,
                  const int *restrict symbol) {
  double *alpha = malloc(states * sizeof(double)), *next = malloc(states * sizeof(double)), total = 0;
  for (int i = 0; i < states; i++) alpha[i] = 1.0 / states;
  for (int t = 0; t < length; t++) {
    double scale = 0;
    for (int j = 0; j < states; j++) {
      double sum = 0;
      for (int i = 0; i < states; i++) sum += alpha[i] * transition[i * states + j];
      next[j] = sum * emission[symbol[t] * states + j];
      scale += next[j];
    }
    for (int j = 0; j < states; j++) alpha[j] = next[j] / scale;
    total += log(scale);
  }
  free(alpha);
  free(next);
  return total;
}

static int states, length, *symbol;

static void primal(void) { result = likelihood(states, length, theta, theta + states * states, symbol); }

static void gradient(void) {
  __enzyme_autodiff((void *)likelihood, enzyme_const, states, enzyme_const, length,
                    enzyme_dup, theta, dtheta,
                    enzyme_dup, theta + states * states, dtheta + states * states,
                    enzyme_const, symbol);
}

int main(int argc, char **argv) {
  int large = is_large(argc, argv);
  states = large ? 48 : 10;
  length = large ? 2000 : 200;
  parameters = states * (states + 8);
  theta = random_array(parameters, 0.1, 1);
  symbol = malloc(length * sizeof(int));
  for (int t = 0; t < length; t++) symbol[t] = (int)uniform(0, 8);
  report(primal, gradient);
}
