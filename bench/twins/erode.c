#include <stdint.h>

void erode(const uint32_t *restrict from, uint32_t *restrict to, int n) {
  for (int i = 0; i < n; i++) {
    uint32_t row = from[i + 1];
    to[i] = from[i] & row & from[i + 2] & row << 1 & row >> 1;
  }
}
