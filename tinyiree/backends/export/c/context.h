#include <stddef.h>
#include <stdint.h>

/* One piece of a task. No two pieces that run at the same time may have the same `worker`. */
typedef void model_piece(const void *task, uint32_t number, uint32_t worker);

/* All that a call works with. Calls that overlap in time each need their own. */
typedef struct {
  void *arena;   /* MODEL_ARENA_BYTES, which only a call in progress uses */
  void *scratch; /* MODEL_SCRATCH_BYTES for each worker, likewise */
  void *state;   /* MODEL_STATE_BYTES, which hold the globals from one call to the next */

  /* Calls `piece(task, number, worker)` for each number below `count`, in any order, and returns
   * when all have returned. Workers are numbered from 0. If NULL, the calling thread does all. */
  void (*parallel_for)(void *pool, model_piece *piece, const void *task, uint32_t count);
  void *pool;

  uint32_t mark; /* set by model_initialize */
} model_context;
