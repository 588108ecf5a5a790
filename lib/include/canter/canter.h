/* Canter's C interface, for C99, any C++, builds without exceptions, and other languages.
 * Link canter::c. docs/c.md is its manual.
 *
 * Text is UTF-8. A function that can fail returns a canter_status, and the learner can then still
 * be used. Use each learner from one thread at a time. */
#ifndef CANTER_CANTER_H
#define CANTER_CANTER_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, *-identifier-naming) */
#include <stddef.h>
#include <stdint.h>

/* It rises with each release that adds to this file. Nothing here is ever changed or removed. */
#define CANTER_C_VERSION 1

#if defined(_WIN32) && defined(CANTER_BUILDING_C)
#define CANTER_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define CANTER_API __attribute__((visibility("default")))
#else
#define CANTER_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct canter_learner canter_learner;
/* Any number of the caller's that stands for one agent, such as a character's. */
typedef int64_t canter_id;

typedef int canter_status;
enum {
  CANTER_OK = 0,
  CANTER_INVALID_ARGUMENT = 1, /* also a call out of order */
  CANTER_NUMERIC_ERROR = 2,    /* a NaN or an infinity */
  CANTER_FILE_ERROR = 3,
  CANTER_OUT_OF_MEMORY = 4,
  CANTER_OTHER_ERROR = 5
};

/* The type of the caller's array. Any will do for any space, if its numbers are in that space. */
typedef int canter_type;
enum { CANTER_FLOAT32 = 1, CANTER_FLOAT64 = 2, CANTER_INT32 = 3, CANTER_UINT8 = 4 };

/* The CANTER_C_VERSION of the library that is loaded, and its release, such as "0.1.0". */
CANTER_API int canter_c_version(void);
CANTER_API const char* canter_version(void);
/* Why this thread's last call failed; empty if it did not. Valid until its next call. */
CANTER_API const char* canter_error_message(void);

/* `algorithm` is "PPO", "A2C", "DQN", "DQfD", "SAC" or "TD3". `spec` and `options` are JSON, and
 * `options` may be null. If it fails, *learner is null. */
CANTER_API canter_status canter_create(const char* algorithm, const char* spec, const char* options,
                                       canter_learner** learner);
/* From a policy file or a checkpoint. `changes` is null, or JSON with options and "n_envs". */
CANTER_API canter_status canter_load(const char* path, const char* changes,
                                     canter_learner** learner);
/* Finishes any saving first, and warns if that fails. Null is ignored. */
CANTER_API void canter_destroy(canter_learner* learner);

/* "learn", as at first, "background", "play" or "sample". `options` is null, or JSON with a
 * "max_lag" for the background. */
CANTER_API canter_status canter_set_mode(canter_learner* learner, const char* mode,
                                         const char* options);
/* Changes how it trains, as in {"learning_rate": 1e-5}. */
CANTER_API canter_status canter_set_options(canter_learner* learner, const char* changes);
/* From a file, before the first step. */
CANTER_API canter_status canter_add_demonstrations(canter_learner* learner, const char* path);

/* These two are called on the learner's own thread in the background. They must not call Canter. */

/* In place of stderr. Null drops the warnings. */
typedef void (*canter_warning_handler)(const char* message, void* context);
CANTER_API canter_status canter_set_warning_handler(canter_learner* learner,
                                                    canter_warning_handler handler, void* context);
/* For hindsight: the reward of a step that achieves one goal if another is desired, each of `count`
 * numbers. Set *terminated to 1 if that ends the episode. */
typedef double (*canter_goal_reward)(const double* achieved, const double* desired, size_t count,
                                     int* terminated, void* context);
CANTER_API canter_status canter_set_goal_reward(canter_learner* learner, canter_goal_reward reward,
                                                void* context);

/* Gives an id the place of the spec's agent with this number, in environment `env` or, with -1, in
 * any. Where the spec has one agent, canter_observe does it. */
CANTER_API canter_status canter_join(canter_learner* learner, canter_id id, int agent, int env);
CANTER_API canter_status canter_leave(canter_learner* learner, canter_id id);

/* What it sees now: all the numbers of its observation, with the arrays of a Dict in the order of
 * their sorted keys. `mask` has a byte for each choice, which is 0 if that is illegal, or is null.
 */
CANTER_API canter_status canter_observe(canter_learner* learner, canter_id id, canter_type type,
                                        const void* numbers, size_t count, const uint8_t* mask,
                                        size_t mask_count);
/* The global state of an environment, if the spec has one. */
CANTER_API canter_status canter_observe_state(canter_learner* learner, int env, canter_type type,
                                              const void* numbers, size_t count);
/* Writes its answer to that observation. All who have been observed decide in one pass. */
CANTER_API canter_status canter_act(canter_learner* learner, canter_id id, canter_type type,
                                    void* action, size_t count);
/* Adds to what its last action has earned. Give it before the ending, and not between the first
 * canter_act of a pass and its own. */
CANTER_API canter_status canter_reward(canter_learner* learner, canter_id id, double reward);
/* Its episode has reached an ending. Its next observation starts another. */
CANTER_API canter_status canter_terminate(canter_learner* learner, canter_id id);
/* Its episode is cut off, and could have gone on. Observe it first, in place of acting. */
CANTER_API canter_status canter_truncate(canter_learner* learner, canter_id id);

/* The policy alone, and the whole run. In the background they return at once, and a failure comes
 * from canter_act or canter_wait. */
CANTER_API canter_status canter_save(canter_learner* learner, const char* path);
CANTER_API canter_status canter_checkpoint(canter_learner* learner, const char* path);
/* Until the background has learned from every step, and has written every file. */
CANTER_API canter_status canter_wait(canter_learner* learner);

/* Each gives JSON that is valid until the next call of either. The first has numbers by name, such
 * as "steps" and "return"; the second the "algorithm", its "spec" and its "options". */
CANTER_API canter_status canter_report(canter_learner* learner, const char** json);
CANTER_API canter_status canter_describe(canter_learner* learner, const char** json);
/* One number that the report has. "return" and "length" are NaN until an episode has ended. */
CANTER_API canter_status canter_report_number(canter_learner* learner, const char* name,
                                              double* value);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, *-identifier-naming) */

#endif
