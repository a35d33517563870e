/* What the printed task graphs stand on. It needs no C library, and `model_context` comes first. */

/* The weights go into the object file as they are, and never become text. */
static const _Alignas(64) unsigned char constants[] = {
#embed "constants.bin" if_empty(0)
};

typedef void kernel(const void *const buffers[], uint32_t workgroup, void *scratch);

typedef struct {
  kernel *kernel;
  const void *const *buffers;
  char *scratch;
} task;

/* The block ends the life of the array, so all the tasks of a graph share one on the stack. */
#define LAUNCH(way, kernel, workgroups, ...)       \
  {                                                \
    const void *const buffers[] = {__VA_ARGS__};   \
    way(context, kernel, workgroups, buffers);     \
  }

/* For work so small that handing it to another core would cost more than it saves. */
__attribute__((noinline)) static void in_turn(const model_context *context, kernel *kernel,
                                              uint32_t workgroups, const void *const buffers[]) {
  for (uint32_t workgroup = 0; workgroup < workgroups; workgroup++)
    kernel(buffers, workgroup, context->scratch);
}

static void run_workgroup(const void *opaque, uint32_t workgroup, uint32_t worker) {
  const task *task = opaque;
  task->kernel(task->buffers, workgroup, task->scratch + (size_t)worker * SCRATCH_BYTES);
}

__attribute__((noinline)) static void in_parallel(const model_context *context, kernel *kernel,
                                                  uint32_t workgroups, const void *const buffers[]) {
  task task = {kernel, buffers, context->scratch};
  if (context->parallel_for)
    context->parallel_for(context->pool, run_workgroup, &task, workgroups);
  else
    in_turn(context, kernel, workgroups, buffers);
}

/* It may be a caller's argument, at any address. */
static int32_t read_index(const void *address) {
  int32_t index;
  __builtin_memcpy(&index, address, sizeof index);
  return index;
}
