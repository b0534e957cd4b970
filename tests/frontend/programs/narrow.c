#include "mixing.h"
#include <stdlib.h>

static inline int clamp(int v, int low, int high) { return v < low ? low : v > high ? high : v; }

uint32_t run(uint32_t a, uint32_t b) {
  uint32_t sum = 1;
  int8_t c = a, d = b;
  uint8_t e = a >> 8, f = b >> 8;
  int16_t g = a >> 16, h = b;
  uint16_t i = a, j = b >> 16;
  MIX(c * d); MIX(e * f); MIX(g * h); MIX((uint32_t)i * j); MIX(g * j); MIX((int16_t)(g * h)); MIX(a * b);
  MIX(a * 10); MIX(a * 0x12345); MIX(g * -1892); MIX((int16_t)((g * 784 - h * 1892) >> 12)); MIX(a * g); MIX(a * j);
  MIX(c < d); MIX(e < f); MIX(g >= h); MIX(i > j); MIX(a <= b); MIX((int32_t)a < (int32_t)b); MIX(c == (int8_t)f);
  MIX((int8_t)(c >> (b & 7))); MIX((uint8_t)(e << (b & 7))); MIX(a >> (b & 31)); MIX((int32_t)a >> (b & 31));
  MIX(a << (b & 31)); MIX(a << (b & 31) | a >> (-b & 31)); MIX(a >> 7 | a << 25); MIX(a << 3 | b >> 29);
  MIX((uint8_t)(e << 3 | e >> 5)); MIX(abs(g - h)); MIX(c > d ? c : d); MIX(i < j ? i : j); MIX(a > b ? a : b);
  MIX(clamp(g + h, -32768, 32767)); MIX(clamp(c + d, -128, 127)); MIX(clamp(g, 0, 255)); MIX(clamp(a, -5, 900));
  MIX(e > f ? e - f : 0); MIX(e + f > 255 ? 255 : e + f); MIX(a + b < a ? ~0u : a + b); MIX((a > b) - (a < b));
  MIX(c < 0 && d > 3); MIX(!g || j > 100 ? a : b); MIX((_Bool)(a & 6) ^ (_Bool)(b & 1));
  uint32_t k = b & 31;
  MIX(k << k); MIX((int32_t)(a % 32) >> a % 32);
  uint32_t m = b % 40;
  for (uint32_t n = a & 3; n && m < 32; n--) m = a >> m;
  MIX(m);
  return sum;
}
