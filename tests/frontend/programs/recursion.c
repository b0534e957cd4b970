#include "mixing.h"

static uint32_t fibonacci(uint32_t n, uint32_t salt) { return n < 2 ? n ^ salt : fibonacci(n - 1, salt) * 3 ^ fibonacci(n - 2, salt + n); }
uint32_t odd(uint32_t n, uint32_t x);
static OPAQUE uint32_t even(uint32_t n, uint32_t x) { return n ? odd(n - 1, x + 1) * 5 ^ x : x; }
OPAQUE uint32_t odd(uint32_t n, uint32_t x) { return n ? even(n - 1, x * 2) + n * x : ~x; }

uint32_t run(uint32_t a, uint32_t b) { return fibonacci(a & 7, b) + even(b & 7, a); }
