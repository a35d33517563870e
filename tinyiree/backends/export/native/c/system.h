/* The little that `run` needs from an operating system: threads, a clock and the number of cores. */

#ifdef _WIN32
#include <windows.h>

#define THREAD_FUNCTION(name) DWORD WINAPI name(void *argument)

static inline bool start_thread(LPTHREAD_START_ROUTINE function, void *argument) {
  return CreateThread(NULL, 0, function, argument, 0, NULL);
}

static inline void give_way(void) { SwitchToThread(); }

static inline int count_cores(void) { return GetActiveProcessorCount(ALL_PROCESSOR_GROUPS); }

static inline double milliseconds(void) {
  LARGE_INTEGER ticks, per_second;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&per_second);
  return 1e3 * ticks.QuadPart / per_second.QuadPart;
}

#else
#include <pthread.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

#define THREAD_FUNCTION(name) void *name(void *argument)

static inline bool start_thread(void *(*function)(void *), void *argument) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 20); /* musl would give an eighth of that */
  return !pthread_create(&thread, &attributes, function, argument);
}

static inline void give_way(void) { sched_yield(); }

static inline int count_cores(void) {
#ifdef __linux__
  cpu_set_t allowed;
  if (!sched_getaffinity(0, sizeof allowed, &allowed)) return CPU_COUNT(&allowed);
#endif
  return sysconf(_SC_NPROCESSORS_ONLN);
}

static inline double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e3 * now.tv_sec + 1e-6 * now.tv_nsec;
}
#endif
