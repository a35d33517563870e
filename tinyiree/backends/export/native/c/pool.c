/* A `parallel_for` for tasks of microseconds. Workers spin, since waking one would take longer.
 *
 * Each worker has a share of a task's pieces, the same one each time, which is likely in its cache.
 * Once that is done it helps with the others'. Nobody waits for a worker that has not shown up.
 */

#include <stdatomic.h>

#define MOST_SHARES 16 /* a worker that runs out of work looks at every share */
#define PATIENCE 256 /* spins before the core is offered to another thread: a few microseconds */

/* Counters that different cores write each have a cache line to themselves. */
typedef struct {
  _Alignas(64) _Atomic uint64_t range; /* the next piece in the lower half, the end in the upper */
} share;

typedef struct {
  uint32_t share_count, patience;
  _Atomic uint32_t helpers; /* that have started */
  _Alignas(64) _Atomic uint32_t round; /* counts the tasks */
  model_piece *piece;
  const void *task;
  _Alignas(64) _Atomic uint32_t unfinished;
  share shares[MOST_SHARES];
} pool;

static void spin(const pool *pool, uint32_t *spins) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __asm__ volatile("yield");
#endif
  if (++*spins % pool->patience == 0) give_way();
}

static bool claim(share *share, uint32_t *number) {
  uint64_t range = share->range;
  while ((*number = (uint32_t)range) < range >> 32)
    if (atomic_compare_exchange_weak(&share->range, &range, range + 1)) return true;
  return false;
}

/* A task cannot end while a claimed piece is unfinished, so `piece` and `task` are that piece's. */
static void work(pool *pool, uint32_t worker) {
  uint32_t number, done = 0;
  for (uint32_t turn = 0; turn < pool->share_count; turn++)
    for (; claim(&pool->shares[(worker + turn) % pool->share_count], &number); done++)
      pool->piece(pool->task, number, worker);
  if (done) pool->unfinished -= done;
}

static void parallel_for(void *opaque, model_piece *piece, const void *task, uint32_t count) {
  pool *pool = opaque;
  pool->piece = piece;
  pool->task = task;
  atomic_store_explicit(&pool->unfinished, count, memory_order_relaxed);
  for (uint64_t n = 0; n < pool->share_count; n++) {
    uint64_t start = count * n / pool->share_count;
    uint64_t end = count * (n + 1) / pool->share_count;
    atomic_store_explicit(&pool->shares[n].range, end << 32 | start, memory_order_release);
  }
  pool->round++;
  work(pool, 0);
  for (uint32_t spins = 0; pool->unfinished;) spin(pool, &spins);
}

static THREAD_FUNCTION(assist) {
  pool *pool = argument;
  uint32_t worker = ++pool->helpers;
  for (uint32_t seen = 0;;) {
    for (uint32_t spins = 0; pool->round == seen;) spin(pool, &spins);
    seen = pool->round;
    work(pool, worker);
  }
}

/* The caller is worker 0. If a thread cannot be had, the others do its share. */
static void start_pool(pool *pool, uint32_t workers) {
  pool->share_count = workers < MOST_SHARES ? workers : MOST_SHARES;
  /* With more workers than cores, the one that is waited for may need the waiter's core. */
  pool->patience = workers <= count_cores() ? PATIENCE : 1;
  for (uint32_t n = 1; n < workers; n++) start_thread(assist, pool);
}
