#include <stdint.h>

void transpose(const uint8_t *restrict from, uint8_t *restrict to, int width, int height) {
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) to[x * height + y] = from[y * width + x];
}
