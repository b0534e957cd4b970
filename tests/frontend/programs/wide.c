#include "mixing.h"

static inline uint64_t upper_half(uint64_t a, uint64_t b) {
  uint64_t a0 = a & 0xFFFFFFFF, a1 = a >> 32, b0 = b & 0xFFFFFFFF, b1 = b >> 32;
  uint64_t middle = (a0 * b0 >> 32) + (a1 * b0 & 0xFFFFFFFF) + a0 * b1;
  return (a1 * b0 >> 32) + (middle >> 32) + a1 * b1;
}

static OPAQUE uint64_t scaled(uint64_t a, uint64_t b) { return upper_half(a, b); }

uint32_t run(uint32_t a, uint32_t b) {
  uint32_t sum = 1;
  uint64_t x = (uint64_t)a << 32 | b, y = x * 0x9e3779b97f4a7c15u >> (a & 63);
  int64_t s = x, t = (int32_t)b, total = 0;
  MIX64(x + y); MIX64(x - y); MIX64(x * y); MIX64(~x & y); MIX64((uint64_t)a * b); MIX64((int32_t)a * t);
  MIX64(x << (b & 63)); MIX64(s >> (b & 63)); MIX64(x << 40 | y >> 24); MIX64(s >> 5); MIX64(s >> 47); MIX64(x >> 32);
  MIX(x < y); MIX(s < t); MIX(s >= (int64_t)y); MIX(x == y); MIX(s < 0); MIX64(s > t ? s : t); MIX64(t < 0 ? -t : t);
  for (uint32_t n = a & 7; n; n--) total += (int16_t)(b >> n) * t;
  MIX64(total); MIX64(scaled(x, y)); MIX64(scaled(x, x)); MIX64(upper_half(y, 0xfedcba9876543211u));
  MIX64((int64_t)(int32_t)a * (int16_t)b); MIX64((int64_t)(int32_t)b * -23170);
  return sum;
}
