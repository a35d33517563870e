/* `run` calls one function of the model, on files of raw little-endian bytes. */

#define _GNU_SOURCE
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"
#include "system.h"

#include "pool.c"

#define MOST_WORKERS 1024
#define MOST_REPEATS 10000000

typedef struct {
  const char *type;
  size_t size;
} array;

typedef struct {
  const char *name;
  model_status (*call)(void *const buffers[], const model_context *context);
  int argument_count, result_count;
  const array *arrays;
} function;

#include "functions.h"

enum { FUNCTION_COUNT = sizeof functions / sizeof *functions };

static void print_usage(FILE *stream) {
  fprintf(stream, "usage: run [--function=NAME] [--workers=N] [--repeat=N] IN... OUT...\n");
  for (const function *each = functions; each < functions + FUNCTION_COUNT; each++) {
    fprintf(stream, "@%s\n", each->name);
    for (int n = 0; n < each->argument_count + each->result_count; n++)
      fprintf(stream, "  %-3s %s, %zu bytes\n", n < each->argument_count ? "IN" : "OUT",
              each->arrays[n].type, each->arrays[n].size);
  }
}

[[noreturn]] static void fail(const char *format, ...) {
  va_list values;
  va_start(values, format);
  fprintf(stderr, "error: ");
  vfprintf(stderr, format, values);
  fprintf(stderr, "\n");
  exit(1);
}

static void require_ok(model_status status) {
  if (status) fail("%s", model_message(status));
}

/* Aligned to a cache line. It lasts until the program ends. */
static void *allocate(size_t size) {
  char *memory = malloc(size + 64);
  if (!memory) fail("there is no memory for %zu bytes", size);
  prefer_large_pages(memory, size);
  return memory + -(uintptr_t)memory % 64;
}

static void read_file(const char *path, void *buffer, array array) {
  FILE *file = fopen(path, "rb");
  if (!file) fail("cannot read %s: %s", path, strerror(errno));
  size_t size = fread(buffer, 1, array.size, file);
  bool has_more = getc(file) != EOF;
  if (ferror(file)) fail("cannot read %s: %s", path, strerror(errno));
  if (size < array.size || has_more)
    fail("%s has %s%zu bytes, but %s takes %zu, with no header", path, has_more ? "more than " : "",
         size, array.type, array.size);
  fclose(file);
}

static void write_file(const char *path, const void *buffer, array array) {
  FILE *file = fopen(path, "wb");
  if (!file || fwrite(buffer, 1, array.size, file) != array.size || fclose(file))
    fail("cannot write %s: %s", path, strerror(errno));
}

/* What follows `flag` in `word`, or NULL. */
static const char *after(const char *flag, const char *word) {
  return strncmp(word, flag, strlen(flag)) ? NULL : word + strlen(flag);
}

static long parse_count(const char *word, long most) {
  char *end;
  long count = strtol(strchr(word, '=') + 1, &end, 10);
  if (*end || count < 1 || count > most) fail("%s: give a number from 1 to %ld", word, most);
  return count;
}

/* As everywhere in tinyiree, `main` also stands for the only function. */
static const function *find_function(const char *name) {
  for (const function *each = functions; each < functions + FUNCTION_COUNT; each++)
    if (!strcmp(each->name, name)) return each;
  if (FUNCTION_COUNT == 1 && !strcmp(name, "main")) return functions;
  print_usage(stderr);
  fail("there is no function @%s", name);
}

typedef struct {
  const function *function;
  long workers, repeat; /* `repeat` is 0 if no time is asked for */
  char **files;
} options;

static options parse_options(char **words) {
  options options = {.workers = count_cores(), .files = words};
  const char *name = "main";
  int count = 0;
  for (char *word; (word = *words++);) {
    if (after("--function=", word)) name = after("--function=", word);
    else if (after("--workers=", word)) options.workers = parse_count(word, MOST_WORKERS);
    else if (after("--repeat=", word)) options.repeat = parse_count(word, MOST_REPEATS);
    else if (!strcmp(word, "--help") || !strcmp(word, "-h")) print_usage(stdout), exit(0);
    else if (after("--", word)) print_usage(stderr), fail("there is no option %s", word);
    else options.files[count++] = word;
  }
  if (options.workers > MOST_WORKERS) options.workers = MOST_WORKERS;
  const function *function = options.function = find_function(name);
  if (count != function->argument_count + function->result_count) {
    print_usage(stderr);
    fail("@%s takes %d IN and %d OUT, but the number of files is %d", function->name,
         function->argument_count, function->result_count, count);
  }
  return options;
}

static int compare_times(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int, char **words) {
  options options = parse_options(words + 1);
  const function *function = options.function;
  int count = function->argument_count + function->result_count;

  static pool pool;
  start_pool(&pool, options.workers); /* first, so that the threads are ready for the first call */
  model_context context = {
      .arena = allocate(MODEL_ARENA_BYTES),
      .scratch = allocate((size_t)MODEL_SCRATCH_BYTES * options.workers),
      .state = allocate(MODEL_STATE_BYTES),
      .parallel_for = options.workers > 1 ? parallel_for : NULL,
      .pool = &pool,
  };
  require_ok(model_initialize(&context));
  void **buffers = allocate(count * sizeof *buffers);
  for (int n = 0; n < count; n++) buffers[n] = allocate(function->arrays[n].size);
  for (int n = 0; n < function->argument_count; n++)
    read_file(options.files[n], buffers[n], function->arrays[n]);

  long calls = options.repeat ? options.repeat : 1;
  double *times = allocate(calls * sizeof *times);
  for (long call = 0; call < calls; call++) {
    double start = milliseconds();
    require_ok(function->call(buffers, &context));
    times[call] = milliseconds() - start;
  }

  for (int n = function->argument_count; n < count; n++)
    write_file(options.files[n], buffers[n], function->arrays[n]);
  qsort(times, calls, sizeof *times, compare_times);
  if (options.repeat) printf("%.6f\n", (times[(calls - 1) / 2] + times[calls / 2]) / 2);
  return 0;
}
