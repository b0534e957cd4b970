#include <stdint.h>

void blend(const uint8_t *restrict front, const uint8_t *restrict back, uint8_t *restrict to, int n, int16_t alpha) {
  int16_t rest = 256 - alpha;
  for (int i = 0; i < n; i++) to[i] = (front[i] * alpha + back[i] * rest + 128) >> 8;
}
