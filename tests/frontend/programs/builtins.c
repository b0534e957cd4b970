#include "mixing.h"

uint32_t run(uint32_t a, uint32_t b) {
  uint32_t sum = 1, u;
  uint64_t x = (uint64_t)a << 32 | b;
  int32_t s;
  MIX(__builtin_popcount(a)); MIX(__builtin_bswap32(a)); MIX(__builtin_bswap16(b)); MIX(__builtin_bitreverse8(b));
  MIX(a ? __builtin_clz(a) : 77); MIX(b ? __builtin_ctz(b) : 32); MIX(x ? __builtin_clzll(x) : 0);
  MIX64(__builtin_bswap64(x));
  MIX(__builtin_sadd_overflow(a, b, &s)); MIX(s); MIX(__builtin_ssub_overflow(a, b, &s));
  MIX(__builtin_umul_overflow(a, b, &u)); MIX(u); MIX(__builtin_smul_overflow(a, b, &s));
  int64_t exact = (int64_t)(int32_t)a + (int32_t)b;
  MIX(exact > INT32_MAX ? INT32_MAX : exact < INT32_MIN ? INT32_MIN : exact);
  return sum;
}
