/* Kernels are proven to stay inside their buffers, given that those exist and do not overlap. */

#define INITIALIZED 0x74697265

typedef struct {
  const void *start;
  size_t size;
} span;

static bool overlap(span a, span b) {
  uintptr_t x = (uintptr_t)a.start, y = (uintptr_t)b.start;
  return a.size && b.size && x < y + b.size && y < x + a.size;
}

/* `sizes` are the bytes of the arguments, and then of the results. */
static model_status check(const model_context *context, const void *const arguments[],
                          int argument_count, void *const results[], int result_count,
                          const size_t sizes[]) {
  if (!context) return MODEL_NULL_POINTER;
  if (context->mark != INITIALIZED) return MODEL_NOT_INITIALIZED;

  /* What is written comes last, so each of those need only be compared with all before it. */
  span spans[argument_count + result_count + 3];
  int count = 0;
  for (int n = 0; n < argument_count; n++, count++) spans[count] = (span){arguments[n], sizes[count]};
  for (int n = 0; n < result_count; n++, count++) spans[count] = (span){results[n], sizes[count]};
  spans[count++] = (span){context->arena, MODEL_ARENA_BYTES};
  spans[count++] = (span){context->scratch, MODEL_SCRATCH_BYTES};
  spans[count++] = (span){context->state, MODEL_STATE_BYTES};

  for (int n = 0; n < count; n++) {
    if (spans[n].size && !spans[n].start) return MODEL_NULL_POINTER;
    for (int other = 0; n >= argument_count && other < n; other++)
      if (overlap(spans[n], spans[other])) return MODEL_OVERLAP;
  }
  return MODEL_OK;
}
