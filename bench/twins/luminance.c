#include <stdint.h>

void luminance(const uint8_t *restrict from, uint8_t *restrict to, int n) {
  for (int i = 0; i < n; i++) to[i] = (77 * from[3 * i] + 150 * from[3 * i + 1] + 29 * from[3 * i + 2] + 128) >> 8;
}
