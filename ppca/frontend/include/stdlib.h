/* The part of <stdlib.h> that needs no library. */
#ifndef PPCA_STDLIB_H
#define PPCA_STDLIB_H
#include <stddef.h>

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1

static __inline__ int abs(int x) { return x < 0 ? -x : x; }
static __inline__ long labs(long x) { return x < 0 ? -x : x; }
static __inline__ long long llabs(long long x) { return x < 0 ? -x : x; }
static __inline__ __attribute__((noreturn)) void abort(void) { __builtin_trap(); }

#endif
