/* The little that `run` needs from an operating system: threads, cores, pages and a clock. */

#ifdef _WIN32
#include <windows.h>

#define THREAD_FUNCTION(name) DWORD WINAPI name(void *argument)

static inline bool start_thread(LPTHREAD_START_ROUTINE function, void *argument) {
  return CreateThread(NULL, 0, function, argument, 0, NULL);
}

static inline void give_way(void) { SwitchToThread(); }

static inline int count_cores(void) { return GetActiveProcessorCount(ALL_PROCESSOR_GROUPS); }

static inline void prefer_large_pages(char *, size_t) {}

static inline double milliseconds(void) {
  LARGE_INTEGER ticks, per_second;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&per_second);
  return 1e3 * ticks.QuadPart / per_second.QuadPart;
}

#else
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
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

/* With pages of 4 KiB, a kernel that strides through a large array waits for their addresses. */
static inline void prefer_large_pages(char *memory, size_t size) {
#ifdef MADV_HUGEPAGE
  size_t head = -(uintptr_t)memory % sysconf(_SC_PAGESIZE);
  if (size >= 1 << 21) madvise(memory + head, size - head, MADV_HUGEPAGE);
#endif
}

static inline double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e3 * now.tv_sec + 1e-6 * now.tv_nsec;
}
#endif
