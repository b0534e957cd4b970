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
  MIX(__builtin_elementwise_sub_sat((int32_t)a, (int32_t)b)); MIX(__builtin_popcountll(x)); MIX(__builtin_popcount(b & 255));
  int64_t product = (int64_t)(int32_t)a * (int32_t)b >> 15;
  MIX(product > INT32_MAX ? INT32_MAX : product < INT32_MIN ? INT32_MIN : product);
  MIX64(product > 5000000000 ? 5000000000 : product < -7 ? -7 : product);
  MIX64(product > exact ? product : exact); MIX64(x < (uint64_t)product ? x : product);
  MIX((int16_t)a * (int16_t)b); MIX((int32_t)(a << 9) >> 9); MIX((int32_t)a < -1000 ? -1000 : a);
  return sum;
}
