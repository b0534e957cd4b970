#include <stdint.h>
#include <stdlib.h>

void sobel(const uint8_t *top, const uint8_t *middle, const uint8_t *bottom, uint8_t *restrict to, int n) {
  for (int i = 0; i < n; i++) {
    int falling = bottom[i + 2] - top[i], rising = top[i + 2] - bottom[i];
    int across = falling + rising + 2 * (middle[i + 2] - middle[i]);
    int down = falling - rising + 2 * (bottom[i + 1] - top[i + 1]);
    int edge = abs(across) + abs(down);
    to[i] = edge > 255 ? 255 : edge;
  }
}
