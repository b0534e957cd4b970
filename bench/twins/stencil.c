#include <stdint.h>

void stencil(const uint32_t *restrict front, const uint32_t *restrict back, const uint32_t *restrict mask,
             uint32_t *restrict to, int words) {
  for (int i = 0; i < words; i++) to[i] = (front[i] & mask[i]) | (back[i] & ~mask[i]);
}
