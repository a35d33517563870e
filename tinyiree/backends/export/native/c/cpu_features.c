/* Whether this CPU has each feature that cpus.py names. Asking is slow, so it is done only once. */

#if defined(__x86_64__)
#include <cpuid.h>

enum { EAX, EBX, ECX, EDX };

static bool has(unsigned leaf, int word, int bit) {
  unsigned words[4];
  return __get_cpuid_count(leaf, 0, &words[EAX], &words[EBX], &words[ECX], &words[EDX]) &&
         words[word] >> bit & 1;
}

/* Wide registers are usable only if the operating system saves them when it switches threads. */
static bool are_saved(unsigned registers) {
  if (!has(1, ECX, 27)) return false;
  unsigned saved, upper;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(upper) : "c"(0));
  return (saved & registers) == registers;
}

#define HAS_SSE2 true
#define HAS_SSE3 has(1, ECX, 0)
#define HAS_SSSE3 has(1, ECX, 9)
#define HAS_SSE4_1 has(1, ECX, 19)
#define HAS_SSE4_2 has(1, ECX, 20)
#define HAS_POPCNT has(1, ECX, 23)
#define HAS_AVX (has(1, ECX, 28) && are_saved(0x06))
#define HAS_AVX2 has(7, EBX, 5)
#define HAS_FMA has(1, ECX, 12)
#define HAS_F16C has(1, ECX, 29)
#define HAS_BMI has(7, EBX, 3)
#define HAS_BMI2 has(7, EBX, 8)
#define HAS_LZCNT has(0x80000001, ECX, 5)
#define HAS_MOVBE has(1, ECX, 22)
#define HAS_AVX512F (has(7, EBX, 16) && are_saved(0xE6))
#define HAS_AVX512BW has(7, EBX, 30)
#define HAS_AVX512CD has(7, EBX, 28)
#define HAS_AVX512DQ has(7, EBX, 17)
#define HAS_AVX512VL has(7, EBX, 31)
#define HAS_AVX512VNNI has(7, ECX, 11)

#else
#ifdef __linux__
#include <sys/auxv.h>
#define has(capability) (getauxval(AT_HWCAP) & capability)
#else
#define has(capability) true /* every Mac with an Arm CPU has these */
#endif

#define HAS_NEON has(HWCAP_ASIMD)
#define HAS_RDM has(HWCAP_ASIMDRDM)
#define HAS_DOTPROD has(HWCAP_ASIMDDP)
#define HAS_FULLFP16 has(HWCAP_ASIMDHP)
#endif
