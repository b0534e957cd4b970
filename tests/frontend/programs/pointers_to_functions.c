#include "mixing.h"

static uint32_t sum(uint32_t a, uint32_t b) { return a + b; }
static uint32_t other(uint32_t a, uint32_t b) { return a * 3 ^ b; }
uint32_t (*operations[2])(uint32_t, uint32_t) = {sum, other};

uint32_t run(uint32_t a, uint32_t b) {
  uint32_t compared = (operations[a >> 1 & 1] == other) + 2 * (((uintptr_t)operations[b & 1] ^ (uintptr_t)sum) < 2);
  return operations[a & 1](a, b) + operations[b & 1](b, 5) + a + compared;
}
