#include <stdint.h>

void rgb565(const uint32_t *restrict from, uint16_t *restrict to, int n) {
  for (int i = 0; i < n; i++) to[i] = (from[i] >> 8 & 0xf800) | (from[i] >> 5 & 0x7e0) | (from[i] >> 3 & 0x1f);
}
