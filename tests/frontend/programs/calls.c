#include "mixing.h"

struct small { int16_t x, y; };
struct large { int32_t words[5]; int8_t last; };

OPAQUE uint32_t many(int8_t a, uint64_t b, uint16_t c, uint32_t d, int64_t e, uint32_t f, int16_t g, uint64_t h) {
  return a + (b >> 7) + 3 * c + (d ^ f) + (e >> 33) + g + (h >> 20);
}
OPAQUE int64_t doubled(int32_t a) { return (int64_t)a * 2; }
OPAQUE struct small swapped(struct small s) { return (struct small){s.y, s.x}; }
static OPAQUE struct large changed(uint32_t at, struct large l, int8_t last) {
  l.words[at & 3] ^= 0x55, l.last = last;
  return l;
}
static OPAQUE void fill(uint32_t *to, uint32_t n, uint32_t x) { while (n--) *to++ = x += 77; }

uint32_t run(uint32_t a, uint32_t b) {
  uint32_t sum = 1, filled[4];
  struct large l = {{a, b, 3, 4, a ^ b}, 6}, m = changed(a, l, b);
  struct small s = swapped((struct small){a, b});
  fill(filled, 4, a);
  MIX(many(a, (uint64_t)b << 9, b, a, -((int64_t)a << 20), b, a >> 9, (uint64_t)a << 31 | b));
  MIX64(doubled(b)); MIX(s.x); MIX(s.y); MIX(m.words[b & 3]); MIX(l.words[a & 3]); MIX(m.last); MIX(filled[b & 3]);
  return sum + a;
}
