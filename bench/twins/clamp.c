#include <stdint.h>

void clamp(const int16_t *restrict from, uint8_t *restrict to, int n, int bias) {
  for (int i = 0; i < n; i++) {
    int value = from[i] + bias;
    to[i] = value < 0 ? 0 : value > 255 ? 255 : value;
  }
}
