#include "mixing.h"

uint32_t run(uint32_t a, uint32_t b) {
  uint32_t sum = 1;
  uint64_t x = (uint64_t)a << 32 | (b ^ a), y = (uint64_t)b << (a & 31);
  MIX64((int64_t)x / 1000); MIX64((int64_t)x / 64);
  if (y) MIX64(x % y);
  return sum;
}
