#include <stdint.h>

void resample(const uint8_t *restrict from, uint8_t *restrict to, int n, uint32_t step) {
  uint32_t position = 0;
  for (int i = 0; i < n; i++, position += step) {
    const uint8_t *near = from + (position >> 8);
    to[i] = near[0] + ((near[1] - near[0]) * (int)(position & 255) >> 8);
  }
}
