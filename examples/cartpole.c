/* Trains PPO on a cart-pole through the C interface, plays the policy, and saves it. It is C99. */

#include <canter/canter.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The cart's place and speed, and the pole's angle and its speed, as Gymnasium has them. */
static void reset(double state[4]) {
  for (int i = 0; i < 4; ++i) state[i] = 0.1 * rand() / RAND_MAX - 0.05;
}

/* Barto, Sutton and Anderson (1983). Returns whether the pole has fallen or the cart has left. */
static int push(double state[4], int to_the_right) {
  const double mass = 1.1, pole_mass = 0.1, reach = 0.5, seconds = 0.02;
  const double sine = sin(state[2]), cosine = cos(state[2]);
  const double force = to_the_right ? 10 : -10;
  const double pull = (force + pole_mass * reach * state[3] * state[3] * sine) / mass;
  const double turn =
      (9.8 * sine - cosine * pull) / (reach * (4.0 / 3 - pole_mass * cosine * cosine / mass));
  state[0] += seconds * state[1];
  state[1] += seconds * (pull - pole_mass * reach * turn * cosine / mass);
  state[2] += seconds * state[3];
  state[3] += seconds * turn;
  return fabs(state[0]) > 2.4 || fabs(state[2]) > 0.2094;
}

static void check(canter_status status) {
  if (status == CANTER_OK) return;
  fprintf(stderr, "error: %s\n", canter_error_message());
  exit(EXIT_FAILURE);
}

/* Returns its length, which is also its return. */
static int episode(canter_learner* learner) {
  const canter_id cart = 0;
  double state[4];
  reset(state);
  check(canter_observe(learner, cart, CANTER_FLOAT64, state, 4, NULL, 0));
  for (int steps = 1;; ++steps) {
    int32_t action = 0;
    check(canter_act(learner, cart, CANTER_INT32, &action, 1));
    const int has_fallen = push(state, action);
    check(canter_reward(learner, cart, 1));
    check(canter_observe(learner, cart, CANTER_FLOAT64, state, 4, NULL, 0));
    if (has_fallen || steps == 500) {
      check(has_fallen ? canter_terminate(learner, cart) : canter_truncate(learner, cart));
      return steps;
    }
  }
}

int main(void) {
  const char* spec =
      "{\"observation\": {\"kind\": \"Box\", \"shape\": [4]},"
      " \"action\": {\"kind\": \"Discrete\", \"n\": 2}}";
  canter_learner* ppo = NULL;
  check(canter_create("PPO", spec, "{\"gamma\": 0.98}", &ppo));
  for (int steps = 0; steps < 100000;) steps += episode(ppo);

  check(canter_set_mode(ppo, "play", NULL));
  int total = 0;
  for (int i = 0; i < 100; ++i) total += episode(ppo);
  printf("mean return over 100 episodes: %.1f\n", total / 100.0);

  check(canter_save(ppo, "cartpole.safetensors"));
  canter_destroy(ppo);
  return EXIT_SUCCESS;
}
