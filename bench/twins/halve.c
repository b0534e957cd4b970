#include <stdint.h>

void halve(const uint8_t *restrict upper, uint8_t *restrict to, int width, int height) {
  for (int y = 0; y < height; y++, upper += 4 * width) {
    const uint8_t *lower = upper + 2 * width;
    for (int x = 0; x < width; x++) *to++ = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2) >> 2;
  }
}
